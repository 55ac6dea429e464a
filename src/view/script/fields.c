#include "view/script/fields.h"

#include "base/text.h"

enum {
	BASIC_FIELDS = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT,
	CODE_FIELDS = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO,
	MEMORY_FIELDS = FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT | FIELD_PHYS_ADDR |
			FIELD_DATA_PAGE_SIZE | FIELD_CODE_PAGE_SIZE,
};

static const struct field {
	const char *name;
	enum script_field bit;
	uint64_t source; /* the PERF_SAMPLE_ bits of which it needs one, or 0 */
	const char *how; /* to record it */
} known_fields[] = {
	{ "comm", FIELD_COMM },
	{ "pid", FIELD_PID, PERF_SAMPLE_TID, "thread ids" },
	{ "tid", FIELD_TID, PERF_SAMPLE_TID, "thread ids" },
	{ "cpu", FIELD_CPU, PERF_SAMPLE_CPU, "--sample-cpu" },
	{ "misc", FIELD_MISC },
	{ "tod", FIELD_TOD, PERF_SAMPLE_TIME, "-T and -k monotonic" },
	{ "time", FIELD_TIME, PERF_SAMPLE_TIME, "-T" },
	{ "period", FIELD_PERIOD },
	{ "event", FIELD_EVENT },
	{ "trace", FIELD_TRACE, PERF_SAMPLE_RAW, "a tracepoint, as in -e sched:sched_switch" },
	{ "addr", FIELD_ADDR, PERF_SAMPLE_ADDR, "-d" },
	{ "data_src", FIELD_DATA_SRC, PERF_SAMPLE_DATA_SRC, "-d" },
	{ "weight", FIELD_WEIGHT, PERF_SAMPLE_WEIGHT_TYPE, "-W" },
	{ "ins_lat", FIELD_INS_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "retire_lat", FIELD_RETIRE_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "cgroup", FIELD_CGROUP, PERF_SAMPLE_CGROUP, "--all-cgroups" },
	{ "ip", FIELD_IP, PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN, "-g" },
	{ "sym", FIELD_SYM },
	{ "symoff", FIELD_SYMOFF },
	{ "dso", FIELD_DSO },
	{ "dsoff", FIELD_DSOFF },
	{ "srcline", FIELD_SRCLINE },
	{ "iregs", FIELD_IREGS, PERF_SAMPLE_REGS_INTR, "-I" },
	{ "uregs", FIELD_UREGS, PERF_SAMPLE_REGS_USER, "--user-regs" },
	{ "brstack", FIELD_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstacksym", FIELD_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstackoff", FIELD_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "insnlen", FIELD_INSNLEN, PERF_SAMPLE_IP, "sampled addresses" },
	{ "insn", FIELD_INSN, PERF_SAMPLE_IP, "sampled addresses" },
	{ "phys_addr", FIELD_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	{ "data_page_size", FIELD_DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size" },
	{ "code_page_size", FIELD_CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size" },
	{ "srccode", FIELD_SRCCODE, PERF_SAMPLE_IP, "sampled addresses" },
};

static const char *const perf_only_fields[] = {
	"flags",       "callindent",	 "synth", "ipc",	 "disasm", "metric",	    "bpf-output",
	"brstackinsn", "brstackinsnlen", "vcpu",  "machine_pid", "brcntr", "brstackdisasm",
};

static const char *const kind_names[KIND_COUNT] = { "hw", "sw", "trace", "raw", "break" };

static struct error *find_field(const char *name, size_t length, uint64_t *bit)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	const char *problem = "is unknown";

	for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
		if (text_is_word(name, length, known_fields[i].name)) {
			*bit = known_fields[i].bit;
			return NULL;
		}
		buffer_printf(&list, "%s%s", i ? ", " : "", known_fields[i].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(perf_only_fields); i++)
		if (text_is_word(name, length, perf_only_fields[i]))
			problem = "is one of perf's that sonde does not have";
	return error_with_cure(error_new(ERROR_USAGE, "the field '%.*s' %s", (int)length, name, problem),
			       "-F takes %s", buffer_text(&list));
}

static struct error *parse_list(const char *text, struct field_choice *choice)
{
	bool has_plain = false, has_signed = false;

	for (size_t length; *text; text += length + !!text[length]) {
		bool removes = *text == '-', is_signed = removes || *text == '+';
		uint64_t bit = 0;

		length = strcspn(text, ",");
		if (!length)
			continue;
		TRY(find_field(text + is_signed, length - is_signed, &bit));
		choice->added = removes ? choice->added & ~bit : choice->added | bit;
		choice->removed = removes ? choice->removed | bit : choice->removed & ~bit;
		has_signed |= is_signed;
		has_plain |= !is_signed;
	}
	choice->replaces_defaults = !has_signed;
	if (has_plain && has_signed)
		return error_with_cure(error_new(ERROR_USAGE, "-F mixes plain fields with +FIELD or -FIELD"),
				       "list all the fields, or only the changes to the default ones");
	return NULL;
}

static void apply(struct field_choice *choice, struct field_choice change)
{
	if (change.replaces_defaults) {
		*choice = change;
		return;
	}
	choice->added = (choice->added & ~change.removed) | change.added;
	choice->removed = (choice->removed & ~change.added) | change.removed;
}

struct error *script_fields_parse(struct script_fields *fields, const char *text)
{
	const char *colon = strchr(text, ':');
	struct field_choice change = { 0 };
	bool applied = false;

	TRY(parse_list(colon ? colon + 1 : text, &change));
	if (!colon && !change.added && !change.removed)
		return error_with_cure(error_new(ERROR_USAGE, "-F names no field"),
				       "name some, as in -F comm,tid,ip,sym");
	for (size_t kind = 0; kind < KIND_COUNT; kind++) {
		if (!colon || text_is_word(text, colon - text, kind_names[kind])) {
			apply(&fields->kinds[kind], change);
			applied = true;
		}
	}
	if (applied)
		return NULL;
	return error_with_cure(
		error_new(ERROR_USAGE, "unknown kind of event '%.*s' in -F", (int)(colon - text), text),
		"the kinds are hw, sw, trace, raw and break");
}

static enum event_kind kind_of(const struct event *event)
{
	switch (event->attr.type) {
	case PERF_TYPE_SOFTWARE:
		return KIND_SOFTWARE;
	case PERF_TYPE_TRACEPOINT:
		return KIND_TRACEPOINT;
	case PERF_TYPE_RAW:
		return KIND_RAW;
	case PERF_TYPE_BREAKPOINT:
		return KIND_BREAKPOINT;
	default:
		return KIND_HARDWARE;
	}
}

static uint64_t fields_in(const struct event *event)
{
	uint64_t present = 0;

	for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++)
		if (!known_fields[i].source || event->attr.sample_type & known_fields[i].source)
			present |= known_fields[i].bit;
	return kind_of(event) == KIND_TRACEPOINT || event->meaning == SAMPLE_IS_WALL ? present
										     : present & ~FIELD_TRACE;
}

static uint64_t default_fields(enum event_kind kind, bool with_stack)
{
	if (kind == KIND_TRACEPOINT)
		return BASIC_FIELDS | FIELD_TRACE | (with_stack ? CODE_FIELDS : 0);
	return BASIC_FIELDS | CODE_FIELDS | FIELD_PERIOD | (kind == KIND_RAW ? MEMORY_FIELDS : 0);
}

uint64_t script_fields_of(const struct script_fields *fields, const struct event *event, bool with_stack)
{
	const struct field_choice *choice = &fields->kinds[kind_of(event)];
	uint64_t defaults = choice->replaces_defaults ? 0 : default_fields(kind_of(event), with_stack);
	uint64_t wanted = (defaults | choice->added) & ~choice->removed & fields_in(event);

	return wanted | (wanted & FIELD_DSOFF ? FIELD_DSO : 0);
}

uint64_t script_fields_named(const struct script_fields *fields)
{
	uint64_t named = 0;

	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		named |= fields->kinds[kind].added;
	return named;
}

static struct error *missing_field(const struct field *field, const struct metadata *metadata, bool as_perf)
{
	/* perf2bolt always asks for addresses, and goes on only if the refusal has exactly these words. */
	if (as_perf && field->bit == FIELD_ADDR)
		return error_new(
			ERROR_UNAVAILABLE,
			"Samples for '%s' event do not have ADDR attribute set. Cannot print 'addr' field.",
			metadata->events.items[0]->name);
	return error_new(ERROR_UNAVAILABLE, "the samples in %s do not have the field '%s'", metadata->path,
			 field->name);
}

struct error *script_fields_check(const struct script_fields *fields, const struct metadata *metadata,
				  bool as_perf)
{
	uint64_t named = 0, present = 0;

	vector_for_each(event, &metadata->events) {
		named |= fields->kinds[kind_of(*event)].added;
		present |= fields_in(*event);
	}
	if (!metadata->reference_wall_time)
		present &= ~FIELD_TOD;
	/* perf's users give one list, with `trace` in it, for any recording. */
	present |= FIELD_TRACE;
	for (const struct field *field = known_fields; field < known_fields + ARRAY_SIZE(known_fields);
	     field++)
		if (named & ~present & field->bit)
			return error_with_cure(missing_field(field, metadata, as_perf),
					       "leave it out of -F, or record again with %s", field->how);
	return NULL;
}
