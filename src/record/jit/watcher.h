/* The thread that keeps looking at the processes that can run generated code, and at their files. */
#pragma once

#include "record/jit/outbox.h"
#include "record/system/mapped_file.h"

enum jit_news_kind {
	NEWS_FORK,
	NEWS_EXEC,
	NEWS_JIT_MEMORY,
	NEWS_MARKER,
	NEWS_EXIT /* of the main thread */
};

struct jit_news {
	enum jit_news_kind kind;
	int32_t pid, parent;
	uint64_t time, born;
	struct file_mapping marker; /* its path outlasts the watcher */
};

typedef VECTOR(struct jit_news) jit_news_list;

/* Starts out zeroed, but for jit_outbox_start(). */
struct jit_watcher {
	struct jit_outbox outbox;

	/* Under the outbox's lock. */
	jit_news_list posted;
	bool stopping, hurried;

	VECTOR(struct watched_process *) processes;
	VECTOR(struct watched_dump *) dumps;
	uint64_t last_map_growth;
};

/* For pthread_create(). A failure becomes a note, and ends the following but not the recording. */
void *jit_watcher_run(void *watcher);

/* Takes the news, which are in order of time, and leaves the list empty. */
MUST_USE struct error *jit_watcher_post(struct jit_watcher *watcher, jit_news_list *news);

/* Asks it to look now, and to hold nothing back. */
void jit_watcher_hurry(struct jit_watcher *watcher);

/* Asks it to take a last look at everything and close the outbox. */
void jit_watcher_stop(struct jit_watcher *watcher);

/* Once the thread has ended. */
void jit_watcher_free(struct jit_watcher *watcher);
