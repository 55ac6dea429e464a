/* What every analysis command shares: where the samples come from, which to keep, and how to name them. */
#pragma once

#include <errno.h>

#include "analysis/values/weights.h"
#include "cli/commands/record.h"
#include "cli/fresh_recording.h"
#include "cli/options/calls.h"
#include "cli/perf_name.h"
#include "engine/recordings.h"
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
#define HYBRID_MERGE_OPTION(default_text)                                                              \
	{                                                                                              \
		0, "hybrid-merge", OPTION_CHOICE, offsetof(struct settings, input.hybrid_merge), NULL, \
			"Show an event on several kinds of core as one. " default_text                 \
	}

/* For the table of a command that prints short names. `member` is its struct input_settings. */
#define FULL_NAMES_OPTION(member)                                                                           \
	{                                                                                                   \
		0, "full-names", OPTION_FLAG,                                                               \
			offsetof(struct settings, member) + offsetof(struct input_settings, full_names),    \
			NULL,                                                                               \
			"In the text, do not shorten names of over 100 columns, as to Cache<>::find. JSON " \
			"has them whole."                                                                   \
	}

/* For a command that reads a profile by columns. These are over struct input_settings too. */
extern const struct option_spec column_options[], elapsed_options[], within_options[];

/* For the table of such a command, if it has no other use for --weight. */
#define CALL_WEIGHT_OPTION                                                                                  \
	{                                                                                                   \
		0, "weight", OPTION_TEXT, offsetof(struct settings, input.weight), "VALUE",                 \
			"Weigh each recorded call by a parameter, by an expression such as r->len, by its " \
			"result or by its duration."                                                        \
	}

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

/* Makes the profile of one recording, for a command that wants more of it than labelled_pass_run() gives. */
struct profile_maker {
	void *context;
	struct error *(*make)(void *context, struct engine *engine, const struct collect_options *options,
			      struct profile *profile);
};

/* Zeroed, it is ready for input_prepare(). */
struct session {
	char *path;
	int fd; /* of the one recording, if that is a regular file; or 0. It is read in place of `path` */
	struct fresh_recording fresh;
	bool ignores_stdin; /* unless -i names it, even under the name perf */
	bool merges; /* set by a command that takes several recordings */
	text_list paths; /* all that were named, if that is more than one */
	struct column_registry columns;
	struct where where;
	uint64_t time_quantum, slower;
	struct breakpoint_request breakpoints; /* for `request` */
	struct capture_request capture; /* of `breakpoints` */
	text_list expressions; /* of `capture` */
	bool shows_values; /* as in struct call_wishes */
	struct weight_options weights;
	bool keeps_calls; /* as in struct engine_options */
	char *cache;
	bool merges_hybrid; /* the command's default for --hybrid-merge */
	bool keeps_states; /* as in struct engine_options */
	bool keeps_heap, live; /* likewise */
	bool compares; /* the recordings, so one may be named twice */
	struct profile_maker maker; /* for input_collect(); may stay zeroed */
	struct progress *progress;
	struct record_request request; /* a command may set what the settings do not cover */
	struct buffer attach; /* the pids of `request` */
	struct recordings *recordings; /* after input_open() */
	struct engine *engine; /* likewise, unless there are several recordings */
	unsigned jobs;
};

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

/*
 * Checks the settings and records the command or -p. Afterwards `session->path` names the recording.
 * With FORMAT_JSON the command's output goes to stderr.
 */
MUST_USE struct error *input_prepare(const struct input_settings *settings, const struct operands *operands,
				     enum output_format format, struct session *session);

/*
 * Between input_prepare() and input_collect(), for a command that makes its views by engine/frame_views.h:
 * has the engine keep all frames, and returns those that the user asked for. Several recordings, and
 * --max-stack, leave the filter to the engine.
 */
static inline enum kept_frames input_defer_frames(const struct input_settings *settings,
						  struct session *session)
{
	enum kept_frames frames = session->where.filter.frames;

	if (!session->paths.count && !settings->max_stack.given)
		session->where.filter.frames = FRAMES_ALL;
	return frames;
}

/* For reading the recording without the engine, or once more. */
static inline struct reader_source input_source(const struct session *session)
{
	return (struct reader_source){ session->path, session->fd };
}

/* Once there is a result, and before it is shown: a recording that was just made takes its name. */
MUST_USE static inline struct error *input_keep(struct session *session)
{
	return fresh_recording_keep(&session->fresh);
}

/* Refuses an output that is one of the session's recordings. */
MUST_USE struct error *input_check_output(const struct session *session, const char *path);

/* Whether the path leads to what can be read only once. */
bool input_is_stream(const char *path);

/* Stores such a recording in a temporary file, which `session->path` then names while `*fd` is open. */
MUST_USE struct error *input_spool(struct session *session, int *fd);

/* Opens the recording, unless there are several. */
MUST_USE struct error *input_open(const struct input_settings *settings, struct session *session);

/*
 * Adds to `options` what the settings, the filters and `columns` need, or refuses what the recording lacks.
 */
MUST_USE struct error *input_plan(const struct input_settings *settings, const struct session *session,
				  const struct column_list *columns, struct collect_options *options);

/* Does input_plan(), and adds up the samples of all the recordings. */
MUST_USE struct error *input_collect(const struct input_settings *settings, struct session *session,
				     const struct column_list *columns, struct collect_options options,
				     struct profile *profile);

/* After input_open(): whether stacks are to have their inlined functions. perf gives them only to DWARF's. */
static inline bool input_shows_inlines(const struct input_settings *settings, const struct session *session)
{
	if (settings->inlines || !is_named_perf() || !session->engine)
		return settings->inlines != CHOICE_NO;
	return metadata_samples(engine_metadata(session->engine), PERF_SAMPLE_STACK_USER);
}

/* Where to leave a warning about the result. */
static inline struct notes *input_notes(const struct session *session)
{
	return recordings_notes(session->recordings);
}

/* After the results: says on stderr what the user should know about them. */
MUST_USE struct error *input_warn(struct session *session);

/*
 * Ends a command whose output gave `error`, which may be NULL. Whoever closed the pipe after the top of a
 * result still needs to know how far to trust it.
 */
MUST_USE static inline struct error *input_finish(struct session *session, bool quiet, struct error *error)
{
	if (quiet || (error && error->errnum != EPIPE))
		return error;
	error_destroy(error);
	return input_warn(session);
}

/* Suits CLEANUP. */
void session_free(struct session *session);
