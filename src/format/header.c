#include "format/header.h"

#include <errno.h>
#include <inttypes.h>

#include "base/file.h"

enum {
	OLDEST_HEADER_SIZE = offsetof(struct perf_file_header, features),
	MAX_SECTION_SIZE = 256 << 20
};

struct header_file {
	struct metadata *metadata;
	struct notes *notes;
	int fd;
	uint64_t size;
	uint64_t budget; /* sections do not overlap, so together they are no larger than the file */
};

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic)
{
	return size >= strlen(magic) && !memcmp(bytes, magic, strlen(magic));
}

static struct error *not_a_recording(const char *path, const uint8_t *bytes, size_t size)
{
	static const struct {
		const char *magic, *what, *cure;
	} lookalikes[] = {
		{ "\177ELF", "a program", "to profile it, run `sonde report -- PROGRAM`" },
		{ "#!", "a script", "to profile it, run `sonde report -- PROGRAM`" },
		{ "DTiJ", "a jitdump",
		  "give the recording that goes with it; `sonde script --format jsonl` lists a dump" },
		{ "\x1f\x8b", "compressed with gzip",
		  "unpack it first, or pipe `gzip -dc FILE` into `-i -`" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd",
		  "unpack it first, or pipe `zstd -dc FILE` into `-i -`" },
		{ "\3757zXZ", "compressed with xz", "unpack it first, or pipe `xz -dc FILE` into `-i -`" },
		{ "BZh", "compressed with bzip2", "unpack it first, or pipe `bzip2 -dc FILE` into `-i -`" },
	};
	const char *cure = "make one with `sonde record -- COMMAND`";

	for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++)
		if (starts_with(bytes, size, lookalikes[i].magic))
			return error_with_cure(error_new(ERROR_FORMAT,
							 "%s is not a perf.data recording: it is %s", path,
							 lookalikes[i].what),
					       "%s", lookalikes[i].cure);
	return error_with_cure(error_new(ERROR_FORMAT, "%s is not a perf.data recording: %s", path,
					 size ? "it does not start with PERFILE2" : "it is empty"),
			       "%s", cure);
}

static struct error *damaged(const struct metadata *metadata, uint64_t offset, const char *cause)
{
	return error_with_cure(error_at(metadata->path, offset, "%s", cause),
			       "without its header a recording cannot be read; copy or record it again");
}

struct error *header_identify(struct metadata *metadata, const uint8_t *bytes, size_t size)
{
	metadata->old_magic =
		starts_with(bytes, size, PERF_OLD_MAGIC) || starts_with(bytes, size, "ELIFFREP");
	if (!metadata->old_magic && !starts_with(bytes, size, "PERFILE2") &&
	    !starts_with(bytes, size, "2ELIFREP"))
		return not_a_recording(metadata->path, bytes, size);
	if (size < PERF_PIPE_HEADER_SIZE)
		return damaged(metadata, size, "the file ends inside its header");
	/* The old magic is the same in both byte orders, but the header's size is always small. */
	metadata->swapped = metadata->old_magic ? load_u64(bytes + 8, false) > UINT32_MAX
						: load_u64(bytes, false) != PERF_MAGIC;
	metadata->pipe_mode = load_u64(bytes + 8, metadata->swapped) == PERF_PIPE_HEADER_SIZE;
	return NULL;
}

static struct perf_file_section read_section(struct cursor *cursor)
{
	uint64_t offset = cursor_u64(cursor);

	return (struct perf_file_section){ offset, cursor_u64(cursor) };
}

/* Sets `contents` to the section, loaded into `storage`; it is overrun if the file does not hold it all. */
static struct error *load(struct header_file *file, struct perf_file_section section, struct buffer *storage,
			  struct cursor *contents)
{
	bool inside = saturating_add(section.offset, section.size) <= file->size &&
		      section.size <= min_u64(file->budget, MAX_SECTION_SIZE);
	size_t got = 0;

	TRY_ALLOC(buffer_reserve(storage, inside ? section.size : 0));
	if (inside) {
		TRY(file_read_at(file->fd, file->metadata->path, storage->bytes, section.size, section.offset,
				 &got));
		file->budget -= got;
	}
	*contents = cursor_over(storage->bytes, got, file->metadata->swapped);
	if (got < section.size)
		cursor_fail(contents);
	return NULL;
}

static struct error *read_events(struct header_file *file, struct perf_file_section section,
				 uint64_t entry_size)
{
	CLEANUP(buffer_free) struct buffer attr_storage = { 0 };
	CLEANUP(buffer_free) struct buffer id_storage = { 0 };
	struct metadata *metadata = file->metadata;
	struct cursor attrs, ids;

	if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_file_section) || section.size < entry_size)
		return damaged(metadata, offsetof(struct perf_file_header, attr_size),
			       "the header describes no event");
	if (section.size > MAX_SECTION_SIZE)
		return damaged(metadata, offsetof(struct perf_file_header, attrs),
			       "the list of events claims more than 256 MB");
	TRY(load(file, section, &attr_storage, &attrs));
	if (attrs.overrun)
		return damaged(metadata, section.offset, "the file ends before its list of events does");
	while (attrs.left >= entry_size) {
		struct cursor attr = cursor_split(&attrs, entry_size - sizeof(struct perf_file_section));
		struct perf_file_section id_section = read_section(&attrs);

		TRY(load(file, id_section, &id_storage, &ids));
		if (ids.overrun)
			return damaged(metadata, id_section.offset, "the file ends before an event's ids do");
		TRY(metadata_add_event(metadata, attr, ids));
	}
	return NULL;
}

static void read_feature_bits(struct cursor header, uint64_t bits[PERF_FEATURE_BITS / 64])
{
	for (size_t i = 0; i < PERF_FEATURE_BITS / 64; i++)
		bits[i] = cursor_u64(&header);
	/*
	 * A 32-bit big-endian writer's bitmap is made of 32-bit words, so that the halves come out exchanged.
	 */
	if (header.swapped && !((bits[0] >> FEATURE_HOSTNAME) & 1) &&
	    ((bits[0] >> (32 + FEATURE_HOSTNAME)) & 1))
		for (size_t i = 0; i < PERF_FEATURE_BITS / 64; i++)
			bits[i] = bits[i] << 32 | bits[i] >> 32;
}

static struct error *read_features(struct header_file *file, const uint64_t *bits, uint64_t table_offset)
{
	CLEANUP(buffer_free) struct buffer storage = { 0 };
	struct perf_file_section entry = { table_offset, sizeof(entry) };
	uint64_t first_lost = 0;
	unsigned lost = 0;

	for (unsigned feature = 0; feature < PERF_FEATURE_BITS; feature++) {
		struct cursor contents;

		if (!((bits[feature / 64] >> (feature % 64)) & 1))
			continue;
		TRY(load(file, entry, &storage, &contents));
		if (!contents.overrun)
			TRY(load(file, read_section(&contents), &storage, &contents));
		if (!contents.overrun)
			TRY(metadata_add_feature(file->metadata, feature, contents, file->notes));
		else if (!lost++)
			first_lost = entry.offset;
		entry.offset += sizeof(entry);
	}
	if (lost)
		notes_add(file->notes,
			  "%s: at offset %#" PRIx64 ": %u feature sections lie beyond the end of the file or "
			  "claim more than 256 MB, so it is cut short or "
			  "damaged; build-ids and event names may be missing",
			  file->metadata->path, first_lost, lost);
	return NULL;
}

void header_note_unfinished(const struct metadata *metadata, struct notes *notes)
{
	notes_add(notes,
		  "%s was not finished: its recorder was killed, ran out of disk space or is still running; "
		  "reading the records that are there",
		  metadata->path);
}

static struct error *read_trailer(struct header_file *file, const uint64_t *bits, uint64_t *data_end)
{
	struct metadata *metadata = file->metadata;

	metadata->has_trailer = bits[0] | bits[1] | bits[2] | bits[3];
	*data_end = saturating_add(metadata->data.offset, metadata->data.size);
	/* A killed perf leaves the size at 0. A killed sonde leaves it a little behind, and no features. */
	if (!metadata->data.size ||
	    (!metadata->has_trailer && !metadata->old_magic && *data_end < file->size)) {
		if (*data_end < file->size)
			header_note_unfinished(metadata, file->notes);
		*data_end = max_u64(*data_end, file->size);
		return NULL;
	}
	return *data_end <= file->size ? read_features(file, bits, *data_end) : NULL;
}

struct error *header_read(struct metadata *metadata, int fd, struct notes *notes, uint64_t *data_end)
{
	uint8_t bytes[sizeof(struct perf_file_header)];
	uint64_t bits[PERF_FEATURE_BITS / 64] = { 0 };
	struct stat status;
	size_t got;

	if (fstat(fd, &status))
		return error_system(errno, "cannot read %s", metadata->path);
	TRY(file_read_at(fd, metadata->path, bytes, sizeof(bytes), 0, &got));

	struct header_file file = { metadata, notes, fd, status.st_size, status.st_size };
	struct cursor header = cursor_over(bytes, got, metadata->swapped);

	cursor_u64(&header);

	uint64_t header_size = cursor_u64(&header);
	uint64_t entry_size = cursor_u64(&header);
	struct perf_file_section attrs = read_section(&header);

	metadata->data = read_section(&header);
	read_section(&header);
	if (got < min_u64(header_size, sizeof(bytes)) || header.overrun)
		return damaged(metadata, got, "the file ends inside its header");
	if (header_size < OLDEST_HEADER_SIZE || metadata->data.offset < header_size)
		return damaged(metadata, offsetof(struct perf_file_header, size),
			       "the header's sizes make no sense");
	if (header_size >= sizeof(bytes))
		read_feature_bits(header, bits);
	else if (metadata->data.offset + metadata->data.size < file.size)
		bits[0] = 1 << FEATURE_BUILD_ID; /* before the bitmap, that was the one feature */
	TRY(read_events(&file, attrs, entry_size));
	return read_trailer(&file, bits, data_end);
}
