/* What a sample may hold beyond its place, its time and its stack: registers, data addresses, branches. */
#pragma once

#include "base/error.h"
#include "format/perf_abi.h"

struct sample_fields {
	uint64_t interrupt_registers, user_registers; /* masks in perf's numbering */
	uint64_t branches; /* PERF_SAMPLE_BRANCH_* */
	bool data_address, physical_address, data_page_size, code_page_size;
	bool weight, raw, transaction, cgroup;
};

/* Returns the registers that perf asks for, or 0 if this architecture's numbering is not known. */
uint64_t sample_fields_general_registers(void);

/* Parses the value of -I or --user-regs. An empty value means all general registers. */
MUST_USE struct error *sample_fields_parse_registers(const char *text, uint64_t *mask);

/* Parses the value of -j. */
MUST_USE struct error *sample_fields_parse_branches(const char *text, uint64_t *mask);

void sample_fields_ask(const struct sample_fields *fields, struct perf_event_attr *attr);
