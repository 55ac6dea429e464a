/* The state of one sample's walk, for the files of the unwinder that take its steps. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/rule_cache.h"

/* In place of an end: the walk has reached another frame. */
#define GOES_ON UNWIND_END_COUNT

struct walk {
	const struct unwind_sample *sample;
	const struct frame_convention *convention;
	struct frame_state state;
	struct rule_request request; /* names the current frame's place */
	const struct frame_rule *callee_rule; /* that led to the current frame, or NULL */
	uint64_t callee_address; /* of the frame that it was for */
	uint64_t first_record; /* the sampled frame pointer, from which the kernel followed its chain */
	size_t chain_next; /* once the copy has run out, the chain's entry for the caller; until then 0 */
	/* The entry of a function that lies between the last frame and the current one, or 0. */
	uint64_t inferred;
	bool left_copied_stack;
	bool lacks_registers; /* see unwind/lost_frame_pointer.h */
	struct rule_cache *cache;
	struct error *error; /* from within a step */

	struct {
		bool has_switched, has_given_up, lacks_c_frames;
		const struct frame_rule *callback_rule; /* set while the walk is in C code that called Go */
		struct frame_state *at_callback;
	} go;
};

static inline bool walk_locate(struct walk *walk, uint64_t address, bool is_return)
{
	const struct unwind_source *source = walk->request.source;

	walk->state.registers[walk->convention->program_counter] = address;
	walk->request.is_return = is_return;
	return source->locate(source->context, RUNTIME_ADDRESS(address), is_return, &walk->request.place);
}

/*
 * aarch64 signs a return address in the bits above those that addresses use. No recording says how many those
 * are, so the sizes that a kernel can have are tried, as long as they hold the stack.
 */
static inline bool walk_locate_caller(struct walk *walk, bool is_return)
{
	static const uint8_t address_bits[] = { 48, 47, 42, 39, 36 };
	uint64_t address = walk->state.registers[walk->convention->program_counter];

	if (walk->sample->arch != ARCH_AARCH64 || !is_return)
		return walk_locate(walk, address, is_return);
	for (size_t i = 0; i < ARRAY_SIZE(address_bits); i++) {
		if (i && walk->state.stack_start >> address_bits[i])
			break;
		if (walk_locate(walk, address & ((1ULL << address_bits[i]) - 1), true))
			return true;
	}
	return false;
}

static inline uint64_t walk_chain_entry(const struct walk *walk, size_t index)
{
	return load_u64((const uint8_t *)walk->sample->chain + 8 * index, walk->sample->swapped);
}

/* About the current place. Gives NULL after setting the walk's error. */
const struct frame_rule *walk_ask(struct walk *walk, enum rule_question question);

/*
 * The kernel's chain is the sampled address, then the return address of each frame record. Retracing it
 * within the copy shows whether it passed through the record at the frame pointer, and at which entry.
 */
bool walk_join_chain(struct walk *walk);

/* Moves on to the next entry of a chain that has been joined. */
bool walk_follow_chain(struct walk *walk);

/* Applies a rule as CFI, within the copy. */
enum unwind_end walk_follow_cfi(struct walk *walk, const struct frame_rule *rule);

/* Likewise, but goes on along the chain where the copy ends. */
enum unwind_end walk_step_by_tables(struct walk *walk, const struct frame_rule *rule);
