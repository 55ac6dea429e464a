#include "timeline/jit/line_tables.h"

#include <elf.h>

#include "format/jitdump_calls.h"

struct error *jit_line_tables_add(struct jit_line_tables *tables, const struct jitdump_record *debug_info)
{
	struct cursor entries = debug_info->payload;
	struct jitdump_line first;
	struct jitdump_calls calls;
	bool has_calls = jitdump_split_calls(&entries, &calls);

	if (!debug_info->line_count || !jitdump_next_line(&entries, &first))
		return NULL;

	struct jit_line_table *table = map_put(&tables->by_address, &debug_info->address);

	TRY_ALLOC(table);
	*table = (struct jit_line_table){ { debug_info->payload_offset, debug_info->payload.left },
					  first.address,
					  has_calls };
	return NULL;
}

void jit_line_tables_claim(struct jit_line_tables *tables, const struct jitdump_header *header,
			   struct jit_function *function)
{
	uint64_t start = function->range.start;
	uint64_t bias = header->elf_machine == EM_386 || header->elf_machine == EM_ARM ? sizeof(Elf32_Ehdr)
										       : sizeof(Elf64_Ehdr);
	struct jit_line_table *table = map_get(&tables->by_address, &start);

	if (!table || !table->entries.size)
		return;
	tables->unbiased |= table->first_address < start + bias;
	function->lines = table->entries;
	function->has_inlined_calls = table->has_inlined_calls;
	function->lines_origin = start + (tables->unbiased ? 0 : bias);
	table->entries.size = 0;
}

void jit_line_tables_free(struct jit_line_tables *tables)
{
	map_free(&tables->by_address);
}
