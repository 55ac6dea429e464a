/* Source lines and inlined calls from DWARF, or else from Go's table. The ownership rules of image/image.h
 * apply. */
#pragma once

#include "base/vector.h"
#include "image/image.h"

/* A function, and the line in it that an address belongs to. */
struct source_frame {
	const char *function; /* the linkage name where there is one, not demangled; or NULL */
	const char *file; /* the full path as compiled, or NULL */
	uint32_t line; /* or 0 */
};

typedef VECTOR(struct source_frame) source_frames;

/*
 * Sets `frames` to the functions at `address`, innermost first. All but the last were inlined, each into
 * the next. Without `with_lines`, files and lines may be left out, which is cheaper.
 * Missing or damaged debug information gives no frames; only a lack of memory is an error.
 */
MUST_USE struct error *image_source_at(struct image *image, struct elf_address address, bool with_lines,
				       source_frames *frames);
