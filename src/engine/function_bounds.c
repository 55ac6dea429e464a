#include "engine/function_bounds.h"

#include <inttypes.h>

#include "base/text.h"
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

struct error *function_by_start(struct image *image, const char *object, const char *name, uint64_t *start)
{
	size_t length = strlen(object);
	uint64_t address;

	*start = 0;
	if (!text_starts_with(name, object) || !text_starts_with(name + length, "+0x") ||
	    !text_to_u64(name + length + 1, &address))
		return NULL;
	for (enum cfi_kind kind = CFI_EH_FRAME; kind <= CFI_DEBUG_FRAME && !*start; kind++) {
		struct cfi_table *table = NULL;
		struct cfi_entry entry;

		TRY(unwinding_load_table(image, kind, &table));
		if (cfi_table_find(table, ELF_ADDRESS(address), &entry) && entry.start == address)
			*start = address;
		cfi_table_destroy(table);
	}
	return NULL;
}
