#include "cli/options/record.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/privilege.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/events.h"
#include "cli/perf_name.h"
#include "format/deflater.h"
#include "record/events/memory.h"
#include "record/system/machine.h"

#define AT(member) offsetof(struct record_settings, member)

enum {
	MIN_OVERWRITE_MEMORY = 16 << 20,
	MAX_HEAP_INTERVAL = 1 << 30
};

static const struct option_spec event_options[] = {
	{ 'e', "event", OPTION_LIST, AT(events), "EVENT,...",
	  "What to sample; `sonde list` shows the events. Default: cycles, else cpu-clock." },
	{ 0, "filter", OPTION_LIST_SUFFIX, AT(filters), "CONDITION",
	  "Keep only some hits of the tracepoint before it, such as 'fd == 1'." },
	PFM_EVENTS_OPTION(AT(pfm_events)),
	{ 'F', "freq", OPTION_TEXT, AT(frequency), "HZ",
	  "Samples a second, or max. Default: 3919; 1957 with -g and little locked memory; 233 for Python, "
	  "Java "
	  "and the like." },
	{ 0, "strict-freq", OPTION_FLAG, AT(strict_frequency), NULL,
	  "Fail if the kernel does not allow that frequency." },
	{ 'c', "count", OPTION_NUMBER, AT(period), "N", "Take a sample every N events instead." },
	{ 0, "all-user", OPTION_FLAG, AT(sampling.user_only), NULL, "Sample only user space." },
	{ 0, "all-kernel", OPTION_FLAG, AT(sampling.kernel_only), NULL, "Sample only the kernel." },
	{ 0, "wall", OPTION_FLAG, AT(sampling.wall), NULL,
	  "Record elapsed time: where each thread runs, waits for a CPU and is blocked. Needs no "
	  "privilege." },
	{ 0, "heap", OPTION_FLAG, AT(sampling.heap), NULL,
	  "Record who allocates memory, what is live at the peak, and what is left at the end. With -e, -F "
	  "or --wall, samples are taken too." },
	{ 0, "heap-interval", OPTION_TEXT, AT(heap_interval), "SIZE",
	  "Like --heap, with a sample for every SIZE bytes, such as 4K; 1 takes every block. By default the "
	  "interval adapts." },
	{ 0, "off-cpu", OPTION_FLAG, AT(sampling.off_cpu), NULL,
	  "Also record where threads wait, and how long; stacks are by auto unless --call-graph is given." },
	{ 0, "switch-events", OPTION_FLAG, AT(sampling.switch_events), NULL,
	  "Also record each context switch." },
	{ 0, "latency", OPTION_FLAG, AT(sampling.switch_events), NULL, "The same, for `report --latency`." },
	{ 0, "inherit", OPTION_FLAG, AT(inherits), NULL,
	  "With -t, include the threads and children that it starts." },
	{ 'i', "no-inherit", OPTION_FLAG, AT(sampling.no_inherit), NULL,
	  "Leave out the target's children, and the threads that it starts (the default with -t)." },
	{ 0, "per-thread", OPTION_FLAG, AT(sampling.no_inherit), NULL,
	  "The same, which is its effect in perf." },
	{ 's', "stat", OPTION_FLAG, AT(sampling.thread_counts), NULL,
	  "Also record each thread's counts, for `report -T`." },
	{ 0, "namespaces", OPTION_FLAG, AT(sampling.namespaces), NULL,
	  "Also record each thread's namespaces. It needs privilege." },
	{ 0 },
};

static const struct option_spec stack_options[] = {
	{ 'g', NULL, OPTION_FLAG, AT(stacks), NULL, "Record stacks, as --call-graph auto does." },
	{ 0, "call-graph", OPTION_TEXT, AT(call_graph), "METHOD",
	  "Record stacks by fp[,DEPTH]; by dwarf[,SIZE], which stores SIZE bytes of stack with each sample "
	  "(default: 16384); by auto[,SIZE], which unwinds them at once and stores none (default: 32768); or "
	  "by lbr, the CPU's own record of calls." },
	{ 0, "jit", OPTION_TEXT, AT(jit), "auto|agent|off",
	  "Whether to read runtimes' frames, and to make .NET, Erlang and Julia name their code. With agent, "
	  "JVMs also get sonde's agent. Default: auto." },
	{ 0, "user-callchains", OPTION_FLAG, AT(sampling.user_stacks_only), NULL,
	  "Leave out kernel frames." },
	{ 0, "kernel-callchains", OPTION_FLAG, AT(sampling.kernel_stacks_only), NULL,
	  "Leave out user frames." },
	{ 0 },
};

static const struct option_spec field_options[] = {
	{ 'I', "intr-regs", OPTION_ATTACHED_TEXT, AT(interrupt_registers), "REGISTER,...",
	  "The registers at the sample. Default: all general ones." },
	{ 0, "user-regs", OPTION_ATTACHED_TEXT, AT(user_registers), "REGISTER,...",
	  "The registers of user space." },
	{ 'd', "data", OPTION_FLAG, AT(sampling.fields.data_address), NULL,
	  "The address of the data, and the mappings of data." },
	{ 0, "phys-data", OPTION_FLAG, AT(sampling.fields.physical_address), NULL, "Its physical address." },
	{ 0, "data-page-size", OPTION_FLAG, AT(sampling.fields.data_page_size), NULL,
	  "The size of its page." },
	{ 0, "code-page-size", OPTION_FLAG, AT(sampling.fields.code_page_size), NULL,
	  "The size of the code's page." },
	{ 'W', "weight", OPTION_FLAG, AT(sampling.fields.weight), NULL,
	  "The cost that the hardware reports, such as a load's latency." },
	{ 0, "transaction", OPTION_FLAG, AT(sampling.fields.transaction), NULL,
	  "Why a transaction aborted." },
	{ 0, "all-cgroups", OPTION_FLAG, AT(sampling.fields.cgroup), NULL,
	  "The thread's cgroup, for `report --sort cgroup`." },
	{ 'R', "raw-samples", OPTION_FLAG, AT(sampling.fields.raw), NULL,
	  "The event's raw data (always for tracepoints)." },
	{ 'b', "branch-any", OPTION_FLAG, AT(any_branch), NULL, "The last branches taken." },
	{ 'j', "branch-filter", OPTION_TEXT, AT(branch_filter), "KIND,...",
	  "The last branches of some kinds, such as any_call,u." },
	{ 0 },
};

static const struct option_spec output_options[] = {
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "Where to write, or - for the standard output. Default: perf.data." },
	{ 'z', "compression-level", OPTION_ATTACHED_TEXT, AT(compression), "LEVEL",
	  "Compress with zstd, from 1 (the default) to 22." },
	{ 0, "switch-output", OPTION_ATTACHED_TEXT, AT(switch_output), "WHEN",
	  "Switch to a new file at each SIGUSR2 (the default), at a size such as 100M, or after a time such "
	  "as 30s." },
	{ 0, "switch-max-files", OPTION_NUMBER, AT(max_files), "N", "Keep only the last N of those files." },
	{ 0, "timestamp-filename", OPTION_FLAG, AT(stamps_names), NULL, "Add the time to the file's name." },
	{ 0, "max-size", OPTION_TEXT, AT(max_size), "SIZE", "Stop once the file has this size, such as 1G." },
	{ 'm', "mmap-pages", OPTION_TEXT, AT(ring_size), "SIZE",
	  "Each CPU's ring buffer, in pages or with B, K, M or G. The default depends on the sampling "
	  "rate." },
	{ 0, "threads", OPTION_ATTACHED_TEXT, AT(threads), "N",
	  "Empty the ring buffers with N threads, or one for each CPU; the recording stays one file. "
	  "Default: "
	  "as many as the rate needs, often 0." },
	{ 'k', "clockid", OPTION_TEXT, AT(clock), "CLOCK",
	  "monotonic (the default), monotonic_raw, realtime, boottime or tai." },
	{ 'B', "no-buildid", OPTION_FLAG, AT(no_build_ids), NULL,
	  "Do not note which build each binary was." },
	{ 0, "buildid-mmap", OPTION_FLAG, AT(build_ids_in_mmaps), NULL,
	  "Put each binary's build-id into its mapping records, in place of its inode." },
	{ 'N', "no-buildid-cache", OPTION_FLAG, AT(no_cache), NULL,
	  "Keep no copies of the sampled binaries in ~/.debug." },
	{ 0, "no-cmdline", OPTION_FLAG, AT(no_command_lines), NULL,
	  "Do not note each process's arguments, which can hold secrets." },
	{ 0, "sample-identifier", OPTION_FLAG, AT(sampling.identifier), NULL,
	  "Name the event in each sample even if there is only one." },
	{ 'v', "verbose", OPTION_FLAG, AT(verbose), NULL, "Print each event's attr as the kernel took it." },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Print nothing but errors." },
	{ 0 },
};

static const struct option_spec window_options[] = {
	{ 0, "window", OPTION_TEXT, AT(window), "TIME",
	  "Keep only the last TIME, in memory. Write it to FILE.TIMESTAMP at each SIGUSR2, and to FILE at "
	  "the end." },
	{ 0, "window-memory", OPTION_TEXT, AT(window_memory), "SIZE",
	  "The most that the window may hold. Default: 256M." },
	{ 0, "trigger", OPTION_LIST, AT(triggers), "NAME:TIME",
	  "Write the window when a call of that function has taken longer, as in handle:50ms. Up to three." },
	{ 0, "trigger-interval", OPTION_TEXT, AT(trigger_interval), "TIME",
	  "The least time between two such windows. Default: a window's length, at least 1s, doubling from "
	  "the tenth on." },
	{ 0, "every-call", OPTION_FLAG, AT(every_call), NULL,
	  "With --function or --trigger: see every call, however many come." },
	{ 0, "overwrite", OPTION_FLAG, AT(overwrites), NULL,
	  "Without --window: a window of as much as ring buffers of -m would hold, and at least 16M." },
	{ 0, "control", OPTION_TEXT, AT(control), "fifo:PATH[,ACK]",
	  "Take the commands enable, disable, snapshot, stop and ping from a FIFO, or with fd:N[,ACK] from a "
	  "descriptor. With -D -1, sampling waits for enable." },
	{ 0 },
};

static const struct option_spec machinery_options[] = {
	{ 0, "aio", OPTION_ATTACHED_TEXT, AT(ignored), "N", "Asynchronous writes." },
	{ 0, "affinity", OPTION_IGNORED, 0, "node|cpu", "Where the recorder runs." },
	{ 'r', "realtime", OPTION_IGNORED, 0, "PRIORITY", "The recorder's priority." },
	{ 0, "mmap-flush", OPTION_IGNORED, 0, "SIZE", "The least that is taken from a ring buffer." },
	{ 0, "no-buffering", OPTION_IGNORED, 0, NULL, "A wake-up for each sample." },
	{ 0, "proc-map-timeout", OPTION_IGNORED, 0, "MS", "The time for reading a process's mappings." },
	{ 0, "num-thread-synthesize", OPTION_IGNORED, 0, "N", "Threads that read /proc." },
	{ 0 },
};

static const struct option_spec implied_options[] = {
	{ 'T', "timestamp", OPTION_IGNORED, 0, NULL, "Record each sample's time." },
	{ 'P', "period", OPTION_IGNORED, 0, NULL, "Record each sample's period." },
	{ 0, "sample-cpu", OPTION_FLAG, AT(names_cpu), NULL, "Record each sample's CPU." },
	{ 0, "timestamp-boundary", OPTION_IGNORED, 0, NULL, "Note the times of the first and last sample." },
	{ 0, "buildid-all", OPTION_IGNORED, 0, NULL, "Note the build-ids of binaries without samples too." },
	{ 0, "no-bpf-event", OPTION_IGNORED, 0, NULL, "Record no BPF program details." },
	{ 0, "tail-synthesize", OPTION_IGNORED, 0, NULL, "Describe the processes in each window." },
	{ 'f', "force", OPTION_IGNORED, 0, NULL, "Replace the output without asking." },
	{ 0 },
};

const struct option_group record_option_groups[] = {
	{ "Target", scope_options, AT(scope) },
	{ "Events", event_options },
	{ "Calls", call_options, AT(calls) },
	{ "Memory behind arguments", capture_options, AT(calls) },
	{ "Stacks", stack_options },
	{ "In each sample", field_options },
	{ "Output", output_options },
	{ "Flight recorder", window_options },
	{ "For perf's own machinery, and accepted", machinery_options },
	{ "Always so, and accepted as in perf", implied_options },
	{ 0 },
};

const char record_perf_only[] =
	"-n --no-samples -S --snapshot --aux-sample --clang-opt --clang-path --debuginfod "
	"--dry-run --exclude-perf --group --kcore --running-time --setup-filter --switch-output-event "
	"--synth --vmlinux";

static struct error *plan_frequency(const struct record_settings *settings, uint64_t *frequency,
				    struct notes *notes)
{
	uint64_t limit = machine_setting("perf_event_max_sample_rate", 100000);
	const char *text = settings->frequency;

	*frequency = SAMPLING_DEFAULT_FREQUENCY;
	if (text && !strcmp(text, "max"))
		*frequency = limit;
	else if (text && (!text_to_u64(text, frequency) || !*frequency))
		return error_with_cure(error_new(ERROR_USAGE, "bad frequency '%s'", text),
				       "give the samples a second as a whole number above 0, or max");
	if (*frequency <= limit)
		return NULL;

	struct error *excess =
		error_new(ERROR_UNAVAILABLE, "%" PRIu64 " Hz is above the kernel's limit of %" PRIu64 " Hz%s",
			  *frequency, limit, settings->strict_frequency ? "" : ", so sampling at the limit");

	excess = error_with_cure(excess, "use -F max, or raise the sysctl kernel.perf_event_max_sample_rate");
	if (settings->strict_frequency)
		return excess;
	notes_add_error(notes, excess);
	*frequency = text ? limit : sampling_frequency_below(limit);
	return NULL;
}

static struct error *plan_rate(const struct record_settings *settings, struct sampling *sampling,
			       struct notes *notes)
{
	sampling->rate_given = settings->period.given || settings->frequency;
	if (!settings->period.given)
		return plan_frequency(settings, &sampling->frequency, notes);
	if (settings->frequency)
		return error_with_cure(error_new(ERROR_USAGE, "-F and -c both say how often to sample"),
				       "give only one of them");
	if (!settings->period.value || settings->period.value > INT64_MAX)
		return error_new(ERROR_USAGE, "-c takes a number of events from 1 to %" PRId64, INT64_MAX);
	sampling->period = settings->period.value;
	return NULL;
}

static struct error *plan_events(const struct record_settings *settings, struct record_plan *plan)
{
	const text_list *cgroups = &settings->scope.cgroups;

	TRY(event_options_parse(&settings->events, &settings->filters, &plan->events));
	TRY(event_options_parse_pfm(&settings->pfm_events, &plan->events));
	TRY(event_options_set_cgroups(cgroups, &plan->events));
	plan->default_cgroup = cgroups->count && cgroups->items[0][0] ? cgroups->items[0] : NULL;
	vector_for_each(event, &plan->events)
		if (event->tool)
			return error_with_cure(error_new(ERROR_USAGE, "%s cannot be sampled", event->name),
					       "count it with `sonde stat`");
	return NULL;
}

static struct error *plan_compression(const char *text, int *level)
{
	uint64_t value = text != NULL;

	/* cargo-flamegraph writes -z=LEVEL. */
	if (text && *text && (!text_to_u64(text + (*text == '='), &value) || value > DEFLATER_MAX_LEVEL))
		return error_with_cure(error_new(ERROR_USAGE, "bad compression level '%s'", text),
				       "give a number from 1 to %d", DEFLATER_MAX_LEVEL);
	*level = (int)value;
	return NULL;
}

/* "100M": the unit is needed, and is a capital, since "100m" is a time. */
static bool parse_size(const char *text, uint64_t *size)
{
	static const char units[] = "BKMG";
	const char *rest = text + strspn(text, "0123456789"),
		   *unit = rest[0] && !rest[1] ? strchr(units, rest[0]) : NULL;
	uint64_t count = strtoull(text, NULL, 10);

	if (!unit || !count || count > UINT64_MAX >> 10 * (unit - units))
		return false;
	*size = count << 10 * (unit - units);
	return true;
}

static struct error *plan_heap(const char *interval, struct record_plan *plan)
{
	uint64_t *size = &plan->heap_interval;

	plan->sampling.heap |= interval != NULL;
	if (interval && (!(text_to_u64(interval, size) || parse_size(interval, size)) || !*size ||
			 *size > MAX_HEAP_INTERVAL))
		return error_with_cure(error_new(ERROR_USAGE, "bad size '%s' for --heap-interval", interval),
				       "give a number of bytes from 1 to 1G, such as 512 or 64K");
	return NULL;
}

static struct error *plan_switch(const char *text, struct rotation_plan *rotation)
{
	rotation->on_signal = !*text || !strcmp(text, "signal");
	if (rotation->on_signal || parse_size(text, &rotation->size))
		return NULL;

	struct error *error = duration_parse(text, &rotation->period);

	if (!error && strchr("smhd", text[strlen(text) - 1]))
		return NULL;
	error_destroy(error);
	return error_with_cure(error_new(ERROR_USAGE, "bad value '%s' for --switch-output", text),
			       "give signal, a size with B, K, M or G, or a time with s, m, h or d");
}

/* perf's other values name groups of CPUs, which sonde chooses itself. */
static struct pump_limits plan_threads(const char *text)
{
	uint64_t count = SIZE_MAX;

	if (!text)
		return (struct pump_limits){ 0 };
	if (text_is_any(text, "", "cpu") || text_to_u64(text, &count))
		return (struct pump_limits){ true, count, count };
	return (struct pump_limits){ true, 1, SIZE_MAX };
}

static struct error *plan_files(const struct record_settings *settings, struct record_plan *plan)
{
	plan->rotation = (struct rotation_plan){ .max_files = settings->max_files.value,
						 .stamps_names = settings->stamps_names };
	if (settings->max_size && !parse_size(settings->max_size, &plan->max_size))
		return error_with_cure(error_new(ERROR_USAGE, "bad size '%s'", settings->max_size),
				       "give a number with B, K, M or G");
	if (settings->max_files.given && !settings->switch_output && !settings->window &&
	    !settings->overwrites)
		return error_with_cure(
			error_new(ERROR_USAGE, "--switch-max-files counts the files of --switch-output"),
			"add --switch-output=100M");
	return settings->switch_output ? plan_switch(settings->switch_output, &plan->rotation) : NULL;
}

static struct error *plan_window_memory(const struct record_settings *settings, struct record_plan *plan)
{
	uint64_t *memory = &plan->window.memory,
		 rings = plan->sampling.ring_size * sysconf(_SC_NPROCESSORS_ONLN);

	*memory = settings->window ? WINDOW_DEFAULT_MEMORY : max_u64(rings, MIN_OVERWRITE_MEMORY);
	if (settings->window_memory &&
	    (!parse_size(settings->window_memory, memory) || *memory < WINDOW_MIN_MEMORY))
		return error_with_cure(
			error_new(ERROR_USAGE, "bad size '%s' for --window-memory", settings->window_memory),
			"give a number with M or G, of at least 1M");
	return NULL;
}

static struct error *add_trigger(struct trigger_plan *plan, const char *text)
{
	const char *colon = strrchr(text, ':');
	size_t index = plan->request.count;

	if (!colon || colon == text || colon[-1] == ':')
		return error_with_cure(error_new(ERROR_USAGE, "--trigger takes NAME:TIME, not '%s'", text),
				       "give a function and how long its calls may take, as in handle:50ms");
	if (index == MAX_TRIGGERS)
		return error_new(ERROR_USAGE, "--trigger takes at most %d functions, for lack of breakpoints",
				 MAX_TRIGGERS);
	TRY(call_time_parse("--trigger", colon + 1, &plan->slower[index]));
	TRY_ALLOC(plan->names[index] = strndup(text, colon - text));
	for (size_t i = 0; i < index; i++)
		if (!strcmp(plan->names[i], plan->names[index]))
			return error_new(ERROR_USAGE, "--trigger names '%s' twice", plan->names[i]);
	plan->request.count++;
	return NULL;
}

static struct error *plan_triggers(const struct record_settings *settings, struct record_plan *plan)
{
	struct trigger_plan *trigger = &plan->trigger;

	if (!settings->triggers.count)
		return settings->trigger_interval || (settings->every_call && !plan->calls.count)
			       ? error_with_cure(
					 error_new(ERROR_USAGE,
						   "--trigger-interval and --every-call are about --trigger"),
					 "add --trigger NAME:TIME, or for --every-call also --function NAME")
			       : NULL;
	if (!plan->window.memory)
		return error_with_cure(error_new(ERROR_USAGE, "--trigger writes a window, but there is none"),
				       "add --window 30s");
	if (plan->for_analysis)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "this command shows one recording, and --trigger writes several"),
			"use `sonde record --window TIME --trigger NAME:TIME`");
	trigger->request = (struct breakpoint_request){ (const char *const *)trigger->names,
							0,
							settings->every_call,
							.returns = true,
							.seeks_slow_calls = true,
							.with_samples = true,
							.only_times = true };
	vector_for_each(text, &settings->triggers)
		TRY(add_trigger(trigger, *text));
	plan->breakpoints = &trigger->request;
	return settings->trigger_interval ? duration_parse(settings->trigger_interval, &trigger->interval)
					  : NULL;
}

static struct error *plan_calls(const struct record_settings *settings, struct record_plan *plan)
{
	if (!settings->calls.functions.count)
		return call_settings_refuse_alone(&settings->calls);
	if (plan->for_analysis || plan->live)
		return error_with_cure(error_new(ERROR_USAGE, "--function does not go inside --record"),
				       "give it to report, export or values itself");
	if (settings->window || settings->overwrites)
		return error_with_cure(
			error_new(ERROR_USAGE, "--function cannot record into a window"),
			"leave out one of them; --trigger writes the window after a slow call");
	plan->breakpoints = &plan->calls;
	return call_settings_plan(&settings->calls,
				  (struct call_wishes){ settings->every_call, .shows_values = true },
				  &plan->calls, &plan->capture);
}

static struct error *plan_window(const struct record_settings *settings, struct record_plan *plan)
{
	if (!settings->window && !settings->overwrites)
		return settings->window_memory
			       ? error_with_cure(error_new(ERROR_USAGE, "--window-memory limits a window"),
						 "add --window 30s")
			       : NULL;
	if (plan->max_size || plan->rotation.size)
		return error_with_cure(
			error_new(ERROR_USAGE, "no file grows under --window, so none reaches a size"),
			"limit the window with --window-memory");
	if (plan->live || (plan->breakpoints && !plan->breakpoints->only_times))
		return error_with_cure(error_new(ERROR_USAGE, "this command cannot record into a window"),
				       "leave out --window and --overwrite");
	TRY(settings->window ? duration_parse(settings->window, &plan->window.time) : NULL);
	return plan_window_memory(settings, plan);
}

static struct error *plan_fields(const struct record_settings *settings, struct sampling *sampling)
{
	struct sample_fields *fields = &sampling->fields;

	if (settings->interrupt_registers)
		TRY(sample_fields_parse_registers(settings->interrupt_registers,
						  &fields->interrupt_registers));
	if (settings->user_registers)
		TRY(sample_fields_parse_registers(settings->user_registers, &fields->user_registers));
	if ((settings->branch_filter || settings->any_branch) && sampling->stacks == STACKS_LBR)
		return error_with_cure(
			error_new(ERROR_USAGE, "-b and -j need the same hardware as --call-graph lbr"),
			"take stacks with --call-graph auto");
	if (settings->branch_filter || settings->any_branch)
		TRY(sample_fields_parse_branches(settings->branch_filter ? settings->branch_filter : "any",
						 &fields->branches));
	return NULL;
}

static struct error *plan_target(const struct record_settings *settings, struct record_plan *plan,
				 struct notes *notes)
{
	if (!plan->command && !scope_settings_given(&settings->scope))
		return error_with_cure(error_new(ERROR_USAGE, "no command to record"),
				       "name the program to run, as in `sonde record -- ./app`, a process "
				       "with -p, or the machine with -a");
	plan->sampling.no_inherit |= settings->scope.tids && !settings->scope.pids && !settings->inherits;
	TRY(scope_settings_times(&settings->scope, settings->control, &plan->sampling.delay,
				 &plan->duration));
	/* The recorder of `top` is a child of the process that draws. */
	plan->scope.own_pid = plan->live ? getppid() : getpid();
	return scope_settings_plan(&settings->scope, !plan->sampling.no_inherit, &plan->scope, notes);
}

/* perf records into a pipe on its standard output unasked. */
static const char *default_output(const struct record_plan *plan)
{
	struct stat status;

	return is_named_perf() && !plan->for_analysis && !fstat(STDOUT_FILENO, &status) &&
			       S_ISFIFO(status.st_mode)
		       ? "-"
		       : "perf.data";
}

struct error *record_settings_plan(const struct record_settings *settings, struct record_plan *plan,
				   struct notes *notes)
{
	struct sampling *sampling = &plan->sampling;

	plan->output = settings->output ?: default_output(plan);
	plan->control = settings->control;
	plan->pumps = plan_threads(settings->threads);
	plan->build_ids_in_mmaps = settings->build_ids_in_mmaps;
	plan->no_build_ids = settings->no_build_ids && !settings->build_ids_in_mmaps;
	plan->no_command_lines = settings->no_command_lines;
	plan->keeps_copies = !settings->no_cache;
	plan->leaves_runtimes_off = settings->jit && !strcmp(settings->jit, "off");
	plan->attaches_agent = settings->jit && !strcmp(settings->jit, "agent");
	if (settings->jit && !text_is_any(settings->jit, "auto", "agent", "off"))
		return error_new(ERROR_USAGE, "--jit takes auto, agent or off, not '%s'", settings->jit);
	*sampling = settings->sampling;
	sampling->clock = CLOCK_MONOTONIC;
	sampling->replaces_cycles = is_named_perf();
	if (sampling->user_only && sampling->kernel_only)
		return error_new(ERROR_USAGE, "--all-user and --all-kernel exclude each other");
	if (settings->call_graph)
		TRY(sampling_parse_stacks(sampling, settings->call_graph));
	else if (settings->stacks || sampling->off_cpu || sampling->wall)
		TRY(sampling_parse_stacks(sampling, "auto"));
	if (settings->clock)
		TRY(sampling_parse_clock(sampling, settings->clock));
	if (settings->ring_size)
		TRY(sampling_parse_ring_size(sampling, settings->ring_size));
	TRY(plan_events(settings, plan));
	TRY(plan_heap(settings->heap_interval, plan));
	TRY(plan_calls(settings, plan));
	/* Nothing bounds the number of calls, and their samples differ in a few bytes only. */
	TRY(plan_compression(settings->compression
				     ?: plan->breakpoints && plan->breakpoints->every_call ? "1"
											   : NULL,
			     &plan->compression_level));
	TRY(plan_files(settings, plan));
	TRY(plan_window(settings, plan));
	TRY(plan_triggers(settings, plan));
	TRY(plan_fields(settings, sampling));
	if (sampling->fields.physical_address && memory_fields_refusal(PERF_SAMPLE_PHYS_ADDR) == EACCES) {
		sampling->fields.physical_address = false;
		notes_add(notes,
			  "recording without physical addresses and NUMA nodes, which nothing else needs; "
			  "for them, %s",
			  privilege_cure(PRIVILEGE_ADMIN));
	}
	TRY(plan_rate(settings, sampling, notes));
	return plan_target(settings, plan, notes);
}

struct error *record_cpu_was_unasked(const struct metadata *metadata, bool *was_unasked)
{
	CLEANUP(vector_cleanup) text_list words = { 0 };
	struct record_settings settings = { 0 };
	struct operands operands = { 0 };
	bool wants_help = false;

	*was_unasked = false;
	if (!metadata->tool_version || !text_starts_with(metadata->tool_version, "sonde") ||
	    metadata->command_line.count < 2 || strcmp(metadata->command_line.items[1], "record") != 0)
		return NULL;
	vector_for_each(word, &metadata->command_line)
		TRY_ALLOC(vector_push(&words, *word));
	TRY_ALLOC(vector_push(&words, NULL));

	struct error *error =
		options_parse(&record_command, (char **)words.items + 2, &settings, &operands, &wants_help);

	*was_unasked = !error && !settings.names_cpu && !settings.sampling.fields.raw &&
		       !settings.scope.all_cpus && !settings.scope.cpus && !settings.scope.cgroups.count;
	error_destroy(error);
	options_free(&record_command, &settings, &operands);
	return NULL;
}
