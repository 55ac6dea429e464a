#include "engine/function_bounds.h"

#include <inttypes.h>

#include "engine/unwinding.h"
#include "unwind/cfi_entry.h"

/* Leaves the entry's size at 0 if none covers the address. */
static struct error *find_entry(struct binary *binary, struct elf_address address, struct cfi_entry *entry)
{
	for (enum cfi_kind kind = CFI_EH_FRAME; kind <= CFI_DEBUG_FRAME; kind++) {
		const struct cfi_table *table;

		TRY(unwinding_table(binary, kind, &table));
		if (cfi_table_find(table, address, entry))
			return NULL;
	}
	entry->size = 0;
	return NULL;
}

static struct error *make_nameless(struct binary *binary, const struct object *object,
				   const struct cfi_entry *entry, const struct image_symbol **function)
{
	const uint64_t bounds[] = { entry->start, saturating_add(entry->start, entry->size) };
	struct image_symbol **known = map_put(&binary->nameless_functions, &bounds);

	TRY_ALLOC(known);
	if (!*known) {
		struct image_symbol made = { bounds[0], bounds[1],
					     arena_printf(&binary->arena, "%s+0x%" PRIx64, object->name,
							  bounds[0]),
					     .nameless = true };

		*known = made.name ? arena_copy(&binary->arena, &made, sizeof(made)) : NULL;
		TRY_ALLOC(*known);
	}
	*function = *known;
	return NULL;
}

struct error *function_at(struct binary *binary, const struct object *object, struct elf_address address,
			  const struct image_symbol **function)
{
	struct cfi_entry entry;
	bool full = true;

	TRY(image_find_symbol(binary->image, address, function));

	/* An exported symbol without a size would reach over all the stripped functions after it. */
	if (*function && (*function)->unsized)
		TRY(image_has_full_symbols(binary->image, &full));
	if (*function && full)
		return NULL;
	TRY(find_entry(binary, address, &entry));
	if (!entry.size || (*function && entry.start <= (*function)->start))
		return NULL;
	return make_nameless(binary, object, &entry, function);
}
