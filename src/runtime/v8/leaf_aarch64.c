#include "arch/aarch64_word.h"
#include "runtime/v8/leaf.h"

enum {
	TABLE_JUMP_STEPS = 5
};

static bool makes_frame(uint32_t word)
{
	return (word & 0xffc07fff) == 0xa9807bfd || /* stp x29, x30, [sp, #n]! */
	       (word & 0xffc003ff) == 0x910003fd; /* add x29, sp, #n */
}

static bool drops_frame(uint32_t word)
{
	return word == 0x910003bf || /* mov sp, x29 */
	       (word & 0xffc07fff) == 0xa8c07bfd; /* ldp x29, x30, [sp], #n */
}

static bool is_call(uint32_t word)
{
	return word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000; /* bl, blr */
}

/* A branch is passed the first time, and taken the second, so that a loop is left. */
static bool is_taken(uint64_t address, uint64_t *seen, size_t *count)
{
	size_t visits = 0;

	for (size_t i = 0; i < *count; i++)
		visits += seen[i] == address;
	if (*count < LEAF_MAX_BRANCHES)
		seen[(*count)++] = address;
	return visits % 2;
}

enum leaf_state v8_leaf_aarch64(struct v8_walk *v8, const struct v8_code *code, uint64_t *return_address)
{
	uint64_t address = v8->walk->program_counter, other = 0, seen[LEAF_MAX_BRANCHES];
	size_t seen_count = 0, since_table = TABLE_JUMP_STEPS;
	bool has_called = false;
	uint8_t bytes[16];

	for (size_t i = 0; i < LEAF_MAX_STEPS && address; i++, since_table++) {
		uint32_t word = v8_leaf_fetch(v8, code, address, bytes) >= 4 ? load_u32(bytes, false) : 0;
		bool is_jump = (word & 0xfffffc1f) == 0xd61f0000; /* br */
		int64_t distance = conditional_distance(word);

		has_called |=
			is_call(word) || (is_jump && code->kind == CODE_REGEXP); /* That one backtracks. */
		/* Baseline code jumps to a builtin that drops its frame. */
		if (drops_frame(word) || (has_called && v8_is_generated(code)) ||
		    (is_jump && code->kind == CODE_BASELINE))
			return LEAF_FRAMED;
		if (makes_frame(word) || word == 0xd65f03c0 /* ret */ ||
		    (is_jump && since_table >= TABLE_JUMP_STEPS))
			return frame_state_register(&v8->walk->registers, WALK_LINK_REGISTER, return_address)
				       ? LEAF_UNKNOWN
				       : LEAF_FRAMELESS;
		if ((word & 0x9f000000) == 0x10000000) /* adr */
			since_table = 0;
		if (word >> 26 == 5) { /* b */
			address += 4 * signed_field(word, 0, 26);
		} else if (distance) {
			bool takes = is_taken(address, seen, &seen_count);

			other = address + (takes ? 4 : distance);
			address += takes ? distance : 4;
		} else if (!word || (word & 0xffe0001f) == 0xd4200000 || (is_jump && other)) { /* brk */
			address = other;
			other = 0;
		} else {
			address += 4;
		}
	}
	return has_called || (v8_is_generated(code) && code->kind != CODE_WASM) ? LEAF_FRAMED : LEAF_UNKNOWN;
}
