#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/memory/labelled_pass.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands/record.h"
#include "cli/heap.h"
#include "cli/input_calls.h"
#include "cli/options/scope.h"
#include "cli/overwrite.h"
#include "cli/terminal/console.h"
#include "cli/terminal/progress_line.h"
#include "image/cache_place.h"
#include "profile/latency.h"
#include "query/columns/task.h"
#include "query/columns/wall.h"
#include "record/events/memory.h"

#define AT(member) offsetof(struct input_settings, member)

const struct option_spec input_options[] = {
	{ 'i', "input", OPTION_REPEATED_TEXT, AT(path), "FILE",
	  "The recording to read, or - for standard input. Default: perf.data. report, export and mem "
	  "add up several." },
	{ 'f', "force", OPTION_FLAG, AT(force), NULL,
	  "With a recording by perf: use jitdumps and perf maps whoever owns them." },
	{ 0, "jobs", OPTION_NUMBER, AT(jobs), "N", "Worker threads. Default: one for each CPU, at most 16." },
	{ 'p', NULL, OPTION_LIST, AT(attach), "PID,...",
	  "Record these running processes and their descendants, until they end or Ctrl-C." },
	{ 0, "duration", OPTION_TEXT, AT(duration), "TIME",
	  "Stop recording after this many seconds, or a time in ms, m or h." },
	{ 0, "event", OPTION_TEXT, AT(event), "EVENT", "With a command or -p: the event to sample." },
	{ 0, "wall", OPTION_FLAG, AT(wall), NULL,
	  "With a command or -p: measure elapsed time, with all waiting, and not CPU time." },
	{ 0, "heap", OPTION_FLAG, AT(heap), NULL,
	  "With a command or -p: record who allocates memory, what is live at the peak, and what is left." },
	{ 0, "heap-interval", OPTION_TEXT, AT(heap_interval), "SIZE",
	  "Like --heap, with a sample for every SIZE bytes; 1 takes every block." },
	{ 0, "window", OPTION_TEXT, AT(window), "TIME", "With a command or -p: keep only the last TIME." },
	{ 0, "freq", OPTION_TEXT, AT(frequency), "HZ", "With a command or -p: samples a second." },
	{ 0, "record", OPTION_TEXT, AT(record_flags), "'FLAGS'",
	  "With a command or -p: any options of `sonde record`." },
	{ 0 },
};

const struct option_spec filter_options[] = {
	{ 'c', "comms", OPTION_LIST, AT(comms), "NAME,...",
	  "Only threads with these names. file://PATH reads names from a file." },
	{ 'd', "dsos", OPTION_LIST, AT(objects), "NAME,...",
	  "Only these programs and libraries, by file name or path." },
	{ 'S', "symbols", OPTION_LIST, AT(symbols), "NAME,...", "Only these functions." },
	{ 0, "pid", OPTION_LIST, AT(pids), "PID,...", "Only these processes." },
	{ 0, "tid", OPTION_LIST, AT(tids), "TID,...", "Only these threads." },
	{ 'C', "cpu", OPTION_LIST, AT(cpus), "CPU,...", "Only samples from these CPUs, as in 0,2-3." },
	{ 0, "time", OPTION_TEXT, AT(time), "START,STOP",
	  "Only this time, in seconds as `script` shows them, or in shares such as 0%-10% or 10%/2." },
	{ 0 },
};

const struct option_spec frame_options[] = {
	{ 0, "frames", OPTION_TEXT, AT(frames), "all|managed|own",
	  "What a stack keeps: everything (the default of text); the functions of Python, Ruby, PHP, Java "
	  "and "
	  "JavaScript; or your code, without runtimes and libraries. Own cost goes to the innermost." },
	{ 0, "own", OPTION_LIST, AT(own), "TEXT,...",
	  "Your code is what has such a text in its name, its source file's path or its binary's. Implies "
	  "--frames own." },
	{ 0 },
};

const struct option_spec column_options[] = {
	{ 0, "where", OPTION_LIST, AT(conditions), "KEY=VALUE,...",
	  "Only samples with such a value of any sort key. Also KEY!=VALUE, KEY>N and KEY<N; * matches any "
	  "text." },
	{ 0, "time-quantum", OPTION_TEXT, AT(time_quantum), "TIME",
	  "For the key time: the stretch that makes a row, in s, ms, us or ns. Default: 100ms." },
	{ 0, "raw-trace", OPTION_FLAG, AT(raw_trace), NULL,
	  "Show a tracepoint's fields as they are, and not as the kernel prints them." },
	{ 0 },
};

const struct option_spec elapsed_options[] = {
	{ 0, "critical-path", OPTION_ATTACHED_TEXT, AT(critical_path), "THREAD",
	  "Only what the end of the command waited for, across threads and processes; or that of a thread, "
	  "by "
	  "id or name. --time sets where the path starts and ends. It records as --wall does." },
	{ 0, "latency", OPTION_FLAG, AT(latency), NULL,
	  "Divide each sample by the number of threads that ran then, so that serial code stands out." },
	{ 0 },
};

const struct option_spec naming_options[] = {
	{ 0, "inline", OPTION_CHOICE, AT(inlines), NULL, "Show inlined functions in stacks. On by default." },
	{ 0, "demangle", OPTION_CHOICE, AT(demangle), NULL,
	  "Show C++ and Rust names as in the source. On by default." },
	{ 0, "max-stack", OPTION_NUMBER, AT(max_stack), "N",
	  "Use only the innermost N frames of each stack." },
	{ 0, "mend", OPTION_CHOICE, AT(mend), NULL,
	  "Correct the callers that frame pointers or a precise event got wrong, which perf does not. On by "
	  "default." },
	{ 0, "jit", OPTION_TEXT, AT(jit), "auto|agent|off",
	  "With a command or -p: how to get the names in runtimes, as in record. Default: auto." },
	{ 0, "symfs", OPTION_TEXT, AT(symfs), "DIR",
	  "Look for binaries under this directory, as if it were the root." },
	{ 'k', "vmlinux", OPTION_TEXT, AT(vmlinux), "FILE", "The kernel's image, for its symbols and code." },
	{ 0, "kallsyms", OPTION_TEXT, AT(kallsyms), "FILE",
	  "A copy of the recorded machine's /proc/kallsyms." },
	{ 0 },
};

struct error *input_parse_format(const char *name, enum format_choices choices, enum output_format *format)
{
	static const struct {
		const char *names[FORMAT_CSV + 1], *listed;
	} all[] = {
		[TEXT_OR_JSON] = { { "text", "json" }, "text or json" },
		[TEXT_OR_JSONL] = { { "text", "jsonl" }, "text or jsonl" },
		[TEXT_JSON_OR_CSV] = { { "text", "json", "csv" }, "text, json or csv" },
	};

	for (*format = FORMAT_TEXT; *format <= FORMAT_CSV && all[choices].names[*format]; ++*format)
		if (!name || !strcmp(name, all[choices].names[*format]))
			return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "unknown format '%s'", name), "--format takes %s",
			       all[choices].listed);
}

struct error *input_parse_sort(struct column_registry *registry, const char *text, const char *usual,
			       struct column_list *sort, struct column_list *joined)
{
	if (!text || *text == '+')
		TRY(column_registry_parse(registry, usual, "--sort", sort, joined));
	return text ? column_registry_parse(registry, text + (*text == '+'), "--sort", sort, joined) : NULL;
}

struct error *input_parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	if (end > text && (!*end || !strcmp(end, "%")) && *percent >= 0 && *percent <= 100)
		return NULL;
	return error_new(ERROR_USAGE, "--percent-limit takes a number from 0 to 100, not '%s'", text);
}

/* As in perf, a bare number is nanoseconds. */
static struct error *parse_quantum(const char *text, uint64_t *quantum)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	char *unit;
	double time = strtod(text, &unit);
	size_t i = 0;

	for (; *unit && i < ARRAY_SIZE(units) && strcmp(unit, units[i]) != 0; i++)
		time *= 1000;
	*quantum = i < ARRAY_SIZE(units) && time >= 1 && time < 0x1p63 ? (uint64_t)(time + 0.5) : 0;
	return *quantum ? NULL
			: error_with_cure(error_new(ERROR_USAGE, "--time-quantum cannot use '%s'", text),
					  "give a time such as 1s, 10ms or 500us");
}

static struct error *choose_frames(const struct input_settings *settings, struct filter *filter)
{
	const char *name = settings->frames ?: settings->own.count ? "own" : "all";

	if (!text_is_any(name, "all", "managed", "own"))
		return error_new(ERROR_USAGE, "--frames takes all, managed or own, not '%s'", name);
	filter->frames = *name == 'a' ? FRAMES_ALL : *name == 'm' ? FRAMES_MANAGED : FRAMES_OWN;
	filter->hides_inlines = settings->inlines == CHOICE_NO;
	if (settings->own.count && filter->frames != FRAMES_OWN)
		return error_with_cure(error_new(ERROR_USAGE, "--own does not go with --frames %s", name),
				       "leave out one of them");
	vector_for_each(list, &settings->own)
		TRY(filter_add_own(filter, *list));
	return NULL;
}

static struct error *build_filter(const struct input_settings *settings, struct filter *filter)
{
	TRY(choose_frames(settings, filter));
	vector_for_each(list, &settings->comms)
		TRY(filter_add_names(filter, FILTER_COMMS, *list));
	vector_for_each(list, &settings->objects)
		TRY(filter_add_names(filter, FILTER_OBJECTS, *list));
	vector_for_each(list, &settings->symbols)
		TRY(filter_add_names(filter, FILTER_SYMBOLS, *list));
	vector_for_each(list, &settings->pids)
		TRY(filter_add_numbers(filter, FILTER_PIDS, *list, "--pid"));
	vector_for_each(list, &settings->tids)
		TRY(filter_add_numbers(filter, FILTER_TIDS, *list, "--tid"));
	vector_for_each(list, &settings->cpus)
		TRY(filter_add_numbers(filter, FILTER_CPUS, *list, "--cpu"));
	return settings->time ? filter_add_times(filter, settings->time) : NULL;
}

static struct error *check_path(const char *flag, const char *path)
{
	return path && access(path, R_OK) ? error_system(errno, "cannot read %s, given with %s", path, flag)
					  : NULL;
}

static struct error *check_symfs(const char *path)
{
	struct stat status;

	TRY(check_path("--symfs", path));
	if (!path || stat(path, &status) || S_ISDIR(status.st_mode))
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "--symfs takes a directory, which %s is not", path),
			       "name the directory under which the binaries have their recorded paths");
}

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

static struct error *check(const struct input_settings *settings, bool records)
{
	if (settings->jobs.given && (!settings->jobs.value || settings->jobs.value > PARALLEL_MAX_JOBS))
		return error_new(ERROR_USAGE, "--jobs takes a number from 1 to %d", PARALLEL_MAX_JOBS);
	if (settings->max_stack.given &&
	    (!settings->max_stack.value || settings->max_stack.value > UINT32_MAX))
		return error_new(ERROR_USAGE, "--max-stack takes a number of frames, at least 1");
	if (records && settings->path)
		return error_with_cure(
			error_new(ERROR_USAGE, "-i names a recording to read, but %s to record is given too",
				  settings->attach.count ? "a process" : "a command"),
			"leave out one of them; to record into another file, add --record '-o FILE'");
	if (!records &&
	    (settings->event || settings->frequency || settings->record_flags || settings->duration))
		return error_with_cure(error_new(ERROR_USAGE, "--duration, --event, --freq and --record say "
							      "how to record, but there is no command"),
				       "add `-- COMMAND` or -p PID, or leave them out to read a recording");
	if (!records && (settings->wall || settings->heap || settings->heap_interval)) {
		const char *flag = settings->wall ? "--wall" : "--heap";

		return error_with_cure(
			error_new(ERROR_USAGE, "%s says how to record, but there is no command", flag),
			"add `-- COMMAND` or -p PID; a recording of `sonde record %s` needs no flag", flag);
	}
	if (settings->latency && settings->critical_path)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--latency and --critical-path are two ways to weigh the same time"),
			"leave out one of them");
	if (!records && settings->window)
		return error_with_cure(
			error_new(ERROR_USAGE, "--window says how to record, but there is no command"),
			"add `-- COMMAND` or -p PID; --time chooses a part of a recording");
	TRY(check_symfs(settings->symfs));
	TRY(check_path("--vmlinux", settings->vmlinux));
	return check_path("--kallsyms", settings->kallsyms);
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
	TRY(check(settings, records));
	TRY(list_paths(settings, operands, session));
	TRY(build_filter(settings, &session->where.filter));
	vector_for_each(condition, &settings->conditions)
		TRY(where_add(&session->where, &session->columns, *condition));
	TRY(parse_quantum(settings->time_quantum ? settings->time_quantum : "100ms", &session->time_quantum));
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

struct error *input_spool(struct session *session, int *fd)
{
	const char *path = session->path;
	FILE *input = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;
	struct error *error = input ? file_open_temporary(fd) : NULL;
	char bytes[64 << 10], name[32];

	for (size_t got; input && !error && (got = fread(bytes, 1, sizeof(bytes), input));)
		error = file_write(*fd, "a temporary file", bytes, got);
	if (!error && (!input || ferror(input)))
		error = error_system(errno, "cannot read %s", path);
	if (input && input != stdin)
		fclose(input);
	TRY(error);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", *fd);
	free(session->path);
	session->path = strdup(name);
	TRY_ALLOC(session->path);
	return NULL;
}

bool input_is_stream(const char *path)
{
	struct stat status;

	return !strcmp(path, "-") ? !isatty(STDIN_FILENO) : !stat(path, &status) && S_ISFIFO(status.st_mode);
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
	TRY(cache_place(getenv, false, &session->cache));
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
	if (session->fd)
		close(session->fd);
	where_free(&session->where);
	column_registry_free(&session->columns);
	vector_free(&session->paths);
	vector_free(&session->expressions);
	buffer_free(&session->attach);
	free(session->cache);
	free(session->path);
}
