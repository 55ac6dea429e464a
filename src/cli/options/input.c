#include "cli/options/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/text.h"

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
struct error *input_parse_quantum(const char *text, uint64_t *quantum)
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

struct error *input_settings_filter(const struct input_settings *settings, struct filter *filter)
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

struct error *input_settings_check(const struct input_settings *settings, bool records)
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
