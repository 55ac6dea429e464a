/* Which columns `script` prints for which kind of event: perf's defaults, and its -F syntax. */
#pragma once

#include "format/metadata.h"

enum script_field {
	/* The first five say how a place in code is written. */
	FIELD_SYM = 1 << 0,
	FIELD_SYMOFF = 1 << 1,
	FIELD_DSO = 1 << 2,
	FIELD_SRCLINE = 1 << 3,
	FIELD_DSOFF = 1 << 4,
	FIELDS_OF_PLACES = (1 << 5) - 1,

	FIELD_COMM = 1 << 5,
	FIELD_PID = 1 << 6,
	FIELD_TID = 1 << 7,
	FIELD_CPU = 1 << 8,
	FIELD_MISC = 1 << 9,
	FIELD_TOD = 1 << 10,
	FIELD_TIME = 1 << 11,
	FIELD_PERIOD = 1 << 12,
	FIELD_EVENT = 1 << 13,
	FIELD_TRACE = 1 << 14,
	FIELD_ADDR = 1 << 15,
	FIELD_DATA_SRC = 1 << 16,
	FIELD_WEIGHT = 1 << 17,
	FIELD_INS_LAT = 1 << 18,
	FIELD_RETIRE_LAT = 1 << 19,
	FIELD_CGROUP = 1 << 20,
	FIELD_IP = 1 << 21,
	FIELD_IREGS = 1 << 22,
	FIELD_UREGS = 1 << 23,
	FIELD_BRSTACK = 1 << 24,
	FIELD_BRSTACKSYM = 1 << 25,
	FIELD_BRSTACKOFF = 1 << 26,
	FIELD_PHYS_ADDR = 1 << 27,
	FIELD_DATA_PAGE_SIZE = 1 << 28,
	FIELD_CODE_PAGE_SIZE = 1 << 29,
	FIELD_INSNLEN = 1 << 30,
	FIELD_INSN = 1ULL << 31,
	FIELD_SRCCODE = 1ULL << 32,

	FIELDS_OF_CODE = FIELD_INSNLEN | FIELD_INSN | FIELD_SRCCODE,
	FIELDS_OF_BRANCHES = FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF,
};

enum event_kind {
	KIND_HARDWARE,
	KIND_SOFTWARE,
	KIND_TRACEPOINT,
	KIND_RAW,
	KIND_BREAKPOINT,
	KIND_COUNT
};

/* What the user asked for. Zeroed, it gives the defaults. */
struct script_fields {
	struct field_choice {
		uint64_t added, removed;
		bool replaces_defaults;
	} kinds[KIND_COUNT];
};

/* Takes in the value of one -F. */
MUST_USE struct error *script_fields_parse(struct script_fields *fields, const char *text);

/* Fails if a field was asked for by name and no event of the recording has it. `as_perf` keeps the words that
 * tools look for. */
MUST_USE struct error *script_fields_check(const struct script_fields *fields,
					   const struct metadata *metadata, bool as_perf);

/* Those that were asked for by name, for any kind of event. */
uint64_t script_fields_named(const struct script_fields *fields);

/* The fields to print for an event: those that are wanted and that it has. */
uint64_t script_fields_of(const struct script_fields *fields, const struct event *event, bool with_stack);
