/* The columns of text that show places in code or data. `fields` says which parts of a place to write. */
#pragma once

#include "view/script/writer.h"

/* The sampled address, on the sample's own line. */
void script_sampled_place(struct script_writer *writer, struct located place, uint64_t fields);

/* A line for each frame and for each function inlined there. */
void script_stack(struct script_writer *writer, const struct item *item, uint64_t fields);

/* What follows an address: " symbol+0x12 (object)". */
void script_place_names(struct buffer *out, const struct frame *frame, uint64_t fields);

void script_branches(struct buffer *out, const struct item *item, const struct sample *sample,
		     uint64_t fields);

/* Fetches the next items' records and the texts of their innermost frames, which are many. */
void script_prefetch(const struct script_writer *writer, const struct item *item, size_t items_left);
