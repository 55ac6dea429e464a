/*
 * Copies of a binary or its debug file in an archive or the cache, and whether a file is of the right build.
 */
#include "base/text.h"
#include "image/cache.h"
#include "image/fingerprint.h"
#include "image/internal.h"

bool image_is_other_build(const struct image *image, struct elf_file *file)
{
	const struct image_identity *identity = &image->identity;

	/* The kernel patches its own code and the vdso's, and places the sections of a module. */
	if (identity->kind != IMAGE_FILE)
		return false;
	if (!image->file || image->file == file)
		return fingerprint_rules_out_copy(&identity->fingerprint, file) ||
		       elf_is_renamed(file, identity->names_hash);
	return fingerprints_differ(image->file, file) || fingerprint_rules_out(&identity->fingerprint, file);
}

struct error *image_vet(const struct image *image, struct elf_file **file, struct error *error)
{
	if (*file && image_is_other_build(image, *file))
		elf_file_drop(file);
	return error;
}

struct error *image_try_archive(const struct image *image, struct elf_file **file, const char *kind)
{
	struct cache_keys keys = cache_keys_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	while (!*file && keys.count--)
		TRY(image_vet(image, file,
			      image_try_member(image, file, &image->identity.build_id,
					       cache_name(&keys.items[keys.count], kind, name))));
	return NULL;
}

/* Only sonde's recorder says enough about a file without an id to find its copy. */
static struct error *try_without_id(const struct image *image, struct elf_file **file, const char *kind)
{
	struct cache_key key = cache_key_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	if (image->identity.modified)
		TRY(image_try_path(file, NULL, "%s/%s", image->search.cache, cache_name(&key, kind, name)));
	/* A large file is kept without its DWARF. */
	if (*file && (*file)->contents.size > image->identity.size)
		elf_file_drop(file);
	return NULL;
}

struct error *image_try_cache(const struct image *image, struct elf_file **file, const char *kind)
{
	const struct image_identity *identity = &image->identity;
	const struct build_id *id = &identity->build_id;
	const char *cache = image->search.cache;
	struct cache_keys keys = cache_keys_of(identity);
	char name[CACHE_NAME_SIZE];

	if (*file || !cache)
		return NULL;
	if (!id->size)
		return try_without_id(image, file, kind);

	/* perf files each path's build by itself, and links the id to only one of them. */
	if (identity->kind == IMAGE_FILE && !fingerprint_is_known(&identity->fingerprint))
		TRY(image_vet(image, file,
			      image_try_path(file, id, "%s/%.*s/%s/%s", cache,
					     (int)path_length_undeleted(identity->path), identity->path,
					     build_id_format(id, name), kind)));
	while (!*file && keys.count--)
		TRY(image_vet(image, file,
			      image_try_path(file, id, "%s/%s", cache,
					     cache_name(&keys.items[keys.count], kind, name))));

	/* Before Linux 4.8, perf's link led to the file itself. */
	return *file || !strcmp(kind, "debug") ? NULL
					       : image_vet(image, file,
							   image_try_path(file, id, "%s/%s", cache,
									  cache_name(keys.items, "", name)));
}

struct error *image_try_unstripped_copy(const struct image *image, struct elf_file **file)
{
	struct cache_keys keys = cache_keys_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	while (!*file && image->search.cache && keys.count--) {
		TRY(image_try_path(file, &image->file->build_id, "%s/%s", image->search.cache,
				   cache_name(&keys.items[keys.count], "elf", name)));
		if (*file &&
		    ((*file)->contents.size <= image->file->contents.size ||
		     elf_is_renamed(*file, image->identity.names_hash) || image_is_other_build(image, *file)))
			elf_file_drop(file);
	}
	return NULL;
}

struct error *image_name_spares(struct image *image)
{
	struct cache_keys keys = cache_keys_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	if (!image->file || !image->search.cache)
		return NULL;

	const char **spares = arena_zero(&image->arena, keys.count + 1, sizeof(*spares));

	TRY_ALLOC(spares);
	for (size_t i = 0; i < keys.count; i++) {
		spares[i] = arena_printf(&image->arena, "%s/%s", image->search.cache,
					 cache_name(&keys.items[keys.count - 1 - i], "elf", name));
		TRY_ALLOC(spares[i]);
	}
	image->file->contents.spares = spares;
	return NULL;
}
