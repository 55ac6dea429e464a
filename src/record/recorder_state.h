/*
 * What the files recorder*.c share with the two stages that deal with the output. recorder_setup.c makes and
 * frees the parts, recorder_segment.c opens and closes each file or pipe, and recorder.c runs the recording.
 */
#pragma once

#include "record/output.h"
#include "record/stages/chain.h"
#include "record/system/topology.h"

struct recorder {
	struct stage_context context; /* comes first, for recorder_of() */
	struct stage head; /* the stages follow it */
	struct signals signals;
	struct copy_limit_chunk copy_limit;
	struct topology topology;
	struct output output;
	struct writer writer;
	int next_fd; /* the pipe of the next segment, during a switch */
	struct rotation rotation;
	_Atomic uint64_t file_size; /* as of the last round, which another thread may have written */
	uint64_t announced_size;
	bool has_raised_priority, has_stopped;
	struct stop_request stop;
};

static inline struct recorder *recorder_of(struct stage_context *context)
{
	return (struct recorder *)context;
}

static inline bool renames_files(const struct record_plan *plan)
{
	return rotation_switches(&plan->rotation) || plan->rotation.stamps_names;
}

MUST_USE struct error *recorder_open_output(const struct record_plan *plan, struct output *output);

void recorder_name_output(struct recorder *recorder);

/* Makes the header and the opening records, and starts the stages behind `from`. */
MUST_USE struct error *recorder_start_segment(struct recorder *recorder, struct stage *from);

MUST_USE struct error *recorder_finish_file(struct recorder *recorder);

/* Ends the segment for the stages behind `from`, and starts the next. */
MUST_USE struct error *recorder_next_segment(struct recorder *recorder, struct stage *from);

/* Frees what recorder_start_segment() has made. */
void recorder_free_segment(struct recorder *recorder);
