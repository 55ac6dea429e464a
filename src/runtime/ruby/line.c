/*
 * An iseq has a table of lines, and a bit for each word of its bytecode at which a new entry starts. The
 * number of bits up to a position is stored outright for the first positions, and for the rest in blocks.
 */
#include "runtime/ruby/place.h"

enum {
	INFO_ENTRIES = 0,
	INFO_COUNT = 16,
	INFO_INDEX = 24,
	ENTRY_SIZE = 12, /* it starts with the line */
	DIRECT_POSITIONS = 54,
	DIRECT_IN_WORD = 9, /* of 7 bits each */
	BLOCK_POSITIONS = 512
};

struct index_block {
	uint32_t before, padding;
	uint64_t before_word; /* 9 bits for each word but the first */
	uint64_t bits[BLOCK_POSITIONS / 64];
};

static uint64_t entries_up_to(struct runtime_memory *memory, uint64_t index, uint64_t position)
{
	struct index_block block;

	if (position < DIRECT_POSITIONS)
		return memory_u64(memory, index + position / DIRECT_IN_WORD * 8) >>
			       position % DIRECT_IN_WORD * 7 &
		       0x7f;
	position -= DIRECT_POSITIONS;
	index += DIRECT_POSITIONS / DIRECT_IN_WORD * 8ULL;
	memory_read(memory, index + position / BLOCK_POSITIONS * sizeof(block), &block, sizeof(block));

	unsigned word = position % BLOCK_POSITIONS / 64;

	return block.before + (word ? block.before_word >> (word - 1) * 9 & 0x1ff : 0) +
	       __builtin_popcountll(block.bits[word] << (63 - position % 64));
}

uint32_t ruby_line_at(struct ruby_heap heap, uint64_t body, uint64_t position)
{
	struct runtime_memory *memory = heap.memory;
	uint64_t info = body + heap.layout->version.body_instructions;
	uint32_t count = memory_u32(memory, info + INFO_COUNT);
	uint64_t number =
		count > 1 ? entries_up_to(memory, memory_u64(memory, info + INFO_INDEX), position) : count;

	if (!number || number > count)
		return 0;

	int32_t line =
		memory_i32(memory, memory_u64(memory, info + INFO_ENTRIES) + (number - 1) * ENTRY_SIZE);

	return line > 0 ? line : 0;
}
