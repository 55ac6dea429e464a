/* The options of `sonde record`, and the plan that they stand for. */
#pragma once

#include "base/notes.h"
#include "cli/options/calls.h"
#include "cli/options/scope.h"
#include "record/recorder.h"

struct record_settings {
	text_list events, filters, pfm_events;
	const char *ignored;
	const char *compression, *switch_output, *max_size;
	const char *window, *window_memory, *control, *trigger_interval;
	text_list triggers;
	bool every_call;
	bool overwrites;
	struct option_number max_files;
	bool stamps_names, verbose;
	struct scope_settings scope;
	struct call_settings calls;
	const char *interrupt_registers, *user_registers, *branch_filter;
	bool inherits;
	bool any_branch;
	bool names_cpu; /* which is recorded in any case */
	const char *frequency, *call_graph, *ring_size, *threads, *clock, *output, *jit, *heap_interval;
	struct option_number period;
	bool strict_frequency, stacks, quiet, no_build_ids, no_cache, no_command_lines, build_ids_in_mmaps;
	struct sampling sampling; /* only its flags */
};

extern const struct option_group record_option_groups[];
extern const char record_perf_only[];

/*
 * Fills all of `plan` but what concerns the command. The caller frees its events and scope, also after an
 * error.
 */
MUST_USE struct error *record_settings_plan(const struct record_settings *settings, struct record_plan *plan,
					    struct notes *notes);

/* Whether sonde made the recording, from a command line with which perf would leave out the samples' CPU. */
MUST_USE struct error *record_cpu_was_unasked(const struct metadata *metadata, bool *was_unasked);
