#include "cli/options/stat.h"

#include "cli/input.h"
#include "cli/options/events.h"

#define AT(member) offsetof(struct stat_settings, member)

static const struct option_spec event_options[] = {
	{ 'e', "event", OPTION_LIST, AT(events), "EVENT,...",
	  "What to count; `sonde list` shows the events. Default: time, faults, cycles and the like." },
	{ 0, "filter", OPTION_LIST_SUFFIX, AT(filters), "CONDITION",
	  "Count only some hits of the tracepoint before it." },
	{ 'd', "detailed", OPTION_FLAG, AT(detailed), NULL,
	  "Also count loads and misses of the data caches." },
	{ 'n', "null", OPTION_FLAG, AT(no_events), NULL, "Count nothing but the time." },
	{ 0, "all-user", OPTION_FLAG, AT(sampling.user_only), NULL, "Count only in user space." },
	{ 0, "all-kernel", OPTION_FLAG, AT(sampling.kernel_only), NULL, "Count only in the kernel." },
	{ 'i', "no-inherit", OPTION_FLAG, AT(sampling.no_inherit), NULL,
	  "Leave out the target's children, and the threads that it starts." },
	{ 0, "scale", OPTION_CHOICE, AT(scale), NULL,
	  "Scale counts up for the time that multiplexing left an event without a counter. On by default." },
	{ 0 },
};

static const struct option_spec run_options[] = {
	{ 'r', "repeat", OPTION_NUMBER, AT(repeats), "N",
	  "Run N times, or until Ctrl-C with 0, and show means with their errors." },
	{ 'I', "interval-print", OPTION_NUMBER, AT(interval), "MS",
	  "Print the counts at this interval, in milliseconds." },
	{ 0, "interval-count", OPTION_NUMBER, AT(interval_count), "N", "Stop after N intervals." },
	{ 0, "timeout", OPTION_NUMBER, AT(timeout), "MS", "--duration in milliseconds." },
	{ 0 },
};

static const struct option_spec output_options[] = {
	{ 'A', "no-aggr", OPTION_FLAG, AT(by_cpu), NULL, "A row for each CPU." },
	{ 0, "per-thread", OPTION_FLAG, AT(by_thread), NULL,
	  "A row for each thread that runs at the start." },
	{ 'x', "field-separator", OPTION_TEXT, AT(separator), "TEXT",
	  "Print fields with this separator, as in perf." },
	{ 'j', "json-output", OPTION_FLAG, AT(json_rows), NULL, "A JSON object for each row, as in perf." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json",
	  "json is one object with all rows, and numbers as numbers." },
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "Write to this file. Default: the standard output." },
	{ 0, "append", OPTION_FLAG, AT(appends), NULL, "Append to the file of -o." },
	{ 0, "log-fd", OPTION_NUMBER, AT(log_fd), "FD", "Write to this descriptor; perf writes to 2." },
	{ 0, "quiet", OPTION_FLAG, AT(quiet), NULL, "Print no warnings." },
	{ 'B', "big-num", OPTION_IGNORED, 0, NULL, "Accepted as in perf; digits are never grouped." },
	{ 0 },
};

const struct option_group stat_option_groups[] = {
	{ "Target", scope_options, AT(scope) },
	{ "Events", event_options },
	{ "Runs", run_options },
	{ "Output", output_options },
	{ 0 },
};

const char stat_perf_only[] =
	"-b --bpf-prog -g --group -M --metrics -S --sync -T --transaction -v --verbose --bpf-attr-map "
	"--bpf-counters --control --cputype --for-each-cgroup --hybrid-merge --interval-clear --iostat "
	"--metric-no-group --metric-no-merge --metric-only --no-csv-summary --no-merge --per-core --per-die "
	"--per-node --per-socket --percore-show-thread --post --pre --smi-cost --summary --table --td-level "
	"--topdown";

static struct error *plan_events(const struct stat_settings *settings, struct count_plan *plan)
{
	event_list *events = &plan->events;

	if (settings->no_events)
		return NULL;
	TRY(event_options_parse(&settings->events, &settings->filters, events));
	if (!events->count) {
		TRY(event_list_parse(events, plan->scope.kind == SCOPE_CPUS ? "cpu-clock" : "task-clock"));
		TRY(event_list_parse(events, "context-switches,cpu-migrations,page-faults,cycles,"
					     "instructions,branches,branch-misses"));
	}
	if (settings->detailed)
		TRY(event_list_parse(events,
				     "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses"));
	return event_options_set_cgroups(&settings->scope.cgroups, events);
}

static struct error *plan_runs(const struct stat_settings *settings, struct count_plan *plan)
{
	const uint64_t longest = UINT32_MAX;

	TRY(scope_settings_times(&settings->scope, false, &plan->sampling.delay, &plan->duration));
	if ((settings->interval.given && (!settings->interval.value || settings->interval.value > longest)) ||
	    settings->timeout.value > longest)
		return error_new(ERROR_USAGE, "-I and --timeout take milliseconds, from 1 to %u", UINT32_MAX);
	if (settings->timeout.value)
		plan->duration = settings->timeout.value * 1000000;
	if (settings->interval_count.given && !settings->interval.given)
		return error_with_cure(error_new(ERROR_USAGE, "--interval-count counts the intervals of -I"),
				       "add -I 1000");
	if (settings->repeats.given && settings->repeats.value != 1 && !plan->command && !plan->duration)
		return error_with_cure(error_new(ERROR_USAGE, "-r needs runs that end"),
				       "add a command or --duration");
	return NULL;
}

static struct error *plan_view(const struct stat_settings *settings, struct count_plan *plan,
			       struct stat_view *view)
{
	enum output_format format;

	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &format));
	if ((format == FORMAT_JSON) + settings->json_rows + (settings->separator != NULL) > 1)
		return error_new(ERROR_USAGE, "-x, -j and --format json exclude each other");
	if (settings->by_cpu && plan->scope.kind != SCOPE_CPUS)
		return error_with_cure(error_new(ERROR_USAGE, "-A takes whole CPUs as the target"),
				       "add -a or -C");
	if (settings->by_thread && !scope_attaches(&plan->scope))
		return error_with_cure(
			error_new(ERROR_USAGE, "--per-thread takes running threads as the target"),
			"add -p, -t or -u");
	if (settings->output && settings->log_fd.given)
		return error_new(ERROR_USAGE, "-o and --log-fd exclude each other");
	plan->split = settings->by_cpu ? SPLIT_BY_CPU : settings->by_thread ? SPLIT_BY_THREAD : SPLIT_NONE;
	view->layout = format == FORMAT_JSON ? STAT_JSON
		       : settings->json_rows ? STAT_JSON_ROWS
		       : settings->separator ? STAT_SEPARATED
					     : STAT_TEXT;
	view->separator =
		settings->separator && !strcmp(settings->separator, "\\t") ? "\t" : settings->separator;
	view->has_intervals = settings->interval.given;
	view->has_repeats = settings->repeats.given && settings->repeats.value != 1 && !view->has_intervals;
	plan->stdout_to_stderr = view->layout != STAT_TEXT && !settings->output && !settings->log_fd.given;
	return NULL;
}

struct error *stat_settings_plan(const struct stat_settings *settings, struct count_plan *plan,
				 struct stat_view *view, struct notes *notes)
{
	if (!plan->command && !scope_settings_given(&settings->scope))
		return error_with_cure(error_new(ERROR_USAGE, "nothing to count"),
				       "name the program to run, as in `sonde stat -- ./app`, a process with "
				       "-p, or the machine with -a");
	if (settings->sampling.user_only && settings->sampling.kernel_only)
		return error_new(ERROR_USAGE, "--all-user and --all-kernel exclude each other");
	plan->sampling = settings->sampling;
	plan->sampling.only_counts = true;
	plan->no_scaling = settings->scale == CHOICE_NO;
	TRY(scope_settings_plan(&settings->scope, !plan->sampling.no_inherit, &plan->scope, notes));
	TRY(plan_events(settings, plan));
	TRY(plan_runs(settings, plan));
	return plan_view(settings, plan, view);
}
