#include "record/system/machine.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum {
	MAX_CPUS = 1 << 16,
	CPUINFO_LINES = 64 /* the first CPU's entry; the whole file is slow to make on a large machine */
};

struct error *cpu_list_parse(u32_vector *cpus, const char *text)
{
	for (const char *at = text; *at && *at != '\n';) {
		char *end;
		unsigned long first = strtoul(at, &end, 10), last = first;

		if (end > at && *end == '-')
			last = strtoul(end + 1, &end, 10);
		if (end == at || last < first || last >= MAX_CPUS)
			return error_new(ERROR_FORMAT, "'%s' is not a list of CPUs", text);
		for (; first <= last; first++)
			TRY_ALLOC(vector_push(cpus, first));
		at = end + (*end == ',');
	}
	return NULL;
}

struct error *machine_online_cpus(u32_vector *cpus)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };

	error_destroy(file_read_all("/sys/devices/system/cpu/online", &list));
	if (!list.size)
		buffer_printf(&list, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	TRY(cpu_list_parse(cpus, buffer_text(&list)));
	TRY_ALLOC(cpus->count);
	return NULL;
}

const char *machine_sysfs(void)
{
	return getenv("SYSFS_PATH") ?: "/sys";
}

static void read_cpu_description(struct machine *machine)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	char line[256];

	if (!file)
		return;
	for (int i = 0; i < CPUINFO_LINES && fgets(line, sizeof(line), file); i++)
		if (sscanf(line, "model name : %127[^\n]", machine->cpu_description) == 1)
			break;
	fclose(file);
}

struct error *machine_read(struct machine *machine)
{
	uname(&machine->names);
	read_cpu_description(machine);
	return machine_online_cpus(&machine->online_cpus);
}

struct writer_machine machine_describe(const struct machine *machine)
{
	return (struct writer_machine){
		.hostname = machine->names.nodename,
		.os_release = machine->names.release,
		.arch = machine->names.machine,
		.cpu_description = *machine->cpu_description ? machine->cpu_description : NULL,
		/* Readers size their tables by this count, so it must cover the highest CPU number. */
		.cpus_available =
			max_u64(sysconf(_SC_NPROCESSORS_CONF), *vector_last(&machine->online_cpus) + 1),
		.cpus_online = machine->online_cpus.count,
		.memory_kilobytes = machine_memory_size() / 1024,
	};
}

void machine_free(struct machine *machine)
{
	vector_free(&machine->online_cpus);
}

long machine_setting(const char *name, long fallback)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char path[128];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	error_destroy(file_read_all(path, &text));
	return text.size ? strtol(buffer_text(&text), NULL, 10) : fallback;
}

/* Each line has a clock, seconds and nanoseconds. */
bool machine_shifts_clock(clockid_t clock)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (clock == CLOCK_REALTIME || clock == CLOCK_TAI)
		return false;
	error_destroy(file_read_all("/proc/self/timens_offsets", &text));

	const char *line = strstr(buffer_text(&text), clock == CLOCK_BOOTTIME ? "boottime" : "monotonic");

	return line && strcspn(line, "123456789") < strcspn(line, "\n");
}

uint64_t machine_memory_size(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

/* Capabilities count only in the first user namespace, which maps every id. */
bool machine_grants(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	CLEANUP(buffer_free) struct buffer map = { 0 };

	error_destroy(file_read_all("/proc/self/uid_map", &map));
	if (map.size && !strstr(buffer_text(&map), " 4294967295"))
		return false;
	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Each user may lock perf_event_mlock_kb for each CPU, and each process RLIMIT_MEMLOCK beyond that. */
uint64_t machine_ring_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || machine_grants(CAP_IPC_LOCK) ||
	    machine_setting("perf_event_paranoid", 2) < 0)
		return UINT64_MAX;
	return (uint64_t)machine_setting("perf_event_mlock_kb", MACHINE_DEFAULT_LOCKED_KB) * 1024 +
	       limit.rlim_cur / max_u64(sysconf(_SC_NPROCESSORS_ONLN), 1);
}
