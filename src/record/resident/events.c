#include "record/resident/events.h"

#include <glob.h>
#include <stdio.h>

#include "arch/access.h"
#include "base/file.h"
#include "format/event.h"
#include "record/events/memory.h"
#include "record/system/machine.h"

#define HUGE_PAGE_SETTINGS "/sys/kernel/mm/transparent_hugepage/"

enum {
	/* The periods are primes, to be out of step with the program. */
	RUNTIME_FREQUENCY = 1999,
	RUNTIME_HUGE_PERIOD = 13,
	RUNTIME_IDLE_PERIOD = 509,
	FAULT_STACK_COPY = 256 /* a few frames: memset and its caller, or Go's allocator and its */
};

static bool setting_is(const char *path, const char *choice)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	error_destroy(file_read_all(path, &text));
	return strstr(buffer_text(&text), choice);
}

static uint64_t allowed_frequency(long wanted)
{
	return min_u64(wanted, machine_setting("perf_event_max_sample_rate", wanted));
}

static struct error *add_event(event_list *events, const char *kind, enum resident_role role)
{
	TRY(event_list_parse(events, kind));

	struct event_spec *event = vector_last(events);

	snprintf(event->name, EVENT_NAME_SIZE,
		 role == RESIDENT_STACKS ? RESIDENT_GROWTH_EVENT : RESIDENT_KEPT_EVENT);
	event->resident_role = role;
	event->stacks_given = true;
	event->stacks = role == RESIDENT_STACKS ? STACKS_AUTO : STACKS_NONE;
	event->attr.sample_period = 1;
	event->attr.sample_type = PERF_SAMPLE_ADDR;
	if (!memory_fields_refusal(PERF_SAMPLE_DATA_PAGE_SIZE)) /* from Linux 5.11 on */
		event->attr.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
	if (sample_fields_general_registers()) {
		event->attr.sample_type |= PERF_SAMPLE_REGS_USER;
		event->attr.sample_regs_user = 1ULL << access_stack_register(arch_native());
	}
	return NULL;
}

/* The kernel counts page-faults before it handles one, and minor-faults afterwards. */
struct error *resident_add_events(event_list *events, bool copies_stacks)
{
	TRY(add_event(events, "page-faults", RESIDENT_STACKS));

	struct perf_event_attr *attr = &vector_last(events)->attr;

	attr->freq = true;
	attr->sample_freq = allowed_frequency(SAMPLING_DEFAULT_FREQUENCY);
	TRY(add_event(events, "minor-faults", RESIDENT_FAULTS));
	attr = &vector_last(events)->attr;
	if (!copies_stacks || !attr->sample_regs_user || setting_is(HUGE_PAGE_SETTINGS "enabled", "[never]"))
		return NULL;

	/* The frame pointer, any link register and the program counter have the numbers around the stack
	 * pointer's. */
	attr->sample_regs_user |= attr->sample_regs_user << 1 | attr->sample_regs_user >> 1 |
				  (arch_native() == ARCH_AARCH64 ? attr->sample_regs_user >> 2 : 0);
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = vector_last(events)->stack_copy_size = FAULT_STACK_COPY;
	return NULL;
}

/* A burst of faults leaves a long period behind, within which a whole heap of huge pages can come in. */
void resident_slow_for_runtime(struct event_spec *event, bool is_needed)
{
	struct perf_event_attr *attr = &event->attr;

	attr->freq = is_needed && !setting_is(HUGE_PAGE_SETTINGS "enabled", "[always]");
	attr->sample_period = attr->freq  ? allowed_frequency(RUNTIME_FREQUENCY)
			      : is_needed ? RUNTIME_HUGE_PERIOD
					  : RUNTIME_IDLE_PERIOD;
}

uint32_t resident_event_index(const struct counters *counters, enum resident_role role)
{
	uint32_t index = 0;

	while (counters->events.items[index].event.resident_role != role)
		index++;
	return index;
}

/* Only the usual size of huge pages starts as "inherit", and only that one is mapped as a whole. */
bool resident_has_large_folios(void)
{
	glob_t found = { 0 };
	size_t enabled = 0;

	if (!glob(HUGE_PAGE_SETTINGS "hugepages-*/enabled", 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			enabled += !setting_is(found.gl_pathv[i], "[never]");
	globfree(&found);
	return enabled > 1;
}
