#include "image/files.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "format/metadata.h"
#include "image/cache.h"
#include "image/internal.h"

const struct archive *image_archive(const struct image *image)
{
	return image->search.recording ? image->search.recording->archive : NULL;
}

struct error *image_try_member(const struct image *image, struct elf_file **file, const struct build_id *id,
			       const char *name)
{
	const struct archive_member *member = *file ? NULL : archive_find(image_archive(image), name);
	uint8_t *bytes;

	if (!member)
		return NULL;

	struct error *error = archive_read(image_archive(image), member, &bytes);

	if (!error)
		error = elf_file_adopt(bytes, member->size, file);
	if (*file && id && id->size && !build_id_equal(id, &(*file)->build_id)) {
		elf_file_close(*file);
		*file = NULL;
		error = error_new(ERROR_FORMAT, "%s in the archive is another build, and was not used", name);
	}
	return image_warn(image, error);
}

struct error *image_try_archive(const struct image *image, struct elf_file **file, const char *kind)
{
	struct cache_key key = cache_key_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	return image_try_member(image, file, &image->identity.build_id, cache_name(&key, kind, name));
}

char *image_list_member(const struct image *image, char name[ARCHIVE_NAME_SIZE])
{
	struct cache_key key = cache_key_of(&image->identity);
	char id[BUILD_ID_TEXT_SIZE];

	snprintf(name, ARCHIVE_NAME_SIZE, "kallsyms/%s-%" PRIx64, build_id_format(&key.id, id),
		 image->identity.base_address);
	return name;
}

char *image_split_member(uint64_t unit_id, char name[ARCHIVE_NAME_SIZE])
{
	snprintf(name, ARCHIVE_NAME_SIZE, "dwo/%016" PRIx64 ".dwo", unit_id);
	return name;
}

static struct error *read_contents(void *context, void *bytes, size_t size, uint64_t offset)
{
	struct paged_file *contents = context;

	if (paged_file_copy(contents, offset, bytes, size))
		return NULL;
	return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s changed while it was packed", contents->path),
			       "try again");
}

struct error *image_pack_contents(struct archive_writer *writer, const char *name,
				  struct paged_file *contents)
{
	return archive_writer_add(writer, name,
				  &(struct archive_source){ contents->size, file_modified(&contents->status),
							    read_contents, contents });
}

static struct error *pack_list(struct image *image, struct archive_writer *writer)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char name[ARCHIVE_NAME_SIZE];

	TRY(image_copy_list(image, false, &text));
	return image_pack_contents(writer, image_list_member(image, name),
				   &(struct paged_file){ .bytes = (uint8_t *)text.bytes, .size = text.size });
}

struct error *image_pack(struct image *image, struct archive_writer *writer)
{
	struct cache_key key = cache_key_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	cache_name(&key, "elf", name);

	bool is_variant =
		image->identity.names_hash && interner_find(&writer->names, name, strlen(name)) != NO_ID;
	struct cache_key file_key = is_variant ? cache_key_of_variant(&image->identity) : key;

	if (image->file)
		TRY(image_pack_contents(
			writer,
			cache_name(&file_key, image->identity.kind == IMAGE_VDSO ? "vdso" : "elf", name),
			&image->file->contents));
	if (image->debug_file)
		TRY(image_pack_contents(writer, cache_name(&key, "debug", name),
					&image->debug_file->contents));
	if (image->kallsyms.size && !image->problem)
		TRY(pack_list(image, writer));
	return image_pack_companions(image, writer);
}
