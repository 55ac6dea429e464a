#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/memory/labelled_pass.h"
#include "base/file.h"
#include "cli/heap.h"
#include "cli/input_calls.h"
#include "cli/overwrite.h"
#include "cli/terminal/console.h"
#include "cli/terminal/progress_line.h"
#include "image/cache_place.h"
#include "profile/latency.h"
#include "query/columns/task.h"
#include "query/columns/wall.h"
#include "record/events/memory.h"

/*
 * perf reads a pipe on its standard input unasked. A script may inherit one that never ends, so sonde does
 * so only under that name. Otherwise it tells a person who seems to expect that.
 */
static const char *default_recording(const struct session *session)
{
	struct stat status;

	if (fstat(STDIN_FILENO, &status) || !S_ISFIFO(status.st_mode))
		return "perf.data";
	if (is_named_perf() && !session->ignores_stdin)
		return "-";
	if (isatty(STDERR_FILENO))
		console_say("reading perf.data; to read the pipe on standard input, add `-i -`");
	return "perf.data";
}

/* The words after an -i are more recordings, so that the shell's patterns work. */
static struct error *list_paths(const struct input_settings *settings, const struct operands *operands,
				struct session *session)
{
	size_t pipes = 0;

	if (!session->merges && settings->paths.count > 1)
		return error_with_cure(
			error_new(ERROR_USAGE, "-i is given %zu times, but this command reads one recording",
				  settings->paths.count),
			"run it on each; `sonde report`, `sonde export` and `sonde mem` add up several");
	if (!session->merges || settings->paths.count + operands->words.count < 2)
		return NULL;
	vector_for_each(path, &settings->paths)
		TRY_ALLOC(vector_push(&session->paths, *path));
	vector_for_each(path, &operands->words)
		TRY_ALLOC(vector_push(&session->paths, *path));
	vector_for_each(path, &session->paths)
		if (!strcmp(*path, "-") && pipes++)
			return error_new(ERROR_USAGE,
					 "standard input can be read only once, but - is named twice");
	return NULL;
}

/* Some commands read a recording twice, and a recorder may take its name in between. */
static void hold_recording(struct session *session)
{
	CLEANUP(file_close) int fd = -1;

	/* The reader has the words for whatever fails. */
	if (!session->fd && !session->paths.count && strcmp(session->path, "-") != 0)
		error_destroy(file_open_regular(session->path, &fd, NULL));
	if (fd > STDERR_FILENO) {
		session->fd = fd;
		fd = -1;
	}
}

static struct error *record_target(struct session *session, int *status)
{
	const struct output *output = &session->fresh.output;

	TRY(record_for_analysis(&session->request, &session->fresh, status));
	session->path = strdup(output->is_temporary ? output->wanted_path : output->path);
	TRY_ALLOC(session->path);

	int fd = fcntl(output->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (fd < 0)
		return error_system(errno, "cannot read %s", session->path);
	session->fd = fd;
	return NULL;
}

struct error *input_prepare(const struct input_settings *settings, const struct operands *operands,
			    enum output_format format, struct session *session)
{
	struct record_request *request = &session->request;
	bool records = input_records(settings, operands);
	int status = 0;

	vector_for_each(list, &settings->attach)
		buffer_printf(&session->attach, "%s%s", list == settings->attach.items ? "" : ",", *list);
	request->pids = settings->attach.count ? buffer_text(&session->attach) : NULL;
	TRY_ALLOC(!session->attach.failed);
	request->duration = settings->duration;
	request->event = settings->event;
	request->wall = settings->wall || settings->critical_path;
	request->heap = settings->heap;
	request->heap_interval = settings->heap_interval;
	request->window = settings->window;
	request->frequency = settings->frequency;
	request->flags = settings->record_flags;
	request->call_graph = request->call_graph ? request->call_graph : "auto";
	request->stdout_to_stderr = format != FORMAT_TEXT;
	request->command = operands->command;
	request->jit = settings->jit;
	if (session->merges && operands->words.count && !settings->path)
		return error_with_cure(
			error_new(ERROR_USAGE, "unexpected word '%s'", operands->words.items[0]),
			"a recording goes after -i, and a command to run after --");
	TRY(input_settings_check(settings, records));
	TRY(list_paths(settings, operands, session));
	TRY(input_settings_filter(settings, &session->where.filter));
	vector_for_each(condition, &settings->conditions)
		TRY(where_add(&session->where, &session->columns, *condition));
	TRY(input_parse_quantum(settings->time_quantum ?: "100ms", &session->time_quantum));
	TRY(input_prepare_calls(settings, records, session));
	/* A mistyped key should not cost a run. The default event is no tracepoint. */
	if (records && !settings->event && !settings->record_flags)
		TRY(column_registry_refuse_tracepoints(&session->columns));
	if (!records) {
		session->path = strdup(settings->path ? settings->path : default_recording(session));
		TRY_ALLOC(session->path);
		hold_recording(session);
		return NULL;
	}
	if (session->columns.needs & NEEDS_ACCESSES && !request->memory_event)
		request->memory_event = MEMORY_TIMER_EVENT;
	request->heap |= !!(session->columns.needs & NEEDS_HEAP);
	request->wall |= session->columns.needs & NEEDS_WAKERS;
	request->switches =
		!request->wall && (settings->latency || session->columns.needs & NEEDS_PARALLELISM);
	TRY(record_target(session, &status));
	if (status && operands->command)
		console_say("%s ended with status %d", operands->command[0], status);
	return NULL;
}

struct error *input_check_output(const struct session *session, const char *path)
{
	vector_for_each(recording, &session->paths)
		TRY(overwrite_check_source(path, *recording));
	return overwrite_check_source(path, session->path);
}

bool input_is_stream(const char *path)
{
	struct stat status;

	return !strcmp(path, "-") ? !isatty(STDIN_FILENO) : !stat(path, &status) && S_ISFIFO(status.st_mode);
}

struct error *input_spool(struct session *session)
{
	CLEANUP(file_close) int input = -1;
	char bytes[64 << 10];
	ssize_t got = -1;

	if (session->fd || !input_is_stream(session->path))
		return NULL;
	TRY(file_open_temporary(&session->fd));
	input = strcmp(session->path, "-") != 0 ? open(session->path, O_RDONLY | O_CLOEXEC)
						: fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	while (input >= 0 && (got = TEMP_FAILURE_RETRY(read(input, bytes, sizeof(bytes)))) > 0)
		TRY(file_write(session->fd, "a temporary file", bytes, got));
	return got ? error_system(errno, "cannot read %s", session->path) : NULL;
}

void input_name_result(const struct session *session, const char *ending, struct buffer *name)
{
	const char *path = input_is_stream(session->path) ? "perf.data" : session->path;
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	buffer_printf(name, "%.*s%s", (int)length, path, ending);
}

static struct engine_options options_for(const struct input_settings *settings, struct session *session)
{
	struct elapsed_options elapsed = { settings->critical_path,
					   session->columns.needs & NEEDS_WAKERS,
					   session->columns.needs & NEEDS_PARALLELISM,
					   settings->latency,
					   settings->within,
					   session->slower };

	return (struct engine_options){
		.path = session->path,
		.fd = session->fd,
		.jobs = settings->jobs.value,
		.search = { settings->symfs, settings->vmlinux, settings->kallsyms, session->cache },
		.progress = session->live ? NULL : console_show_download,
		.filter = &session->where.filter,
		.keep_mangled = settings->demangle == CHOICE_NO,
		.trusts_any_owner = settings->force,
		.merges_hybrid = settings->hybrid_merge ? settings->hybrid_merge == CHOICE_YES
							: session->merges_hybrid,
		.leaves_stacks = settings->mend == CHOICE_NO,
		.keeps_calls = session->keeps_calls,
		.may_weigh_calls = session->merges,
		.elapsed = session->live ? (struct elapsed_options){ 0 } : elapsed,
		.work = session->progress,
		.keeps_states = session->keeps_states,
		.keeps_heap = session->keeps_heap || session->columns.needs & NEEDS_ACCESSES,
		.live = session->live,
		.records_itself = !session->live && (session->request.command || session->request.pids),
	};
}

struct error *input_open(const struct input_settings *settings, struct session *session)
{
	TRY(session->cache ? NULL : cache_place(getenv, false, &session->cache));
	if (!session->live)
		heap_tune();
	if (!session->live && !session->progress)
		session->progress = progress_line_start();

	struct engine_options options = options_for(settings, session);

	session->jobs = engine_options_jobs(&options);
	TRY(recordings_create(&options, session->paths.count, &session->recordings));
	return session->paths.count ? NULL : recordings_open(session->recordings, &options, &session->engine);
}

static struct error *check_columns(const struct session *session, const struct column_list *columns,
				   struct event *const *events, size_t count, const char *path)
{
	TRY(column_list_check(columns, events, count, path));
	return column_list_check(&session->where.columns, events, count, path);
}

struct error *input_plan(const struct input_settings *settings, const struct session *session,
			 const struct column_list *columns, struct collect_options *options)
{
	const struct metadata *metadata = session->engine ? engine_metadata(session->engine) : NULL;
	unsigned needs = column_list_needs(columns) | column_list_needs(&session->where.columns);

	if (needs & NEEDS_BRANCHES && !options->branches)
		return error_with_cure(
			error_new(ERROR_USAGE, "a key is about branches, which are not counted here"),
			"use `sonde record -b`, and then `sonde report -b`");
	if (options->branches && session->where.filter.frames != FRAMES_ALL)
		return error_with_cure(
			error_new(ERROR_USAGE, "--frames is about stacks, which branches lack"),
			"leave it out, and choose branches with --dsos or --symbols");
	if (needs & NEEDS_ACCESSES && session->live)
		return error_with_cure(
			error_new(ERROR_USAGE, "a key is about data accesses, which are known only once a "
					       "recording has ended"),
			"use `sonde mem -p PID --duration 5`, or `sonde report` with the same keys");
	if (needs & (NEEDS_WAKERS | NEEDS_PARALLELISM) && session->live)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "wakers and parallelism are known only once a recording has ended"),
			"use `sonde report -p PID --duration 5` with the same keys");
	if (settings->latency)
		TRY(column_list_labels(&(struct column_list){ { PARALLELISM_COLUMN }, 1 }, &options->labels));
	options->threads |= needs & NEEDS_THREADS || settings->pids.count || settings->tids.count;
	options->lines |= (needs & NEEDS_LINES) != 0;
	options->inlines &= input_shows_inlines(settings, session);
	options->max_depth = settings->max_stack.value;
	TRY(column_list_labels(columns, &options->labels));
	TRY(column_list_labels(&session->where.columns, &options->labels));
	options->raw_trace = settings->raw_trace;
	if (label_list_find(&options->labels, &TIME_COLUMN->label) != NO_ID)
		options->time_quantum = session->time_quantum;
	return metadata ? check_columns(session, columns, metadata->events.items, metadata->events.count,
					metadata->path)
			: NULL;
}

static struct error *make_profile(const struct session *session, struct engine *engine,
				  const struct collect_options *options, struct profile *profile)
{
	TRY(calls_weigh(engine, &session->weights, options));
	return session->maker.make ? session->maker.make(session->maker.context, engine, options, profile)
				   : labelled_pass_run(engine, options, profile);
}

static void free_times(struct filter *filter)
{
	vector_free(&filter->times);
	vector_free(&filter->time_shares);
}

/* Each has times of its own in its filter, since --time in percent is of each. The rest is borrowed. */
static struct error *add_recording(const struct input_settings *settings, struct session *session,
				   const struct collect_options *collect, struct profile *sum)
{
	CLEANUP(free_times) struct filter filter = session->where.filter;
	CLEANUP(profile_free) struct profile part = { 0 };
	struct engine_options options = options_for(settings, session);
	struct engine *engine;

	filter.times = (spans){ 0 };
	memset(&filter.time_shares, 0, sizeof(filter.time_shares));
	options.path = session->paths.items[collect->recording];
	options.filter = &filter;
	for (size_t i = 0; i < collect->recording && !session->compares; i++)
		if (!strcmp(session->paths.items[i], options.path))
			notes_add(input_notes(session), "%s is named more than once, and counts each time",
				  options.path);
	TRY(settings->time ? filter_add_times(&filter, settings->time) : NULL);
	TRY(recordings_open(session->recordings, &options, &engine));
	TRY(make_profile(session, engine, collect, &part));
	return recordings_add(session->recordings, &part, sum);
}

static struct error *collect(const struct input_settings *settings, struct session *session,
			     const struct column_list *columns, struct collect_options options,
			     struct profile *profile)
{
	struct error *error = NULL;

	TRY(input_plan(settings, session, columns, &options));
	if (session->engine)
		return make_profile(session, session->engine, &options, profile);
	options.among_several = true;
	for (; !error && options.recording < session->paths.count; options.recording++)
		error = add_recording(settings, session, &options, profile);
	recordings_finish(session->recordings);
	TRY(error);

	const struct dictionary *sum = profile->dictionary;

	return check_columns(session, columns, sum->events.items, sum->events.count, sum->info.path);
}

struct error *input_collect(const struct input_settings *settings, struct session *session,
			    const struct column_list *columns, struct collect_options options,
			    struct profile *profile)
{
	TRY(collect(settings, session, columns, options, profile));
	return settings->latency ? profile_weigh_by_latency(profile, &PARALLELISM_COLUMN->label) : NULL;
}

struct error *input_warn(struct session *session)
{
	TRY(recordings_findings(session->recordings, input_notes(session)));
	console_warn(input_notes(session));
	return NULL;
}

void session_free(struct session *session)
{
	recordings_destroy(session->recordings);
	progress_line_finish(session->progress);
	fresh_recording_close(&session->fresh);
	if (session->fd > 0)
		close(session->fd);
	where_free(&session->where);
	column_registry_free(&session->columns);
	vector_free(&session->paths);
	vector_free(&session->expressions);
	buffer_free(&session->attach);
	free(session->cache);
	free(session->path);
}
