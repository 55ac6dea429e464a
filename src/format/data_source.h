/* The bit fields of a sample's data source, which say where a load or store found its data. */
#pragma once

#include "base/buffer.h"
#include "format/perf_abi.h"

/* One meaning of a bit or number, as perf's text has it and as JSON does. NULL where one has no word. */
struct word {
	const char *text, *json;
};

/* By bit, but by number for `level_numbers` and `distances`. */
struct data_source_words {
	struct word operations[5], level_bits[14], level_numbers[16], distances[8], snoops[7], tlbs[7],
		blocks[3];
};

extern const struct data_source_words data_source_words;

struct data_source {
	unsigned operation, level_bits, level_number, snoop, lock, tlb, block, distance;
	bool remote;
};

enum {
	REMOTE_LEVELS =
		PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2 | PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
	/* The same bits among the levels and among the TLBs. */
	SOURCE_HIT = PERF_MEM_LVL_HIT,
	SOURCE_MISS = PERF_MEM_LVL_MISS
};

struct data_source data_source_of(uint64_t source);

static inline bool data_source_is_remote(const struct data_source *source)
{
	return source->remote || source->level_bits & REMOTE_LEVELS;
}

/* As perf writes it: "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A". */
void data_source_text(struct buffer *out, uint64_t source);

enum data_source_part {
	SOURCE_LEVEL,
	SOURCE_SNOOP,
	SOURCE_TLB,
	SOURCE_LOCK,
	SOURCE_BLOCK
};

/* One part alone, as in "L1 hit". A level that the kernel gives in both of its forms is named once. */
void data_source_part(struct buffer *out, uint64_t source, enum data_source_part part);

/* The bits that the part's words follow from. */
static inline uint64_t data_source_mask(enum data_source_part part)
{
	if (part == SOURCE_LEVEL)
		return 0x3fffULL << PERF_MEM_LVL_SHIFT | 0x1fULL << PERF_MEM_LVLNUM_SHIFT |
		       7ULL << PERF_MEM_HOPS_SHIFT;
	if (part == SOURCE_LOCK)
		return 3ULL << PERF_MEM_LOCK_SHIFT;
	if (part == SOURCE_BLOCK)
		return 7ULL << PERF_MEM_BLK_SHIFT;
	return part == SOURCE_SNOOP ? 0x1fULL << PERF_MEM_SNOOP_SHIFT | 3ULL << PERF_MEM_SNOOPX_SHIFT
				    : 0x7fULL << PERF_MEM_TLB_SHIFT;
}
