#include "cli/options/stat.h"

#include "base/clock.h"
#include "cli/input.h"
#include "cli/options/events.h"
#include "cli/perf_name.h"

#define AT(member) offsetof(struct stat_settings, member)

static const struct option_spec event_options[] = {
	{ 'e', "event", OPTION_LIST, AT(events), "EVENT,...",
	  "What to count; `sonde list` shows the events. Default: time, faults, cycles and the like." },
	{ 0, "filter", OPTION_LIST_SUFFIX, AT(filters), "CONDITION",
	  "Count only some hits of the tracepoint before it." },
	{ 'd', "detailed", OPTION_COUNT, AT(detail), NULL,
	  "Also count loads and misses of the data caches; twice adds the instruction cache and the TLBs, "
	  "and three times prefetches." },
	PFM_EVENTS_OPTION(AT(pfm_events)),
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
	{ 0, "pre", OPTION_TEXT, AT(before), "'COMMAND'",
	  "Run this shell command before each run, uncounted. If it fails, the runs end." },
	{ 0, "post", OPTION_TEXT, AT(after), "'COMMAND'", "Likewise after each run." },
	{ 'S', "sync", OPTION_FLAG, AT(syncs), NULL, "Write the file systems' caches out before each run." },
	{ 0, "control", OPTION_TEXT, AT(control), "fifo:PATH[,ACK]",
	  "Take the commands enable, disable, stop and ping from a FIFO, or with fd:N[,ACK] from a "
	  "descriptor. With -D -1, counting waits for enable." },
	{ 0 },
};

static const struct option_spec output_options[] = {
	{ 'A', "no-aggr", OPTION_FLAG, AT(splits[SPLIT_BY_CPU]), NULL, "A row for each CPU." },
	{ 0, "per-core", OPTION_FLAG, AT(splits[SPLIT_BY_CORE]), NULL,
	  "A row for each core, with the sum of its CPUs." },
	{ 0, "per-die", OPTION_FLAG, AT(splits[SPLIT_BY_DIE]), NULL, "Likewise for each die." },
	{ 0, "per-socket", OPTION_FLAG, AT(splits[SPLIT_BY_SOCKET]), NULL, "Likewise for each socket." },
	{ 0, "per-node", OPTION_FLAG, AT(splits[SPLIT_BY_NODE]), NULL, "Likewise for each NUMA node." },
	{ 0, "per-thread", OPTION_FLAG, AT(splits[SPLIT_BY_THREAD]), NULL,
	  "A row for each thread that runs at the start." },
	{ 0, "table", OPTION_FLAG, AT(table), NULL, "With -r: list the time of each run." },
	{ 0, "summary", OPTION_FLAG, AT(summary), NULL, "With -I: end with the counts of the whole time." },
	{ 0, "no-csv-summary", OPTION_FLAG, AT(no_csv_summary), NULL,
	  "With -x: do not start those rows with the word summary." },
	{ 0, "interval-clear", OPTION_FLAG, AT(clears_screen), NULL,
	  "With -I: clear the screen before each interval." },
	{ 'v', "verbose", OPTION_COUNT, AT(verbosity), NULL,
	  "Print each event's raw count with its enabled and running time on stderr; twice, also its attr." },
	{ 'x', "field-separator", OPTION_TEXT, AT(separator), "TEXT",
	  "Print fields with this separator, as in perf." },
	{ 'j', "json-output", OPTION_FLAG, AT(json_rows), NULL, "A JSON object for each row, as in perf." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json",
	  "json is one object with all rows, and numbers as numbers." },
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "Write to this file. Default: the standard output, and stderr under the name perf." },
	{ 0, "append", OPTION_FLAG, AT(appends), NULL, "Append to the file of -o." },
	{ 0, "log-fd", OPTION_NUMBER, AT(log_fd), "FD", "Write to this descriptor; perf writes to 2." },
	{ 0, "quiet", OPTION_FLAG, AT(quiet), NULL, "Print no warnings, and under the name perf no counts." },
	{ 0, "no-merge", OPTION_IGNORED, 0, NULL, "Keep the PMUs of an event apart, as is always done." },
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
	"-b --bpf-prog -g --group -M --metrics -T --transaction --bpf-attr-map --bpf-counters "
	"--cputype --for-each-cgroup --hybrid-merge --iostat --metric-no-group "
	"--metric-no-merge --metric-no-threshold --metric-only --per-cache --per-cluster "
	"--percore-show-thread --record-tpebs --smi-cost --td-level --topdown";

static struct error *plan_events(const struct stat_settings *settings, struct count_plan *plan)
{
	static const char instructions_and_tlbs[] = "L1-icache-loads,L1-icache-load-misses,"
						    "dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses";
	static const char *const details[] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		instructions_and_tlbs,
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};
	event_list *events = &plan->events;

	if (settings->no_events)
		return NULL;
	TRY(event_options_parse(&settings->events, &settings->filters, events));
	TRY(event_options_parse_pfm(&settings->pfm_events, events));
	if (!events->count) {
		TRY(event_list_parse(events, plan->scope.kind == SCOPE_CPUS ? "cpu-clock" : "task-clock"));
		TRY(event_list_parse(events, "context-switches,cpu-migrations,page-faults,cycles,"
					     "instructions,branches,branch-misses"));
	}
	for (size_t i = 0; i < min_u64(settings->detail, ARRAY_SIZE(details)); i++)
		TRY(event_list_parse(events, details[i]));
	return event_options_set_cgroups(&settings->scope.cgroups, events);
}

static struct error *plan_runs(const struct stat_settings *settings, struct count_plan *plan)
{
	const uint64_t longest = UINT32_MAX;

	TRY(scope_settings_times(&settings->scope, settings->control, &plan->sampling.delay,
				 &plan->duration));
	if ((settings->interval.given && (!settings->interval.value || settings->interval.value > longest)) ||
	    settings->timeout.value > longest)
		return error_new(ERROR_USAGE, "-I and --timeout take milliseconds, from 1 to %u", UINT32_MAX);
	if (settings->timeout.value)
		plan->duration = settings->timeout.value * MILLISECOND;
	if (settings->interval_count.given && !settings->interval.given)
		return error_with_cure(error_new(ERROR_USAGE, "--interval-count counts the intervals of -I"),
				       "add -I 1000");
	if (settings->repeats.given && settings->repeats.value != 1 && !plan->command && !plan->duration)
		return error_with_cure(error_new(ERROR_USAGE, "-r needs runs that end"),
				       "add a command or --duration");
	if (settings->table &&
	    (!settings->repeats.given || settings->repeats.value == 1 || settings->interval.given))
		return error_with_cure(error_new(ERROR_USAGE, "--table lists the runs of -r"),
				       "add -r 5, and leave out -I");
	return NULL;
}

static struct error *plan_split(const struct stat_settings *settings, struct count_plan *plan)
{
	static const char *const flags[] = { "",	  "--per-thread", "-A",	       "--per-core",
					     "--per-die", "--per-socket", "--per-node" };

	for (enum count_split split = SPLIT_BY_THREAD; split <= SPLIT_BY_NODE; split++) {
		if (settings->splits[split] && plan->split)
			return error_new(ERROR_USAGE, "%s and %s exclude each other", flags[plan->split],
					 flags[split]);
		plan->split = settings->splits[split] ? split : plan->split;
	}
	if (plan->split >= SPLIT_BY_CPU && plan->scope.kind != SCOPE_CPUS)
		return error_with_cure(
			error_new(ERROR_USAGE, "%s takes whole CPUs as the target", flags[plan->split]),
			"add -a or -C");
	if (plan->split == SPLIT_BY_THREAD && !scope_attaches(&plan->scope))
		return error_with_cure(
			error_new(ERROR_USAGE, "--per-thread takes running threads as the target"),
			"add -p, -t or -u");
	return NULL;
}

static struct error *plan_view(const struct stat_settings *settings, struct count_plan *plan,
			       struct stat_view *view)
{
	enum output_format format;

	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &format));
	if ((format == FORMAT_JSON) + settings->json_rows + (settings->separator != NULL) > 1)
		return error_new(ERROR_USAGE, "-x, -j and --format json exclude each other");
	if (settings->output && settings->log_fd.given)
		return error_new(ERROR_USAGE, "-o and --log-fd exclude each other");
	view->split = plan->split;
	view->clears_screen = settings->clears_screen;
	view->marks_summary = settings->summary && !settings->no_csv_summary;
	view->layout = format == FORMAT_JSON ? STAT_JSON
		       : settings->json_rows ? STAT_JSON_ROWS
		       : settings->separator ? STAT_SEPARATED
					     : STAT_TEXT;
	view->separator =
		settings->separator && !strcmp(settings->separator, "\\t") ? "\t" : settings->separator;
	view->has_intervals = settings->interval.given;
	view->has_repeats = settings->repeats.given && settings->repeats.value != 1 && !view->has_intervals;
	view->hides_usage = view->has_repeats && is_named_perf();
	plan->stdout_to_stderr =
		view->layout != STAT_TEXT && !settings->output && !settings->log_fd.given && !is_named_perf();
	return NULL;
}

struct error *stat_settings_plan(const struct stat_settings *settings, struct count_plan *plan,
				 struct stat_view *view, struct notes *notes)
{
	struct scope_settings scope = settings->scope;

	if (is_named_perf() && plan->command && text_is_any(plan->command[0], "record", "report"))
		return error_with_cure(error_new(ERROR_USAGE,
						 "stat %s is a command of perf that sonde does not support",
						 plan->command[0]),
				       "keep the counts with -o FILE, and -x or -j");
	scope.all_cpus |= is_named_perf() && !plan->command && !scope_settings_given(&scope);
	if (!plan->command && !scope_settings_given(&scope))
		return error_with_cure(error_new(ERROR_USAGE, "nothing to count"),
				       "name the program to run, as in `sonde stat -- ./app`, a process with "
				       "-p, or the machine with -a");
	if (settings->sampling.user_only && settings->sampling.kernel_only)
		return error_new(ERROR_USAGE, "--all-user and --all-kernel exclude each other");
	plan->sampling = settings->sampling;
	plan->sampling.only_counts = true;
	plan->no_scaling = settings->scale == CHOICE_NO;
	TRY(scope_settings_plan(&scope, !plan->sampling.no_inherit, &plan->scope, notes));
	TRY(plan_events(settings, plan));
	TRY(plan_runs(settings, plan));
	TRY(plan_split(settings, plan));
	return plan_view(settings, plan, view);
}
