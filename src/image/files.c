#include "image/files.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "format/metadata.h"
#include "image/cache.h"
#include "image/fingerprint.h"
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
		elf_file_drop(file);
		error = error_new(ERROR_FORMAT, "%s in the archive is another build, and was not used", name);
	}
	return image_warn(image, error);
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

/* Packs the file under the first of the image's keys that no other build has taken. */
static struct error *pack_file(const struct image *image, struct elf_file *file, const char *kind,
			       struct archive_writer *writer, packed_files *packed)
{
	struct cache_keys keys = cache_keys_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	if (!file)
		return NULL;

	struct fingerprint own = keys.count > 1 ? fingerprint_of(file) : (struct fingerprint){ 0 };

	vector_for_each(key, &keys) {
		size_t known = packed->values.count;

		cache_name(key, kind, name);

		struct fingerprint *there = map_put_bytes(packed, name, strlen(name));

		TRY_ALLOC(there);
		if (packed->values.count > known) {
			*there = own;
			return image_pack_contents(writer, name, &file->contents);
		}
		if (!memcmp(there, &own, sizeof(own)))
			break;
	}
	return NULL;
}

struct error *image_pack(struct image *image, struct archive_writer *writer, packed_files *packed)
{
	TRY(pack_file(image, image->file, image->identity.kind == IMAGE_VDSO ? "vdso" : "elf", writer,
		      packed));
	TRY(pack_file(image, image->debug_file, "debug", writer, packed));
	if ((image->kallsyms.size || image->excerpted.count) && !image->problem)
		TRY(pack_list(image, writer));
	return image_pack_companions(image, writer);
}
