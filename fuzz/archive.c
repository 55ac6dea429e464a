/* An archive: its index, its recording in memory and as a file, and a command that reads it. */
#include "format/archive.h"

#include "base/file.h"
#include "fuzz.h"

static void unpack(const struct archive *archive, const struct archive_member *member)
{
	CLEANUP(free_pointer) uint8_t *bytes = NULL;
	CLEANUP(file_close) int fd = -1;
	struct stat status;
	bool is_sound = succeeds(archive_read(archive, member, &bytes));

	REQUIRE(succeeds(archive_extract(archive, member, &fd)) == is_sound);
	if (!is_sound)
		return;
	touch(bytes, member->size + 1);
	REQUIRE(!fstat(fd, &status) && (uint64_t)status.st_size == member->size);
}

void fuzz_archive(struct cursor input)
{
	CLEANUP(file_close) int fd = -1;
	struct archive *archive;

	put_file("perf.data", input.at, input.left);
	REQUIRE(succeeds(file_open_regular("perf.data", &fd, NULL)));
	if (!succeeds(archive_open(fd, "perf.data", &archive)))
		return;

	const struct archive_member *member = archive_find(archive, ARCHIVE_RECORDING);

	if (member)
		unpack(archive, member);
	archive_close(archive);
	if (archive_has_signature(input.at, input.left))
		run_command(choice_of(input));
}
