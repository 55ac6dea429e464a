/* The stacks, frames, functions and strings of one track in the Firefox Profiler. */
#pragma once

#include "analysis/stacks/prefix_tree.h"
#include "analysis/stacks/stack_list.h"
#include "base/stream.h"
#include "view/json.h"

/* Set the first five, and zero the rest. */
struct firefox_tables {
	struct json *json;
	struct stream *stream; /* that `json` writes to */
	const struct stack_list *list;
	const uint32_t *frame_libs; /* by listed frame; NO_ID for code that is in no binary */
	uint32_t *stack_rows; /* by listed stack: its row in `stacks`, once it is added */

	struct prefix_tree stacks; /* of rows in `frames` */
	struct interner strings, frames, functions, resources, symbols;
	MAP(uint32_t) first_frames; /* where a listed frame's rows start in `frame_rows`, plus 1 */
	u32_vector frame_rows;
	struct buffer scratch;
};

/* `index` is a place in the list. */
MUST_USE struct error *firefox_tables_add_stack(struct firefox_tables *tables, uint32_t index);

/* The number of the string; NO_ID for NULL. */
uint32_t firefox_tables_string(struct firefox_tables *tables, const char *text);

/* Adds the tables to the track's object. Nothing can be added to them afterwards. */
MUST_USE struct error *firefox_tables_put(const struct firefox_tables *tables);

/* Suits CLEANUP. */
void firefox_tables_free(struct firefox_tables *tables);
