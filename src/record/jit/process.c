#include "record/jit/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/remote_memory.h"
#include "base/search.h"
#include "base/text.h"
#include "record/system/maps.h"
#include "record/system/process_file.h"
#include "timeline/object.h"

enum {
	PROC_PATH_SIZE = 64,
	START_TIME_FIELD = 20, /* of /proc/PID/stat, counting from after the name */
	REGIONS_LAST_NANOSECONDS = 100000000
};

static void replace_fd(int *fd, int fresh)
{
	if (fresh < 0)
		return;
	file_close(fd);
	*fd = fresh;
}

static bool read_proc_file(const struct jit_process *process, const char *name, struct buffer *text)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", process->proc_fd, name);

	struct error *error = file_read_all(path, text);

	error_destroy(error);
	return !error;
}

/* Reads the first and the last number on a line of /proc/PID/status. */
static bool read_status_line(const char *status, const char *label, uint32_t numbers[2])
{
	char *at = strstr(status, label);

	if (!at)
		return false;
	numbers[0] = numbers[1] = strtoul(at + strlen(label), &at, 10);
	while (*at == '\t')
		numbers[1] = strtoul(at, &at, 10);
	return true;
}

void jit_process_refresh(struct jit_process *process)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	uint32_t pids[2];

	if (process->proc_fd < 0 || !read_proc_file(process, "status", &status))
		return;
	if (read_status_line(buffer_text(&status), "\nNSpid:", pids) && pids[1])
		process->inner_pid = (int32_t)pids[1];
	read_status_line(buffer_text(&status), "\nUid:", process->users);
	replace_fd(&process->root_fd, openat(process->proc_fd, "root", O_PATH | O_CLOEXEC));
	replace_fd(&process->tmp_fd, process_file_locate(process->root_fd, "/tmp"));
	file_close(&process->memory_fd);
}

void jit_process_open(struct jit_process *process, int32_t pid, const struct jit_process *relative)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	*process = (struct jit_process){
		.pid = pid,
		.inner_pid = pid,
		.users = { getuid(), geteuid() },
		.proc_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
		.root_fd = -1,
		.tmp_fd = -1,
		.memory_fd = -1,
		.deleted_map_fd = -1,
	};
	if (relative)
		memcpy(process->users, relative->users, sizeof(process->users));
	jit_process_refresh(process);
	if (process->root_fd >= 0)
		return;
	if (relative) {
		process->root_fd = fcntl(relative->root_fd, F_DUPFD_CLOEXEC, 0);
		process->tmp_fd = fcntl(relative->tmp_fd, F_DUPFD_CLOEXEC, 0);
	} else {
		process->root_fd = open("/", O_PATH | O_CLOEXEC);
		process->tmp_fd = process_file_locate(process->root_fd, "/tmp");
	}
}

size_t jit_process_threads(const struct jit_process *process)
{
	struct stat status;

	/* A directory has two links, and one more for each directory in it. */
	return fstatat(process->proc_fd, "task", &status, 0) || status.st_nlink < 2 ? 0 : status.st_nlink - 2;
}

uint64_t jit_process_start_ticks(const struct jit_process *process)
{
	CLEANUP(buffer_free) struct buffer stat = { 0 };
	const char *at = read_proc_file(process, "stat", &stat) ? strrchr(buffer_text(&stat), ')') : NULL;

	for (int field = 0; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t jit_process_birth(const struct jit_process *process, clockid_t clock)
{
	uint64_t started = jit_process_start_ticks(process) * (SECOND / sysconf(_SC_CLK_TCK)),
		 now = clock_now(clock);

	return started ? now - min_u64(clock_now(CLOCK_BOOTTIME) - started, now) : 0;
}

/*
 * Turns a handle that only names a file into one that reads it, unless opening it could do harm or mislead.
 */
static struct error *open_trusted(const struct jit_process *process, int handle, const char *path, int *fd,
				  struct stat *status)
{
	char link[FILE_DESCRIPTOR_PATH_SIZE];

	*fd = -1;
	if (handle < 0 || fstat(handle, status))
		return error_system(errno, "cannot open %s of process %d", path, process->pid);
	if (!S_ISREG(status->st_mode))
		return error_new(ERROR_FORMAT, "%s of process %d is not a regular file", path, process->pid);
	if (status->st_uid && status->st_uid != process->users[0] && status->st_uid != process->users[1])
		return error_new(ERROR_UNAVAILABLE,
				 "%s belongs to user %u, who is neither root nor the user of process %d",
				 path, status->st_uid, process->pid);
	*fd = open(file_descriptor_path(handle, link), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? error_system(errno, "cannot open %s of process %d", path, process->pid) : NULL;
}

static bool keep_if_mapped(int *handle, int candidate, const struct file_mapping *marker)
{
	char link[FILE_DESCRIPTOR_PATH_SIZE];
	struct stat status;

	*handle = candidate;
	file_descriptor_path(candidate, link);
	/* A record with a build-id has no inode. */
	if (candidate >= 0 && !fstat(candidate, &status) &&
	    (!marker->key.inode || mapped_file_is_inode(&marker->key, link, &status)))
		return true;
	file_close(handle);
	return false;
}

/* A runtime keeps its dump open, also one that has lost its name. */
static bool keep_if_open(int *handle, const struct jit_process *process, const struct file_mapping *marker)
{
	CLEANUP(file_close_directory)
	DIR *directory = marker->key.inode ? file_list_directory(process->proc_fd, "fd") : NULL;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (keep_if_mapped(handle, openat(dirfd(directory), entry->d_name, O_PATH | O_CLOEXEC),
				   marker))
			return true;
	return false;
}

struct error *jit_process_open_dump(const struct jit_process *process, const struct file_mapping *marker,
				    int *fd, struct stat *status)
{
	CLEANUP(file_close) int handle = -1;
	char range[PROC_PATH_SIZE];
	const int flags = O_PATH | O_CLOEXEC;

	snprintf(range, sizeof(range), "map_files/%" PRIx64 "-%" PRIx64, marker->start,
		 marker->start + marker->size);
	/* The first way works even for a deleted file, but takes privilege. */
	if (keep_if_mapped(&handle, openat(process->proc_fd, range, flags), marker) ||
	    keep_if_mapped(&handle, process_file_locate(process->root_fd, marker->path), marker) ||
	    keep_if_mapped(&handle, openat(process->tmp_fd, path_last_part(marker->path), flags), marker) ||
	    keep_if_mapped(&handle, open(marker->path, flags), marker) ||
	    keep_if_open(&handle, process, marker))
		return open_trusted(process, handle, marker->path, fd, status);
	*fd = -1;
	return error_new(ERROR_UNAVAILABLE,
			 "%s of process %d was gone or out of reach before it could be read", marker->path,
			 process->pid);
}

void jit_process_find_deleted_map(struct jit_process *process)
{
	char path[PERF_MAP_PATH_SIZE], ending[2 * PERF_MAP_PATH_SIZE], target[PATH_MAX];
	struct stat status;
	CLEANUP(file_close_directory)
	DIR *directory =
		jit_process_find_map(process, &status) ? NULL : file_list_directory(process->proc_fd, "fd");

	if (!directory)
		return;
	perf_map_path(process->inner_pid, path);
	snprintf(ending, sizeof(ending), "/%s (deleted)", path_last_part(path));
	for (const struct dirent *entry; process->deleted_map_fd < 0 && (entry = readdir(directory));) {
		ssize_t length = readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1);

		target[length > 0 ? length : 0] = '\0';
		if (text_ends_with(target, ending))
			process->deleted_map_fd = openat(dirfd(directory), entry->d_name, O_PATH | O_CLOEXEC);
	}
}

bool jit_process_find_map(const struct jit_process *process, struct stat *status)
{
	char path[PERF_MAP_PATH_SIZE];

	perf_map_path(process->inner_pid, path);
	return !fstatat(process->tmp_fd, path_last_part(path), status, AT_SYMLINK_NOFOLLOW) ||
	       (process->deleted_map_fd >= 0 && !fstat(process->deleted_map_fd, status));
}

struct error *jit_process_open_map(const struct jit_process *process, int *fd, struct stat *status)
{
	char path[PERF_MAP_PATH_SIZE];

	perf_map_path(process->inner_pid, path);

	/* A link could lead to any file of root's. */
	CLEANUP(file_close)
	int handle = openat(process->tmp_fd, path_last_part(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);

	return open_trusted(process, handle < 0 ? process->deleted_map_fd : handle, path, fd, status);
}

static void read_regions(struct jit_process *process)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	struct user_mapping mapping;

	process->regions.count = 0;
	if (!read_proc_file(process, "maps", &maps) || !*buffer_text(&maps))
		return;
	for (char *rest = maps.bytes, *line; (line = strsep(&rest, "\n"));) {
		if (!maps_parse_line(line, &mapping) || !(mapping.protection & (PROT_READ | PROT_EXEC)))
			continue;

		struct memory_region region = { mapping.start, mapping.start + mapping.size,
						mapping.protection & PROT_EXEC };
		struct memory_region *last = process->regions.count ? vector_last(&process->regions) : NULL;

		if (last && last->end == region.start && last->executable && region.executable)
			last->end = region.end;
		else if (!vector_push(&process->regions, region))
			return;
	}
}

static const struct memory_region *find_region(const struct jit_process *process, uint64_t address)
{
	const struct memory_region *regions = process->regions.items;
	size_t begun = search_boundary(i, 0, process->regions.count, regions[i].start <= address);

	return begun && address < regions[begun - 1].end ? &regions[begun - 1] : NULL;
}

/* V8 lists bytecode in its heap as well, and the heap's contents have no place in a recording. */
static bool is_code(struct jit_process *process, uint64_t address, size_t size, uint64_t now)
{
	const struct memory_region *region = find_region(process, address);
	bool is_known =
		region && (region->executable ? size <= region->end - address
					      : now - process->regions_time < REGIONS_LAST_NANOSECONDS);

	if (!is_known && now != process->regions_time) {
		process->regions_time = now;
		read_regions(process);
		region = find_region(process, address);
	}
	return region && region->executable && size <= region->end - address;
}

bool jit_process_read_code(struct jit_process *process, uint64_t address, size_t size, uint64_t now,
			   struct buffer *out)
{
	if (!is_code(process, address, size, now))
		return false;
	/* This handle stays with the memory that it was opened on, whatever becomes of the pid. */
	if (process->memory_fd < 0)
		process->memory_fd = openat(process->proc_fd, "mem", O_RDONLY | O_CLOEXEC);

	char *destination = buffer_reserve(out, size);

	if (!destination ||
	    remote_memory_read(remote_memory_of_file(process->memory_fd), address, destination, size) != size)
		return false;
	out->size += size;
	return true;
}

void jit_process_close(struct jit_process *process)
{
	file_close(&process->proc_fd);
	file_close(&process->root_fd);
	file_close(&process->tmp_fd);
	file_close(&process->memory_fd);
	file_close(&process->deleted_map_fd);
	vector_free(&process->regions);
}
