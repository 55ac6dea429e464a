/* The options that every analysis command shares: where the samples come from, which to keep, and their
 * names. */
#pragma once

#include "cli/options/calls.h"
#include "query/where.h"

struct input_settings {
	const char *path; /* the last -i */
	text_list paths; /* every -i */
	struct option_number jobs;
	bool force, wall, heap, latency;
	const char *critical_path, *within, *slower;
	struct call_settings calls;
	const char *weight; /* as in struct weight_options */
	bool every_call;
	text_list attach; /* every -p */
	const char *duration, *event, *frequency, *record_flags, *jit, *window, *heap_interval;

	text_list comms, objects, symbols, pids, tids, cpus, conditions;
	const char *time, *time_quantum, *frames;
	text_list own;
	bool raw_trace, full_names;

	const char *symfs, *vmlinux, *kallsyms;
	enum choice demangle, inlines, hybrid_merge, mend;
	struct option_number max_stack;
};

/* Four tables over the same struct. */
extern const struct option_spec input_options[], filter_options[], frame_options[], naming_options[];

#define INPUT_OPTION_GROUPS(settings_type, member)                              \
	{ "Input", input_options, offsetof(settings_type, member) },            \
		{ "Filters", filter_options, offsetof(settings_type, member) }, \
		{ "Frames", frame_options, offsetof(settings_type, member) },   \
	{                                                                       \
		"Names", naming_options, offsetof(settings_type, member)        \
	}

/* For the table of a command that sets `merges_hybrid`, whose settings have the member `input`. */
#define HYBRID_MERGE_OPTION(default_text)                \
	{ 0,                                             \
	  "hybrid-merge",                                \
	  OPTION_CHOICE,                                 \
	  offsetof(struct settings, input.hybrid_merge), \
	  NULL,                                          \
	  "Show an event on several kinds of core as one. " default_text }

/* For the table of a command that prints short names. `member` is its struct input_settings. */
#define FULL_NAMES_OPTION(member)                                                             \
	{ 0,                                                                                  \
	  "full-names",                                                                       \
	  OPTION_FLAG,                                                                        \
	  offsetof(struct settings, member) + offsetof(struct input_settings, full_names),    \
	  NULL,                                                                               \
	  "In the text, do not shorten names of over 100 columns, as to Cache<>::find. JSON " \
	  "has them whole." }

/* For a command that reads a profile by columns. These are over struct input_settings too. */
extern const struct option_spec column_options[], elapsed_options[], within_options[];

/* For the table of such a command, if it has no other use for --weight. */
#define CALL_WEIGHT_OPTION                                                                    \
	{ 0,                                                                                  \
	  "weight",                                                                           \
	  OPTION_TEXT,                                                                        \
	  offsetof(struct settings, input.weight),                                            \
	  "VALUE",                                                                            \
	  "Weigh each recorded call by a parameter, by an expression such as r->len, by its " \
	  "result or by its duration." }

enum output_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV
};

enum format_choices {
	TEXT_OR_JSON,
	TEXT_OR_JSONL,
	TEXT_JSON_OR_CSV
};

/* `name` is --format's value, or NULL. */
MUST_USE struct error *input_parse_format(const char *name, enum format_choices choices,
					  enum output_format *format);

/* `text` is --sort's value, or NULL. After a + its keys follow the `usual` ones. For `joined`, see
 * column_registry_parse(). */
MUST_USE struct error *input_parse_sort(struct column_registry *registry, const char *text, const char *usual,
					struct column_list *sort, struct column_list *joined);

/* `text` is --percent-limit's value. */
MUST_USE struct error *input_parse_percent(const char *text, double *percent);

/* `text` is --time-quantum's value. */
MUST_USE struct error *input_parse_quantum(const char *text, uint64_t *quantum);

/* Whether input_prepare() is going to make a recording. */
static inline bool input_records(const struct input_settings *settings, const struct operands *operands)
{
	return operands->command || settings->attach.count;
}

static inline bool input_filters_frames(const struct input_settings *settings)
{
	return settings->own.count || (settings->frames && strcmp(settings->frames, "all") != 0);
}

/* Whether a view may be chosen for the user: not if an option speaks of frames that it might drop. */
static inline bool input_leaves_frames_open(const struct input_settings *settings)
{
	return !settings->frames && !settings->own.count && !settings->symbols.count &&
	       !settings->objects.count && !settings->conditions.count && settings->inlines != CHOICE_NO;
}

/* Refuses what contradicts itself, and paths that cannot be read. `records` is as input_records() says. */
MUST_USE struct error *input_settings_check(const struct input_settings *settings, bool records);

MUST_USE struct error *input_settings_filter(const struct input_settings *settings, struct filter *filter);
