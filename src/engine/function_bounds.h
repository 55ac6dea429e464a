/*
 * The function at an address of a binary. Stripped code has no symbol, but still an unwind entry for each
 * function, which gives its bounds. Such a function is nameless, and goes by "OBJECT+0xSTART".
 */
#pragma once

#include "engine/binaries.h"

/*
 * Sets `*function` to the symbol or the nameless function that holds the address, or to NULL. It lasts as
 * long as the binary, which is that of `object`.
 */
MUST_USE struct error *function_at(struct binary *binary, const struct object *object,
				   struct elf_address address, const struct image_symbol **function);

/* Reads such a name back. Sets `*start` to 0 unless `name` is of that object, and a function starts there. */
MUST_USE struct error *function_by_start(struct image *image, const char *object, const char *name,
					 uint64_t *start);
