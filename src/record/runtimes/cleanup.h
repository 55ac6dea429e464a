/*
 * Removes the files that runtimes wrote because sonde switched them on, once the recording holds them.
 *
 * A file goes only if it is the very one that was stored, so a path that leads elsewhere by now does no harm.
 * A process with mounts of its own may be gone by then, so handles on those are taken while it runs.
 *
 * V8 writes into the working directory, where the command itself would see the files, pack them or trip over
 * them. So those go at once: V8 and the recorder hold them open.
 */
#pragma once

#include <time.h>

#include "base/interner.h"
#include "record/jit/follower.h"
#include "timeline/jit/runtime_kinds.h"

/* The struct starts out zeroed, but for `since`. */
struct cleanup {
	uint64_t since; /* on the wall clock; nothing older is touched */
	VECTOR(struct file_view) views;
	MAP(bool) logging_pids; /* of V8s whose logs go, as they know them */
	struct interner swept_directories;
	VECTOR(struct due_directory) due_directories;
};

/* Takes note of how a running process sees the file system. Returns the pid by which it knows itself. */
int32_t cleanup_add_view(struct cleanup *cleanup, int32_t pid);

/* Says that sonde caused the logs of this V8. This must come before any cleanup_remove(). */
MUST_USE struct error *cleanup_add_v8_logs(struct cleanup *cleanup, int32_t inner_pid);

/* A new thread of this V8 may be a worker, which starts a log in what is the working directory by now. */
void cleanup_expect_v8_log(struct cleanup *cleanup, int32_t pid);

/* Removes the expected logs that have had time to appear, or with `all` does not wait for that. */
void cleanup_sweep(struct cleanup *cleanup, bool all);

/* Removes a stored file, and what the runtime makes beside or around it. */
void cleanup_remove(struct cleanup *cleanup, enum runtime_kind kind, const struct followed_source *source);

/* Removes the `files` of a process that runs on, by name, since they may be newer than the recording. */
void cleanup_remove_unseen(struct cleanup *cleanup, enum runtime_kind kind, int32_t pid, unsigned files);

/* Removes what an ended process leaves in its /tmp and no recording needs: an empty map, a JVM's socket. */
void cleanup_remove_leftovers(const struct cleanup *cleanup, enum runtime_kind kind, int32_t inner_pid);

void cleanup_free(struct cleanup *cleanup);
