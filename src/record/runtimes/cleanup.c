#include "record/runtimes/cleanup.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/jit/process.h"
#include "timeline/object.h"

enum {
	MAX_VIEWS = 64,
	MAX_DUE_DIRECTORIES = 64,
	NANOSECONDS_FOR_A_LOG = 500000000,
	/* File times are coarse. */
	MARGIN_NANOSECONDS = 50000000
};

struct file_view {
	int root_fd, tmp_fd;
};

/* A directory is held only briefly, since a handle keeps its file system from being unmounted. */
struct due_directory {
	int fd;
	uint64_t time;
};

static bool is_same(int a, int b)
{
	struct stat first, second;

	return !fstat(a, &first) && !fstat(b, &second) && file_is_same(&first, &second);
}

int32_t cleanup_add_view(struct cleanup *cleanup, int32_t pid)
{
	struct jit_process process;
	bool is_known = cleanup->views.count == MAX_VIEWS;

	jit_process_open(&process, pid, NULL);
	vector_for_each(view, &cleanup->views)
		is_known |= is_same(view->root_fd, process.root_fd) && is_same(view->tmp_fd, process.tmp_fd);
	if (!is_known && vector_push(&cleanup->views, (struct file_view){ process.root_fd, process.tmp_fd }))
		process.root_fd = process.tmp_fd = -1;
	jit_process_close(&process);
	return process.inner_pid;
}

struct error *cleanup_add_v8_logs(struct cleanup *cleanup, int32_t inner_pid)
{
	TRY_ALLOC(map_put(&cleanup->logging_pids, &inner_pid));
	return NULL;
}

static bool is_new(const struct cleanup *cleanup, int directory, const char *name, struct stat *status)
{
	return !fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW) &&
	       file_modified(status) + MARGIN_NANOSECONDS >= cleanup->since;
}

/* V8 starts a log like "isolate-0x55d0c8-4711-v8.log" for each JavaScript thread when it names its code. */
static bool is_v8_log(const struct cleanup *cleanup, const char *name)
{
	const char *dash =
		text_starts_with(name, "isolate-0x") ? strchr(name + strlen("isolate-"), '-') : NULL;
	char *end;

	if (!dash)
		return false;

	int32_t pid = (int32_t)strtol(dash + 1, &end, 10);

	return !strcmp(end, "-v8.log") && map_get(&cleanup->logging_pids, &pid);
}

static void sweep_v8_logs(const struct cleanup *cleanup, int directory)
{
	CLEANUP(file_close_directory) DIR *listing = file_list_directory(directory, ".");
	struct stat status;

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (is_v8_log(cleanup, entry->d_name) && is_new(cleanup, directory, entry->d_name, &status))
			unlinkat(directory, entry->d_name, 0);
}

/* Sweeps a directory at most once between two calls of cleanup_sweep(). */
static void sweep_v8_logs_once(struct cleanup *cleanup, int directory)
{
	uint32_t known = interner_count(&cleanup->swept_directories);
	struct stat status;

	if (fstat(directory, &status))
		return;

	const uint64_t key[] = { status.st_dev, status.st_ino };

	if (interner_add(&cleanup->swept_directories, key, sizeof(key)) >= known)
		sweep_v8_logs(cleanup, directory);
}

static int open_working_directory(int32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/cwd", pid);
	return open(path, O_PATH | O_CLOEXEC);
}

void cleanup_expect_v8_log(struct cleanup *cleanup, int32_t pid)
{
	struct due_directory directory = { open_working_directory(pid),
					   clock_now(CLOCK_MONOTONIC) + NANOSECONDS_FOR_A_LOG };
	bool is_known = false;

	if (directory.fd < 0)
		return;
	sweep_v8_logs_once(cleanup, directory.fd);
	vector_for_each(due, &cleanup->due_directories)
		if (is_same(due->fd, directory.fd)) {
			due->time = directory.time;
			is_known = true;
		}
	if (is_known || cleanup->due_directories.count == MAX_DUE_DIRECTORIES ||
	    !vector_push(&cleanup->due_directories, directory))
		close(directory.fd);
}

void cleanup_sweep(struct cleanup *cleanup, bool all)
{
	interner_free(&cleanup->swept_directories);
	for (size_t i = cleanup->due_directories.count; i--;) {
		struct due_directory *due = &cleanup->due_directories.items[i];

		if (!all && clock_now(CLOCK_MONOTONIC) < due->time)
			continue;
		sweep_v8_logs(cleanup, due->fd);
		file_close(&due->fd);
		*due = cleanup->due_directories.items[--cleanup->due_directories.count];
	}
}

/* LLVM makes .debug/jit/llvm-IR-jit-DATE-XXXX, and libsonde-jit sonde-jit-XXXXXX. Only empty ones go. */
static void remove_directories(int base, char *path)
{
	static const char *const parents[] = { "jit", ".debug" };

	if (!text_starts_with_any(path_last_part(path), "llvm-IR-jit-", "sonde-jit-"))
		return;
	for (size_t i = 0;
	     !unlinkat(base, path, AT_REMOVEDIR) && i < ARRAY_SIZE(parents) && strchr(path, '/'); i++) {
		*strrchr(path, '/') = '\0';
		if (strcmp(path_last_part(path), parents[i]) != 0)
			return;
	}
}

/* `path` counts from `base`. Returns whether the file was there. */
static bool remove_at(struct cleanup *cleanup, enum runtime_kind kind, const struct followed_source *source,
		      int base, const char *path)
{
	const char *name = path_last_part(path);
	char directory_path[PATH_MAX];
	struct stat status;

	snprintf(directory_path, sizeof(directory_path), "%.*s", (int)(name - path) - (name > path + 1),
		 path);

	CLEANUP(file_close)
	int directory = openat(base, *directory_path ? directory_path : ".", O_PATH | O_CLOEXEC);

	if (kind == RUNTIME_NODE && source->is_dump)
		sweep_v8_logs_once(cleanup, directory);
	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) || status.st_dev != source->device ||
	    status.st_ino != source->inode)
		return false;
	if (!unlinkat(directory, name, 0))
		remove_directories(base, directory_path);
	return true;
}

void cleanup_remove(struct cleanup *cleanup, enum runtime_kind kind, const struct followed_source *source)
{
	if (source->path[0] != '/' || remove_at(cleanup, kind, source, AT_FDCWD, source->path))
		return;
	vector_for_each(view, &cleanup->views)
		if (remove_at(cleanup, kind, source, view->root_fd, source->path + 1) ||
		    (text_starts_with(source->path, "/tmp/") &&
		     remove_at(cleanup, kind, source, view->tmp_fd, source->path + strlen("/tmp/"))))
			return;
}

static void remove_if_new(const struct cleanup *cleanup, int directory, const char *name)
{
	struct stat status;

	if (is_new(cleanup, directory, name, &status))
		unlinkat(directory, name, 0);
}

void cleanup_remove_unseen(struct cleanup *cleanup, enum runtime_kind kind, int32_t pid, unsigned files)
{
	CLEANUP(jit_process_close) struct jit_process process;
	CLEANUP(file_close) int working = open_working_directory(pid);
	char name[PERF_MAP_PATH_SIZE];

	jit_process_open(&process, pid, NULL);
	perf_map_path(process.inner_pid, name);
	if (files & RUNTIME_MAP)
		remove_if_new(cleanup, process.tmp_fd, path_last_part(name));
	snprintf(name, sizeof(name), "jit-%d.dump", process.inner_pid);
	if (files & RUNTIME_DUMP)
		remove_if_new(cleanup, kind == RUNTIME_NODE ? working : process.tmp_fd, name);
	if (kind == RUNTIME_NODE)
		sweep_v8_logs_once(cleanup, working);
}

void cleanup_remove_leftovers(const struct cleanup *cleanup, enum runtime_kind kind, int32_t inner_pid)
{
	char name[32];
	struct stat status;

	vector_for_each(view, &cleanup->views) {
		if (kind == RUNTIME_HOTSPOT)
			snprintf(name, sizeof(name), ".java_pid%d", inner_pid);
		else
			snprintf(name, sizeof(name), "perf-%d.map", inner_pid);
		if (is_new(cleanup, view->tmp_fd, name, &status) && !status.st_size)
			unlinkat(view->tmp_fd, name, 0);
		/* Before version 8, .NET lists its assemblies too. */
		snprintf(name, sizeof(name), "perfinfo-%d.map", inner_pid);
		if (kind == RUNTIME_DOTNET)
			remove_if_new(cleanup, view->tmp_fd, name);
	}
}

void cleanup_free(struct cleanup *cleanup)
{
	vector_for_each(view, &cleanup->views) {
		file_close(&view->root_fd);
		file_close(&view->tmp_fd);
	}
	vector_free(&cleanup->views);
	vector_for_each(due, &cleanup->due_directories)
		file_close(&due->fd);
	vector_free(&cleanup->due_directories);
	map_free(&cleanup->logging_pids);
	interner_free(&cleanup->swept_directories);
}
