#include "query/keys.h"

#include "base/text.h"

enum {
	RECENT_KEYS = 2048,
	RECENT_TEXTS = 4096
};

struct recent_text {
	const char *address, *kept;
};

void keys_start(struct keys *keys, const struct column_list *columns, bool of_code,
		const struct cell_source *source)
{
	const struct column **items = keys->columns.items;

	keys->source = *source;
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = columns->items[i];

		if (column->of_code != of_code)
			continue;

		size_t at = keys->columns.count++;

		/* Less one, rank 0 wraps around to the end. */
		for (; at && items[at - 1]->rank - 1 > column->rank - 1; at--)
			items[at] = items[at - 1];
		items[at] = column;
	}
}

/* Replaces the text by the one stored copy, so that pointers can be compared. */
static bool keep_text(struct keys *keys, const char **text)
{
	if (!*text)
		return true;
	if (*text == keys->source.scratch)
		return (*text = interner_text(&keys->texts, *text, strlen(*text)));

	if (!keys->recent_texts.count && !vector_resize(&keys->recent_texts, RECENT_TEXTS))
		return false;

	/* Names can be long, and most come many times from the same address. */
	struct recent_text *recent = &keys->recent_texts.items[hash_pair((uintptr_t)*text, 0) % RECENT_TEXTS];

	if (recent->address != *text)
		*recent = (struct recent_text){ *text, interner_text(&keys->texts, *text, strlen(*text)) };
	return (*text = recent->kept);
}

static bool keep_texts(struct keys *keys, struct cell *cell)
{
	return keep_text(keys, &cell->text) && keep_text(keys, &cell->scope);
}

uint32_t keys_add_entry(struct keys *keys, const struct profile_entry *entry)
{
	struct cell cells[MAX_COLUMNS];

	keys->source.entry = entry;
	for (size_t i = 0; i < keys->columns.count; i++) {
		cells[i] = column_extract(keys->columns.items[i], &keys->source);
		if (!keep_texts(keys, &cells[i]))
			return NO_ID;
	}
	return interner_add(&keys->all, cells, keys->columns.count * sizeof(*cells));
}

uint32_t keys_add_cells(struct keys *keys, struct cell *cells)
{
	for (struct cell *cell = cells; cell < cells + keys->columns.count; cell++)
		if ((cell->text &&
		     !(cell->text = interner_text(&keys->texts, cell->text, strlen(cell->text)))) ||
		    !keep_text(keys, &cell->scope))
			return NO_ID;
	return interner_add(&keys->all, cells, keys->columns.count * sizeof(*cells));
}

/* Most frames repeat the cells of a recent one, and then need no lookup. */
uint32_t keys_add_function(struct keys *keys, struct frame_function function)
{
	size_t count = keys->columns.count, size = count * sizeof(struct cell);
	struct cell cells[MAX_COLUMNS];
	uint64_t hash = 0;

	if (!keys->recent && (!vector_resize(&keys->recent_ids, RECENT_KEYS) ||
			      !(keys->recent = calloc(RECENT_KEYS * count + 1, sizeof(struct cell)))))
		return NO_ID;
	keys->source.code = function;
	for (size_t i = 0; i < count; i++) {
		const struct column *column = keys->columns.items[i];

		cells[i] = (struct cell){ 0 };
		column->extract(column, &keys->source, &cells[i]);
		hash = hash_pair(hash + cells[i].number + cells[i].detail, (uintptr_t)cells[i].text);
	}

	struct cell *recent = keys->recent + hash % RECENT_KEYS * count;
	uint32_t *id_plus_one = &keys->recent_ids.items[hash % RECENT_KEYS];

	if (*id_plus_one && !memcmp(recent, cells, size))
		return *id_plus_one - 1;
	memcpy(recent, cells, size);
	*id_plus_one = 0;
	for (size_t i = 0; i < count; i++)
		if (!keep_texts(keys, &cells[i]))
			return NO_ID;
	*id_plus_one = interner_add(&keys->all, cells, size) + 1;
	return *id_plus_one - 1;
}

const struct cell *keys_function(const struct keys *keys, uint32_t id)
{
	const struct cell *cells = keys_get(keys, id);

	for (size_t i = 0; i < keys->columns.count; i++)
		if (cells[i].is_function)
			return &cells[i];
	return NULL;
}

int keys_compare(const struct keys *keys, uint32_t a, uint32_t b)
{
	if (a == b)
		return 0;

	const struct cell *first = keys_function(keys, a), *second = keys_function(keys, b);
	int order = keys->columns.items[0]->of_code
			    ? text_compare(first ? first->text : NULL, second ? second->text : NULL)
			    : 0;

	for (size_t i = 0; !order && i < keys->columns.count; i++)
		order = column_compare(keys->columns.items[i], keys_get(keys, a) + i, keys_get(keys, b) + i);
	return order;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_pair(hash, text ? hash_bytes(text, strlen(text)) : 0);
}

uint64_t keys_hash(const struct keys *keys, uint32_t id)
{
	const struct cell *cells = keys_get(keys, id);
	uint64_t hash = 0;

	for (size_t i = 0; i < keys->columns.count; i++) {
		bool by_text = keys->columns.items[i]->type == COLUMN_TEXT;

		hash = hash_text(hash_text(hash, by_text ? cells[i].text : NULL), cells[i].scope);
		hash = hash_pair(hash_pair(hash, cells[i].number),
				 cells[i].detail << 1 | cells[i].is_inlined);
	}
	return hash;
}

void keys_finish(struct keys *keys)
{
	id_table_free(&keys->all.index);
	id_table_free(&keys->texts.index);
	vector_free(&keys->texts.entries);
	vector_free(&keys->recent_texts);
	free(keys->recent);
	keys->recent = NULL;
	vector_free(&keys->recent_ids);
}

void keys_free(struct keys *keys)
{
	keys_finish(keys);
	interner_free(&keys->all);
	interner_free(&keys->texts);
}
