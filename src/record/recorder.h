/*
 * Records one target from start to end.
 *
 *	target ─ counters ─ ring buffers ─ drain ─ stages ─ writer ─ output
 *
 * Everything that can be refused is set up by recorder_create(), before the command runs and before an
 * earlier recording is touched. From then until recorder_destroy(), SIGINT, SIGTERM and SIGHUP end the
 * recording instead of the process.
 */
#pragma once

#include "arguments/plan.h"
#include "record/breakpoints/breakpoints.h"
#include "record/counters/counters.h"
#include "record/drain.h"
#include "record/pumps.h"
#include "record/rotation.h"
#include "record/target/target.h"
#include "record/window/trigger.h"
#include "record/window/window.h"

struct record_plan {
	char *const *command; /* may be NULL if there is a scope */
	struct scope scope;
	uint64_t duration; /* in nanoseconds, or 0 */
	const char *const *command_line; /* sonde's own, for the header; ends in NULL */
	const char *output; /* "-" for the standard output */
	bool for_analysis; /* the file displaces no other; see recorder_take_output() */
	/* This is called as a file of unbounded size gets large. It may be NULL. */
	void (*announce_growth)(uint64_t size, bool for_analysis);
	bool keeps_copies; /* of the sampled binaries, in the cache */
	event_list events; /* none for the default */
	const char *default_cgroup; /* of the default event, or NULL */
	struct sampling sampling;
	struct rotation_plan rotation;
	struct window_plan window;
	const char *control; /* the value of --control, or NULL */
	void (*announce_refusal)(const char *command, const char *reason); /* of --control; may be NULL */
	struct trigger_plan trigger;
	uint64_t max_size; /* of a file, which ends the recording; or 0 */
	int compression_level; /* or 0 */
	struct pump_limits pumps;
	bool stdout_to_stderr;
	bool no_build_ids, no_command_lines;
	bool build_ids_in_mmaps;
	bool for_values; /* the default event is one whose registers agree with its address */
	const struct breakpoint_request *breakpoints; /* or NULL */
	struct breakpoint_request calls; /* what that points to for `record --function` */
	struct capture_request capture; /* of `calls` */
	uint64_t heap_interval; /* in bytes; 0 lets it adapt */
	bool leaves_runtimes_off; /* --jit=off */
	bool attaches_agent; /* --jit=agent */
	bool live; /* the output is a pipe, and each one that comes through `control_fd` replaces it */
	int control_fd; /* see record/fd_passing.h */
	const struct stage_ops *const *stages; /* NULL for the table in record/stages/table.c */
};

struct record_outcome {
	struct drain_totals totals;
	const char *path; /* of the file written, until recorder_destroy() */
	bool is_file; /* not a pipe or device, nor a file that is to be discarded */
	uint64_t size;
	size_t earlier_files; /* of --switch-output; `totals` covers them too */
	bool reached_size;
	uint64_t ring_size;
	bool lacks_memory; /* for larger ring buffers */
	bool for_analysis; /* as in the plan */
	bool unwinds; /* by --call-graph auto */
	uint64_t overloaded; /* samples that --call-graph auto had no time to unwind */
	const struct notes *warnings; /* that the recording holds for its readers; until recorder_destroy() */
	const char *runtimes; /* a list of those seen, or NULL; likewise */
	bool command_runs_on; /* after an error; recorder_wait() then fills in `end` */
	struct target_ending end;
};

struct recorder;

/* `plan` and `notes` must outlive the recorder. */
MUST_USE struct error *recorder_create(const struct record_plan *plan, struct notes *notes,
				       struct recorder **recorder);

/* Returns the events as they were opened. They last until recorder_run(). */
const struct counters *recorder_counters(const struct recorder *recorder);

/* Starts the events and the command, and then gives the file its name. */
MUST_USE struct error *recorder_start(struct recorder *recorder);

/* Records until the end, and fills `outcome` even after an error. A failure to write spares the command. */
MUST_USE struct error *recorder_run(struct recorder *recorder, struct record_outcome *outcome);

/* Lets a command that runs on come to the end that it would have had under the recorder. */
void recorder_wait(struct recorder *recorder, struct record_outcome *outcome);

/* After recorder_run(), this gives the open file to the caller, to publish and close. */
struct output recorder_take_output(struct recorder *recorder);

/* Accepts NULL. */
void recorder_destroy(struct recorder *recorder);
