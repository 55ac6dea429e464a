#include "record/breakpoints/entry.h"

#include "arch/effect.h"
#include "base/text.h"
#include "image/code.h"
#include "image/names.h"

enum {
	MAX_STACK_CHECK_LENGTH = 10, /* instructions */
	/* The offsets of stackguard0 and stackguard1 in Go's struct g. */
	STACK_GUARD = 16,
	SYSTEM_STACK_GUARD = 24
};

static struct effect effect_at(struct image *image, uint64_t address)
{
	uint8_t code[MAX_INSTRUCTION_SIZE];
	size_t size = image_read_code(image, ELF_ADDRESS(address), code, sizeof(code));

	return effect_decode(image_arch(image), code, size, address);
}

struct preemption {
	uint64_t address;
	bool has_abi_suffix; /* which came with the convention that passes in registers */
};

static struct error *keep_preemption(void *context, const char *name, struct elf_address start)
{
	if (!strcmp(name, "runtime.asyncPreempt") || !strcmp(name, "runtime.asyncPreempt.abi0"))
		*(struct preemption *)context =
			(struct preemption){ start.value, text_ends_with(name, ".abi0") };
	return NULL;
}

struct error *breakpoint_entry_find_preemption(struct image *image, uint64_t *address,
					       bool *has_goroutine_register)
{
	struct preemption found = { 0 };

	TRY(image_visit_symbols(image, keep_preemption, &found));
	*address = found.address;
	*has_goroutine_register = found.has_abi_suffix;
	return NULL;
}

/* Finds the branch after the comparison with the goroutine's stack guard, if the function has one. */
static struct watched_function_chunk find_stack_check(struct image *image, uint64_t entry)
{
	bool reads_guard = false;
	uint64_t at = entry;

	for (size_t i = 0; i < MAX_STACK_CHECK_LENGTH; i++) {
		struct effect effect = effect_at(image, at);

		if (!effect.size || effect.flow == FLOW_CALL || effect.flow > FLOW_BRANCH)
			break;
		if (effect.flow == FLOW_BRANCH && reads_guard)
			return (struct watched_function_chunk){ 0, WATCHED_STACK_CHECK, effect.condition, at,
								entry };
		if (effect.flow != FLOW_PADDING)
			reads_guard = effect.base != NO_REGISTER && !effect.written && !effect.stores &&
				      (effect.displacement == STACK_GUARD ||
				       effect.displacement == SYSTEM_STACK_GUARD);
		at += effect.size;
	}
	return (struct watched_function_chunk){ 0 };
}

struct error *breakpoint_entry_analyse(struct image *image, uint64_t address, bool preempts,
				       struct breakpoint_entry *entry)
{
	const struct image_symbol *symbol, *callee = NULL;
	uint64_t last_call = 0;

	*entry = (struct breakpoint_entry){ 0 };
	TRY(image_find_symbol(image, ELF_ADDRESS(address), &symbol));
	if (!symbol)
		return NULL;
	for (uint64_t at = address; at < symbol->end && entry->jump_count < BREAKPOINT_SLOTS;) {
		struct effect effect = effect_at(image, at);

		if (!effect.size)
			break;
		if (effect.flow == FLOW_CALL) {
			last_call = effect.target;
		} else if (effect.target == address) {
			entry->jumps[entry->jump_count++] =
				(struct watched_function_chunk){ 0, WATCHED_JUMP_BACK, effect.condition, at,
								 address };
			if (effect.condition == CONDITION_UNKNOWN)
				entry->jump_count = BREAKPOINT_SLOTS;
		}
		at += effect.size;
	}
	/* Go's runtime does not preempt itself, or C. */
	entry->is_preemptible =
		preempts && strchr(symbol->name, '.') && !text_starts_with(symbol->name, "runtime.");
	if (entry->jump_count == 1 && last_call)
		TRY(image_find_symbol(image, ELF_ADDRESS(last_call), &callee));
	if (callee && text_starts_with(callee->name, "runtime.morestack")) {
		struct watched_function_chunk check = find_stack_check(image, address);

		if (check.address)
			*entry = (struct breakpoint_entry){ check };
	}
	return NULL;
}
