#include "timeline/jit/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "image/cache.h"

static char *member_name(const struct jit_source *source, char name[ARCHIVE_NAME_SIZE])
{
	struct cache_key key = cache_key_of(&(struct image_identity){ .path = source->recorded_path });
	char id[BUILD_ID_TEXT_SIZE];

	snprintf(name, ARCHIVE_NAME_SIZE, "jit/%.16s-%.64s", build_id_format(&key.id, id),
		 path_last_part(source->recorded_path));
	return name;
}

struct error *jit_archive_open(struct jit_source *source, int *fd)
{
	const struct archive *archive = source->owner->metadata->archive;
	char name[ARCHIVE_NAME_SIZE];
	const struct archive_member *member = archive_find(archive, member_name(source, name));
	struct error *error = member ? archive_extract(archive, member, fd) : NULL;

	if (error && error->kind == ERROR_NO_MEMORY)
		return error;
	notes_add_error(source->owner->notes, error);
	source->is_archived = *fd >= 0;
	return NULL;
}

struct error *jit_archive_lend(struct jit_source *source, int fd)
{
	struct jit_sources *sources = source->owner;

	if (!source->is_archived || !source->is_dump || !source->object || source->object->copy_path)
		return NULL;

	int kept = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (kept < 0)
		return error_with_cure(error_system(errno, "cannot keep %s open", source->recorded_path),
				       "raise `ulimit -n`");
	if (!vector_push(&sources->archived_fds, kept)) {
		file_close(&kept);
		return error_no_memory();
	}

	const char *path = arena_printf(&sources->arena, "/proc/self/fd/%d", kept);

	TRY_ALLOC(path);
	objects_set_copy(sources->objects, source->object, path);
	return NULL;
}

struct error *jit_archive_pack(struct jit_sources *sources, struct archive_writer *writer)
{
	char name[ARCHIVE_NAME_SIZE];

	vector_for_each(entry, &sources->sources) {
		struct jit_source *source = *entry;
		CLEANUP(file_close) int fd = -1;

		if (source->is_archived)
			TRY(jit_archive_open(source, &fd));
		else if (source->disk_path)
			TRY(file_open_regular(source->disk_path, &fd, NULL));
		if (fd >= 0)
			TRY(archive_writer_add_file(writer, member_name(source, name), fd,
						    source->recorded_path));
	}
	return NULL;
}
