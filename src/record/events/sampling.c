#include "record/events/sampling.h"

#include <strings.h>
#include <unistd.h>

#include "arch/frame_convention.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/chunk.h"
#include "format/writer.h"

enum {
	DEFAULT_STACK_COPY = 16384, /* perf's 8192 cuts off a quarter of Node's stacks */
	DEFAULT_AUTO_COPY = 32768, /* none of it is kept, and the kernel copies only what the stack has */
	COPIES_IN_RING = 16, /* at least, so that the reader has time to wake up */
	FAST_AUTO_COPY = 8192,
	FASTEST_AUTO_COPY = 4096,
	PLAIN_SAMPLE_SIZE = 64,
	TYPICAL_CALLCHAIN_SIZE = 256,
	MAX_SAMPLE_RATE = 100000
};

#define MAX_RING_SIZE (1ULL << 32)

static bool names_method(const char *text, const char *method)
{
	return strcspn(text, ",") == strlen(method) && text_starts_with(text, method);
}

static struct error *parse_limit(const char *text, const char *what, uint64_t max, uint64_t *value)
{
	const char *comma = strchr(text, ',');

	if (comma && (!text_to_u64(comma + 1, value) || !*value || *value > max))
		return error_with_cure(error_new(ERROR_USAGE, "bad %s in --call-graph %s", what, text),
				       "give a number from 1 to %u", (unsigned)max);
	return NULL;
}

static struct error *parse_auto(struct sampling *sampling, const char *text)
{
	uint64_t size = 0;

	TRY(parse_limit(text, "stack size", SAMPLING_MAX_STACK_COPY, &size));
	sampling->stacks = STACKS_AUTO;
	sampling->stack_copy_size = align_up(size, 8);
	return NULL;
}

struct error *sampling_parse_stacks(struct sampling *sampling, const char *text)
{
	uint64_t frames = 0, size = DEFAULT_STACK_COPY;

	if (names_method(text, "fp")) {
		TRY(parse_limit(text, "depth", UINT16_MAX, &frames));
		sampling->stacks = STACKS_FRAME_POINTERS;
		sampling->max_frames = frames;
		return NULL;
	}
	if (names_method(text, "auto"))
		return parse_auto(sampling, text);
	if (!strcmp(text, "lbr")) {
		sampling->stacks = STACKS_LBR;
		return NULL;
	}
	if (!names_method(text, "dwarf"))
		return error_with_cure(error_new(ERROR_USAGE, "sonde cannot record --call-graph %s", text),
				       "use auto[,SIZE], fp, dwarf[,SIZE] or lbr");
	if (!sample_fields_general_registers())
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "no DWARF stacks on this architecture"),
				       "use --call-graph fp");
	TRY(parse_limit(text, "stack size", SAMPLING_MAX_STACK_COPY, &size));
	sampling->stacks = STACKS_DWARF;
	sampling->stack_copy_size = align_up(size, 8);
	return NULL;
}

struct error *sampling_parse_clock(struct sampling *sampling, const char *text)
{
	static const struct {
		const char *name, *alias;
		clockid_t id;
	} clocks[] = {
		{ "monotonic", "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", "real", CLOCK_REALTIME },
		{ "boottime", "boot", CLOCK_BOOTTIME },
		{ "tai", "tai", CLOCK_TAI },
	};
	const char *name = strncasecmp(text, "CLOCK_", strlen("CLOCK_")) ? text : text + strlen("CLOCK_");
	uint64_t number;
	bool is_number = text_to_u64(text, &number);

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		if (is_number ? number == (uint64_t)clocks[i].id
			      : !strcasecmp(name, clocks[i].name) || !strcasecmp(name, clocks[i].alias)) {
			sampling->clock = clocks[i].id;
			return NULL;
		}
	}
	return error_with_cure(error_new(ERROR_USAGE, "unknown clock '%s'", text),
			       "use monotonic, monotonic_raw, realtime, boottime or tai");
}

struct error *sampling_parse_ring_size(struct sampling *sampling, const char *text)
{
	static const char suffixes[] = "BKMGbkmg";
	uint64_t page = sysconf(_SC_PAGESIZE);
	const char *rest = text + strspn(text, "0123456789");
	const char *suffix = rest[0] && !rest[1] ? strchr(suffixes, rest[0]) : NULL;
	uint64_t unit = suffix ? 1ULL << (suffix - suffixes) % 4 * 10 : page;
	uint64_t count = strtoull(text, NULL, 10);

	if ((*rest && !suffix) || !count || count > MAX_RING_SIZE / unit)
		return error_with_cure(error_new(ERROR_USAGE, "bad ring buffer size '%s'", text),
				       "give a number of pages, or a size up to 4G such as 512K or 8M");
	for (sampling->ring_size = page; sampling->ring_size < count * unit;)
		sampling->ring_size *= 2;
	return NULL;
}

enum stack_method sampling_stacks_of(const struct sampling *sampling, const struct event_spec *event)
{
	enum stack_method stacks = event->stacks_given ? event->stacks : sampling->stacks;

	if (stacks == STACKS_NONE && event->attr.sample_max_stack && !event->stacks_given)
		stacks = STACKS_AUTO;
	if (stacks == STACKS_AUTO && (!frame_convention(arch_native()) || sampling->kernel_stacks_only ||
				      sampling->lacks_stack_copies))
		return STACKS_FRAME_POINTERS;
	return stacks;
}

/* Returns the samples a second on a busy CPU, or `otherwise` if that depends on the program. */
static uint64_t rate_of(const struct perf_event_attr *attr, uint64_t otherwise)
{
	if (attr->freq)
		return attr->sample_freq;
	if (attr_is_clock(attr))
		return attr->sample_period ? SECOND / attr->sample_period : 0;
	return otherwise;
}

/* The kernel copies in the interrupt, and misses the ticks that fall due meanwhile. */
static uint32_t copy_for_rate(uint64_t rate)
{
	if (rate <= COPY_LIMIT_FULL_RATE)
		return DEFAULT_AUTO_COPY;
	if (rate <= 2ULL * COPY_LIMIT_FULL_RATE)
		return DEFAULT_AUTO_COPY / 2;
	return rate <= 3ULL * COPY_LIMIT_FULL_RATE ? FAST_AUTO_COPY : FASTEST_AUTO_COPY;
}

uint32_t sampling_wanted_copy(const struct sampling *sampling, const struct event_spec *event)
{
	return event->stack_copy_size ?: sampling->stack_copy_size ?: DEFAULT_AUTO_COPY;
}

uint32_t sampling_fit_copy(const struct sampling *sampling, const struct event_spec *event,
			   const struct perf_event_attr *attr, uint64_t ring_size)
{
	uint32_t wanted = sampling_wanted_copy(sampling, event);

	ring_size = ring_size ? ring_size : MAX_RING_SIZE;
	if (event->stack_copy_size || sampling->stack_copy_size)
		return wanted <= ring_size / 2 ? wanted : ring_size / 4;
	if (sampling->hits_in_ring)
		return min_u64(max_u64(ring_size / sampling->hits_in_ring & ~7ULL, SAMPLING_ARGUMENTS_COPY),
			       min_u64(wanted, sampling->max_hit_copy));
	return min_u64(ring_size / COPIES_IN_RING, copy_for_rate(rate_of(attr, 0)));
}

static void ask_for_stacks(const struct sampling *sampling, const struct event_spec *event,
			   struct perf_event_attr *attr)
{
	enum stack_method stacks = sampling_stacks_of(sampling, event);

	if (stacks == STACKS_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (!attr->sample_max_stack)
		attr->sample_max_stack = sampling->max_frames;
	attr->exclude_callchain_kernel = sampling->user_stacks_only;
	attr->exclude_callchain_user = sampling->kernel_stacks_only;
	if (stacks == STACKS_LBR) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_HW_INDEX;
	}
	/* A function that keeps no frame record has its caller in the link register alone. */
	if (stacks == STACKS_FRAME_POINTERS && arch_native() == ARCH_AARCH64 &&
	    !sampling->kernel_stacks_only) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user |= 1ULL << frame_convention(ARCH_AARCH64)->return_column;
	}
	if (stacks == STACKS_FRAME_POINTERS || stacks == STACKS_LBR)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user |= sample_fields_general_registers();
	attr->sample_stack_user = sampling_fit_copy(sampling, event, attr, sampling->ring_size);

	/* The address tells a watchpoint's hit from a breakpoint's. */
	if (sampling_is_of_hits(sampling, event))
		attr->sample_type |= PERF_SAMPLE_ADDR;

	/* The kernel's own chain carries a stack with frame pointers on beyond the copy. */
	if (stacks == STACKS_AUTO)
		return;

	/* perf's unwinders find an image's base through its data mappings, which come with data addresses. */
	attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	attr->exclude_callchain_user = true;
}

static void ask_for_rate(const struct sampling *sampling, struct perf_event_attr *attr)
{
	bool is_rare = attr->type == PERF_TYPE_BREAKPOINT || attr->type == PERF_TYPE_TRACEPOINT;

	if (!attr->sample_period && is_rare && !sampling->rate_given) {
		attr->sample_period = 1;
	} else if (!attr->sample_period) {
		attr->freq = sampling->frequency != 0;
		attr->sample_period = attr->freq ? sampling->frequency : sampling->period;
	}
	/* A fixed period stands in the attr. Asking for it as well makes software events sample every hit. */
	if (attr->freq || (attr->sample_period == 1 && attr->type == PERF_TYPE_TRACEPOINT))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

/* Readers take a value's growth by descriptor, which the inherited copies of an event would mix up. */
static void ask_for_values(const struct event_spec *event, struct event_role role,
			   struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_READ;
	attr->inherit = false;
	if (role.leader || event->leads_group)
		attr->read_format |= PERF_FORMAT_GROUP;
	if (!role.leader)
		return;
	attr->freq = attr->sample_period = 0;
	attr->sample_type = (attr->sample_type & ~(uint64_t)PERF_SAMPLE_PERIOD) |
			    (role.leader->sample_type & PERF_SAMPLE_PERIOD);
}

/* The other events are not inherited, or count something else than their samples stand for. */
static bool has_thread_counts(const struct event_spec *event)
{
	return !event->reads_values && !event->is_for_calls && !event->resident_role && !event->is_wall &&
	       !event->is_off_cpu;
}

static void ask_for_samples(const struct sampling *sampling, const struct event_spec *event,
			    struct event_role role, struct perf_event_attr *attr)
{
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	if (role.is_named || sampling->identifier || sampling->wall)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	ask_for_rate(sampling, attr);
	attr->read_format = PERF_FORMAT_ID | FORMAT_LOST;
	/* With these times, record/stages/cpu_audit.c turns cycles into time. */
	if (attr->type == PERF_TYPE_HARDWARE && !event->reads_values)
		attr->read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->sample_id_all = attr->use_clockid = true;
	attr->clockid = sampling->clock;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->ksymbol = role.tracks;
	attr->mmap_data = role.tracks && (sampling_stores_data_mappings(sampling) || sampling->heap);
	attr->context_switch =
		role.tracks && (sampling->switch_events || sampling->off_cpu || sampling->wall);
	attr->namespaces = role.tracks && sampling->namespaces;
	attr->cgroup = role.tracks && sampling->fields.cgroup;
	if (event->is_wall)
		attr->sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	if (event->serves_wall)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (role.only_tracks || event->serves_wall)
		return;
	if (sampling->thread_counts && !sampling->wakes_readers && has_thread_counts(event)) {
		attr->inherit_stat = true;
		attr->read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	}
	if (event->resident_role)
		attr->sample_type =
			(attr->sample_type & ~(uint64_t)PERF_SAMPLE_PERIOD) | event->attr.sample_type;
	else if (event->is_heap)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	else if (!event->is_for_calls)
		sample_fields_ask(&sampling->fields, attr);
	ask_for_stacks(sampling, event, attr);
	if (event->is_off_cpu) {
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PERIOD;
		attr->exclude_callchain_kernel = true;
	}
	if (event->reads_values)
		ask_for_values(event, role, attr);
}

/* The recording's own events report tasks and mappings. */
static void ask_for_wake_ups(struct event_role role, struct perf_event_attr *attr)
{
	attr->mmap = attr->mmap2 = attr->mmap_data = attr->comm = attr->comm_exec = attr->task =
		attr->ksymbol = attr->namespaces = attr->cgroup = false;
	attr->context_switch = role.tracks;
	attr->remove_on_exec = true;
	if (role.only_tracks)
		return;
	attr->wakeup_events = 1;
	attr->sample_type |= PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user |= sample_fields_general_registers();
}

struct perf_event_attr sampling_attr(const struct sampling *sampling, const struct event_spec *event,
				     struct event_role role)
{
	struct perf_event_attr attr = event->attr;

	attr.size = min_u64(sizeof(attr), WRITER_ATTR_SIZE);
	attr.disabled = !role.leader;
	attr.enable_on_exec = role.starts_at_exec && !role.leader;
	attr.inherit = role.leader ? role.leader->inherit : !sampling->no_inherit && !event->no_inherit;
	if ((sampling->user_only || sampling->kernel_only) && !role.only_tracks && !event->is_off_cpu &&
	    !event->serves_wall && !event->is_for_calls) {
		attr.exclude_kernel = sampling->user_only;
		attr.exclude_user = sampling->kernel_only;
	}
	if (sampling->only_counts) {
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		attr.freq = attr.sample_period = 0;
	} else {
		ask_for_samples(sampling, event, role, &attr);
	}
	if (sampling->wakes_readers)
		ask_for_wake_ups(role, &attr);
	return attr;
}

uint64_t sampling_data_rate(const struct perf_event_attr *attr, uint64_t guessed_rate)
{
	uint64_t size = PLAIN_SAMPLE_SIZE + attr->sample_stack_user;

	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		size += TYPICAL_CALLCHAIN_SIZE;
	return min_u64(rate_of(attr, guessed_rate), MAX_SAMPLE_RATE) * size;
}

uint64_t sampling_frequency_below(uint64_t limit)
{
	uint64_t frequency = max_u64(limit * SAMPLING_DEFAULT_FREQUENCY / 4000, 1);

	while (frequency > 10 && (frequency % 2 == 0 || frequency % 3 == 0 || frequency % 5 == 0))
		frequency--;
	return frequency;
}
