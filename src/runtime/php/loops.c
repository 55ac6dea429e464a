#include "runtime/php/loops.h"

enum {
	MAX_SEARCH = 96 << 10, /* more than a sample's copy of the stack */
	CHUNK = 256,
	/* The token is among the registers that the loop saved, or among its caller's first variables. */
	TOKEN_BELOW = 0x50,
	TOKEN_ABOVE = 0x70,
	/* On x86-64, the JIT's stub for leaving a trace saves all registers. Others take 16 bytes. */
	EXIT_STUB_MIN = 0x100,
	EXIT_STUB_MAX = 0x120,
	STUB_FRAME = 16,
	STUBS_SIZE = 4096
};

/* A debugger that replaces the loop calls it for every function, from code of its own. */
struct php_search php_search_begin(struct runtime_walk *walk, struct php_range jit)
{
	const struct php_layout *layout = walk->layout;
	uint64_t from = walk->stack_pointer & -8ULL;
	bool is_usual =
		layout->execute_hook && memory_u64(&walk->memory, layout->execute_hook) == layout->loop.start;

	return (struct php_search){ jit, from, is_usual ? saturating_add(from, MAX_SEARCH) : 0,
				    walk->frame_pointer };
}

static bool holds_token(struct runtime_walk *walk, uint64_t slot, uint64_t token)
{
	const struct php_loop_frame *frame = &((const struct php_layout *)walk->layout)->loop_frame;
	uint64_t start = max_u64(slot - TOKEN_BELOW, walk->stack_pointer & -8ULL);

	for (uint64_t at = start; at < slot + frame->above + TOKEN_ABOVE && !walk->memory.failed; at += 8)
		if (memory_u64(&walk->memory, at) == token)
			return true;
	/* The loop has not saved the registers yet, or has restored them. */
	return start > slot - TOKEN_BELOW && walk_is_in_register(walk, token);
}

static enum php_loop_state state_at(const struct runtime_walk *walk, const struct php_search *search,
				    uint64_t address)
{
	if (php_range_has(search->jit, address))
		return LOOP_IN_JIT;
	return php_range_has(((const struct php_layout *)walk->layout)->loop, address) ? LOOP_INTERPRETS
										       : LOOP_UNCERTAIN;
}

static void look_inside_x86(struct runtime_walk *walk, const struct php_search *search, struct php_loop *loop)
{
	const struct php_layout *layout = walk->layout;
	struct runtime_memory *memory = &walk->memory;
	uint64_t bottom = loop->slot - layout->loop_frame.below, top = walk->stack_pointer;
	enum php_loop_state sampled = state_at(walk, search, walk->program_counter);

	loop->place = bottom;
	if (search->from <= top && (sampled == LOOP_IN_JIT ? bottom - top <= EXIT_STUB_MAX : bottom <= top)) {
		loop->state = sampled;
		loop->is_sampled = true;
		return;
	}
	if (bottom <= top)
		return;

	uint64_t inner = memory_u64(memory, bottom - 8);

	loop->state = state_at(walk, search, inner);
	if (loop->state == LOOP_IN_JIT && bottom - top > STUB_FRAME &&
	    memory_u64(memory, bottom - STUB_FRAME - 8) - search->jit.start < STUBS_SIZE)
		loop->place -= STUB_FRAME;
	/* An exit from a trace pushes its number. */
	for (uint64_t size = EXIT_STUB_MIN;
	     inner <= UINT16_MAX && size < min_u64(EXIT_STUB_MAX, bottom - top); size += 16)
		if (php_range_has(search->jit, memory_u64(memory, bottom - size - 8))) {
			loop->state = LOOP_IN_JIT;
			loop->place = bottom - size;
		}
}

/* Every function keeps a frame record here, but a leaf and the JIT's code. */
static void look_inside_aarch64(struct runtime_walk *walk, const struct php_search *search,
				struct php_loop *loop)
{
	uint64_t own = loop->slot - 8, link = 0;

	if (own == walk->frame_pointer) {
		loop->place = walk->stack_pointer;
		loop->state = state_at(walk, search, walk->program_counter);
		loop->is_sampled = loop->state != LOOP_UNCERTAIN;
		if (!loop->is_sampled && !frame_state_register(&walk->registers, WALK_LINK_REGISTER, &link))
			loop->state = state_at(walk, search, walk_code_address(walk, link));
		return;
	}
	for (uint64_t record = search->record, next; record < own; record = next) {
		next = memory_u64(&walk->memory, record);
		if (next <= record)
			return;
		if (next == own) {
			loop->place = record + 16;
			loop->state = state_at(
				walk, search, walk_code_address(walk, memory_u64(&walk->memory, record + 8)));
		}
	}
}

static struct php_loop loop_at(struct runtime_walk *walk, const struct php_search *search, uint64_t slot,
			       uint64_t address, const struct php_frame *frame)
{
	const struct php_layout *layout = walk->layout;
	struct php_loop loop = { LOOP_UNCERTAIN, .slot = slot, .place = slot };

	if (!frame || !php_range_has(layout->entries[frame->entry], address) ||
	    !holds_token(walk, slot, frame->token))
		return (struct php_loop){ LOOP_MISSING };
	if (!layout->loop_frame.above)
		return loop;
	(walk->arch == ARCH_AARCH64 ? look_inside_aarch64 : look_inside_x86)(walk, search, &loop);
	if (loop.state > LOOP_UNCERTAIN)
		loop.caller = (struct native_caller){ address, slot + layout->loop_frame.above,
						      memory_u64(&walk->memory,
								 slot - layout->loop_frame.frame_pointer) };
	return loop;
}

static bool is_in_entry(const struct php_layout *layout, uint64_t address)
{
	return php_range_has(layout->entries[ENTRY_SCRIPT], address) ||
	       php_range_has(layout->entries[ENTRY_CALLBACK], address) ||
	       php_range_has(layout->entries[ENTRY_GENERATOR], address);
}

static struct php_loop search_stack(struct runtime_walk *walk, const struct php_search *search,
				    const struct php_frame *frame, const struct php_frame *outer)
{
	struct php_loop found = { LOOP_MISSING };
	uint64_t words[CHUNK / 8];

	for (uint64_t start = search->from & -(uint64_t)CHUNK;
	     start < search->end && memory_read(&walk->memory, start, words, CHUNK) && !walk->memory.failed;
	     start += CHUNK) {
		for (size_t i = start < search->from ? (search->from - start) / 8 : 0; i < ARRAY_SIZE(words);
		     i++) {
			uint64_t slot = start + 8 * i, address = walk_code_address(walk, words[i]);

			if (!is_in_entry(walk->layout, address))
				continue;

			struct php_loop loop = loop_at(walk, search, slot, address, frame);

			if (loop.state > LOOP_UNCERTAIN)
				return loop;
			if (loop_at(walk, search, slot, address, outer).state > LOOP_UNCERTAIN)
				return found;
			found = found.state ? found : loop;
		}
	}
	return found;
}

/* On aarch64, the loop's first and last instructions have its return address only in the link register. */
static bool is_without_record(const struct runtime_walk *walk, const struct php_search *search,
			      const struct php_frame *frame)
{
	const struct php_layout *layout = walk->layout;
	uint64_t link;

	return walk->arch == ARCH_AARCH64 && search->end && search->from <= walk->stack_pointer &&
	       php_range_has(layout->loop, walk->program_counter) &&
	       !frame_state_register(&walk->registers, WALK_LINK_REGISTER, &link) &&
	       php_range_has(layout->entries[frame->entry], walk_code_address(walk, link));
}

struct php_loop php_search_next(struct runtime_walk *walk, struct php_search *search,
				const struct php_frame *frame, const struct php_frame *outer)
{
	bool had_failed = walk->memory.failed;
	struct php_loop loop = search_stack(walk, search, frame, outer);

	walk->memory.failed = had_failed;
	if (loop.state <= LOOP_UNCERTAIN && is_without_record(walk, search, frame))
		return (struct php_loop){ LOOP_INTERPRETS, true, walk->stack_pointer - 8,
					  walk->stack_pointer };
	if (loop.state)
		search->from = loop.slot + 8;
	if (loop.state > LOOP_UNCERTAIN)
		search->record = loop.slot - 8;
	return loop;
}
