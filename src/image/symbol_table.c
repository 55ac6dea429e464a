#include "image/symbol_table.h"

#include "base/sort.h"
#include "image/demangle.h"

enum {
	MAX_NESTING = 64
};

static uint64_t end_of(const struct symbol_entry *entry)
{
	return saturating_add(entry->start, entry->size);
}

/* The nearest sized entry that holds `address`, from `index` outwards. */
static uint32_t holder(const struct symbol_entry *entries, uint32_t index, uint64_t address)
{
	for (unsigned depth = 0; index != NO_ID && depth < MAX_NESTING; depth++) {
		if (!entries[index].unsized && address < end_of(&entries[index]))
			return index;
		index = entries[index].enclosing;
	}
	return NO_ID;
}

/* Links each entry to what encloses it, and drops the labels inside functions. */
static void link_nested(struct symbol_table *table)
{
	struct symbol_entry *entries = table->entries.items;
	uint32_t kept = 0;

	for (size_t i = 0; i < table->entries.count; i++) {
		struct symbol_entry entry = entries[i];

		entry.enclosing = holder(entries, kept ? kept - 1 : NO_ID, entry.start);
		if (entry.unsized && entry.enclosing != NO_ID) {
			const struct symbol_entry *outer = &entries[entry.enclosing];

			if (entry.kind == SYMBOL_LABEL && outer->kind != SYMBOL_LABEL)
				continue;
			entry.size = min_u64(entry.size, end_of(outer) - entry.start);
		}
		entries[kept++] = entry;
	}
	table->entries.count = kept;
}

struct error *symbol_table_finish(struct symbol_table *table, symbol_namer *namer, void *owner)
{
	table->namer = namer;
	table->owner = owner;
	TRY_ALLOC(table->entries.count < NO_ID && vector_sort_by_key(&table->entries));
	link_nested(table);
	table->chosen = calloc(table->entries.count + 1, sizeof(struct image_symbol *));
	TRY_ALLOC(table->chosen);
	return NULL;
}

/* perf's criteria for choosing among aliases, the most important first. A higher value wins. */
enum {
	MERIT_HAS_EXTENT,
	MERIT_HAS_TYPE,
	MERIT_BINDING,
	MERIT_FEW_UNDERSCORES,
	MERIT_LENGTH,
	MERIT_COUNT
};

struct candidate {
	const char *name;
	int64_t merits[MERIT_COUNT];
};

/* perf compares names as it shows them. */
static struct error *weigh_name(struct candidate *candidate)
{
	CLEANUP(buffer_free) struct buffer readable = { 0 };
	const char *shown = demangled(candidate->name, &readable);

	TRY_ALLOC(!readable.failed);
	candidate->merits[MERIT_FEW_UNDERSCORES] = -(int64_t)strspn(shown, "_");
	candidate->merits[MERIT_LENGTH] = (int64_t)strlen(shown);
	return NULL;
}

/* Over the merits before `end`. */
static int compare_merits(const struct candidate *a, const struct candidate *b, size_t end)
{
	for (size_t i = 0; i < end; i++)
		if (a->merits[i] != b->merits[i])
			return COMPARE(a->merits[i], b->merits[i]);
	return 0;
}

/* Demangling is slow, and most aliases are one name in two tables. */
static struct error *keep_better(struct candidate *best, struct candidate *next)
{
	int order = best->name ? compare_merits(next, best, MERIT_FEW_UNDERSCORES) : 1;

	if (!order && strcmp(next->name, best->name) != 0) {
		TRY(best->merits[MERIT_LENGTH] ? NULL : weigh_name(best));
		TRY(weigh_name(next));
		order = compare_merits(next, best, MERIT_COUNT);
	}
	if (order > 0)
		*best = *next;
	return NULL;
}

/* Chooses among the entries from `first` to `last`, which start at one address. */
static struct error *choose_name(struct symbol_table *table, size_t first, size_t last, bool only_indirect,
				 const char **name)
{
	struct candidate best = { 0 };

	for (size_t i = first; i <= last; i++) {
		const struct symbol_entry *entry = &table->entries.items[i];
		/* perf stretches an unsized symbol to the next, which gives only the last alias an extent. */
		struct candidate next = { .merits = { !entry->unsized || i == last,
						      entry->kind != SYMBOL_LABEL, entry->binding } };

		if (only_indirect && entry->kind != SYMBOL_INDIRECT)
			continue;
		TRY(table->namer(table->owner, entry, &next.name));
		if (next.name && next.name[0])
			TRY(keep_better(&best, &next));
	}
	*name = best.name;
	return NULL;
}

static struct error *resolve(struct symbol_table *table, size_t last)
{
	const struct symbol_entry *entries = table->entries.items;
	uint64_t start = entries[last].start, end = start;
	size_t first = last + 1;

	for (; first && entries[first - 1].start == start; first--)
		if (!entries[first - 1].unsized)
			end = max_u64(end, end_of(&entries[first - 1]));

	bool unsized = end == start;

	if (unsized) {
		end = end_of(&entries[last]);
		if (last + 1 < table->entries.count)
			end = min_u64(end, entries[last + 1].start);
	}

	struct image_symbol *symbol = arena_alloc(&table->arena, sizeof(*symbol));

	TRY_ALLOC(symbol);
	*symbol = (struct image_symbol){ start + table->bias, end + table->bias, .unsized = unsized };
	TRY(choose_name(table, first, last, false, &symbol->name));
	table->chosen[last] = symbol;
	return NULL;
}

/* The symbol whose last alias is at `index`, if it holds `address`. */
static struct error *find_from(struct symbol_table *table, size_t index, uint64_t address,
			       const struct image_symbol **symbol)
{
	if (!table->chosen[index])
		TRY(resolve(table, index));

	const struct image_symbol *found = table->chosen[index];

	*symbol = found->name && address - found->start < found->end - found->start ? found : NULL;
	return NULL;
}

struct error *symbol_table_find(struct symbol_table *table, uint64_t address,
				const struct image_symbol **symbol)
{
	size_t count = table->chosen ? vector_count_up_to(&table->entries, address - table->bias) : 0;

	*symbol = NULL;
	if (!count)
		return NULL;
	TRY(find_from(table, count - 1, address, symbol));
	if (*symbol)
		return NULL;

	uint32_t outer = holder(table->entries.items, count - 1, address - table->bias);

	if (outer == NO_ID)
		return NULL;
	count = vector_count_up_to(&table->entries, table->entries.items[outer].start);
	return find_from(table, count - 1, address, symbol);
}

struct error *symbol_table_indirect_name(struct symbol_table *table, uint64_t address, const char **name)
{
	size_t end = table->chosen ? vector_count_up_to(&table->entries, address) : 0, first = end;

	while (first && table->entries.items[first - 1].start == address)
		first--;
	*name = NULL;
	return first < end ? choose_name(table, first, end - 1, true, name) : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	vector_free(&table->entries);
	free(table->chosen);
	arena_free(&table->arena);
	*table = (struct symbol_table){ 0 };
}
