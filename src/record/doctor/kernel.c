/* The checks of what the kernel and the CPU offer. */
#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/counters/open.h"
#include "record/counters/refusal.h"
#include "record/doctor/doctor.h"
#include "record/events/sampling.h"
#include "record/kernel/kernel.h"
#include "record/system/machine.h"
#include "record/system/pmu.h"
#include "record/system/tracefs.h"

#define PARANOID_CURE(level) "sudo sysctl kernel.perf_event_paranoid=" #level
#define TRACEFS "/sys/kernel/tracing"
#define OPEN_TRACEFS "sudo mount -o remount,mode=750,gid=$(id -g) " TRACEFS

struct facts {
	long paranoid;
	int refusal; /* the errno of the plainest event, or 0 */
	bool has_counters;
	const struct pmus *pmus;
};

static struct perf_event_attr plain_event(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.sample_period = 1000000,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
}

static struct perf_event_attr timer_event(void)
{
	return plain_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
}

static struct perf_event_attr cycles_event(void)
{
	return plain_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

/* Concludes the check if no event at all can be opened. */
static bool lacks_sampling(struct check *check, const struct facts *facts)
{
	if (facts->refusal)
		check_conclude(check, CHECK_OFF, NULL, "needs sampling");
	return facts->refusal;
}

static bool lacks_counters(struct check *check, const struct facts *facts, const char *instead)
{
	if (lacks_sampling(check, facts))
		return true;
	if (!facts->has_counters)
		check_conclude(check, CHECK_ABSENT, NULL, "needs hardware counters; %s", instead);
	return !facts->has_counters;
}

static void check_sampling(struct check *check, const void *context)
{
	const struct facts *facts = context;
	struct perf_event_attr attr = timer_event();

	if (!facts->refusal) {
		check_conclude(check, CHECK_WORKS, NULL, "kernel.perf_event_paranoid is %ld",
			       facts->paranoid);
		return;
	}

	struct error *error =
		refusal_explain(&(struct refusal){ facts->refusal, "cpu-clock", &attr, facts->paranoid });

	check_conclude(check, CHECK_OFF, error->cure, "%s", error->message);
	error_destroy(error);
}

/* Checks an event that the kernel allows at paranoid level 1. */
static void check_privileged(struct check *check, const struct facts *facts, struct perf_event_attr attr,
			     const char *use)
{
	if (lacks_sampling(check, facts))
		return;

	int refusal = counter_probe(&attr);

	if (!refusal)
		check_conclude(check, CHECK_WORKS, NULL, "%s", use);
	else if (refusal == EACCES && facts->paranoid > 1)
		check_conclude(check, CHECK_OFF, PARANOID_CURE(1), "kernel.perf_event_paranoid is %ld",
			       facts->paranoid);
	else
		check_conclude(check, CHECK_ABSENT, NULL, "the kernel refuses: %s", strerror(refusal));
}

static void check_kernel_samples(struct check *check, const void *context)
{
	struct perf_event_attr attr = timer_event();

	attr.exclude_kernel = false;
	check_privileged(check, context, attr, "time in the kernel, and waiting time");
}

static void check_physical_addresses(struct check *check, const void *context)
{
	struct perf_event_attr attr = plain_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN);

	attr.sample_type = PERF_SAMPLE_PHYS_ADDR;
	check_privileged(check, context, attr, "--phys-data");
}

static void check_system_wide(struct check *check, const void *context)
{
	const struct facts *facts = context;

	if (lacks_sampling(check, facts))
		return;
	if (facts->paranoid <= 0 || machine_grants(CAP_PERFMON) || machine_grants(CAP_SYS_ADMIN))
		check_conclude(check, CHECK_WORKS, NULL, "-a, -C and -G");
	else
		check_conclude(check, CHECK_OFF, PARANOID_CURE(0), "kernel.perf_event_paranoid is %ld",
			       facts->paranoid);
}

static void check_kernel_symbols(struct check *check, const void *context)
{
	const struct facts *facts = context;
	long restriction = machine_setting("kptr_restrict", 0);
	FILE *list = fopen("/proc/kallsyms", "re");

	if (!list) {
		check_conclude(check, CHECK_ABSENT, "give reports the kernel's image with --vmlinux",
			       "cannot open /proc/kallsyms: %s", strerror(errno));
		return;
	}
	if (kernel_read_layout(list, NULL).start) {
		check_conclude(check, CHECK_WORKS, NULL, "kernel.kptr_restrict is %ld", restriction);
	} else {
		bool capable = machine_grants(CAP_SYSLOG);

		check_conclude(check, CHECK_OFF, "sudo sysctl",
			       "/proc/kallsyms hides its addresses; kernel.kptr_restrict is %ld",
			       restriction);
		if (restriction || facts->paranoid <= 1)
			buffer_printf(&check->cure, " kernel.kptr_restrict=%d", capable && restriction > 1);
		if (!capable && facts->paranoid > 1)
			buffer_string(&check->cure, " kernel.perf_event_paranoid=1");
	}
	fclose(list);
}

static void check_counters(struct check *check, const void *context)
{
	const struct facts *facts = context;

	if (lacks_sampling(check, facts))
		return;
	if (facts->has_counters)
		check_conclude(check, CHECK_WORKS, NULL, "cycles is the default event");
	else
		check_conclude(
			check, CHECK_ABSENT,
			"give a virtual machine its host's PMU: `-cpu host,pmu=on` in qemu, or a cloud "
			"instance type that has one",
			"none here, so cpu-clock is the default event");
}

static bool has_ibs(const struct pmus *pmus)
{
	vector_for_each(pmu, &pmus->list)
		if (!strcmp(pmu->name, "ibs_op"))
			return true;
	return false;
}

static bool has_load_latency(const struct pmus *pmus)
{
	for (const struct pmu *core = NULL; (core = pmu_next_core(pmus, core));)
		if (pmu_has_event(core, "mem-loads"))
			return true;
	return false;
}

static void check_precise(struct check *check, const void *context)
{
	const struct facts *facts = context;
	struct perf_event_attr attr = cycles_event();

	if (lacks_counters(check, context, "`values` uses timer samples"))
		return;
	for (attr.precise_ip = pmus_ignore_precision(facts->pmus) ? 0 : EVENT_MAX_PRECISE;
	     attr.precise_ip && counter_probe(&attr);)
		attr.precise_ip--;
	if (attr.precise_ip)
		check_conclude(check, CHECK_WORKS, NULL, "up to cycles:%.*s", (int)attr.precise_ip, "ppp");
	else if (has_ibs(facts->pmus))
		check_conclude(check, CHECK_WORKS, NULL,
			       "through IBS, which older kernels allow only with -a");
	else
		check_conclude(check, CHECK_ABSENT, NULL, "no PEBS or IBS; `values` uses timer samples");
}

static void check_branches(struct check *check, const void *context)
{
	struct perf_event_attr attr = cycles_event();

	if (lacks_counters(check, context, "-b and --call-graph lbr do not work"))
		return;
	attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	if (counter_probe(&attr))
		check_conclude(check, CHECK_ABSENT, NULL, "the CPU records none; -b and -j do not work");
	else
		check_conclude(check, CHECK_WORKS, NULL, "-b and -j");
}

static void check_memory_sampling(struct check *check, const void *context)
{
	static const char instead[] = "`mem` and `sharing` decode timer samples";
	const struct facts *facts = context;

	if (lacks_counters(check, context, instead))
		return;
	if (has_load_latency(facts->pmus))
		check_conclude(check, CHECK_WORKS, NULL, "PEBS load latency");
	else if (has_ibs(facts->pmus))
		check_conclude(check, CHECK_WORKS, NULL, "IBS");
	else
		check_conclude(check, CHECK_ABSENT, NULL, "no PEBS or IBS; %s", instead);
}

static void check_breakpoints(struct check *check, const void *context)
{
	struct perf_event_attr attr = plain_event(PERF_TYPE_BREAKPOINT, 0);
	uint64_t watched = 0;

	if (lacks_sampling(check, context))
		return;
	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = (uintptr_t)&watched;
	attr.bp_len = HW_BREAKPOINT_LEN_4;

	int refusal = counter_probe(&attr);

	if (refusal)
		check_conclude(check, CHECK_ABSENT, NULL, "the kernel refuses: %s", strerror(refusal));
	else
		check_conclude(check, CHECK_WORKS, NULL, "mem: events, and `values` at a function's entry");
}

/* From Linux 6.12 on, the short time slice of an ordinary thread lets it preempt another. */
static bool has_short_slices(void)
{
	struct utsname system;
	char *rest = system.release;

	uname(&system);

	unsigned long major = strtoul(rest, &rest, 10);

	return major > 6 || (major == 6 && *rest == '.' && strtoul(rest + 1, NULL, 10) >= 12);
}

static void check_managed_frames(struct check *check, const void *context)
{
	long scope = machine_setting("yama/ptrace_scope", 0);
	const char *cure = "sudo sysctl kernel.yama.ptrace_scope=0, or run sonde as root";

	if (lacks_sampling(check, context))
		return;
	if (scope > 2)
		check_conclude(check, CHECK_ABSENT, NULL,
			       "kernel.yama.ptrace_scope lets nobody read a process");
	else if (scope && !machine_grants(CAP_SYS_PTRACE))
		check_conclude(check, CHECK_OFF, cure, "of Python, Ruby, PHP, Java and Node.js: %s",
			       scope == 1 ? "only in commands that sonde starts" : "none");
	else
		check_conclude(
			check, CHECK_WORKS, NULL, "of Python, Ruby, PHP, Java and Node.js%s",
			machine_grants(CAP_SYS_NICE) || has_short_slices()
				? ""
				: "; before Linux 6.12, more samples lack them unless sonde runs as root");
}

static void check_tracepoints(struct check *check, const void *context)
{
	const struct facts *facts = context;
	bool may_sample = facts->paranoid < 0 || machine_grants(CAP_PERFMON) || machine_grants(CAP_SYS_ADMIN);

	if (lacks_sampling(check, facts))
		return;
	if (tracefs_is_readable()) {
		if (may_sample)
			check_conclude(check, CHECK_WORKS, NULL, "`sonde list tracepoint` shows them");
		else
			check_conclude(check, CHECK_OFF, PARANOID_CURE(-1),
				       "kernel.perf_event_paranoid is %ld", facts->paranoid);
		return;
	}
	if (access(TRACEFS, F_OK)) {
		check_conclude(check, CHECK_ABSENT, NULL, "the kernel has no tracefs");
		return;
	}
	if (access(TRACEFS "/events", R_OK) && errno == EACCES)
		check_conclude(check, CHECK_OFF, OPEN_TRACEFS, TRACEFS " is closed to this user");
	else
		check_conclude(check, CHECK_OFF, "sudo mount -t tracefs nodev " TRACEFS " && " OPEN_TRACEFS,
			       "tracefs is not mounted");
	if (!may_sample)
		buffer_string(&check->cure, " && " PARANOID_CURE(-1));
}

static void check_locked_memory(struct check *check, const void *context)
{
	uint64_t limit = machine_ring_limit(), each = limit >> 10;

	(void)context;
	if (limit == UINT64_MAX) {
		check_conclude(check, CHECK_WORKS, NULL, "no limit on the ring buffers");
		return;
	}
	if (each >= MACHINE_DEFAULT_LOCKED_KB)
		check_conclude(check, CHECK_WORKS, NULL, "%" PRIu64 " KB for each CPU's ring buffer", each);
	else
		check_conclude(check, CHECK_OFF, "sudo sysctl kernel.perf_event_mlock_kb=4100",
			       "only %" PRIu64 " KB for each CPU's ring buffer, so bursts lose samples",
			       each);
}

static void check_rate(struct check *check, const void *context)
{
	long rate = machine_setting("perf_event_max_sample_rate", 0);

	(void)context;
	if (!rate)
		check_conclude(check, CHECK_ABSENT, NULL, "kernel.perf_event_max_sample_rate cannot be read");
	else if (rate >= SAMPLING_DEFAULT_FREQUENCY)
		check_conclude(check, CHECK_WORKS, NULL, "up to %ld Hz", rate);
	else
		check_conclude(check, CHECK_OFF, "sudo sysctl kernel.perf_event_max_sample_rate=100000",
			       "only %ld Hz; the kernel lowers it when interrupts take long", rate);
}

struct error *doctor_check_kernel(checks *all)
{
	static const struct check_spec specs[] = {
		{ "sampling", "Sampling", check_sampling },
		{ "kernel_samples", "Kernel samples", check_kernel_samples },
		{ "kernel_symbols", "Kernel symbols", check_kernel_symbols },
		{ "system_wide", "System-wide", check_system_wide },
		{ "counters", "Hardware counters", check_counters },
		{ "precise", "Precise sampling", check_precise },
		{ "branches", "Branch records", check_branches },
		{ "memory_sampling", "Loads and stores", check_memory_sampling },
		{ "physical_addresses", "Physical addresses", check_physical_addresses },
		{ "breakpoints", "Breakpoints", check_breakpoints },
		{ "managed_frames", "Managed frames", check_managed_frames },
		{ "tracepoints", "Tracepoints", check_tracepoints },
		{ "locked_memory", "Locked memory", check_locked_memory },
		{ "sample_rate", "Sample rate", check_rate },
	};
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	const struct perf_event_attr timer = timer_event(), cycles = cycles_event();
	const struct facts facts = {
		.paranoid = machine_setting("perf_event_paranoid", 2),
		.refusal = counter_probe(&timer),
		.has_counters = !counter_probe(&cycles),
		.pmus = &pmus,
	};

	TRY(pmus_read(&pmus));
	return checks_run(all, specs, ARRAY_SIZE(specs), &facts);
}
