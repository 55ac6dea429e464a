/*
 * What a recording keeps of the kernel that it ran on: which boot it was, and the symbols that were sampled.
 * With them it names kernel and module code on any machine. The chunks are laid out in format/chunk.h.
 */
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/interner.h"
#include "format/chunk.h"

struct kept_symbol {
	uint64_t start, end;
	const char *name;
};

/* In the order of arrival. It grows while a stream is read, and may hold a symbol twice. */
typedef VECTOR(struct kept_symbol) kept_symbols;

/* Zeroed, it is empty and ready. */
struct kept_kernel {
	struct kernel_boot_chunk boot; /* all zero if the recording has none; its texts end in NULs */
	MAP(kept_symbols) by_owner;
	struct arena names;
};

/* Both take a chunk's payload, and skip what is damaged. */
void kept_kernel_add_boot(struct kept_kernel *kernel, struct cursor payload);
MUST_USE struct error *kept_kernel_add_symbols(struct kept_kernel *kernel, struct cursor payload);

/* Those of the kernel or module that had this base address and build-id, or NULL. */
const kept_symbols *kept_kernel_symbols(const struct kept_kernel *kernel, uint64_t base,
					const struct build_id *id);

void kept_kernel_free(struct kept_kernel *kernel);
