/*
 * Finding the debug information that was split off from a binary.
 *
 * The places are tried in this order: the archive, the build-id, .gnu_debuglink, the binary's path with
 * .debug or under /usr/lib/debug, an unstripped copy in the cache, and the symbol server. A file with the
 * right build-id is still refused if its code lies elsewhere or its symbols have other names than the
 * binary's.
 */
#include <libdeflate.h>

#include "base/text.h"
#include "image/cache.h"
#include "image/decompress.h"
#include "image/internal.h"
#include "image/relocatable.h"

enum {
	CHECKSUM_STEP = 256 * 1024
};

static const char debug_root[] = "/usr/lib/debug";

struct error *image_try_debug_id(const struct image *image, struct elf_file **file, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE], name[CACHE_NAME_SIZE];

	if (!id->size)
		return NULL;
	TRY(image_try_member(image, file, id, cache_name(&(struct cache_key){ *id }, "debug", name)));
	build_id_format(id, text);
	TRY(image_try_path(file, id, "%s%s/.build-id/%.2s/%s.debug", image_root(image), debug_root, text,
			   text + 2));
	if (image->search.symfs)
		TRY(image_try_path(file, id, "%s/.build-id/%.2s/%s.debug", debug_root, text, text + 2));
	if (image->search.cache)
		TRY(image_try_path(file, id, "%s/%s", image->search.cache, name));
	return NULL;
}

struct error *image_try_own_debug_file(const struct image *image, struct elf_file **file,
				       const struct build_id *id)
{
	if (*file || !id->size)
		return NULL;
	TRY(image_try_archive(image, file, "debug"));
	TRY(image_vet(image, file, image_try_debug_id(image, file, id)));
	return image_try_cache(image, file, "debug");
}

static struct error *has_checksum(struct elf_file *file, uint32_t wanted, bool *matches)
{
	CLEANUP(free_pointer) uint8_t *bytes = malloc(CHECKSUM_STEP);
	uint32_t checksum = 0;

	*matches = false;
	TRY_ALLOC(bytes);
	for (uint64_t done = 0; done < file->contents.size; done += CHECKSUM_STEP) {
		size_t size = min_u64(CHECKSUM_STEP, file->contents.size - done);

		if (!paged_file_copy(&file->contents, done, bytes, size))
			return NULL;
		checksum = libdeflate_crc32(checksum, bytes, size);
	}
	*matches = checksum == wanted;
	return NULL;
}

/* Keeps the file that a debug link led to only if it belongs to the image and is not the image itself. */
static struct error *check_linked(struct image *image, uint32_t checksum)
{
	struct elf_file *found = image->debug_file;
	struct error *error = NULL;
	bool matches = false;

	if (!found)
		return NULL;
	if (found->build_id.size && image->file->build_id.size)
		matches =
			build_id_equal(&found->build_id, &image->file->build_id) &&
			(elf_section_of_type(found, SHT_SYMTAB) || elf_section_named(found, ".debug_info")) &&
			found->contents.size != image->file->contents.size &&
			!image_is_other_build(image, found);
	else
		error = has_checksum(found, checksum, &matches);
	if (!matches)
		elf_file_drop(&image->debug_file);
	return error;
}

static struct error *follow_debug_link(struct image *image)
{
	struct cursor link = elf_section_all(image->file, elf_section_named(image->file, ".gnu_debuglink"));
	const char *name = cursor_string(&link), *path = image->identity.path;
	int directory_length = (int)(path_last_part(path) - path);

	cursor_bytes(&link, link.left % 4);

	uint32_t checksum = cursor_u32(&link);
	const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { debug_root, "" } };

	for (size_t i = 0; i < ARRAY_SIZE(places) && !link.overrun && !image->debug_file; i++) {
		TRY(image_try_path(&image->debug_file, NULL, "%s%s%.*s%s%s", image_root(image),
				   places[i].before, directory_length, path, places[i].after, name));
		TRY(check_linked(image, checksum));
	}
	return NULL;
}

static struct error *seek_debug_file(struct image *image)
{
	const struct build_id *id = &image->file->build_id;
	const char *root = image_root(image), *path = image->identity.path;

	TRY(image_try_archive(image, &image->debug_file, "debug"));
	TRY(image_try_own_debug_file(image, &image->debug_file, id));
	TRY(follow_debug_link(image));
	if (!id->size)
		return NULL;

	const struct {
		const char *before, *after;
	} places[] = { { debug_root, ".debug" }, { debug_root, "" }, { "", ".debug" } };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		TRY(image_vet(image, &image->debug_file,
			      image_try_path(&image->debug_file, id, "%s%s%s%s", root, places[i].before, path,
					     places[i].after)));
	TRY(image_try_unstripped_copy(image, &image->debug_file));
	if (image->identity.kind == IMAGE_KERNEL)
		return NULL;
	return image_vet(image, &image->debug_file, image_try_server(image, &image->debug_file, id, true));
}

struct error *image_file_with(struct image *image, const char *name, struct elf_file **file)
{
	*file = image->file;
	if (!*file || elf_section_named(*file, name))
		return NULL;
	if (!image->debug_file_sought) {
		image->debug_file_sought = true;
		TRY(seek_debug_file(image));
		if (image->module && image->debug_file &&
		    !elf_place_module(image->debug_file, image->identity.base_address))
			elf_file_drop(&image->debug_file);
	}
	*file = image->debug_file && elf_section_named(image->debug_file, name) ? image->debug_file : NULL;
	return NULL;
}

struct error *image_unpack_mini_debug(struct image *image)
{
	struct cursor packed = elf_section_all(image->file, elf_section_named(image->file, ".gnu_debugdata"));
	uint8_t *bytes = NULL;
	size_t size = 0;

	if (packed.left)
		TRY(decompress_xz(packed.at, packed.left, &bytes, &size));
	return bytes ? error_tolerate(elf_file_adopt(bytes, size, &image->mini_debug_file)) : NULL;
}
