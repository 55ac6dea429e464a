/* Recording on behalf of an analysis command, as in `sonde report -- COMMAND`. */
#pragma once

#include "base/error.h"

struct fresh_recording;
struct record_outcome;
struct breakpoint_request;

struct record_request {
	const char *event, *frequency; /* --event, --freq, or NULL */
	/* --record 'FLAGS', split like shell words and parsed as `sonde record` does; or NULL. */
	const char *flags;
	const char *call_graph; /* the default if `flags` name none, such as "fp" */
	bool wall; /* --wall */
	bool heap; /* --heap */
	const char *heap_interval; /* --heap-interval, or NULL */
	bool switches; /* --switch-events */
	const char *window; /* --window, or NULL */
	bool without_stacks; /* unless `flags` ask for them */
	const char *result_path; /* where the command is going to write its result, or NULL */
	bool stdout_to_stderr;
	char **command; /* may be NULL if `pids` or `flags` name a target */
	const char *pids; /* -p, or NULL */
	const char *jit; /* --jit, or NULL */
	const char *duration; /* --duration, or NULL */
	bool for_values; /* samples are to have registers that agree with their address */
	/* The functions whose entries to record in place of samples; or NULL. */
	const struct breakpoint_request *breakpoints;

	/* For `mem` and `sharing`. Unless NULL, samples get all that tells about data. */
	const char *memory_event; /* to sample if no other is named */
	const char *fallback_event; /* to sample if the kernel refuses that one; or NULL */
};

/*
 * Fills `fresh`, which the caller closes, and sets `*status` to the command's, as a shell gives
 * it. Ctrl-C ends the recording and returns normally, with signal handling as it was before.
 */
MUST_USE struct error *record_for_analysis(const struct record_request *request,
					   struct fresh_recording *fresh, int *status);

/* Says how many samples went to `path`. `rate` is the flag with which the user would sample less often. */
void record_summarize(const struct record_outcome *outcome, const char *path, const char *rate);

/* Says that a command of --control was ignored. */
void record_announce_refusal(const char *command, const char *reason);

struct counters;

/* Prints the attrs as the kernel took them. */
void record_show_events(const struct counters *counters);

struct record_settings;

/* As `sonde record` does, with the events and fields that `request` gives for memory. */
MUST_USE struct error *record_memory_to_file(const struct record_request *request,
					     struct record_settings *settings, int *status);

/*
 * Records to the standard output, for a reader that shows the samples as they come. Each pipe that is handed
 * over through `control_fd` gets a new stream, in place of the one before.
 */
MUST_USE struct error *record_live(const struct record_settings *settings, char **command, int control_fd);
