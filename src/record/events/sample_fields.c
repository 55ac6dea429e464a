#include "record/events/sample_fields.h"

#include <strings.h>

#include "arch/arch.h"
#include "base/buffer.h"

enum {
	MASK_BITS = 64
};

uint64_t sample_fields_general_registers(void)
{
	switch (arch_native()) {
	case ARCH_X86_64:
		return 0xff0fff; /* the kernel refuses ds, es, fs and gs */
	case ARCH_I386:
	case ARCH_ARM:
		return 0xffff;
	case ARCH_AARCH64:
		return 0x1ffffffff;
	case ARCH_RISCV:
		return 0xffffffff;
	default:
		return 0;
	}
}

/* `names` has an entry or NULL for each bit. */
static struct error *parse_bits(const char *text, const char *const *names, const char *what, uint64_t *mask)
{
	CLEANUP(buffer_free) struct buffer known = { 0 };

	for (;; text++) {
		size_t length = strcspn(text, ","), bit = 0;

		while (bit < MASK_BITS && !(names[bit] && strlen(names[bit]) == length &&
					    !strncasecmp(names[bit], text, length)))
			bit++;
		if (bit == MASK_BITS)
			break;
		*mask |= 1ULL << bit;
		text += length;
		if (!*text)
			return NULL;
	}
	for (size_t bit = 0; bit < MASK_BITS; bit++)
		if (names[bit])
			buffer_printf(&known, " %s", names[bit]);
	return error_with_cure(
		error_new(ERROR_USAGE, "unknown %s '%.*s'", what, (int)strcspn(text, ","), text),
		"choose from:%s", buffer_text(&known));
}

struct error *sample_fields_parse_registers(const char *text, uint64_t *mask)
{
	uint64_t general = sample_fields_general_registers();
	const char *names[MASK_BITS];

	if (!general)
		return error_new(ERROR_UNAVAILABLE, "sonde cannot sample registers on this architecture");
	*mask = *text ? 0 : general;
	for (unsigned bit = 0; bit < MASK_BITS; bit++)
		names[bit] = general >> bit & 1 ? arch_register_name(arch_native(), bit) : NULL;
	return *text ? parse_bits(text, names, "register", mask) : NULL;
}

struct error *sample_fields_parse_branches(const char *text, uint64_t *mask)
{
	static const char *const names[MASK_BITS] = {
		"u",	    "k",	 "hv",	      "any",	  "any_call", "any_ret", "ind_call",
		"abort_tx", "in_tx",	 "no_tx",     "cond",	  "stack",    "ind_jmp", "call",
		"no_flags", "no_cycles", "save_type", "hw_index", "priv",
	};

	TRY(parse_bits(text, names, "kind of branch", mask));
	if (!(*mask & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*mask |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

void sample_fields_ask(const struct sample_fields *fields, struct perf_event_attr *attr)
{
	const struct {
		bool wanted;
		uint64_t bits;
	} choices[] = {
		{ fields->interrupt_registers, PERF_SAMPLE_REGS_INTR },
		{ fields->user_registers, PERF_SAMPLE_REGS_USER },
		{ fields->branches || attr->branch_sample_type, PERF_SAMPLE_BRANCH_STACK },
		{ fields->data_address, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC },
		{ fields->physical_address, PERF_SAMPLE_PHYS_ADDR },
		{ fields->data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE },
		{ fields->code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE },
		{ fields->weight, PERF_SAMPLE_WEIGHT_STRUCT },
		{ fields->raw || attr->type == PERF_TYPE_TRACEPOINT, PERF_SAMPLE_RAW },
		{ fields->transaction, PERF_SAMPLE_TRANSACTION },
		{ fields->cgroup, PERF_SAMPLE_CGROUP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		attr->sample_type |= choices[i].wanted ? choices[i].bits : 0;
	attr->sample_regs_intr = fields->interrupt_registers;
	attr->sample_regs_user = fields->user_registers;
	if (!attr->branch_sample_type)
		attr->branch_sample_type = fields->branches;
}
