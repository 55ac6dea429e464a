/* The state of the stage in intake_stage.c, and the part of it that turns messages into samples and marks. */
#pragma once

#include "record/heap/library.h"
#include "record/heap/marks.h"
#include "record/heap/servers.h"

struct heap_intake {
	struct stage base;
	struct heap_library library;
	struct heap_clients clients;
	struct heap_servers servers;
	const struct counter *event;
	void *managed; /* that stage, or NULL */
	heap_marks marks;
	uint64_t lost_bytes, lost_frees;
	bool restates_processes;
};

/* It writes only a change, since the processes read the flag all the time. */
static inline void heap_flag_set(uint32_t *flag, bool value)
{
	if (__atomic_load_n(flag, __ATOMIC_RELAXED) != value)
		__atomic_store_n(flag, value, __ATOMIC_RELEASE);
}

/* Takes all that the process has written, and gives the room back. */
MUST_USE struct error *heap_intake_read(struct heap_intake *stage, struct heap_client *client);

/* Adds a mark about the whole process, no earlier than its last message. */
MUST_USE struct error *heap_intake_mark(struct heap_intake *stage, const struct heap_client *client,
					enum heap_mark_kind kind, uint64_t time);

/* Says what was lost, to the user and to the recording's readers. */
void heap_intake_warn(struct heap_intake *stage);

/* Sends the marks and the records so far. */
MUST_USE struct error *heap_intake_flush(struct heap_intake *stage);
