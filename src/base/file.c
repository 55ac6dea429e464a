#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

static struct error *not_regular(const char *path)
{
	return error_new(ERROR_FORMAT, "%s is not a regular file", path);
}

static struct error *open_regular(const char *path, int *fd, struct stat *status)
{
	*fd = -1;
	if (stat(path, status))
		return error_system(errno, "cannot open %s", path);
	if (!S_ISREG(status->st_mode))
		return not_regular(path);

	/* The path may have changed since the check, hence the flags and the second check. */
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (*fd < 0)
		return error_system(errno, "cannot open %s", path);
	if (fstat(*fd, status) || !S_ISREG(status->st_mode)) {
		file_close(fd);
		return not_regular(path);
	}
	return NULL;
}

/* Such as /proc/kmsg or trace_pipe, which pass for regular files, and give away what is read from them. */
static bool is_kernel_stream(int fd, const struct stat *status)
{
	struct statfs system;

	return !status->st_size && !fstatfs(fd, &system) &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == TRACEFS_MAGIC ||
		system.f_type == DEBUGFS_MAGIC);
}

struct error *file_open_regular(const char *path, int *fd, struct stat *status)
{
	struct stat own;

	status = status ? status : &own;
	TRY(open_regular(path, fd, status));
	if (!is_kernel_stream(*fd, status))
		return NULL;
	file_close(fd);
	return not_regular(path);
}

static bool is_ours(uid_t user)
{
	const char *sudo = getenv("SUDO_UID");

	return !user || user == geteuid() || (sudo && user == strtoul(sudo, NULL, 10));
}

static struct error *planted(const char *path, uid_t user)
{
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "will not write to %s, a link or FIFO of user %u", path, user),
		"remove it, or name another file with -o");
}

struct error *file_open_output(const char *path, int flags, int *fd)
{
	struct stat seen, opened;
	bool exists = !lstat(path, &seen), is_link = exists && S_ISLNK(seen.st_mode);

	*fd = -1;
	if (exists && (is_link || S_ISFIFO(seen.st_mode)) && !is_ours(seen.st_uid))
		return planted(path, seen.st_uid);
	/* The flags and the second check are for a path that changes meanwhile. */
	*fd = open(path, flags | O_CLOEXEC | O_NOCTTY | (is_link ? 0 : O_NOFOLLOW) | (exists ? 0 : O_EXCL),
		   0666);
	if (*fd < 0)
		return error_with_cure(error_system(errno, "cannot create %s", path),
				       "name a file in a directory that you can write to with -o");
	if (is_link || fstat(*fd, &opened) || !S_ISFIFO(opened.st_mode) || is_ours(opened.st_uid))
		return NULL;
	file_close(fd);
	return planted(path, opened.st_uid);
}

int file_move(const char *from, const char *to)
{
	struct stat status;

	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
		return 0;
	if (errno != EINVAL)
		return errno;
	/* NFS refuses the flag. */
	if (!lstat(to, &status))
		return EEXIST;
	return rename(from, to) ? errno : 0;
}

const char *file_descriptor_path(int fd, char path[FILE_DESCRIPTOR_PATH_SIZE])
{
	snprintf(path, FILE_DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

struct error *file_open_temporary(int *fd)
{
	const char *chosen = getenv("TMPDIR"), *directory = chosen && *chosen ? chosen : "/tmp";
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/sonde-XXXXXX", directory);
	TRY_ALLOC(!path.failed);
	*fd = mkostemp(path.bytes, O_CLOEXEC);
	if (*fd < 0)
		return error_with_cure(error_system(errno, "cannot make a temporary file in %s", directory),
				       "set TMPDIR to a directory that you can write to");
	unlink(path.bytes);
	return NULL;
}

struct error *file_read_at(int fd, const char *name, void *bytes, size_t size, uint64_t offset, size_t *got)
{
	*got = 0;
	while (*got < size && offset <= INT64_MAX - size) {
		ssize_t count = pread(fd, (char *)bytes + *got, size - *got, (off_t)(offset + *got));

		if (!count)
			break;
		if (count > 0)
			*got += count;
		else if (errno != EINTR)
			return error_system(errno, "cannot read %s", name);
	}
	return NULL;
}

struct error *file_read_all(const char *path, struct buffer *contents)
{
	CLEANUP(file_close) int fd = -1;
	struct stat status = { 0 };

	TRY(open_regular(path, &fd, &status));
	TRY_ALLOC(buffer_reserve(contents, status.st_size));
	for (;;) {
		char *destination = buffer_reserve(contents, 4096);

		TRY_ALLOC(destination);

		ssize_t count = read(fd, destination, contents->capacity - contents->size - 1);

		if (!count)
			return NULL;
		if (count > 0)
			contents->size += count;
		else if (errno != EINTR)
			return error_system(errno, "cannot read %s", path);
	}
}

struct error *file_write(int fd, const char *name, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)bytes + done, size - done);

		if (count >= 0)
			done += count;
		else if (errno != EINTR)
			return error_system(errno, "cannot write %s", name);
	}
	return NULL;
}

uint64_t file_modified_at(const char *path)
{
	struct stat status;

	return path && !stat(path, &status) ? file_modified(&status) : 0;
}

void file_set_modified(int fd, uint64_t nanoseconds)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, timespec_from(nanoseconds) };

	futimens(fd, times);
}

void file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void file_close_if_scarce(int *fd)
{
	enum {
		RESERVE = 64
	};
	struct rlimit limit;

	/* A new descriptor has the lowest number that is free. */
	if (*fd >= 0 && !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)*fd + RESERVE > limit.rlim_cur)
		file_close(fd);
}

DIR *file_list_open_directory(int fd)
{
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory)
		file_close(&fd);
	return directory;
}

DIR *file_list_directory(int base, const char *path)
{
	return file_list_open_directory(openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void file_close_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}
