/*
 * Which symbol holds an address. Loading only sorts numbers: a name is fetched, and one alias chosen over
 * the others, when an address first falls in a symbol.
 *
 * The innermost of nested symbols wins. A symbol without a size reaches to the next symbol. A mere label
 * inside a function takes nothing from it.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "image/image.h"

/* In rising order of preference among aliases. */
enum symbol_binding {
	BINDING_WEAK,
	BINDING_LOCAL,
	BINDING_GLOBAL
};

enum symbol_kind {
	SYMBOL_PLAIN,
	SYMBOL_LABEL, /* it has no type, so it need not start a function */
	SYMBOL_INDIRECT /* an IFUNC: the name of what the code at its address resolves to */
};

struct symbol_entry {
	uint64_t start;
	uint32_t size; /* if `unsized`, the most that it can be */
	uint32_t name; /* with `source`, whatever the table's owner needs to find the name */
	uint8_t source;
	uint8_t binding;
	bool unsized;
	uint8_t kind;
	uint32_t enclosing; /* set by the table: the nearest earlier sized entry that holds `start` */
};

/* Sets `*name` to a string that outlives the table, or to NULL if there is none. */
typedef struct error *symbol_namer(void *owner, const struct symbol_entry *entry, const char **name);

/* Zero it, push the entries in the order of their file, and call symbol_table_finish(). */
struct symbol_table {
	VECTOR(struct symbol_entry) entries;
	symbol_namer *namer;
	void *owner;
	uint64_t bias; /* added to the entries' addresses to give those that are asked for and answered */
	struct image_symbol **chosen; /* by the index of the last of each run of aliases */
	struct arena arena;
};

MUST_USE struct error *symbol_table_finish(struct symbol_table *table, symbol_namer *namer, void *owner);

/* Sets `*symbol` to NULL where there is none, as everywhere in a table that was never finished. */
MUST_USE struct error *symbol_table_find(struct symbol_table *table, uint64_t address,
					 const struct image_symbol **symbol);

/* Sets `*name` to that of the IFUNC whose resolver starts at `address`, or to NULL. */
MUST_USE struct error *symbol_table_indirect_name(struct symbol_table *table, uint64_t address,
						  const char **name);

/* Leaves the table zeroed. */
void symbol_table_free(struct symbol_table *table);
