/*
 * Which language code was written in, so that a hint can name a step that exists there. The answer comes from
 * marks that compilers leave. Where there is none it is LANG_UNKNOWN, and a hint must suit any language.
 */
#pragma once

#include "image/image.h"

enum language {
	LANG_UNKNOWN,
	LANG_C,
	LANG_CXX,
	LANG_RUST,
	LANG_GO,
	LANG_JAVA,
	LANG_KERNEL /* C, but built by configuration and not by flags */
};

/* By the ending of a source file's name. Accepts NULL. */
enum language language_of_source(const char *path);

/* By the mangling of a raw symbol: C++, Rust or unknown. */
enum language language_of_symbol(const char *name);

/*
 * Whose tools linked the binary: Go's, Rust's, the kernel's or unknown. The marks survive stripping. Nearly
 * every binary has those of a C compiler, from its start-up code, so they tell nothing. Accepts NULL.
 */
enum language image_language(struct image *image);

struct elf_file;

bool elf_is_linked_by_go(const struct elf_file *file);

/* Each completes "build it ...". The last two are NULL where the language has no such step. */
const char *language_keep_symbols(enum language language);
const char *language_add_debug_info(enum language language);
const char *language_add_unwind_tables(enum language language);
const char *language_keep_frame_pointers(enum language language);
