#include "record/runtimes/litter.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/jit/process.h"

enum {
	MOST_VIEWS = 64,
	MOST_DUE_FOLDERS = 64,
	NANOSECONDS_FOR_A_LOG = 500000000,
	/* File times are coarse. */
	MARGIN_NANOSECONDS = 50000000
};

struct file_view {
	int root_fd, tmp_fd;
};

/* It is held only briefly, since a handle keeps its file system from being unmounted. */
struct due_folder {
	int fd;
	uint64_t time;
};

static bool is_same(int a, int b)
{
	struct stat first, second;

	return !fstat(a, &first) && !fstat(b, &second) && file_is_same(&first, &second);
}

int32_t litter_add_view(struct litter *litter, int32_t pid)
{
	struct jit_process process;
	bool is_known = litter->views.count == MOST_VIEWS;

	jit_process_open(&process, pid, NULL);
	vector_for_each(view, &litter->views)
		is_known |= is_same(view->root_fd, process.root_fd) && is_same(view->tmp_fd, process.tmp_fd);
	if (!is_known && vector_push(&litter->views, (struct file_view){ process.root_fd, process.tmp_fd }))
		process.root_fd = process.tmp_fd = -1;
	jit_process_close(&process);
	return process.inner_pid;
}

struct error *litter_add_v8_logs(struct litter *litter, int32_t inner_pid)
{
	TRY_ALLOC(map_put(&litter->logging_pids, &inner_pid));
	return NULL;
}

static bool is_new(const struct litter *litter, int folder, const char *name, struct stat *status)
{
	return !fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) &&
	       file_modified(status) + MARGIN_NANOSECONDS >= litter->since;
}

/* "isolate-0x55d0c8-4711-v8.log". V8 starts one for each thread of JavaScript whenever it names its code. */
static bool is_v8_log(const struct litter *litter, const char *name)
{
	const char *dash =
		text_starts_with(name, "isolate-0x") ? strchr(name + strlen("isolate-"), '-') : NULL;
	char *end;

	if (!dash)
		return false;

	int32_t pid = (int32_t)strtol(dash + 1, &end, 10);

	return !strcmp(end, "-v8.log") && map_get(&litter->logging_pids, &pid);
}

static void sweep_v8_logs(const struct litter *litter, int folder)
{
	DIR *listing = file_list_folder(folder, ".");
	struct stat status;

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (is_v8_log(litter, entry->d_name) && is_new(litter, folder, entry->d_name, &status))
			unlinkat(folder, entry->d_name, 0);
	closedir(listing);
}

/* Once between two calls of litter_sweep(). */
static void sweep_v8_logs_once(struct litter *litter, int folder)
{
	uint32_t known = interner_count(&litter->swept_folders);
	struct stat status;

	if (fstat(folder, &status))
		return;

	const uint64_t key[] = { status.st_dev, status.st_ino };

	if (interner_add(&litter->swept_folders, key, sizeof(key)) >= known)
		sweep_v8_logs(litter, folder);
}

static int open_working_folder(int32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/cwd", pid);
	return open(path, O_PATH | O_CLOEXEC);
}

void litter_expect_v8_log(struct litter *litter, int32_t pid)
{
	struct due_folder folder = { open_working_folder(pid),
				     clock_now(CLOCK_MONOTONIC) + NANOSECONDS_FOR_A_LOG };
	bool is_known = false;

	if (folder.fd < 0)
		return;
	sweep_v8_logs_once(litter, folder.fd);
	vector_for_each(due, &litter->due_folders)
		if (is_same(due->fd, folder.fd)) {
			due->time = folder.time;
			is_known = true;
		}
	if (is_known || litter->due_folders.count == MOST_DUE_FOLDERS ||
	    !vector_push(&litter->due_folders, folder))
		close(folder.fd);
}

void litter_sweep(struct litter *litter, bool all)
{
	interner_free(&litter->swept_folders);
	for (size_t i = litter->due_folders.count; i--;) {
		struct due_folder *due = &litter->due_folders.items[i];

		if (!all && clock_now(CLOCK_MONOTONIC) < due->time)
			continue;
		sweep_v8_logs(litter, due->fd);
		file_close(&due->fd);
		*due = litter->due_folders.items[--litter->due_folders.count];
	}
}

/* LLVM makes .debug/jit/llvm-IR-jit-DATE-XXXX, and libsonde-jit sonde-jit-XXXXXX. Only empty ones go. */
static void remove_folders(int base, char *path)
{
	static const char *const starts[] = { "llvm-IR-jit-", "sonde-jit-" };
	static const char *const parents[] = { "jit", ".debug" };

	if (!text_starts_with(path_last_part(path), starts[0]) &&
	    !text_starts_with(path_last_part(path), starts[1]))
		return;
	for (size_t i = 0;
	     !unlinkat(base, path, AT_REMOVEDIR) && i < ARRAY_SIZE(parents) && strchr(path, '/'); i++) {
		*strrchr(path, '/') = '\0';
		if (strcmp(path_last_part(path), parents[i]) != 0)
			return;
	}
}

/* `path` counts from `base`. Returns whether the file was there. */
static bool remove_at(struct litter *litter, enum runtime_kind kind, const struct followed_source *source,
		      int base, const char *path)
{
	const char *name = path_last_part(path);
	char folder_path[PATH_MAX];
	struct stat status;

	snprintf(folder_path, sizeof(folder_path), "%.*s", (int)(name - path) - (name > path + 1), path);

	CLEANUP(file_close) int folder = openat(base, *folder_path ? folder_path : ".", O_PATH | O_CLOEXEC);

	if (kind == RUNTIME_NODE && source->is_dump)
		sweep_v8_logs_once(litter, folder);
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || status.st_dev != source->device ||
	    status.st_ino != source->inode)
		return false;
	if (!unlinkat(folder, name, 0))
		remove_folders(base, folder_path);
	return true;
}

void litter_remove(struct litter *litter, enum runtime_kind kind, const struct followed_source *source)
{
	if (source->path[0] != '/' || remove_at(litter, kind, source, AT_FDCWD, source->path))
		return;
	vector_for_each(view, &litter->views)
		if (remove_at(litter, kind, source, view->root_fd, source->path + 1) ||
		    (text_starts_with(source->path, "/tmp/") &&
		     remove_at(litter, kind, source, view->tmp_fd, source->path + strlen("/tmp/"))))
			return;
}

static void remove_if_new(const struct litter *litter, int folder, const char *name)
{
	struct stat status;

	if (is_new(litter, folder, name, &status))
		unlinkat(folder, name, 0);
}

void litter_remove_unseen(struct litter *litter, enum runtime_kind kind, int32_t pid, unsigned files)
{
	CLEANUP(jit_process_close) struct jit_process process;
	CLEANUP(file_close) int working = open_working_folder(pid);
	char name[JIT_MAP_PATH_SIZE];

	jit_process_open(&process, pid, NULL);
	jit_process_map_path(&process, name);
	if (files & RUNTIME_MAP)
		remove_if_new(litter, process.tmp_fd, path_last_part(name));
	snprintf(name, sizeof(name), "jit-%d.dump", process.inner_pid);
	if (files & RUNTIME_DUMP)
		remove_if_new(litter, kind == RUNTIME_NODE ? working : process.tmp_fd, name);
	if (kind == RUNTIME_NODE)
		sweep_v8_logs_once(litter, working);
}

void litter_remove_leftovers(const struct litter *litter, enum runtime_kind kind, int32_t inner_pid)
{
	char name[32];
	struct stat status;

	vector_for_each(view, &litter->views) {
		if (kind == RUNTIME_HOTSPOT)
			snprintf(name, sizeof(name), ".java_pid%d", inner_pid);
		else
			snprintf(name, sizeof(name), "perf-%d.map", inner_pid);
		if (is_new(litter, view->tmp_fd, name, &status) && !status.st_size)
			unlinkat(view->tmp_fd, name, 0);
		/* Before version 8, .NET lists its assemblies too. */
		snprintf(name, sizeof(name), "perfinfo-%d.map", inner_pid);
		if (kind == RUNTIME_DOTNET)
			remove_if_new(litter, view->tmp_fd, name);
	}
}

void litter_free(struct litter *litter)
{
	vector_for_each(view, &litter->views) {
		file_close(&view->root_fd);
		file_close(&view->tmp_fd);
	}
	vector_free(&litter->views);
	vector_for_each(due, &litter->due_folders)
		file_close(&due->fd);
	vector_free(&litter->due_folders);
	map_free(&litter->logging_pids);
	interner_free(&litter->swept_folders);
}
