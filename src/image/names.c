#include "image/names.h"

#include "image/demangle.h"
#include "image/demangle/ada.h"
#include "image/internal.h"

enum {
	NAMES_SEARCHED = 256 * 1024
};

struct error *image_visit_symbols(struct image *image, image_symbol_visitor *visit, void *context)
{
	const struct symbol_table *table = &image->symbols.table;

	TRY(image_load_symbols(image));
	if (!table->chosen) {
		const kept_symbols *kept = image_kept_symbols(image);

		for (size_t i = 0; kept && i < kept->count; i++)
			TRY(visit(context, kept->items[i].name, ELF_ADDRESS(kept->items[i].start)));
		return NULL;
	}
	vector_for_each(entry, &table->entries) {
		const char *name;

		TRY(table->namer(table->owner, entry, &name));
		if (name && name[0])
			TRY(visit(context, name, ELF_ADDRESS(entry->start + table->bias)));
	}
	return NULL;
}

struct error *image_load_variables(struct image *image, struct elf_symbols *symbols)
{
	TRY(image_load_symbols(image));
	symbols->of_data = true;
	symbols->table.bias = image->bias;

	/* The first source is the fullest, but only a debug file is sure to have all that is exported. */
	struct elf_file *fullest = image->symbols.sources[0].file;

	TRY(elf_symbols_add(symbols, fullest, SHT_SYMTAB));
	if (fullest != image->debug_file)
		TRY(elf_symbols_add(symbols, image->file, SHT_DYNSYM));
	return elf_symbols_finish(symbols);
}

struct error *image_find_variable(struct image *image, struct elf_address address,
				  const struct image_symbol **symbol)
{
	if (!image->variables.of_data)
		TRY(image_load_variables(image, &image->variables));
	return symbol_table_find(&image->variables.table, address.value, symbol);
}

struct error *image_slot_name(struct image *image, struct elf_address address, const char **name)
{
	*name = NULL;
	TRY(image_load_symbols(image));
	if (image->identity.kind != IMAGE_FILE || !image->file)
		return NULL;
	return plt_slot_name(&image->plt, image->file, &image->symbols.table, address.value, name);
}

struct error *image_find_slots(struct image *image, const char *name, struct elf_address resolver,
			       u64_vector *slots)
{
	TRY(image_load_symbols(image));
	if (image->identity.kind != IMAGE_FILE || !image->file)
		return NULL;
	return plt_find_slots(&image->plt, image->file, &image->symbols.table, name, resolver.value, slots);
}

struct error *image_is_resolver(struct image *image, struct elf_address address, bool *is_resolver)
{
	const char *name = NULL;

	TRY(image_load_symbols(image));
	TRY(symbol_table_indirect_name(&image->symbols.table, address.value, &name));
	*is_resolver = name;
	return NULL;
}

/* A full table starts with the names of source files, and a dynamic one names GNAT's runtime. */
static bool holds_ada(const struct image *image)
{
	for (uint8_t i = 0; i < image->symbols.source_count; i++) {
		const struct elf_section *strings = image->symbols.sources[i].strings;
		struct cursor names = elf_section_range(image->symbols.sources[i].file, strings, 0,
							strings ? min_u64(strings->size, NAMES_SEARCHED) : 0);

		if (names.left && (memmem(names.at, names.left, ".adb", sizeof(".adb")) ||
				   memmem(names.at, names.left, "__gnat_", strlen("__gnat_"))))
			return true;
	}
	return false;
}

bool image_demangle(struct image *image, const char *name, struct buffer *out)
{
	if (demangle(name, out))
		return true;
	if (!image || image->identity.kind != IMAGE_FILE || !image->symbols_loaded ||
	    !demangle_may_be_ada(name))
		return false;
	if (!image->ada_sought)
		image->has_ada = holds_ada(image);
	image->ada_sought = true;
	return image->has_ada && demangle_ada(name, out);
}

const char *image_demangled(struct image *image, const char *name, struct buffer *scratch)
{
	scratch->size = 0;
	return image_demangle(image, name, scratch) ? buffer_text(scratch) : name;
}

bool image_is_stub(const struct image *image, struct elf_address address)
{
	return image->file && plt_holds(image->file, address.value);
}

const char *image_file_path(const struct image *image)
{
	return image->file ? image->file->contents.path : NULL;
}

struct elf_file *image_elf_file(const struct image *image)
{
	return image->file;
}
