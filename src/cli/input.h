/* The steps that every analysis command shares: make or open the recording, add up its samples, and warn. */
#pragma once

#include <errno.h>

#include "analysis/values/weights.h"
#include "cli/commands/record.h"
#include "cli/fresh_recording.h"
#include "cli/options/input.h"
#include "cli/perf_name.h"
#include "engine/recordings.h"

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

/* For a command that reads its recording twice: if it is such a stream, stores it in a temporary file. */
MUST_USE struct error *input_spool(struct session *session);

/* Appends the recording's path and `ending`, for a file that is made from it. */
void input_name_result(const struct session *session, const char *ending, struct buffer *name);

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
