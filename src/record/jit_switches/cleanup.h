/*
 * Removes the files that JIT compilers wrote because sonde switched them on, once the recording holds them.
 *
 * A file goes only if it is the very one that was stored, so a path that leads elsewhere by now does no harm.
 * A process with mounts of its own may be gone by then, so handles on those are taken while it runs.
 */
#pragma once

#include "record/jit/follower.h"
#include "timeline/jit/compilers.h"

/* The struct starts out zeroed, but for `since`. */
struct cleanup {
	uint64_t since; /* on the wall clock; nothing older is touched */
	VECTOR(struct file_view) views;
};

/* Whether its switch brings a map beside the dump. */
static inline bool cleanup_expects_map(enum jit_compiler compiler)
{
	return compiler == JIT_DOTNET || compiler == JIT_ERLANG;
}

/* Takes note of how a running process sees the file system. Returns the pid by which it knows itself. */
int32_t cleanup_add_view(struct cleanup *cleanup, int32_t pid);

/*
 * Removes a stored file, and the directories that were made for it. `empties` frees the space of a file that
 * its process no longer writes, but may hold open.
 */
void cleanup_remove(const struct cleanup *cleanup, const struct followed_source *source, bool empties);

/* Removes the files of a process that runs on, by name, since they may be newer than the recording. */
void cleanup_remove_unseen(const struct cleanup *cleanup, enum jit_compiler compiler, int32_t pid);

/* Removes what an ended process leaves in its /tmp and no recording needs: an empty map, a JVM's socket. */
void cleanup_remove_leftovers(const struct cleanup *cleanup, enum jit_compiler compiler, int32_t inner_pid);

void cleanup_free(struct cleanup *cleanup);
