#include "record/file_kind.h"

#include <elf.h>

#include "base/file.h"
#include "base/text.h"
#include "format/archive.h"
#include "format/perf_abi.h"
#include "format/reader.h"

enum {
	START_SIZE = 64
};

static bool has_perf_magic(const uint8_t *start)
{
	return load_u64(start, false) == PERF_MAGIC || load_u64(start, true) == PERF_MAGIC ||
	       !memcmp(start, PERF_OLD_MAGIC, strlen(PERF_OLD_MAGIC)) ||
	       load_u64(start, true) == load_u64(PERF_OLD_MAGIC, false);
}

/*
 * The header names the tool and its command line. In doubt, the file is a recording that the user asked for.
 */
bool file_is_scratch(const char *path)
{
	CLEANUP(file_close) int fd = -1;
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(reader_cleanup) struct reader *reader = NULL;

	error_destroy(file_open_regular(path, &fd, NULL));
	if (fd >= 0)
		error_destroy(reader_open_source((struct reader_source){ path, fd }, &notes, &reader));
	if (!reader)
		return false;

	const struct metadata *metadata = reader_metadata(reader);

	if (!metadata->tool_version || !text_starts_with(metadata->tool_version, "sonde "))
		return false;
	vector_for_each(word, &metadata->command_line) {
		if (!*word || !strcmp(*word, "record"))
			return false;
		if (!strcmp(*word, "--"))
			break;
	}
	return metadata->command_line.count > 1;
}

static enum file_kind kind_of_contents(const char *path)
{
	CLEANUP(file_close) int fd = -1;
	uint8_t start[START_SIZE] = { 0 };
	struct stat status;
	size_t size = 0;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return FILE_NOTHING;
	error_destroy(file_open_regular(path, &fd, NULL));
	if (fd >= 0)
		error_destroy(file_read_at(fd, path, start, sizeof(start), 0, &size));
	if (has_perf_magic(start))
		return FILE_RECORDING;
	if (archive_has_signature(start, size))
		return FILE_ARCHIVE;
	return !memcmp(start, ELFMAG, SELFMAG) || !memcmp(start, "#!", 2) ? FILE_PROGRAM : FILE_OTHER;
}

/* In the directory of `perf record --threads`, data.N has bare records, and "data" has their header. */
static bool is_part_of_recording(const char *path)
{
	CLEANUP(free_pointer) char *real = realpath(path, NULL);
	char *dot = real ? strrchr(real, '.') : NULL;
	uint64_t number;

	if (!dot || !text_to_u64(dot + 1, &number))
		return false;
	*dot = '\0';
	return !strcmp(path_last_part(real), "data") && kind_of_contents(real) == FILE_RECORDING;
}

enum file_kind file_kind_of(const char *path)
{
	enum file_kind kind = kind_of_contents(path);

	return kind == FILE_OTHER && is_part_of_recording(path) ? FILE_RECORDING : kind;
}
