/*
 * The interpreter of CFI programs. A row says, for one instruction, how to find the CFA (the caller's stack
 * pointer before the call) and each of the caller's registers.
 */
#pragma once

#include "arch/frame_convention.h"
#include "unwind/cfi_entry.h"

enum cfi_how {
	CFI_UNSPECIFIED, /* the ABI decides */
	CFI_UNDEFINED,
	CFI_SAME,
	CFI_AT_OFFSET, /* saved at CFA + offset */
	CFI_IS_OFFSET, /* equal to CFA + offset */
	CFI_IN_REGISTER, /* equal to `source` + offset */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

struct cfi_rule {
	uint8_t how;
	uint8_t source; /* FRAME_REGISTERS stands for all that are not followed, such as vector registers */
	uint8_t target; /* not used in a row, where the position tells */
	uint32_t expression_size;
	union {
		uint64_t offset; /* two's complement */
		const uint8_t *expression;
	};
};

struct cfi_row {
	struct cfi_rule cfa; /* CFI_IN_REGISTER or CFI_IS_EXPRESSION */
	struct cfi_rule registers[FRAME_REGISTERS];
	uint64_t start, end; /* the code for which it holds, from the start of the function */
};

static inline bool cfi_rule_has_expression(const struct cfi_rule *rule)
{
	return rule->how == CFI_AT_EXPRESSION || rule->how == CFI_IS_EXPRESSION;
}

/* Returns false if the program is damaged. Expressions point into the entry's section. */
bool cfi_row_at(const struct cfi_entry *entry, struct elf_address address, struct cfi_row *row);
