#include "format/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

enum {
	STEP = 256 * 1024,
	IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
};

struct archive {
	const char *name;
	int fd;
	MAP(struct archive_member) members;
};

bool archive_has_signature(const uint8_t *bytes, size_t size)
{
	return size >= ARCHIVE_FRAME_HEADER_SIZE + sizeof(ARCHIVE_SIGNATURE_NAME) &&
	       load_u32(bytes, IS_BIG_ENDIAN) == ZSTD_MAGICNUMBER &&
	       !memcmp(bytes + ARCHIVE_FRAME_HEADER_SIZE, ARCHIVE_SIGNATURE_NAME,
		       sizeof(ARCHIVE_SIGNATURE_NAME));
}

static struct error *damaged(const struct archive *archive, const char *part)
{
	return error_with_cure(error_new(ERROR_FORMAT,
					 "the archive %s is damaged or cut short: %s cannot be read",
					 archive->name, part),
			       "copy it again, or make a new one with `sonde archive`");
}

static struct error *read_exactly(const struct archive *archive, const char *part, void *bytes, size_t size,
				  uint64_t offset)
{
	size_t got;

	TRY(file_read_at(archive->fd, archive->name, bytes, size, offset, &got));
	return got == size ? NULL : damaged(archive, part);
}

static struct error *check_version(const struct archive *archive)
{
	char text[32] = "";

	TRY(read_exactly(archive, "its version", text, sizeof(text) - 1,
			 ARCHIVE_FRAME_HEADER_SIZE + ARCHIVE_BLOCK));
	if (!text_starts_with(text, ARCHIVE_SIGNATURE_TEXT))
		return damaged(archive, "its version");

	unsigned long version = strtoul(text + strlen(ARCHIVE_SIGNATURE_TEXT), NULL, 10);

	if (version == ARCHIVE_VERSION)
		return NULL;
	return error_with_cure(error_new(ERROR_FORMAT,
					 "%s is an archive of version %lu, and this sonde reads version %d",
					 archive->name, version, ARCHIVE_VERSION),
			       "upgrade sonde");
}

/* Members follow one another, so together they expand no further than one alone could. */
static struct error *add_members(struct archive *archive, struct cursor entries, uint64_t end)
{
	for (uint64_t used = 0; entries.left;) {
		struct cursor entry = cursor_split(&entries, cursor_u32(&entries));
		struct archive_member member = { .offset = cursor_u64(&entry) };

		member.packed_size = cursor_u64(&entry);
		member.size = cursor_u64(&entry);
		member.modified = cursor_u64(&entry);

		const char *name = cursor_string(&entry);

		if (entry.overrun || member.offset < used ||
		    saturating_add(member.offset, member.packed_size) > end ||
		    member.size / ARCHIVE_MAX_RATIO > member.packed_size)
			return damaged(archive, "its index");
		used = member.offset + member.packed_size;

		struct archive_member *slot = map_put_bytes(&archive->members, name, strlen(name));

		TRY_ALLOC(slot);
		member.name =
			interner_get(&archive->members.keys, slot - archive->members.values.items).bytes;
		*slot = member;
	}
	return NULL;
}

static struct error *read_index(struct archive *archive)
{
	struct stat status;
	uint8_t last[4];

	if (fstat(archive->fd, &status))
		return error_system(errno, "cannot read %s", archive->name);
	TRY(read_exactly(archive, "its index", last, sizeof(last), status.st_size - sizeof(last)));

	uint64_t size = load_u32(last, IS_BIG_ENDIAN);

	if (size < 12 || size > min_u64(ARCHIVE_MAX_INDEX_SIZE, status.st_size))
		return damaged(archive, "its index");

	CLEANUP(free_pointer) uint8_t *bytes = malloc(size);

	TRY_ALLOC(bytes);
	TRY(read_exactly(archive, "its index", bytes, size, status.st_size - size));

	struct cursor index = cursor_over(bytes, size - sizeof(last), IS_BIG_ENDIAN);

	if (cursor_u32(&index) != ARCHIVE_INDEX_MAGIC || cursor_u32(&index) != size - 8)
		return damaged(archive, "its index");
	return add_members(archive, index, status.st_size - size);
}

struct error *archive_open(int fd, const char *name, struct archive **archive)
{
	struct archive *made = calloc(1, sizeof(*made));

	*archive = NULL;
	TRY_ALLOC(made);
	made->name = name;
	made->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	struct error *error =
		made->fd < 0 ? error_system(errno, "cannot open %s", name) : check_version(made);

	if (!error)
		error = read_index(made);
	if (error)
		archive_close(made);
	else
		*archive = made;
	return error;
}

void archive_close(struct archive *archive)
{
	if (!archive)
		return;
	file_close(&archive->fd);
	map_free(&archive->members);
	free(archive);
}

const struct archive_member *archive_find(const struct archive *archive, const char *name)
{
	uint32_t index = archive ? interner_find(&archive->members.keys, name, strlen(name)) : NO_ID;

	return index == NO_ID ? NULL : &archive->members.values.items[index];
}

static void free_stream(ZSTD_DStream **stream)
{
	ZSTD_freeDStream(*stream);
}

/*
 * The contents go to `memory` if that is not NULL, and else to `fd`. The frame's checksum vouches for them.
 */
static struct error *unpack(const struct archive *archive, const struct archive_member *member,
			    uint8_t *memory, int fd)
{
	CLEANUP(free_stream) ZSTD_DStream *stream = ZSTD_createDStream();
	CLEANUP(free_pointer) uint8_t *scratch = malloc(2 * (size_t)STEP);
	ZSTD_inBuffer in = { scratch };
	uint64_t taken = 0, given = 0;

	TRY_ALLOC(stream && scratch);
	for (size_t wanted = 1; wanted;) {
		ZSTD_outBuffer out = { scratch + STEP, STEP };

		if (in.pos == in.size) {
			in = (ZSTD_inBuffer){ scratch, min_u64(STEP, member->packed_size - taken) };
			TRY(read_exactly(archive, member->name, scratch, in.size, member->offset + taken));
			taken += in.size;
		}
		wanted = ZSTD_decompressStream(stream, &out, &in);
		TRY_ALLOC(ZSTD_getErrorCode(wanted) != ZSTD_error_memory_allocation);
		if (ZSTD_isError(wanted) || out.pos > member->size - given || (!in.size && !out.pos))
			return damaged(archive, member->name);
		if (memory)
			memcpy(memory + given, out.dst, out.pos);
		else
			TRY(file_write(fd, "a temporary file", out.dst, out.pos));
		given += out.pos;
	}
	return given == member->size ? NULL : damaged(archive, member->name);
}

struct error *archive_read(const struct archive *archive, const struct archive_member *member,
			   uint8_t **bytes)
{
	*bytes = NULL;

	CLEANUP(free_pointer) uint8_t *scratch = member->size < SIZE_MAX ? malloc(member->size + 1) : NULL;

	TRY_ALLOC(scratch);
	TRY(unpack(archive, member, scratch, -1));
	scratch[member->size] = 0;
	*bytes = scratch;
	scratch = NULL;
	return NULL;
}

struct error *archive_extract(const struct archive *archive, const struct archive_member *member, int *fd)
{
	TRY(file_open_temporary(fd));

	struct error *error = unpack(archive, member, NULL, *fd);

	if (error)
		file_close(fd);
	else
		file_set_modified(*fd, member->modified);
	return error;
}
