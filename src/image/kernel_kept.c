/* The kernel symbols that the recording itself holds. */
#include "base/search.h"
#include "format/metadata.h"
#include "image/internal.h"

const kept_symbols *image_kept_symbols(const struct image *image)
{
	const struct metadata *recording = image->search.recording;

	if (!recording || !image_is_kernel_code(image))
		return NULL;
	return kept_kernel_symbols(&recording->kernel, image->identity.base_address,
				   &image->identity.build_id);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE((*(const struct image_symbol *const *)a)->start,
		       (*(const struct image_symbol *const *)b)->start);
}

/* A stream brings more of them as it goes. */
static struct error *catch_up(struct image *image)
{
	const kept_symbols *kept = image_kept_symbols(image);

	if (!kept || kept->count == image->kept.count)
		return NULL;
	for (size_t i = image->kept.count; i < kept->count; i++) {
		const struct kept_symbol *from = &kept->items[i];
		struct image_symbol *symbol = arena_alloc(&image->arena, sizeof(*symbol));

		TRY_ALLOC(symbol && vector_push(&image->kept, symbol));
		*symbol = (struct image_symbol){ from->start, from->end, from->name };
	}
	vector_sort(&image->kept, compare_starts);
	return NULL;
}

struct error *image_find_kept(struct image *image, uint64_t address, const struct image_symbol **symbol)
{
	TRY(catch_up(image));

	size_t begun = search_boundary(i, 0, image->kept.count, image->kept.items[i]->start <= address);

	*symbol = begun && address < image->kept.items[begun - 1]->end ? image->kept.items[begun - 1] : NULL;
	return NULL;
}

struct error *image_agrees_with_kept(struct image *image, bool *agrees)
{
	const kept_symbols *kept = image_kept_symbols(image);
	size_t misplaced = 0, placed = 0;

	for (size_t i = 0; kept && i < kept->count; i++) {
		const struct image_symbol *symbol;

		TRY(symbol_table_find(&image->symbols.table, kept->items[i].start, &symbol));
		placed += symbol && symbol->start == kept->items[i].start;
		misplaced += symbol && symbol->start != kept->items[i].start;
	}
	*agrees = misplaced <= placed / 8;
	return NULL;
}
