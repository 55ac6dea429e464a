/*
 * One function's instructions with their samples, source lines, inlined calls and targets.
 *
 *	instruction --> position --caller--> position --caller--> position (in the function itself)
 *	                   |                    |                    |
 *	                  line                 line                 line
 *
 * Positions and lines are interned, so equal ones have equal pointers. Every sample of the function is on
 * exactly one instruction: the one whose bytes hold its address. An interpreted function has only lines.
 */
#pragma once

#include "analysis/annotation/functions.h"
#include "analysis/annotation/source_files.h"
#include "arch/disassemble.h"

struct annotation_line {
	const char *file; /* or NULL */
	uint32_t number; /* or 0 */
	struct source_text text; /* lasts as long as the source files */
	struct weight weight; /* of the instructions whose innermost line it is */
	uint32_t hottest; /* the index of the heaviest of them, or NO_ID if there are none */
	struct weight total; /* with its callees, in an interpreted function */
};

struct annotation_position {
	/* Where `inlined` was called; NULL in the function itself. */
	const struct annotation_position *caller;
	const char *inlined; /* the name of the inlined function; likewise */
	struct annotation_line *line;
	uint64_t depth; /* the number of callers */
};

struct annotation_instruction {
	uint64_t address;
	const uint8_t *bytes;
	uint8_t size;
	enum reference_kind reference;
	uint32_t label; /* from 1 up, on instructions that a jump in the function leads to; or 0 */
	const char *text; /* with the target's name or label; not yet made harmless */
	uint64_t target_address; /* if there is a reference */
	const char *target; /* its name, as in "main+0x1c"; or NULL */
	const struct annotation_position *position; /* the innermost; or NULL */
	struct weight weight;
};

struct annotation {
	const struct sampled_function *function;
	const char *raw_name; /* as the symbol table or the runtime has it */
	uint64_t start, size;
	VECTOR(struct annotation_instruction) instructions;
	VECTOR(struct annotation_line *) lines; /* the heaviest first */
	VECTOR(struct annotation_line *)
	listed; /* of an interpreted function: the same, by file and number */
	struct interner names, positions;
	struct arena arena;
};

struct annotation_options {
	enum assembly_syntax syntax;
	bool inlines; /* otherwise a position is only the innermost line */
	struct source_files *sources; /* or NULL for lines without their text */
	bool has_context;
	uint64_t context; /* lines to list on either side of an interpreted function's sampled ones */
};

/*
 * `annotation` starts zeroed, and is to be freed also after an error. `function` and its source must outlive
 * it. Where the code cannot be had, gives an ERROR_UNAVAILABLE that reads the same for all of the object.
 */
MUST_USE struct error *annotation_build(struct annotation *annotation,
					const struct sampled_function *function,
					const struct annotation_options *options);

void annotation_free(struct annotation *annotation);

/* Whether `position` is in a copy of the function `name` that was inlined. Accepts a NULL position. */
bool annotation_position_is_in(const struct annotation_position *position, const char *name);
