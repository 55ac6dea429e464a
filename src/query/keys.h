/* Group-by keys: gives each distinct combination of cells a number. */
#pragma once

#include "query/column.h"

/* Cells never move, and have texts of their own. */
struct keys {
	struct column_list columns; /* by rank, as are a key's cells */
	struct cell_source source;
	struct interner all;

	struct interner texts;
	VECTOR(struct recent_text) recent_texts; /* by the hash of their address */
	struct cell *recent; /* keys as they were extracted, by their hash */
	u32_vector recent_ids; /* plus 1 */
};

/* Takes those of `columns` that are `of_code`, or the others. `keys` starts zeroed. */
void keys_start(struct keys *keys, const struct column_list *columns, bool of_code,
		const struct cell_source *source);

/* Each returns NO_ID without memory. The texts of frames must stay where they are while keys are added. */
MUST_USE uint32_t keys_add_entry(struct keys *keys, const struct profile_entry *entry);
MUST_USE uint32_t keys_add_function(struct keys *keys, struct frame_function function);

/* For cells that the caller has made, one for each of `columns`. Replaces their texts by the keys' own. */
MUST_USE uint32_t keys_add_cells(struct keys *keys, struct cell *cells);

static inline uint32_t keys_count(const struct keys *keys)
{
	return interner_count(&keys->all);
}

static inline const struct cell *keys_get(const struct keys *keys, uint32_t id)
{
	return interner_get(&keys->all, id).bytes;
}

/* NULL if that is not one of the columns. */
static inline const struct cell *keys_cell(const struct keys *keys, uint32_t id, const struct column *column)
{
	uint32_t index = column_list_find(&keys->columns, column);

	return index == NO_ID ? NULL : keys_get(keys, id) + index;
}

/* The key's first cell that names a function, or NULL. */
const struct cell *keys_function(const struct keys *keys, uint32_t id);

/* An order that depends on nothing but their contents: by function, and then by column. */
int keys_compare(const struct keys *keys, uint32_t a, uint32_t b);

/* Also depends on nothing but its contents, so it is the same for the next profile. */
uint64_t keys_hash(const struct keys *keys, uint32_t id);

/* Frees what only adding needs. Nothing can be added afterwards. */
void keys_finish(struct keys *keys);

void keys_free(struct keys *keys);
