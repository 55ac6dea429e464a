#include "format/data_source.h"

const struct data_source_words data_source_words = {
	.operations = { { "N/A" },
			{ "LOAD", "load" },
			{ "STORE", "store" },
			{ "PFETCH", "prefetch" },
			{ "EXEC", "execute" } },
	.level_bits = { { "N/A" },
			[3] = { "L1", "l1" },
			{ "LFB/MAB", "fill-buffer" },
			{ "L2", "l2" },
			{ "L3", "l3" },
			{ "Local RAM", "ram" },
			{ "Remote RAM (1 hop)", "ram" },
			{ "Remote RAM (2 hops)", "ram" },
			{ "Remote Cache (1 hop)", "cache" },
			{ "Remote Cache (2 hops)", "cache" },
			{ "I/O", "io" },
			{ "Uncached", "uncached" } },
	.level_numbers = { [1] = { "L1", "l1" },
			   { "L2", "l2" },
			   { "L3", "l3" },
			   { "L4", "l4" },
			   { "L2 MHB", "l2-miss-buffer" },
			   { "Memory-side Cache", "memory-side-cache" },
			   { "L0", "l0" },
			   { "Uncached", "uncached" },
			   { "CXL", "cxl" },
			   { "I/O", "io" },
			   { "Any cache", "cache" },
			   { "LFB/MAB", "fill-buffer" },
			   { "RAM", "ram" },
			   { "PMEM", "pmem" },
			   { "N/A" } },
	.distances = { [1] = { "core, same node ", "core" },
		       { "node, same socket ", "node" },
		       { "socket, same board ", "socket" },
		       { "board ", "board" } },
	.snoops = { { "N/A" },
		    { "None", "none" },
		    { "Hit", "hit" },
		    { "Miss", "miss" },
		    { "HitM", "hitm" },
		    { "Fwd", "forward" },
		    { "Peer", "peer" } },
	.tlbs = { { "N/A" },
		  [3] = { "L1", "l1" },
		  { "L2", "l2" },
		  { "Walker", "walker" },
		  { "Fault", "fault" } },
	.blocks = { [1] = { "Data", "data" }, { "Addr", "address" } },
};

static const struct data_source_words *const all = &data_source_words;

struct data_source data_source_of(uint64_t source)
{
	return (struct data_source){
		.operation = source >> PERF_MEM_OP_SHIFT & 0x1f,
		.level_bits = source >> PERF_MEM_LVL_SHIFT & 0x3fff,
		.level_number = source >> PERF_MEM_LVLNUM_SHIFT & 0xf,
		.snoop = (source >> PERF_MEM_SNOOP_SHIFT & 0x1f) | (source >> PERF_MEM_SNOOPX_SHIFT & 3) << 5,
		.lock = source >> PERF_MEM_LOCK_SHIFT & 3,
		.tlb = source >> PERF_MEM_TLB_SHIFT & 0x7f,
		.block = source >> PERF_MEM_BLK_SHIFT & 7,
		.distance = source >> PERF_MEM_HOPS_SHIFT & 7,
		.remote = source >> PERF_MEM_REMOTE_SHIFT & 1,
	};
}

/* Returns whether it wrote anything. */
static bool write_alternatives(struct buffer *out, unsigned bits, const struct word *words, size_t count,
			       const char *between)
{
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		if (bits >> i & 1 && words[i].text) {
			buffer_string(out, any ? between : "");
			buffer_string(out, words[i].text);
			any = true;
		}
	}
	return any;
}

static void write_outcome(struct buffer *out, unsigned bits)
{
	buffer_string(out, bits & SOURCE_HIT ? " hit" : "");
	buffer_string(out, bits & SOURCE_MISS ? " miss" : "");
}

static void write_level(struct buffer *out, const struct data_source *source)
{
	bool any = false;

	buffer_string(out, source->remote ? "Remote " : "");
	if (all->distances[source->distance].text)
		buffer_string(out, all->distances[source->distance].text);
	else
		any = write_alternatives(out, source->level_bits, all->level_bits,
					 ARRAY_SIZE(all->level_bits), " or ");
	if (source->level_number) {
		buffer_string(out, any ? " or " : "");
		buffer_string(out, all->level_numbers[source->level_number].text);
	} else if (!any) {
		buffer_string(out, "N/A");
	}
	write_outcome(out, source->level_bits);
}

void data_source_part(struct buffer *out, uint64_t bits, enum data_source_part part)
{
	struct data_source source = data_source_of(bits);

	if (part == SOURCE_LEVEL) {
		if (source.level_number == PERF_MEM_LVLNUM_NA)
			source.level_number = 0;
		else if (source.level_number)
			source.level_bits &= SOURCE_HIT | SOURCE_MISS;
		source.remote &= source.level_number || !(source.level_bits & REMOTE_LEVELS);
		write_level(out, &source);
	} else if (part == SOURCE_SNOOP) {
		if (!write_alternatives(out, source.snoop, all->snoops, ARRAY_SIZE(all->snoops), " or "))
			buffer_string(out, "N/A");
	} else if (part == SOURCE_LOCK) {
		buffer_string(out, source.lock & PERF_MEM_LOCK_NA ? "N/A" : source.lock ? "Yes" : "No");
	} else if (part == SOURCE_BLOCK) {
		if (source.block & PERF_MEM_BLK_NA ||
		    !write_alternatives(out, source.block, all->blocks, ARRAY_SIZE(all->blocks), " "))
			buffer_string(out, "N/A");
	} else {
		if (!write_alternatives(out, source.tlb, all->tlbs, ARRAY_SIZE(all->tlbs), " or "))
			buffer_string(out, "N/A");
		write_outcome(out, source.tlb);
	}
}

void data_source_text(struct buffer *out, uint64_t bits)
{
	struct data_source source = data_source_of(bits);

	buffer_string(out, "|OP ");
	buffer_string(out, source.operation ? all->operations[__builtin_ctz(source.operation)].text : "No");
	buffer_string(out, "|LVL ");
	write_level(out, &source);
	buffer_string(out, "|SNP ");
	data_source_part(out, bits, SOURCE_SNOOP);
	buffer_string(out, "|TLB ");
	data_source_part(out, bits, SOURCE_TLB);
	buffer_string(out, "|LCK ");
	data_source_part(out, bits, SOURCE_LOCK);
	buffer_string(out, "|BLK  ");
	data_source_part(out, bits, SOURCE_BLOCK);
}
