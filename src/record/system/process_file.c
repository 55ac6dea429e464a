#include "record/system/process_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

int process_file_locate(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd >= 0 || errno == ENOENT ? fd : openat(root_fd, path + 1, O_PATH | O_CLOEXEC);
}

static bool is_open_to(const struct stat *file, const struct stat *task)
{
	return geteuid() || !task->st_uid || file->st_uid == task->st_uid || (file->st_mode & S_IROTH) ||
	       (file->st_gid == task->st_gid && (file->st_mode & S_IRGRP));
}

bool process_file_read(int32_t tid, const char *path, size_t max_size, struct buffer *out)
{
	char name[FILE_DESCRIPTOR_PATH_SIZE];
	struct stat task, file;
	size_t got = 0;

	snprintf(name, sizeof(name), "/proc/%d", tid);

	CLEANUP(file_close) int task_fd = open(name, O_PATH | O_CLOEXEC);
	CLEANUP(file_close) int root_fd = openat(task_fd, "root", O_PATH | O_CLOEXEC);
	CLEANUP(file_close)
	int place_fd = root_fd < 0 || *path != '/' ? -1 : process_file_locate(root_fd, path);
	CLEANUP(file_close) int fd = -1;

	if (place_fd < 0 || fstat(task_fd, &task))
		return false;

	struct error *error = file_open_regular(file_descriptor_path(place_fd, name), &fd, &file);
	char *room = error || (uint64_t)file.st_size > max_size || !is_open_to(&file, &task)
			     ? NULL
			     : buffer_reserve(out, file.st_size);

	if (room)
		error = file_read_at(fd, path, room, file.st_size, 0, &got);
	out->size += got;
	error_destroy(error);
	return room && got == (size_t)file.st_size;
}
