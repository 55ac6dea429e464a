/*
 * What the files recorder*.c share. recorder_setup.c makes and frees the parts, recorder_stream.c leads the
 * records into one file or pipe after another, and recorder.c runs the recording to its end.
 */
#pragma once

#include "record/kernel/stage.h"
#include "record/output.h"
#include "record/recorder.h"
#include "record/runtimes/runtimes.h"
#include "record/stages/cpu_audit.h"
#include "record/stages/mremap.h"
#include "record/stages/off_cpu.h"
#include "record/stages/physical_pages.h"
#include "record/system/machine.h"
#include "record/system/topology.h"
#include "record/target/synthesize.h"
#include "record/unwinding/stage.h"

struct recorder {
	const struct record_plan *plan;
	struct notes *notes;
	struct machine machine;
	struct output output;
	struct signals signals;
	struct target target;
	uint64_t started; /* on the recording's clock, just before the command was let run */
	struct sampling sampling;
	struct counters counters;
	struct copy_limit_chunk copy_limit;
	struct synthesizer synthesizer;
	struct identities identities;
	struct kernel_stage *kernel;
	struct jit_follower *jit;
	struct page_stage *pages; /* or NULL */
	struct mremap_stage *moves; /* or NULL */
	struct topology topology;
	struct runtimes *runtimes; /* or NULL */
	struct breakpoints *breakpoints; /* or NULL */
	struct off_cpu *off_cpu; /* or NULL */
	struct cpu_audit *audit; /* or NULL */
	struct notes doubts;
	uint64_t drained_until; /* on the recording's clock, for `off_cpu` */
	struct unwind_stage *stage;
	uint64_t overloaded;
	int next_fd; /* during a renewal */
	struct rotation rotation;
	_Atomic uint64_t file_size; /* as of the last round, which another thread may have written */
	uint64_t announced_size;
	struct record_outcome *outcome; /* during recorder_run() */
	bool has_stopped;
	struct stop_request stop;
	VECTOR(struct writer_event) events;
	struct writer_header header;
	struct writer writer;
};

static inline bool renames_files(const struct record_plan *plan)
{
	return rotation_switches(&plan->rotation) || plan->rotation.stamps_names;
}

static inline struct error *first_error(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_destroy(second);
	return first;
}

MUST_USE struct error *recorder_open_output(const struct record_plan *plan, struct output *output);

void recorder_name_output(struct recorder *recorder);

MUST_USE struct error *recorder_start_writer(struct recorder *recorder);

/* What was there before the first record: the kernel, and the process that is about to call exec. */
MUST_USE struct error *recorder_write_opening(struct recorder *recorder);

MUST_USE struct error *recorder_start_identities(struct recorder *recorder);

MUST_USE struct error *recorder_finish_file(struct recorder *recorder, const struct drain_totals *totals);

/* Sets up what lies between the drain and the writer. `command` is as for jit_follower_create(). */
MUST_USE struct error *recorder_start_stages(struct recorder *recorder, pid_t command,
					     struct record_sink *sink);

MUST_USE struct error *recorder_finish_stages(struct recorder *recorder, struct error *error);

bool recorder_next_stream_is_due(void *context);

MUST_USE struct error *recorder_turn_to_next_stream(void *context, const struct buffer *state,
						    struct record_sink *sink);
