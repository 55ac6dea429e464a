#include "view/sample_words.h"

#include <stdio.h>

/* One meaning of a bit or number, as perf's text has it and as JSON does. NULL where one has no word. */
struct word {
	const char *text, *json;
};

static const struct word operations[] = {
	{ "N/A" }, { "LOAD", "load" }, { "STORE", "store" }, { "PFETCH", "prefetch" }, { "EXEC", "execute" }
};
static const struct word level_bits[] = { { "N/A" },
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
					  { "Uncached", "uncached" } };
static const struct word level_numbers[16] = { [1] = { "L1", "l1" },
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
					       { "N/A" } };
static const struct word distances[8] = { [1] = { "core, same node ", "core" },
					  { "node, same socket ", "node" },
					  { "socket, same board ", "socket" },
					  { "board ", "board" } };
static const struct word snoops[] = { { "N/A" },	  { "None", "none" }, { "Hit", "hit" },
				      { "Miss", "miss" }, { "HitM", "hitm" }, { "Fwd", "forward" },
				      { "Peer", "peer" } };
static const struct word tlbs[] = {
	{ "N/A" }, [3] = { "L1", "l1" }, { "L2", "l2" }, { "Walker", "walker" }, { "Fault", "fault" }
};
static const struct word blocks[] = { [1] = { " Data", "data" }, { " Addr", "address" } };
static const struct word transaction_flags[] = { { NULL, "elision" },	     { NULL, "transaction" },
						 { NULL, "synchronous" },    { NULL, "asynchronous" },
						 { NULL, "retry" },	     { NULL, "conflict" },
						 { NULL, "capacity-write" }, { NULL, "capacity-read" } };

enum {
	REMOTE_LEVELS =
		PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2 | PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
	/* The same bits among the levels and among the TLBs. */
	HIT = PERF_MEM_LVL_HIT,
	MISS = PERF_MEM_LVL_MISS
};

struct data_source {
	unsigned operation, level_bits, level_number, snoop, lock, tlb, block, distance;
	bool remote;
};

static struct data_source take_apart(uint64_t source)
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
	buffer_string(out, bits & HIT ? " hit" : "");
	buffer_string(out, bits & MISS ? " miss" : "");
}

static void write_level(struct buffer *out, const struct data_source *source)
{
	bool any = false;

	buffer_string(out, source->remote ? "Remote " : "");
	if (distances[source->distance].text)
		buffer_string(out, distances[source->distance].text);
	else
		any = write_alternatives(out, source->level_bits, level_bits, ARRAY_SIZE(level_bits), " or ");
	if (source->level_number) {
		buffer_string(out, any ? " or " : "");
		buffer_string(out, level_numbers[source->level_number].text);
	} else if (!any) {
		buffer_string(out, "N/A");
	}
	write_outcome(out, source->level_bits);
}

void data_source_part(struct buffer *out, uint64_t bits, enum data_source_part part)
{
	struct data_source source = take_apart(bits);

	if (part == SOURCE_LEVEL) {
		if (source.level_number == PERF_MEM_LVLNUM_NA)
			source.level_number = 0;
		else if (source.level_number)
			source.level_bits &= HIT | MISS;
		source.remote &= source.level_number || !(source.level_bits & REMOTE_LEVELS);
		write_level(out, &source);
	} else if (part == SOURCE_SNOOP) {
		if (!write_alternatives(out, source.snoop, snoops, ARRAY_SIZE(snoops), " or "))
			buffer_string(out, "N/A");
	} else {
		if (!write_alternatives(out, source.tlb, tlbs, ARRAY_SIZE(tlbs), " or "))
			buffer_string(out, "N/A");
		write_outcome(out, source.tlb);
	}
}

void data_source_text(struct buffer *out, uint64_t bits)
{
	struct data_source source = take_apart(bits);

	buffer_string(out, "|OP ");
	buffer_string(out, source.operation ? operations[__builtin_ctz(source.operation)].text : "No");
	buffer_string(out, "|LVL ");
	write_level(out, &source);
	buffer_string(out, "|SNP ");
	data_source_part(out, bits, SOURCE_SNOOP);
	buffer_string(out, "|TLB ");
	data_source_part(out, bits, SOURCE_TLB);
	buffer_string(out, "|LCK ");
	buffer_string(out, source.lock & PERF_MEM_LOCK_NA ? "N/A" : source.lock ? "Yes" : "No");
	buffer_string(out, "|BLK ");
	if (source.block & PERF_MEM_BLK_NA ||
	    !write_alternatives(out, source.block, blocks, ARRAY_SIZE(blocks), ""))
		buffer_string(out, " N/A");
}

static void write_array(struct json *json, const char *key, unsigned bits, const struct word *words,
			size_t count)
{
	json_array(json, key);
	for (size_t i = 0; i < count; i++)
		if (bits >> i & 1)
			json_text(json, NULL, words[i].json);
	json_end(json);
}

void data_source_json(struct json *json, const char *key, uint64_t bits)
{
	struct data_source source = take_apart(bits);

	json_object(json, key);
	json_hex(json, "bits", bits);
	write_array(json, "op", source.operation, operations, ARRAY_SIZE(operations));
	if (level_numbers[source.level_number].json)
		write_array(json, "level", 1U << source.level_number, level_numbers,
			    ARRAY_SIZE(level_numbers));
	else
		write_array(json, "level", source.level_bits, level_bits, ARRAY_SIZE(level_bits));
	if (source.level_bits & (HIT | MISS))
		json_bool(json, "hit", source.level_bits & HIT);
	json_bool(json, "remote", source.remote || source.level_bits & REMOTE_LEVELS);
	json_text(json, "distance", distances[source.distance].json);
	write_array(json, "snoop", source.snoop, snoops, ARRAY_SIZE(snoops));
	write_array(json, "tlb", source.tlb, tlbs, ARRAY_SIZE(tlbs));
	if (source.tlb & (HIT | MISS))
		json_bool(json, "tlb_hit", source.tlb & HIT);
	if (!(source.lock & PERF_MEM_LOCK_NA))
		json_bool(json, "locked", source.lock & PERF_MEM_LOCK_LOCKED);
	write_array(json, "blocked", source.block, blocks, ARRAY_SIZE(blocks));
	json_end(json);
}

void transaction_json(struct json *json, const char *key, uint64_t transaction)
{
	json_object(json, key);
	json_hex(json, "bits", transaction);
	write_array(json, "flags", (uint32_t)transaction, transaction_flags, ARRAY_SIZE(transaction_flags));
	json_unsigned(json, "abort_code", transaction >> PERF_TXN_ABORT_SHIFT);
	json_end(json);
}

const char *branch_type_name(const struct sample_branch *branch)
{
	static const char *const names[] = { NULL,	 "COND", "UNCOND",  "IND",    "CALL",
					     "IND_CALL", "RET",	 "SYSCALL", "SYSRET", "COND_CALL",
					     "COND_RET", "ERET", "IRQ",	    "SERROR", "NO_TX" };
	static const char *const later_names[] = { "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
						   "ARCH_2",	 "ARCH_3",     "ARCH_4",     "ARCH_5" };

	if (branch->type < ARRAY_SIZE(names))
		return names[branch->type];
	return branch->new_type < ARRAY_SIZE(later_names) ? later_names[branch->new_type] : NULL;
}

const char *register_name(enum arch arch, unsigned number, char scratch[REGISTER_NAME_SIZE])
{
	const char *name = arch_register_name(arch, number);

	if (name)
		return name;
	snprintf(scratch, REGISTER_NAME_SIZE, "reg%u", number);
	return scratch;
}

const char *protection_text(uint32_t protection)
{
	static const char *const texts[] = { "---", "r--", "-w-", "rw-", "--x", "r-x", "-wx", "rwx" };

	return texts[protection & 7];
}

const char *namespace_name(uint64_t index)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };

	return index < ARRAY_SIZE(names) ? names[index] : "unknown";
}

const char *mode_name(uint8_t mode)
{
	static const char *const names[] = { NULL,	   "kernel",	   "user",
					     "hypervisor", "guest-kernel", "guest-user" };

	return mode < ARRAY_SIZE(names) ? names[mode] : NULL;
}
