#include "record/jit_switches/cleanup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/jit/process.h"
#include "timeline/object.h"

enum {
	MAX_VIEWS = 64,
	/* File times are coarse. */
	MARGIN_NANOSECONDS = 50000000
};

struct file_view {
	int root_fd, tmp_fd;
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

static bool is_new(const struct cleanup *cleanup, int directory, const char *name, struct stat *status)
{
	return !fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW) &&
	       file_modified(status) + MARGIN_NANOSECONDS >= cleanup->since;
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

static bool is_source(const struct stat *status, const struct followed_source *source)
{
	return status->st_dev == source->device && status->st_ino == source->inode;
}

static bool empty(const struct followed_source *source, int directory, const char *name)
{
	CLEANUP(file_close) int fd = openat(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	return !fstat(fd, &status) && is_source(&status, source) && status.st_nlink == 1 && !ftruncate(fd, 0);
}

/* `path` counts from `base`. Returns whether the file was there. */
static bool remove_at(const struct followed_source *source, bool empties, int base, const char *path)
{
	const char *name = path_last_part(path);
	char directory_path[PATH_MAX];
	struct stat status;

	snprintf(directory_path, sizeof(directory_path), "%.*s", (int)(name - path) - (name > path + 1),
		 path);

	CLEANUP(file_close)
	int directory = openat(base, *directory_path ? directory_path : ".", O_PATH | O_CLOEXEC);

	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) || !is_source(&status, source))
		return false;
	if (empties)
		empty(source, directory, name);
	if (!unlinkat(directory, name, 0))
		remove_directories(base, directory_path);
	return true;
}

void cleanup_remove(const struct cleanup *cleanup, const struct followed_source *source, bool empties)
{
	if (source->path[0] != '/' || remove_at(source, empties, AT_FDCWD, source->path))
		return;
	vector_for_each(view, &cleanup->views)
		if (remove_at(source, empties, view->root_fd, source->path + 1) ||
		    (text_starts_with(source->path, "/tmp/") &&
		     remove_at(source, empties, view->tmp_fd, source->path + strlen("/tmp/"))))
			return;
}

static void remove_if_new(const struct cleanup *cleanup, int directory, const char *name)
{
	struct stat status;

	if (is_new(cleanup, directory, name, &status))
		unlinkat(directory, name, 0);
}

/* Up to version 8, .NET lists its assemblies too. */
static void remove_assembly_list(const struct cleanup *cleanup, int directory, int32_t inner_pid)
{
	char name[32];

	snprintf(name, sizeof(name), "perfinfo-%d.map", inner_pid);
	remove_if_new(cleanup, directory, name);
}

void cleanup_remove_unseen(const struct cleanup *cleanup, enum jit_compiler compiler, int32_t pid)
{
	CLEANUP(jit_process_close) struct jit_process process;
	char name[PERF_MAP_PATH_SIZE];

	jit_process_open(&process, pid, NULL);
	perf_map_path(process.inner_pid, name);
	if (cleanup_expects_map(compiler))
		remove_if_new(cleanup, process.tmp_fd, path_last_part(name));
	snprintf(name, sizeof(name), "jit-%d.dump", process.inner_pid);
	remove_if_new(cleanup, process.tmp_fd, name);
	if (compiler == JIT_DOTNET)
		remove_assembly_list(cleanup, process.tmp_fd, process.inner_pid);
}

void cleanup_remove_leftovers(const struct cleanup *cleanup, enum jit_compiler compiler, int32_t inner_pid)
{
	char name[32];
	struct stat status;

	vector_for_each(view, &cleanup->views) {
		if (compiler == JIT_HOTSPOT)
			snprintf(name, sizeof(name), ".java_pid%d", inner_pid);
		else
			snprintf(name, sizeof(name), "perf-%d.map", inner_pid);
		if (is_new(cleanup, view->tmp_fd, name, &status) && !status.st_size)
			unlinkat(view->tmp_fd, name, 0);
		if (compiler == JIT_DOTNET)
			remove_assembly_list(cleanup, view->tmp_fd, inner_pid);
	}
}

void cleanup_free(struct cleanup *cleanup)
{
	vector_for_each(view, &cleanup->views) {
		file_close(&view->root_fd);
		file_close(&view->tmp_fd);
	}
	vector_free(&cleanup->views);
}
