#include "format/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
	PIPE_SIZE = 1 << 20
};

static struct error *add_part(struct parts *parts, const char *name, int fd)
{
	if (vector_push(&parts->files, (struct part){ name, fd }))
		return NULL;
	close(fd);
	return error_no_memory();
}

static struct error *cannot_open(const char *path, int errnum)
{
	struct error *error = error_system(errnum, "cannot open %s", path);

	if (errnum == ENOENT)
		return error_with_cure(
			error, "name a recording with -i FILE, or make one with `sonde record -- COMMAND`");
	if (errnum == EACCES)
		return error_with_cure(error, "recordings are private to the user who made them; chown it, "
					      "or read it as that user");
	return error;
}

static int is_part(const struct dirent *entry)
{
	uint64_t number;

	return !strcmp(entry->d_name, "data") || (text_starts_with(entry->d_name, "data.") &&
						  text_to_u64(entry->d_name + strlen("data."), &number));
}

static struct error *open_listed(struct parts *parts, const char *path, struct dirent *const *entries,
				 int count, struct notes *notes)
{
	char last[32];

	if (!count || strcmp(entries[0]->d_name, "data") != 0)
		return error_with_cure(
			error_new(ERROR_FORMAT, "%s is a directory with no recording in it", path),
			"name a perf.data file, or the directory that `perf record --threads` made");
	for (int i = 0; i < count; i++) {
		const char *name = arena_printf(&parts->arena, "%s/%s", path, entries[i]->d_name);
		int fd;

		TRY_ALLOC(name);
		TRY(file_open_regular(name, &fd, NULL));
		TRY(add_part(parts, name, fd));
	}
	snprintf(last, sizeof(last), "data.%d", count - 2);
	if (count > 1 && strcmp(entries[count - 1]->d_name, last) != 0)
		notes_add(notes, "%s lacks a file between data.0 and %s, so records are missing", path,
			  entries[count - 1]->d_name);
	return NULL;
}

/* The header is in "data", and the records in data.0, data.1 and so on. */
static struct error *open_directory(struct parts *parts, const char *path, struct notes *notes)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_part, versionsort);

	if (count < 0)
		return cannot_open(path, errno);

	struct error *error = open_listed(parts, path, entries, count, notes);

	while (count)
		free(entries[--count]);
	free(entries);
	return error;
}

struct error *parts_open(struct parts *parts, const char *path, int open_fd, struct notes *notes)
{
	bool standard_input = !strcmp(path, "-");
	const char *name = arena_string(&parts->arena, standard_input ? "standard input" : path);
	struct stat status;

	TRY_ALLOC(name);
	parts->name = name;
	if (standard_input && isatty(STDIN_FILENO))
		return error_with_cure(error_new(ERROR_USAGE, "standard input is a terminal"),
				       "pipe a recording into `-i -`, or name a file");
	if (!standard_input && !open_fd && !stat(path, &status) && S_ISDIR(status.st_mode))
		return open_directory(parts, path, notes);

	int fd = standard_input || open_fd ? fcntl(open_fd ? open_fd : STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return cannot_open(name, errno);
	/* A larger pipe means fewer switches between the writer and us. Anything else refuses, harmlessly. */
	fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
	return add_part(parts, name, fd);
}

char *parts_member_name(uint32_t part, uint32_t count, char name[ARCHIVE_NAME_SIZE])
{
	if (part)
		snprintf(name, ARCHIVE_NAME_SIZE, ARCHIVE_RECORDING "/data.%u", part - 1);
	else
		snprintf(name, ARCHIVE_NAME_SIZE, ARCHIVE_RECORDING "%s", count > 1 ? "/data" : "");
	return name;
}

struct error *parts_unpack(struct parts *parts, const struct archive *archive)
{
	uint32_t max = archive_find(archive, ARCHIVE_RECORDING) ? 1 : UINT32_MAX;
	char name[ARCHIVE_NAME_SIZE];

	while (parts->files.count)
		close(parts->files.items[--parts->files.count].fd);
	for (uint32_t part = 0; part < max; part++) {
		const struct archive_member *member =
			archive_find(archive, parts_member_name(part, max, name));
		int fd;

		if (!member)
			break;
		TRY(archive_extract(archive, member, &fd));
		TRY(add_part(parts, parts->name, fd));
	}
	return parts->files.count ? NULL
				  : error_new(ERROR_FORMAT, "the archive %s holds no recording", parts->name);
}

void parts_close(struct parts *parts)
{
	vector_for_each(part, &parts->files)
		close(part->fd);
	vector_free(&parts->files);
	arena_free(&parts->arena);
}
