#include "cli/record_options.h"

#include <inttypes.h>

#include "base/text.h"
#include "record/machine.h"

#define AT(member) offsetof(struct record_settings, member)

static const struct option_spec event_options[] = {
	{ 'e', "event", OPTION_LIST, AT(events), "EVENT,...",
	  "what to sample, with :u, :k or :p if wanted (default: cycles, else cpu-clock)" },
	{ 'F', "freq", OPTION_TEXT, AT(frequency), "HZ", "samples a second, or max (default: 4000)" },
	{ 0, "strict-freq", OPTION_FLAG, AT(strict_frequency), NULL,
	  "fail if the kernel does not allow that frequency" },
	{ 'c', "count", OPTION_NUMBER, AT(period), "N", "take a sample every N events instead" },
	{ 0, "all-user", OPTION_FLAG, AT(sampling.user_only), NULL, "sample only user space" },
	{ 0, "all-kernel", OPTION_FLAG, AT(sampling.kernel_only), NULL, "sample only the kernel" },
	{ 'i', "no-inherit", OPTION_FLAG, AT(sampling.no_inherit), NULL,
	  "leave out the command's other threads and its children" },
	{ 0 },
};

static const struct option_spec stack_options[] = {
	{ 'g', NULL, OPTION_FLAG, AT(stacks), NULL, "record stacks, by frame pointers" },
	{ 0, "call-graph", OPTION_TEXT, AT(call_graph), "METHOD",
	  "record stacks by fp[,DEPTH]; by dwarf[,SIZE], which stores SIZE bytes of stack with each sample "
	  "(default: 16384); or by auto[,SIZE], which unwinds them at once and stores none (default: "
	  "32768)" },
	{ 0, "user-callchains", OPTION_FLAG, AT(sampling.user_stacks_only), NULL, "leave out kernel frames" },
	{ 0, "kernel-callchains", OPTION_FLAG, AT(sampling.kernel_stacks_only), NULL,
	  "leave out user frames" },
	{ 0 },
};

static const struct option_spec output_options[] = {
	{ 'o', "output", OPTION_TEXT, AT(output), "FILE",
	  "where to write, or - for the standard output (default: perf.data)" },
	{ 'm', "mmap-pages", OPTION_TEXT, AT(ring_size), "SIZE",
	  "each CPU's ring buffer, in pages or with B, K, M or G (default: by the rate)" },
	{ 'k', "clockid", OPTION_TEXT, AT(clock), "CLOCK",
	  "monotonic (the default), monotonic_raw, realtime, boottime or tai" },
	{ 'B', "no-buildid", OPTION_FLAG, AT(no_build_ids), NULL, "do not note which build each binary was" },
	{ 'N', "no-buildid-cache", OPTION_FLAG, AT(no_cache), NULL,
	  "do not copy the vdso to ~/.debug for perf" },
	{ 0, "sample-identifier", OPTION_FLAG, AT(sampling.identifier), NULL,
	  "name the event in each sample even if there is only one" },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "print nothing but errors" },
	{ 0 },
};

static const struct option_spec implied_options[] = {
	{ 'T', "timestamp", OPTION_IGNORED, 0, NULL, "record each sample's time" },
	{ 'P', "period", OPTION_IGNORED, 0, NULL, "record each sample's period" },
	{ 0, "sample-cpu", OPTION_IGNORED, 0, NULL, "record each sample's CPU" },
	{ 0, "timestamp-boundary", OPTION_IGNORED, 0, NULL, "note the times of the first and last sample" },
	{ 0, "buildid-all", OPTION_IGNORED, 0, NULL, "note the build-ids of binaries without samples too" },
	{ 0, "no-bpf-event", OPTION_IGNORED, 0, NULL, "record no BPF program details" },
	{ 'f', "force", OPTION_IGNORED, 0, NULL, "replace the output without asking" },
	{ 0 },
};

const struct option_group record_option_groups[] = {
	{ "Events", event_options },
	{ "Stacks", stack_options },
	{ "Output", output_options },
	{ "Always so, and accepted as in perf", implied_options },
	{ 0 },
};

const char record_perf_only[] =
	"-a --all-cpus -b --branch-any -C --cpu -d --data -D --delay -G --cgroup -I --intr-regs -j "
	"--branch-filter "
	"-n --no-samples -p --pid -R --raw-samples -r --realtime -S --snapshot -s --stat -t --tid -u --uid "
	"-v --verbose -W --weight -z --compression-level --affinity --aio --all-cgroups --aux-sample "
	"--buildid-mmap "
	"--clang-opt --clang-path --code-page-size --control --data-page-size --debuginfod --dry-run "
	"--exclude-perf "
	"--filter --group --kcore --max-size --mmap-flush --namespaces --no-buffering "
	"--num-thread-synthesize "
	"--off-cpu --overwrite --per-thread --phys-data --proc-map-timeout --running-time --switch-events "
	"--switch-max-files --switch-output --switch-output-event --synth --tail-synthesize --threads "
	"--timestamp-filename --transaction --user-regs --vmlinux";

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
	*frequency = limit;
	return NULL;
}

static struct error *plan_rate(const struct record_settings *settings, struct sampling *sampling,
			       struct notes *notes)
{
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

struct error *record_settings_plan(const struct record_settings *settings, struct record_plan *plan,
				   struct notes *notes)
{
	struct sampling *sampling = &plan->sampling;

	plan->output = settings->output ? settings->output : "perf.data";
	plan->no_build_ids = settings->no_build_ids;
	plan->cache_home = settings->no_cache ? NULL : getenv("HOME");
	*sampling = settings->sampling;
	sampling->clock = CLOCK_MONOTONIC;
	if (sampling->user_only && sampling->kernel_only)
		return error_new(ERROR_USAGE, "--all-user and --all-kernel exclude each other");
	vector_for_each(text, &settings->events)
		TRY(event_list_parse(&plan->events, *text));
	if (settings->call_graph || settings->stacks)
		TRY(sampling_parse_stacks(sampling, settings->call_graph ? settings->call_graph : "fp"));
	if (settings->clock)
		TRY(sampling_parse_clock(sampling, settings->clock));
	if (settings->ring_size)
		TRY(sampling_parse_ring_size(sampling, settings->ring_size));
	return plan_rate(settings, sampling, notes);
}
