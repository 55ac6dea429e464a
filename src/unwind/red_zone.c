#include "unwind/red_zone.h"

#include "arch/x86_instruction.h"

enum {
	MAX_PROLOGUE = 32, /* instructions */
	ARITHMETIC = 0x81,
	ADD = 0,
	AND = 4,
	STORE = 0x89,
	RAX = 0
};

bool red_zone_holds_cfa(const struct cfi_rule *cfa)
{
	static const uint8_t expression[] = { 0x77, 0x78, 0x06, 0x23, 8 }; /* *(rsp - 8) + 8 */

	return cfa->how == CFI_IS_EXPRESSION && cfa->expression_size == sizeof(expression) &&
	       !memcmp(cfa->expression, expression, sizeof(expression));
}

#define FOUR_BYTES(n) (uint8_t)(n), (uint8_t)((n) >> 8), (uint8_t)((n) >> 16), (uint8_t)((n) >> 24)

static void rewrite(uint32_t mask, uint32_t slot, uint8_t *scratch, struct cfi_rule *cfa)
{
	/* *((rsp & mask) + slot) + 8 */
	const uint8_t expression[] = { 0x77, 0,	   0x0d, FOUR_BYTES(mask), 0x1a, 0x0c, FOUR_BYTES(slot), 0x22,
				       0x06, 0x23, 8 };

	cfa->expression = memcpy(scratch, expression, sizeof(expression));
	cfa->expression_size = sizeof(expression);
}

/* The prologue is: mov rax, rsp; ...; and rsp, mask; ...; add rsp, n; ...; mov [rsp + m], rax */
struct error *red_zone_avoid(const struct rule_request *request, struct code_place start,
			     struct cfi_rule *cfa)
{
	struct code_view *view = request->view;
	uint32_t mask = 0, added = 0;

	for (int i = 0; i < MAX_PROLOGUE; i++) {
		TRY(rule_look_at(request, start));
		if (view->at >= view->size)
			break;

		struct x86_instruction next =
			x86_instruction_read(view->bytes + view->at, view->size - view->at, true);
		uint8_t opcode = next.map == X86_MAP_PLAIN && next.is_whole_word ? next.opcode : 0;

		if (opcode == ARITHMETIC && next.rm == X86_SP && next.reg == AND)
			mask = next.immediate;
		if (opcode == ARITHMETIC && next.rm == X86_SP && next.reg == ADD)
			added = next.immediate;
		if (opcode == STORE && next.base == X86_SP && next.reg == RAX && mask && added &&
		    added < -mask) {
			rewrite(mask, added + next.displacement, view->bytes, cfa);
			break;
		}
		start.offset += next.size;
	}
	return NULL;
}
