/* Names beyond that of the function at an address. The ownership rules of image/image.h apply. */
#pragma once

#include "image/image.h"

/* `name` is not demangled. */
typedef struct error *image_symbol_visitor(void *context, const char *name, struct elf_address start);

/* Calls `visit` with every function symbol, each alias too, until it gives an error. */
MUST_USE struct error *image_visit_symbols(struct image *image, image_symbol_visitor *visit, void *context);

/* Sets `*symbol` to the variable that holds the address, or to NULL. */
MUST_USE struct error *image_find_variable(struct image *image, struct elf_address address,
					   const struct image_symbol **symbol);

/* Sets `*name` to the symbol whose address the loader puts in the GOT slot at `address`, or to NULL. */
MUST_USE struct error *image_slot_name(struct image *image, struct elf_address address, const char **name);

/* The file that code is read from, or NULL if there is none. */
const char *image_file_path(const struct image *image);
