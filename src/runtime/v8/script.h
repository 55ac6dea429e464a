/* A script, and from a position in its source to a file and line. */
#pragma once

#include "runtime/v8/v8.h"

enum {
	V8_MAX_NAME = 600 /* units of a function's or script's name, so that a symbol fits WALK_MAX_TEXT */
};

/* From `position` to the next mapping or the end of the line, the source was compiled from this line. */
struct v8_mapping {
	uint32_t position;
	uint32_t line, column; /* from 1; 0 for text that has no origin */
	uint32_t file;
};

struct v8_script {
	const char *name; /* as symbols have it */
	const char *file; /* or NULL */
	bool is_eval;
	int32_t line_offset, column_offset;
	uint32_t line_count; /* 0 if the source is not known */
	const uint32_t *line_starts;
	uint32_t length;

	/* From its source map. */
	uint32_t mapping_count;
	const struct v8_mapping *mappings;
	const char *const *original_files;
};

struct v8_location {
	const char *file;
	uint32_t line, column; /* from 1; 0 if they are not known */
};

const struct v8_script *v8_script(struct v8_walk *v8, uint64_t object);

/* In the script itself. */
struct v8_location v8_script_location(const struct v8_script *script, int64_t position);

/* In the file that the script was compiled from, as far as its source map says. */
struct v8_location v8_original_location(const struct v8_script *script, int64_t position);
