/*
 * Records pass from the ring buffers through the stages of record/stages/table.c, the last of which writes
 * them. A stage either observes the records, which then pass on unchanged, or takes them and passes on what
 * it likes. Whatever a stage appends to its `out` goes to the later stages, ahead of any further records.
 *
 *	prepare, open, start, arm, { records, end_pass or end_round }..., stop, finish, conclude, destroy
 *	                 ^                                    finish, conclude, restart
 *	                 `--------------- next segment ---------------------------'
 *
 * A segment is one file of --switch-output, one of the pipes of `top`, or a part of what --window holds. Only
 * the stages behind the segment stage are finished, concluded and started for each segment.
 *
 * A pass empties each ring buffer once, and a round holds at least one whole pass. So no record of round N+2
 * is older than any of round N, and a reader can sort as it goes.
 */
#pragma once

#include "record/binaries/build_ids.h"
#include "record/counters/exec_notifier.h"
#include "record/processes/processes.h"
#include "record/recorder.h"
#include "record/system/machine.h"
#include "record/target/synthesize.h"

enum {
	WAKE_FOR_SIGNAL,
	WAKE_FOR_CONTROL,
	WAKE_FOR_HEAP,
	WAKE_FD_COUNT
};

/* What the stages share with the recorder and with each other. Times are on the recording's clock. */
struct stage_context {
	const struct record_plan *plan;
	struct notes *notes;
	struct machine machine;
	struct sampling sampling; /* `prepare` may change it, and the target's environment */
	struct target target;
	struct processes processes;
	struct window *window; /* for window_request(); NULL without --window */

	/* These are set before `open`. */
	struct counters counters;
	struct metadata metadata; /* the events as the kernel has them, to decode its records */
	VECTOR(struct writer_event) events; /* the events as the file has them; `open` may change them */
	struct record_stamp stamp; /* for records that the recorder makes */
	struct synthesizer synthesizer; /* its records go ahead of the kernel's; `arm` may add some */

	/* These belong to the current segment. */
	struct writer_header header;
	struct buffer opening; /* `start` appends records that follow the header and pass no stage */
	struct buffer trailer_chunks;
	struct build_ids build_ids;
	uint64_t started; /* just before the command was let run; 0 in later segments */
	uint64_t synthesized; /* just before the running processes were described */
	uint64_t stopped; /* set before `stop` and `finish` */
	u32_vector
		carried_waits; /* threads whose managed frames went with the last segment, to be read again */
	u32_vector newly_managed; /* with --wall, processes whose frames can be read only from now on */

	/* These are shared with the drain. */
	struct exec_notifier notifier;
	struct pumps pumps; /* they run from just before the events start */
	struct pump_block *block; /* whose records are being sent; or NULL */
	int ring_alarm_fd; /* an eventfd that stands for the ring buffers while others poll them; else -1 */
	int wake_fds[WAKE_FD_COUNT]; /* a pass comes at once while one of them is readable; or -1 */
	uint64_t pass_started;
	uint64_t full_since; /* in this pass, a ring buffer may have dropped records from then on; or 0 */
	bool has_new_code; /* programs are starting, so the next pass should come soon */
	bool needs_round; /* a stage has made records, which only the end of a round saves from a kill */

	struct record_outcome *outcome; /* from the first record on */
	uint64_t counted_cpu_time; /* by the events, once the audit has stopped; 0 if they do not tell */
	struct notes warnings; /* those that the recording holds for its readers */
	bool has_failed; /* `stop`, `finish` and `conclude` are called even after an error */
};

/* The first member of each stage's state. */
struct stage {
	const struct stage_ops *ops;
	struct stage_context *context;
	struct stage *next;
	struct stage *next_sampler; /* the next observer of samples, during stage_send() */
	struct buffer out;
	bool is_unneeded; /* `prepare` or `open` sets this to leave the chain */
};

/* The fields that every sample has. stage_decode_sample() gives the rest. */
struct sample_head {
	const struct record *record;
	int32_t pid, tid;
	uint64_t time;
};

typedef struct error *stage_op(void *state);

/* Any operation may be NULL. */
struct stage_ops {
	size_t size; /* of the state, which starts zeroed */

	stage_op *prepare; /* before the command is forked and the events are opened */
	stage_op *open; /* the events are open */
	stage_op *start; /* a segment has its header */
	stage_op *arm; /* the events run, and the command is about to */

	struct error *(*observe_sample)(void *state, const struct sample_head *sample);
	struct error *(*observe)(void *state, const struct sideband *sideband); /* any other record */
	/*
	 * In place of the two above: one or more whole records, aligned to 8, which last only for the call.
	 */
	struct error *(*take)(void *state, const void *records, size_t size);

	stage_op *end_pass; /* follows each pass, even an empty one */
	stage_op *end_round; /* if there is one, it replaces `end_pass` when the pass ends a round */
	bool forwards_passes; /* those two call stage_end_pass() for the later stages themselves */
	uint64_t (*timeout)(void *state); /* the nanoseconds within which the next pass should come */
	stage_op *toggle; /* --control has started or paused sampling, as `counters.start_time` tells */

	stage_op *stop; /* sampling is over, and the command may still run */
	stage_op *finish; /* the last chance to add records to the segment */
	stage_op *conclude; /* the segment's file is complete */
	stage_op *restart; /* another segment follows */
	void (*destroy)(void *state); /* frees what the state points to, whatever was called before */
};

/* The stages of every recording, in order. The table ends in NULL. */
extern const struct stage_ops *const stage_table[];

/* Passes records to the stages behind `from`. */
MUST_USE struct error *stage_send(struct stage *from, const void *records, size_t size);

/* Shows each record to `take`, with the stage as its state, and passes on those that it lets pass. */
MUST_USE struct error *stage_sift(struct stage *stage, const void *records, size_t size,
				  struct error *(*take)(void *state, const struct record *record,
							bool *passes));

/* Sends what `out` holds. An operation needs this only to send records before it returns. */
MUST_USE struct error *stage_flush(struct stage *stage);

/* Ends the pass for the stages behind `from`. */
MUST_USE struct error *stage_end_pass(struct stage *from, bool ends_round);

/* A `restart` for a stage that begins each segment afresh: destroys its state, and zeroes it. */
stage_op stage_reset;

/* Returns the state of a stage behind `from`, or NULL. */
void *stage_find(const struct stage *from, const struct stage_ops *ops);

/* Adds the events as the file has them, which is how the stages behind the unwinder get samples. */
MUST_USE struct error *stage_describe_stored_events(const struct stage *stage, struct metadata *metadata);

struct sample_head stage_sample_head(const struct stage_context *context, const struct record *record);

struct sample;

MUST_USE bool stage_decode_sample(const struct stage *stage, const struct record *record,
				  struct sample *sample);
