/* The thread that polls the processes that can run generated code, and their files. */
#pragma once

#include "record/jit/queue.h"
#include "record/system/mapped_file.h"

enum jit_event_kind {
	JIT_EVENT_FORK,
	JIT_EVENT_EXEC,
	JIT_EVENT_JIT_MEMORY,
	JIT_EVENT_MARKER,
	JIT_EVENT_EXIT /* of the main thread */
};

struct jit_event {
	enum jit_event_kind kind;
	int32_t pid, parent;
	uint64_t time, born;
	struct file_mapping marker; /* its path outlasts the poller */
};

typedef VECTOR(struct jit_event) jit_event_list;

/* The struct starts out zeroed, but for jit_queue_start(). */
struct jit_poller {
	struct jit_queue queue;

	/* The queue's lock guards these. */
	jit_event_list posted;
	bool stopping, flush_requested;

	VECTOR(struct polled_process *) processes;
	VECTOR(struct polled_dump *) dumps;
	uint64_t last_map_growth;
};

/* This is the thread's function. A failure becomes a note, and ends the polling but not the recording. */
void *jit_poller_run(void *poller);

/* Takes the events, which are in order of time, and leaves the list empty. */
MUST_USE struct error *jit_poller_post(struct jit_poller *poller, jit_event_list *events);

/* Asks the poller to poll now, and to hold nothing back. */
void jit_poller_flush(struct jit_poller *poller);

/* Asks the poller to poll everything a last time, and to close the queue. */
void jit_poller_stop(struct jit_poller *poller);

/* The thread must have ended. */
void jit_poller_free(struct jit_poller *poller);
