#include "runtime/ruby/jit.h"

enum {
	PROBE_STEP = 1 << 20,
	MAX_CODE_SIZE = 2047 << 20,
	FIRST_PAGE_REACH = 36 << 10, /* how far the code may start before its exit */
	LOOP_REACH = 1024, /* the most that the loop's frames take under their tag */
	ENTRY_SIZE = 24, /* three saved registers */
	FRAME_REACH = 256, /* the most that a frame of generated code takes */
	MAX_RECORDS = 4096,
	FRAME_FILLING = 32, /* bytes of code */
	/*
	 * Registers, by their DWARF numbers. The first two have the control frame that generated code runs.
	 */
	FRAME_IN_R13 = 13,
	FRAME_IN_X19 = 19
};

static const uint64_t FILLING = 0x1e1e1e1e1e1e1e1e;

/* The range is a whole number of steps long, and its unused end is still filled. */
static uint64_t end_of_filling(struct runtime_walk *walk, uint64_t start)
{
	const uint64_t key[] = { FACT_CODE_END, start }, *known = walk_recall(walk, key, sizeof(key));
	uint64_t end = start, word;

	if (known)
		return *known;
	for (uint64_t at = start + PROBE_STEP;
	     at - start < MAX_CODE_SIZE && memory_peek_uncached(&walk->memory, at - 8, &word, sizeof(word));
	     at += PROBE_STEP)
		if (word == FILLING)
			end = at;
	walk_remember(walk, key, sizeof(key), &end, sizeof(end));
	return end;
}

/*
 * The JIT reserves one range, and makes it readable from its start as it fills. So it ends at the first gap.
 */
struct ruby_jit ruby_jit_around(struct runtime_walk *walk, uint64_t first_code, bool is_zjit)
{
	const struct ruby_layout *layout = walk->layout;
	uint64_t *reached = &walk->thread->hints[HINT_CODE_REACHED], word;

	if (!first_code)
		return (struct ruby_jit){ walk };
	if (layout->version.has_filled_code)
		return (struct ruby_jit){ walk, first_code, first_code,
					  end_of_filling(walk, first_code & ~4095ULL) };
	if (*reached - first_code >= MAX_CODE_SIZE)
		*reached = first_code;
	while (*reached + PROBE_STEP - first_code < MAX_CODE_SIZE &&
	       memory_peek_uncached(&walk->memory, *reached + PROBE_STEP, &word, sizeof(word)))
		*reached += PROBE_STEP;
	return (struct ruby_jit){ walk, first_code, first_code - FIRST_PAGE_REACH, *reached + PROBE_STEP,
				  is_zjit };
}

/* Ruby 3.1 fills in a frame only after `sub r13, 64; mov [r12 + 16], r13` has made it the current one. */
static bool has_just_pushed(struct runtime_walk *walk)
{
	static const uint8_t push[] = { 0x49, 0x83, 0xed, 0x40, 0x4d, 0x89, 0x6c, 0x24, 0x10 };
	uint8_t code[sizeof(push) + FRAME_FILLING];

	memory_read(&walk->memory, walk->program_counter - sizeof(code), code, sizeof(code));
	walk->memory.failed = false;
	return memmem(code, sizeof(code), push, sizeof(push));
}

bool ruby_jit_is_pushing(const struct ruby_jit *jit, uint64_t frame)
{
	struct runtime_walk *walk = jit->walk;
	const struct ruby_version *version = &((const struct ruby_layout *)walk->layout)->version;
	uint64_t running = walk_register(walk, walk->arch == ARCH_AARCH64 ? FRAME_IN_X19 : FRAME_IN_R13);

	return running == frame + version->frame_size || (version->has_filled_code && has_just_pushed(walk));
}

/* Whether an x86-64 call ends there. `target` is 0 unless the call is direct. */
static bool follows_call(struct runtime_memory *memory, uint64_t address, uint64_t *target)
{
	uint8_t code[6];

	memory_peek(memory, address - sizeof(code), code, sizeof(code));

	bool is_indirect = (code[4] == 0xff && (code[5] & 0xf8) == 0xd0) ||
			   (code[3] == 0xff && (code[4] & 0xf8) == 0x50) ||
			   (code[0] == 0xff && (code[1] & 0x38) == 0x10);

	*target = code[1] == 0xe8 ? address + (int32_t)load_u32(code + 2, false) : 0;
	return is_indirect || *target;
}

/* Returns the highest slot below `high` and from `low` on that has a return address into generated code, or
 * 0. */
static uint64_t find_return_to_jit(const struct ruby_jit *jit, uint64_t low, uint64_t high, uint64_t *target)
{
	struct runtime_memory *memory = &jit->walk->memory;

	/* The stack is aligned to 16 at each call. */
	for (uint64_t slot = (high & ~15ULL) - 8; slot >= low && !memory->failed; slot -= 16) {
		uint64_t word = memory_u64(memory, slot);

		if (ruby_jit_contains(jit, word) && follows_call(memory, word, target))
			return slot;
	}
	return 0;
}

/*
 * YJIT leaves the frame pointer alone, and its callees may have saved that anywhere. But the tag has that of
 * the loop's outer function, and then its stack pointer, perhaps after a shadow one. Under that is the
 * inner's record.
 */
static uint64_t frame_pointer_from_tag(struct runtime_memory *memory, uint64_t tag, uint64_t stack_pointer)
{
	uint64_t buffer[4];

	memory_read(memory, tag + TAG_BUFFER, buffer, sizeof(buffer));

	uint64_t outer = tag - buffer[2] < LOOP_REACH ? buffer[2] : buffer[3];

	return outer == stack_pointer ? buffer[0] : outer - 16;
}

/* Above generated code's frame is the return address into the loop. */
static bool find_loop(const struct ruby_jit *jit, uint64_t low, uint64_t tag, struct native_caller *caller)
{
	struct runtime_memory *memory = &jit->walk->memory;
	uint64_t target;

	for (uint64_t slot = low | 8; slot < min_u64(tag, low + FRAME_REACH); slot += 16) {
		uint64_t word = memory_u64(memory, slot);

		if (!ruby_is_in_binary(jit->walk->layout, word) || !follows_call(memory, word, &target))
			continue;
		*caller = (struct native_caller){ word, slot + 8, jit->walk->frame_pointer };
		if (slot > jit->walk->stack_pointer &&
		    (jit->is_zjit || memory_u64(memory, slot - 16) == slot - 8))
			caller->frame_pointer = memory_u64(memory, slot - 8);
		else if (low != jit->walk->stack_pointer)
			caller->frame_pointer = frame_pointer_from_tag(memory, tag, slot + 8);
		return true;
	}
	return false;
}

/* YJIT's methods share one machine frame. ZJIT's call each other, below the frame of its entry code. */
static bool find_by_scanning(const struct ruby_jit *jit, uint64_t low, uint64_t tag, bool is_leaf,
			     struct ruby_jit_frames *frames)
{
	struct runtime_walk *walk = jit->walk;
	uint64_t slot = tag, target = 0, near = max_u64(low, tag - LOOP_REACH);

	while ((!is_leaf || jit->is_zjit) && (slot = find_return_to_jit(jit, near, slot, &target))) {
		if (jit->is_zjit && memory_u64(&walk->memory, slot) - jit->first_code > FRAME_REACH)
			continue;
		if (!find_loop(jit, slot + 8 + ENTRY_SIZE, tag, &frames->caller))
			continue;
		for (bool goes_on = jit->is_zjit && !is_leaf; goes_on;
		     goes_on = ruby_jit_contains(jit, target))
			if (!(slot = find_return_to_jit(jit, max_u64(low, slot - 4ULL * FRAME_REACH), slot,
							&target)))
				return false;
		frames->stack_pointer = is_leaf ? 0 : slot + 8;
		return true;
	}
	frames->stack_pointer = 0;
	return is_leaf && find_loop(jit, low, tag, &frames->caller);
}

/* On aarch64, all code keeps frame records. That of the JIT's entry is the last thing in its frame. */
static bool find_by_records(const struct ruby_jit *jit, uint64_t low, uint64_t tag, bool is_leaf,
			    struct ruby_jit_frames *frames)
{
	struct runtime_walk *walk = jit->walk;
	uint64_t record = walk->frame_pointer, link = walk_register(walk, WALK_LINK_REGISTER), words[2];
	bool is_innermost = low == walk->stack_pointer;

	bool is_inside = is_leaf || (is_innermost && ruby_jit_contains(jit, link));

	frames->stack_pointer = is_leaf ? 0 : low;
	for (size_t i = 0; i < MAX_RECORDS && record >= walk->stack_pointer && record < tag; i++) {
		memory_read(&walk->memory, record, words, sizeof(words));

		uint64_t address = walk_code_address(walk, words[1]);

		if (record >= low && ruby_jit_contains(jit, address)) {
			if (!is_inside || (!is_leaf && !i && address == link))
				frames->stack_pointer = record + sizeof(words);
			is_inside = true;
		} else if (is_inside) {
			frames->caller = (struct native_caller){ address, record + sizeof(words), words[0] };
			return ruby_is_in_binary(walk->layout, address);
		}
		if (words[0] <= record)
			break;
		record = words[0];
	}
	return false;
}

bool ruby_jit_find_frames(const struct ruby_jit *jit, uint64_t low, uint64_t tag,
			  struct ruby_jit_frames *frames)
{
	const struct runtime_walk *walk = jit->walk;
	bool is_leaf = low == walk->stack_pointer && ruby_jit_contains(jit, walk->program_counter);

	return (walk->arch == ARCH_AARCH64 ? find_by_records : find_by_scanning)(jit, low, tag, is_leaf,
										 frames);
}
