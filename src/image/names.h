/* Names beyond that of the function at an address. The ownership rules of image/image.h apply. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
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

/* Appends the addresses of the GOT slots that get the symbol `name`, or the answer of `resolver` if not 0. */
MUST_USE struct error *image_find_slots(struct image *image, const char *name, struct elf_address resolver,
					u64_vector *slots);

/* Sets `*is_resolver` if the symbol at `address` is an IFUNC, whose code only chooses the real function. */
MUST_USE struct error *image_is_resolver(struct image *image, struct elf_address address, bool *is_resolver);

/* Like demangle() and demangled(), and also for GNAT's names if the image holds Ada. `image` may be NULL. */
bool image_demangle(struct image *image, const char *name, struct buffer *out);
const char *image_demangled(struct image *image, const char *name, struct buffer *scratch);

bool image_is_stub(const struct image *image, struct elf_address address);

/* The file that ran or, failing that, its debug file; or NULL. */
struct elf_file *image_elf_file(const struct image *image);

/* The file that code is read from, or NULL if there is none. */
const char *image_file_path(const struct image *image);
