#include "image/go/functions.h"
#include "image/internal.h"

/* Replaces a string, which may be NULL, by the image's own copy. */
static bool own(struct image *image, const char **text)
{
	if (!*text)
		return true;
	*text = arena_string(&image->arena, *text);
	return *text;
}

static struct error *locate(struct image *image)
{
	struct image_identity *identity = &image->identity;
	struct image_search *search = &image->search;

	if (!identity->path)
		identity->path = "";
	if (search->symfs && !search->symfs[0])
		search->symfs = NULL;
	TRY_ALLOC(own(image, &identity->path) && own(image, &identity->base_symbol) &&
		  own(image, &identity->os_release) && own(image, &search->symfs) &&
		  own(image, &search->vmlinux) && own(image, &search->kallsyms) &&
		  own(image, &search->cache));
	if (image_is_kernel_code(image))
		return image_locate_kernel(image);
	return identity->kind == IMAGE_VDSO ? image_locate_vdso(image) : image_locate_file(image);
}

struct error *image_open(const struct image_identity *identity, const struct image_search *search,
			 struct image **result)
{
	struct image *image = calloc(1, sizeof(*image));

	*result = NULL;
	TRY_ALLOC(image);
	image->identity = *identity;
	image->search = *search;

	struct error *error = locate(image);

	if (error)
		image_close(image);
	else
		*result = image;
	return error;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	variable_index_free(image->variable_index);
	source_index_free(image->source);
	go_table_close(&image->go);
	vector_free(&image->got_targets);
	plt_free(&image->plt);
	symbol_table_free(&image->symbols.table);
	symbol_table_free(&image->variables.table);
	buffer_free(&image->kallsyms);
	vector_free(&image->kept);
	vector_free(&image->excerpted);
	elf_file_close(image->mini_debug_file);
	elf_file_close(image->debug_file);
	elf_file_close(image->file);
	vector_free(&image->loads);
	arena_free(&image->arena);
	free(image);
}

enum image_status image_status(const struct image *image)
{
	return image->status;
}

const char *image_problem(const struct image *image)
{
	return image->problem;
}

struct error *image_go_frame(struct image *image, struct elf_address address, struct go_frame *frame)
{
	TRY(image_open_go(image));
	*frame = go_frame_at(&image->go, address.value);
	return NULL;
}

struct error *image_open_go(struct image *image)
{
	return image->go.file ? NULL : go_table_open(&image->go, image->file);
}

static struct error *load_file_symbols(struct image *image)
{
	struct elf_file *full;

	/* A file whose debug information was split off may have kept only a few of its symbols. */
	TRY(image_file_with(image, ".debug_info", &full));
	if (!full || !elf_section_of_type(full, SHT_SYMTAB))
		TRY(image_file_with(image, ".symtab", &full));
	if (!full) {
		TRY(image_unpack_mini_debug(image));
		full = image->mini_debug_file;
	}
	image->symbols_full = full;
	TRY(elf_symbols_add(&image->symbols, full, SHT_SYMTAB));

	/* MiniDebugInfo leaves out what is exported, and so may a partly stripped file. */
	if (!full || full != image->debug_file)
		TRY(elf_symbols_add(&image->symbols, image->file, SHT_DYNSYM));
	if (!full) {
		TRY(image_open_go(image));
		TRY(go_add_symbols(&image->go, &image->symbols));
	}
	return elf_symbols_finish(&image->symbols);
}

struct error *image_load_symbols(struct image *image)
{
	if (image->symbols_loaded || image->problem)
		return NULL;
	image->symbols_loaded = true;
	return image_is_kernel_code(image) ? image_load_kernel_symbols(image) : load_file_symbols(image);
}

struct error *image_has_full_symbols(struct image *image, bool *full)
{
	if (!image_is_kernel_code(image))
		TRY(image_load_symbols(image));
	*full = image_is_kernel_code(image) ? !image->problem : image->symbols_full;
	return NULL;
}

struct error *image_find_symbol(struct image *image, struct elf_address address,
				const struct image_symbol **symbol)
{
	*symbol = NULL;
	/* The recording's own symbols spare the reading of a list, and serve where a file's do not reach. */
	if (!image->file && !image->list_is_named && !image->search.vmlinux)
		TRY(image_find_kept(image, address.value, symbol));
	if (!*symbol && image->identity.kind == IMAGE_KERNEL)
		TRY(image_find_excerpted(image, address.value, symbol));
	if (*symbol)
		return NULL;
	TRY(image_load_symbols(image));
	TRY(symbol_table_find(&image->symbols.table, address.value, symbol));
	if (!*symbol && image->module && !image->list_is_named)
		return image_find_kept(image, address.value, symbol);
	if (!*symbol && image->identity.kind == IMAGE_FILE && image->file &&
	    plt_holds(image->file, address.value))
		TRY(plt_find(&image->plt, image->file, &image->symbols.table, address.value, symbol));
	return NULL;
}
