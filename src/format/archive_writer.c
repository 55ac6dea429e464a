#include "format/archive_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
	STEP = 256 * 1024,
	WINDOW_OF_128_KB = 7 << 3,
	LAST_RAW_BLOCK = 1
};

/* POSIX ustar. Numbers are octal text. */
struct tar_header {
	char name[ARCHIVE_NAME_SIZE], mode[8], user[8], group[8], size[12], modified[12], checksum[8], type;
	char link[100], magic[6], version[2], rest[247];
};

static void put_little(struct buffer *out, uint64_t value, size_t size)
{
	for (; size; size--, value >>= 8)
		buffer_char(out, (char)value);
}

static void put_tar_header(struct buffer *out, const char *name, uint64_t size, uint64_t modified)
{
	const uint64_t largest = 077777777777;
	struct tar_header header = { .mode = "0000600",
				     .user = "0000000",
				     .group = "0000000",
				     .type = '0',
				     .magic = "ustar",
				     .version = { '0', '0' } };
	unsigned sum = 0;

	snprintf(header.name, sizeof(header.name), "%s", name);
	snprintf(header.size, sizeof(header.size), "%011" PRIo64, size & largest);
	snprintf(header.modified, sizeof(header.modified), "%011" PRIo64, (modified / SECOND) & largest);
	/* From 8 GB on, the size is binary, with the top bit set. */
	for (size_t i = 0; size > largest && i < sizeof(header.size); i++)
		header.size[i] = (char)(!i ? 0x80 : i < 4 ? 0 : size >> 8 * (sizeof(header.size) - 1 - i));
	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	snprintf(header.checksum, sizeof(header.checksum), "%06o", sum & 0777777);
	buffer_append(out, &header, sizeof(header));
}

/* Starts a frame of `size` bytes that are stored as they are, after the last member's padding. */
static void begin_plain_frame(struct archive_writer *writer, size_t size)
{
	put_little(&writer->pending, ZSTD_MAGICNUMBER, 4);
	put_little(&writer->pending, WINDOW_OF_128_KB << 8, 2);
	put_little(&writer->pending, (writer->padding + size) << 3 | LAST_RAW_BLOCK, 3);
	buffer_repeat(&writer->pending, 0, (ptrdiff_t)writer->padding);
	writer->padding = 0;
}

static struct error *flush(struct archive_writer *writer)
{
	TRY_ALLOC(!writer->pending.failed);
	TRY(file_write(writer->fd, writer->name, writer->pending.bytes, writer->pending.size));
	writer->written += writer->pending.size;
	writer->pending.size = 0;
	return NULL;
}

struct error *archive_writer_start(struct archive_writer *writer)
{
	char text[ARCHIVE_BLOCK] = "";
	int length = snprintf(text, sizeof(text), ARCHIVE_SIGNATURE_TEXT "%d\n", ARCHIVE_VERSION);

	writer->stream = ZSTD_createCCtx();
	TRY_ALLOC(writer->stream);
	ZSTD_CCtx_setParameter(writer->stream, ZSTD_c_checksumFlag, 1);
	begin_plain_frame(writer, 2 * (size_t)ARCHIVE_BLOCK);
	put_tar_header(&writer->pending, ARCHIVE_SIGNATURE_NAME, length, 0);
	buffer_append(&writer->pending, text, sizeof(text));
	return flush(writer);
}

static struct error *compress(struct archive_writer *writer, ZSTD_inBuffer in, bool is_last)
{
	for (size_t left = 1; is_last ? left : in.pos < in.size;) {
		ZSTD_outBuffer out = { buffer_reserve(&writer->pending, STEP), STEP };

		TRY_ALLOC(out.dst);
		left = ZSTD_compressStream2(writer->stream, &out, &in,
					    is_last ? ZSTD_e_end : ZSTD_e_continue);
		TRY_ALLOC(!ZSTD_isError(left));
		writer->pending.size += out.pos;
		TRY(flush(writer));
	}
	return NULL;
}

static struct error *write_contents(struct archive_writer *writer, const struct archive_source *source)
{
	CLEANUP(free_pointer) uint8_t *scratch = malloc(STEP);
	uint64_t done = 0, min_end = writer->written + source->size / ARCHIVE_MAX_RATIO;

	TRY_ALLOC(scratch);
	do {
		size_t size = min_u64(STEP, source->size - done);

		TRY(source->read(source->context, scratch, size, done));
		done += size;
		TRY(compress(writer, (ZSTD_inBuffer){ scratch, size }, done == source->size));
	} while (done < source->size);

	/* Readers limit the compression ratio, so a file of zeros gets some padding. */
	while (writer->written < min_end) {
		put_little(&writer->pending, ZSTD_MAGIC_SKIPPABLE_START, 4);
		put_little(&writer->pending, ARCHIVE_BLOCK, 4);
		buffer_repeat(&writer->pending, 0, ARCHIVE_BLOCK);
		TRY(flush(writer));
	}
	writer->padding = align_up(source->size, ARCHIVE_BLOCK) - source->size;
	return NULL;
}

struct error *archive_writer_add(struct archive_writer *writer, const char *name,
				 const struct archive_source *source)
{
	uint32_t count = interner_count(&writer->names),
		 number = interner_add(&writer->names, name, strlen(name));

	TRY_ALLOC(number != NO_ID);
	if (number < count)
		return NULL;
	begin_plain_frame(writer, ARCHIVE_BLOCK);
	put_tar_header(&writer->pending, name, source->size, source->modified);
	TRY(flush(writer));

	uint64_t offset = writer->written;

	TRY(write_contents(writer, source));

	const uint64_t numbers[] = { offset, writer->written - offset, source->size, source->modified };

	put_little(&writer->index, sizeof(numbers) + strlen(name) + 1, 4);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		put_little(&writer->index, numbers[i], 8);
	buffer_append(&writer->index, name, strlen(name) + 1);
	return NULL;
}

struct open_file {
	int fd;
	const char *path;
};

static struct error *read_file(void *context, void *bytes, size_t size, uint64_t offset)
{
	const struct open_file *file = context;
	size_t got;

	TRY(file_read_at(file->fd, file->path, bytes, size, offset, &got));
	return got == size ? NULL : error_new(ERROR_FORMAT, "%s shrank while it was read", file->path);
}

struct error *archive_writer_add_file(struct archive_writer *writer, const char *name, int fd,
				      const char *path)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_system(errno, "cannot read %s", path);
	return archive_writer_add(writer, name,
				  &(struct archive_source){ status.st_size, file_modified(&status), read_file,
							    &(struct open_file){ fd, path } });
}

struct error *archive_writer_finish(struct archive_writer *writer)
{
	TRY_ALLOC(!writer->index.failed);
	begin_plain_frame(writer, 2 * (size_t)ARCHIVE_BLOCK);
	buffer_repeat(&writer->pending, 0, 2 * (ptrdiff_t)ARCHIVE_BLOCK);
	put_little(&writer->pending, ARCHIVE_INDEX_MAGIC, 4);
	put_little(&writer->pending, writer->index.size + 4, 4);
	buffer_append(&writer->pending, writer->index.bytes, writer->index.size);
	put_little(&writer->pending, writer->index.size + 12, 4);
	return flush(writer);
}

void archive_writer_free(struct archive_writer *writer)
{
	ZSTD_freeCCtx(writer->stream);
	interner_free(&writer->names);
	buffer_free(&writer->index);
	buffer_free(&writer->pending);
}
