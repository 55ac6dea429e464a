/*
 * Pairs a dump's line tables with its functions. A table comes before its function, though not always right
 * before it, and names it by address.
 *
 * V8 and LLVM add the size of an ELF header to every address in a table, to suit images that perf once made.
 * Nothing in a dump says so, but such a dump has no entry within that distance of a function's start.
 *
 * Zeroed, it is empty and ready.
 */
#pragma once

#include "format/jitdump.h"
#include "timeline/jit/index.h"

struct jit_line_table {
	struct dump_bytes entries;
	uint64_t first_address;
	bool has_inlined_calls;
};

struct jit_line_tables {
	MAP(struct jit_line_table) by_address;
	bool unbiased; /* as an earlier function showed */
};

MUST_USE struct error *jit_line_tables_add(struct jit_line_tables *tables,
					   const struct jitdump_record *debug_info);

/* Gives a function that was just loaded the table that waits for it, if any. */
void jit_line_tables_claim(struct jit_line_tables *tables, const struct jitdump_header *header,
			   struct jit_function *function);

void jit_line_tables_free(struct jit_line_tables *tables);
