#include "view/inspect/attr.h"

#include <inttypes.h>

/* Each list names the bits of a mask, lowest first, and ends in NULL. */
static const char *const sample_bits[] = { "IP",
					   "TID",
					   "TIME",
					   "ADDR",
					   "READ",
					   "CALLCHAIN",
					   "ID",
					   "CPU",
					   "PERIOD",
					   "STREAM_ID",
					   "RAW",
					   "BRANCH_STACK",
					   "REGS_USER",
					   "STACK_USER",
					   "WEIGHT",
					   "DATA_SRC",
					   "IDENTIFIER",
					   "TRANSACTION",
					   "REGS_INTR",
					   "PHYS_ADDR",
					   "AUX",
					   "CGROUP",
					   "DATA_PAGE_SIZE",
					   "CODE_PAGE_SIZE",
					   "WEIGHT_STRUCT",
					   NULL };
static const char *const read_bits[] = {
	"TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP", "LOST", NULL
};
static const char *const branch_bits[] = { "USER",	 "KERNEL",     "HV",	   "ANY",	"ANY_CALL",
					   "ANY_RETURN", "IND_CALL",   "ABORT_TX", "IN_TX",	"NO_TX",
					   "COND",	 "CALL_STACK", "IND_JUMP", "CALL",	"NO_FLAGS",
					   "NO_CYCLES",	 "TYPE_SAVE",  "HW_INDEX", "PRIV_SAVE", "COUNTERS",
					   NULL };

struct fields_text {
	struct buffer *out;
	const char *sign;
};

static void print_number(struct fields_text text, const char *name, uint64_t value)
{
	if (value)
		buffer_printf(text.out, ", %s%s%" PRIu64, name, text.sign, value);
}

static void print_hex(struct fields_text text, const char *name, uint64_t value)
{
	if (value)
		buffer_printf(text.out, ", %s%s%#" PRIx64, name, text.sign, value);
}

static void print_mask(struct fields_text text, const char *name, uint64_t mask, const char *const *bits)
{
	if (!mask)
		return;
	buffer_printf(text.out, ", %s%s", name, text.sign);
	for (uint64_t bit = 1; *bits; bits++, bit <<= 1) {
		if (mask & bit) {
			mask &= ~bit;
			buffer_printf(text.out, "%s%s", *bits, mask ? "|" : "");
		}
	}
	if (mask)
		buffer_printf(text.out, "%#" PRIx64, mask);
}

#define PRINT_FIELD(field) print_number(text, #field, attr->field)

static void print_flags(struct fields_text text, const struct perf_event_attr *attr)
{
	PRINT_FIELD(disabled);
	PRINT_FIELD(inherit);
	PRINT_FIELD(pinned);
	PRINT_FIELD(exclusive);
	PRINT_FIELD(exclude_user);
	PRINT_FIELD(exclude_kernel);
	PRINT_FIELD(exclude_hv);
	PRINT_FIELD(exclude_idle);
	PRINT_FIELD(mmap);
	PRINT_FIELD(comm);
	PRINT_FIELD(freq);
	PRINT_FIELD(inherit_stat);
	PRINT_FIELD(enable_on_exec);
	PRINT_FIELD(task);
	PRINT_FIELD(watermark);
	PRINT_FIELD(precise_ip);
	PRINT_FIELD(mmap_data);
	PRINT_FIELD(sample_id_all);
	PRINT_FIELD(exclude_host);
	PRINT_FIELD(exclude_guest);
	PRINT_FIELD(exclude_callchain_kernel);
	PRINT_FIELD(exclude_callchain_user);
	PRINT_FIELD(mmap2);
	PRINT_FIELD(comm_exec);
	PRINT_FIELD(use_clockid);
	PRINT_FIELD(context_switch);
	PRINT_FIELD(write_backward);
	PRINT_FIELD(namespaces);
	PRINT_FIELD(ksymbol);
	PRINT_FIELD(bpf_event);
	PRINT_FIELD(aux_output);
	PRINT_FIELD(cgroup);
	PRINT_FIELD(text_poke);
	PRINT_FIELD(build_id);
	PRINT_FIELD(inherit_thread);
	PRINT_FIELD(remove_on_exec);
	PRINT_FIELD(sigtrap);
}

void attr_print(struct buffer *out, const struct event *event, const char *sign)
{
	struct fields_text text = { out, sign };
	const struct perf_event_attr *attr = &event->attr;

	PRINT_FIELD(type);
	print_number(text, "size", event->attr_size);
	print_hex(text, "config", attr->config);
	print_number(text, "{ sample_period, sample_freq }", attr->sample_period);
	print_mask(text, "sample_type", attr->sample_type, sample_bits);
	print_mask(text, "read_format", attr->read_format, read_bits);
	print_flags(text, attr);
	print_number(text, "defer_callchain", event->defers_callchains);
	print_number(text, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
	PRINT_FIELD(bp_type);
	print_hex(text, "{ bp_addr, config1 }", attr->config1);
	print_hex(text, "{ bp_len, config2 }", attr->config2);
	print_mask(text, "branch_sample_type", attr->branch_sample_type, branch_bits);
	print_hex(text, "sample_regs_user", attr->sample_regs_user);
	PRINT_FIELD(sample_stack_user);
	if (attr->clockid)
		buffer_printf(text.out, ", clockid%s%d", sign, attr->clockid);
	print_hex(text, "sample_regs_intr", attr->sample_regs_intr);
	PRINT_FIELD(aux_watermark);
	PRINT_FIELD(sample_max_stack);
	PRINT_FIELD(aux_sample_size);
	PRINT_FIELD(sig_data);
}
