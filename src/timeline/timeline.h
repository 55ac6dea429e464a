/*
 * Every task, mapping and JIT function of a recording, each with its lifetime. A sample is then the query
 * (pid, time, address), and samples can be looked up in any order and from any thread.
 *
 * Sideband records are queued in the order of the file and take effect in the order of time, up to a horizon
 * before which no more will come. Between two calls of timeline_advance() the timeline is frozen.
 *
 * Its times are "moments": a record's time, or in a recording without times its position in the file.
 */
#pragma once

#include "format/archive_writer.h"
#include "timeline/calls.h"
#include "timeline/heap.h"
#include "timeline/managed.h"
#include "timeline/states.h"
#include "timeline/tasks.h"

struct timeline;

/* The arguments must outlive the timeline. `symfs` may be NULL. */
MUST_USE struct error *timeline_create(const struct metadata *metadata, const char *symfs,
				       struct notes *notes, struct timeline **timeline);

/* Accepts NULL. */
void timeline_destroy(struct timeline *timeline);

/* Keeps a copy of the record if it is a sideband record that changes the timeline. */
MUST_USE struct error *timeline_queue(struct timeline *timeline, const struct record *record,
				      uint64_t moment);

/*
 * Lets what happened up to and including `horizon` take effect. `growing` says that the recorded processes
 * may still be writing their jitdumps and maps. Sets `*changed` if earlier answers may no longer hold.
 */
MUST_USE struct error *timeline_advance(struct timeline *timeline, uint64_t horizon, bool growing,
					bool *changed);

/*
 * The time from which the recording may yet bring JIT functions, whatever its round marks say: a runtime
 * writes its dump long after the code has run. UINT64_MAX if nothing is awaited.
 */
uint64_t timeline_first_unsettled(struct timeline *timeline);

/* Whether sonde's recorder made the recording, and so inspected the processes as they ran. */
bool timeline_was_followed(const struct timeline *timeline);

/* For the recorder, whose samples cannot wait until a new dump's first chunks have come. */
void timeline_read_dumps_ahead(struct timeline *timeline);

/* Makes no temporary file for JIT code. */
void timeline_keep_code_in_memory(struct timeline *timeline);

/* Uses any user's dumps and maps for the processes whose user the recording does not name. */
void timeline_trust_any_owner(struct timeline *timeline);

/* Keeps the threads' states, whose memory grows with the number of context switches. Call it first. */
void timeline_keep_states(struct timeline *timeline);

/* All that has been read, also beyond the horizon. It is empty without timeline_keep_states(). */
const struct thread_states *timeline_states(const struct timeline *timeline);

/* Likewise for the timed calls. */
void timeline_keep_calls(struct timeline *timeline);
struct calls *timeline_calls(struct timeline *timeline);

/* Likewise for the blocks of --heap. */
void timeline_keep_heap(struct timeline *timeline);
struct heap_blocks *timeline_heap(struct timeline *timeline);

struct task_state timeline_task(const struct timeline *timeline, int32_t pid, int32_t tid, uint64_t moment);

/* The name with a task_state's `comm_id`; NULL for NO_ID. */
const char *timeline_comm(const struct timeline *timeline, uint32_t comm_id);

/* The ids are dense, and below this. */
uint32_t timeline_comm_count(const struct timeline *timeline);

/* How many tids the sideband records have named. */
size_t timeline_thread_count(const struct timeline *timeline);

/* Where an address seen in that CPU mode belongs. NULL for guests and the hypervisor. */
const struct space *timeline_space(const struct timeline *timeline, const struct task_state *task,
				   uint8_t mode);

/* The processes' address spaces in order of birth; NULL after the last. */
const struct space *timeline_space_at(const struct timeline *timeline, size_t index);

const struct managed_functions *timeline_managed_functions(const struct timeline *timeline);

enum wall_label {
	WALL_LABEL_NO_STACK,
	WALL_LABEL_KERNEL,
	WALL_LABEL_LOST,
	WALL_LABEL_UNKNOWN_WAKER,
	WALL_LABEL_COUNT
};

/* An OBJECT_MANAGED whose functions are those labels; NULL unless the recording has threads' states. */
const struct object *timeline_wall_labels(const struct timeline *timeline);

/* Objects have ids below this. */
uint32_t timeline_object_count(const struct timeline *timeline);
const struct object *timeline_object(const struct timeline *timeline, uint32_t id);

/* Adds the jitdumps and perf maps that were read from outside the recording to an archive. */
MUST_USE struct error *timeline_pack_jit(struct timeline *timeline, struct archive_writer *writer);
