#include "record/event.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

struct named_event {
	const char *name;
	uint32_t type;
	uint64_t config;
};

#define HARDWARE(name, id)                                   \
	{                                                    \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id \
	}
#define SOFTWARE(name, id)                                   \
	{                                                    \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id \
	}

static const struct named_event named_events[] = {
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("idle-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("task-clock", TASK_CLOCK),
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
	SOFTWARE("dummy", DUMMY),
	/* PERF_COUNT_SW_CGROUP_SWITCHES, which older headers lack */
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, 11 },
};

/* The parts of a cache event's name. Each entry lists the spellings of the kernel's number for it. */
static const char *const caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = "L1-dcache l1-d l1d L1-data",
	[PERF_COUNT_HW_CACHE_L1I] = "L1-icache l1-i l1i L1-instruction",
	[PERF_COUNT_HW_CACHE_LL] = "LLC L2",
	[PERF_COUNT_HW_CACHE_DTLB] = "dTLB d-tlb Data-TLB",
	[PERF_COUNT_HW_CACHE_ITLB] = "iTLB i-tlb Instruction-TLB",
	[PERF_COUNT_HW_CACHE_BPU] = "branch bpu btb bpc",
	[PERF_COUNT_HW_CACHE_NODE] = "node",
	NULL,
};
static const char *const operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = "load loads read",
	[PERF_COUNT_HW_CACHE_OP_WRITE] = "store stores write",
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = "prefetch prefetches speculative-read speculative-load",
	NULL,
};
static const char *const results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = "refs Reference ops access",
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = "misses miss",
	NULL,
};

/* If `*text` starts with one of `parts`, steps over it and the dash after it, and sets `*number`. */
static bool take_part(const char **text, const char *const *parts, uint64_t *number)
{
	for (size_t i = 0; parts[i]; i++) {
		for (const char *word = parts[i]; *word; word += strspn(word, " ")) {
			size_t length = strcspn(word, " ");
			const char *rest = strncasecmp(*text, word, length) ? NULL : *text + length;

			if (rest && (!rest[0] || (rest[0] == '-' && rest[1]))) {
				*text = rest + (rest[0] == '-');
				*number = i;
				return true;
			}
			word += length;
		}
	}
	return false;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
	uint64_t cache, operation = PERF_COUNT_HW_CACHE_OP_READ, result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;

	if (!take_part(&name, caches, &cache))
		return false;

	bool has_operation = take_part(&name, operations, &operation);

	if (take_part(&name, results, &result) && !has_operation)
		take_part(&name, operations, &operation);
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | operation << 8 | result << 16;
	return !*name;
}

static struct error *find_event(const char *name, struct perf_event_attr *attr)
{
	const char *nearest = NULL;
	unsigned least = strlen(name) > 4 ? 3 : 2;

	for (const struct named_event *event = named_events; event < named_events + ARRAY_SIZE(named_events);
	     event++) {
		unsigned distance = text_distance(name, event->name);

		if (!strcmp(name, event->name)) {
			attr->type = event->type;
			attr->config = event->config;
			return NULL;
		}
		if (distance < least) {
			least = distance;
			nearest = event->name;
		}
	}
	if (find_cache_event(name, attr))
		return NULL;

	struct error *error = error_new(ERROR_USAGE, "unknown event '%s'", name);

	if (nearest)
		return error_with_cure(error, "did you mean %s?", nearest);
	return error_with_cure(error, "sonde knows the generic hardware, cache and software events, such as "
				      "cycles, instructions, LLC-load-misses, cpu-clock and page-faults");
}

static struct error *apply_modifiers(struct event_spec *event, const char *modifiers)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned precision = 0;

	for (const char *at = modifiers; *at; at++)
		precision += *at == 'p';
	if (modifiers[strspn(modifiers, "ukhpPGH")] || precision > EVENT_MOST_PRECISE)
		return error_with_cure(error_new(ERROR_USAGE, "unknown modifier in event '%s'", event->name),
				       "use :u (user), :k (kernel), :h (hypervisor), :G (guest), :H (host), "
				       ":p to :ppp or :P (precision)");
	event->levels_given = strpbrk(modifiers, "ukh");
	event->best_precision = strchr(modifiers, 'P');
	attr->precise_ip = precision;
	attr->exclude_user = event->levels_given && !strchr(modifiers, 'u');
	attr->exclude_kernel = event->levels_given && !strchr(modifiers, 'k');
	attr->exclude_hv = event->levels_given && !strchr(modifiers, 'h');
	attr->exclude_guest = !strchr(modifiers, 'G');
	attr->exclude_host = strchr(modifiers, 'G') && !strchr(modifiers, 'H');
	return NULL;
}

/* "mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]" */
static struct error *parse_breakpoint(char *at, struct event_spec *event)
{
	struct perf_event_attr *attr = &event->attr;

	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_addr = strtoull(at, &at, 0);
	if (*at == '/')
		attr->bp_len = strtoull(at + 1, &at, 0);
	if (*at == ':' && strspn(at + 1, "rwx"))
		for (at++; *at && strchr("rwx", *at); at++)
			attr->bp_type |= *at == 'r'   ? HW_BREAKPOINT_R
					 : *at == 'w' ? HW_BREAKPOINT_W
						      : HW_BREAKPOINT_X;
	if (!attr->bp_type)
		attr->bp_type = HW_BREAKPOINT_RW;
	if (!attr->bp_len)
		attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	if (*at && *at != ':')
		return error_new(ERROR_USAGE, "bad breakpoint '%s'", event->name);
	return apply_modifiers(event, at + (*at == ':'));
}

static struct error *parse_event(const char *text, size_t length, struct event_spec *event)
{
	char name[EVENT_NAME_SIZE] = "";

	if (length + sizeof(":u") > sizeof(name))
		return error_new(ERROR_USAGE, "unknown event '%.40s...'", text);
	memcpy(name, text, length);
	memcpy(event->name, name, sizeof(name));

	if (text_starts_with(name, "mem:"))
		return parse_breakpoint(name + strlen("mem:"), event);

	char *modifiers = strchrnul(name, ':');

	if (*modifiers)
		*modifiers++ = '\0';
	TRY(find_event(name, &event->attr));
	return apply_modifiers(event, modifiers);
}

struct error *event_list_parse(event_list *events, const char *text)
{
	for (;; text++) {
		struct event_spec event = { 0 };

		text += strspn(text, " ");

		size_t length = strcspn(text, ",");

		TRY(parse_event(text, length, &event));
		TRY_ALLOC(vector_push(events, event));
		text += length;
		if (!*text)
			return NULL;
	}
}

void event_limit_to_user(struct event_spec *event)
{
	size_t length = strlen(event->name);

	snprintf(event->name + length, sizeof(event->name) - length, "%s",
		 strchr(event->name, ':') ? "u" : ":u");
	event->attr.exclude_kernel = event->attr.exclude_hv = true;
}
