/*
 * Names for PLT stubs, which no symbol table lists. The order of stubs need not be that of the relocations,
 * so each stub is decoded:
 *
 *	stub --(its indirect jump)--> GOT slot --(relocation)--> dynamic symbol, or an IFUNC's resolver
 *
 * What is left of a PLT section, such as the lazy binder's entry, takes the section's name.
 */
#pragma once

#include "image/elf_file.h"
#include "image/symbol_table.h"

struct plt_slot {
	uint64_t address;
	uint64_t resolver; /* if there is no symbol */
	uint32_t symbol;
};

/* Zeroed, it is ready. */
struct plt {
	struct elf_file *file;
	struct symbol_table *functions;
	VECTOR(struct plt_slot) slots;
	struct symbol_table stubs;
};

bool plt_holds(const struct elf_file *file, uint64_t address);

/* `functions` names the resolvers. It and `file` are the same in every call. */
MUST_USE struct error *plt_find(struct plt *plt, struct elf_file *file, struct symbol_table *functions,
				uint64_t address, const struct image_symbol **symbol);

/* Likewise. Sets `*name` to the symbol that the GOT slot at `address` is filled with, or to NULL. */
MUST_USE struct error *plt_slot_name(struct plt *plt, struct elf_file *file, struct symbol_table *functions,
				     uint64_t address, const char **name);

/* Likewise. Appends the GOT slots that are filled with `name`, or by the resolver at that address. */
MUST_USE struct error *plt_find_slots(struct plt *plt, struct elf_file *file, struct symbol_table *functions,
				      const char *name, uint64_t resolver, u64_vector *slots);

void plt_free(struct plt *plt);
