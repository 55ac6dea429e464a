/* What the views of `mem` and `sharing` say alike. */
#pragma once

#include "analysis/memory/accesses.h"
#include "view/json.h"

/* "read", "write", "read+write", "atomic", or "access" if it is not known. */
const char *access_kind_word(uint8_t flags);

/* An area for people, as in "[stack] of thread 7". A program goes by its file's name. */
void area_text(struct buffer *out, const struct data_area *area);

/* "app.c:14", or nothing. */
void source_line_text(struct buffer *out, const struct frame_site *site);

/* Lines that start with "# ": the source, the samples, and why some have no address. */
void accesses_heading(struct buffer *out, const struct accesses *accesses);

/* Opens the JSON object with the same. */
struct json accesses_json_document(struct buffer *out, const struct accesses *accesses);

/* These append members to a JSON object. */
void function_json(struct json *json, const struct frame *frame);
void area_json(struct json *json, const struct data_area *area);
void latency_json(struct json *json, const struct latency *latency);

/* Makes columns as wide as their widest cell. A zeroed grid with `columns` set is ready. */
struct grid {
	size_t columns;
	uint32_t right_aligned; /* a bit for each column */
	struct buffer cells; /* the caller appends a cell's text, made harmless, and calls grid_end_cell() */
};

static inline void grid_end_cell(struct grid *grid)
{
	buffer_char(&grid->cells, '\0');
}

void grid_cell(struct grid *grid, const char *text);

/* Appends the rows, the first behind `first_margin` and the others behind `margin`, and empties the grid. */
void grid_flush(struct grid *grid, const char *first_margin, const char *margin, struct buffer *out);
