/* What an annotation needs to know about a function, whether that is in a binary or in a jitdump. */
#pragma once

#include "analysis/annotation/functions.h"
#include "arch/disassemble.h"
#include "image/source.h"

struct function_code {
	const struct code_source *source;
	const struct sampled_function *function;
	struct binary *binary; /* held until function_code_close() */
};

struct code_bytes {
	enum arch arch;
	const char *raw_name;
	const uint8_t *bytes;
	size_t size; /* at least 1 */
	uint64_t built; /* when its file was written, as file_modified() gives it; or 0 */
};

MUST_USE struct error *function_code_open(struct function_code *code,
					  const struct sampled_function *function);

/* Accepts a zeroed one. Suits CLEANUP. */
void function_code_close(struct function_code *code);

/* The bytes are in `arena`. An ERROR_UNAVAILABLE says why there are none. */
MUST_USE struct error *function_code_read(const struct function_code *code, struct arena *arena,
					  struct code_bytes *bytes);

/* As image_source_at(). */
MUST_USE struct error *function_code_source(const struct function_code *code, uint64_t offset,
					    bool with_lines, source_frames *frames);

/* Appends the name of an address that the function refers to, as in "main+0x1c", if it has one. */
MUST_USE struct error *function_code_name_target(const struct function_code *code, enum reference_kind kind,
						 uint64_t address, struct buffer *name);

/* Appends a raw name as the engine would show it. `image`, where it is from, may be NULL. */
void append_shown_name(const struct code_source *source, struct image *image, const char *raw,
		       struct buffer *out);

/* Appends "+0x1c", or nothing for 0. */
void append_name_offset(uint64_t offset, struct buffer *out);
