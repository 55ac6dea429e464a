#include "view/sample_words.h"

#include <stdio.h>

static const struct word transaction_flags[] = { { NULL, "elision" },	     { NULL, "transaction" },
						 { NULL, "synchronous" },    { NULL, "asynchronous" },
						 { NULL, "retry" },	     { NULL, "conflict" },
						 { NULL, "capacity-write" }, { NULL, "capacity-read" } };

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
	struct data_source source = data_source_of(bits);
	const struct data_source_words *all = &data_source_words;

	json_object(json, key);
	json_hex(json, "bits", bits);
	write_array(json, "op", source.operation, all->operations, ARRAY_SIZE(all->operations));
	if (all->level_numbers[source.level_number].json)
		write_array(json, "level", 1U << source.level_number, all->level_numbers,
			    ARRAY_SIZE(all->level_numbers));
	else
		write_array(json, "level", source.level_bits, all->level_bits, ARRAY_SIZE(all->level_bits));
	if (source.level_bits & (SOURCE_HIT | SOURCE_MISS))
		json_bool(json, "hit", source.level_bits & SOURCE_HIT);
	json_bool(json, "remote", data_source_is_remote(&source));
	json_text(json, "distance", all->distances[source.distance].json);
	write_array(json, "snoop", source.snoop, all->snoops, ARRAY_SIZE(all->snoops));
	write_array(json, "tlb", source.tlb, all->tlbs, ARRAY_SIZE(all->tlbs));
	if (source.tlb & (SOURCE_HIT | SOURCE_MISS))
		json_bool(json, "tlb_hit", source.tlb & SOURCE_HIT);
	if (!(source.lock & PERF_MEM_LOCK_NA))
		json_bool(json, "locked", source.lock & PERF_MEM_LOCK_LOCKED);
	write_array(json, "blocked", source.block, all->blocks, ARRAY_SIZE(all->blocks));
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
