/*
 * A process that runs generated code, as seen through /proc: its own view of the file system, and its memory.
 * Handles are taken early and held, since its mounts may vanish with it and its pid may be given out again.
 */
#pragma once

#include <sys/stat.h>
#include <time.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vector.h"
#include "record/system/mapped_file.h"

struct memory_region {
	uint64_t start, end;
	bool executable;
};

struct jit_process {
	int32_t pid, inner_pid;
	uid_t users[2]; /* real, and for the file system */
	int proc_fd; /* -1 if it was gone before it could be seen; the other handles are then a relative's */
	int root_fd, tmp_fd;
	int memory_fd;
	int deleted_map_fd; /* or -1 */
	VECTOR(struct memory_region) regions; /* those that can be read or run */
	uint64_t regions_time;
};

/* `relative` is the parent of the process, or NULL. A handle that cannot be opened is left out. */
void jit_process_open(struct jit_process *process, int32_t pid, const struct jit_process *relative);

/* Reads again what a running process can change: its user, its mounts and, by exec, its memory. */
void jit_process_refresh(struct jit_process *process);

/* Returns the number of threads, counting an ended main thread that others outlive; 0 once all are gone. */
size_t jit_process_threads(const struct jit_process *process);

/* Returns when the process started, in clock ticks since the boot; 0 if that is not known. */
uint64_t jit_process_start_ticks(const struct jit_process *process);

/* Returns the time at which the process started, or a little earlier; 0 if that is not known. */
uint64_t jit_process_birth(const struct jit_process *process, clockid_t clock);

/* Opens the file behind a marker. `*fd` is -1 after an error. */
MUST_USE struct error *jit_process_open_dump(const struct jit_process *process,
					     const struct file_mapping *marker, int *fd, struct stat *status);

/* Looks among the open files of the process for a map that was removed, as by an earlier recording. */
void jit_process_find_deleted_map(struct jit_process *process);

/* Returns false if nothing is at the map's path, and no deleted map was found. */
bool jit_process_find_map(const struct jit_process *process, struct stat *status);

MUST_USE struct error *jit_process_open_map(const struct jit_process *process, int *fd, struct stat *status);

/*
 * Appends the bytes at `address` if they are code, and returns whether it did. The process is not stopped.
 * What it has mapped is looked up at most once for each value of `now`.
 */
bool jit_process_read_code(struct jit_process *process, uint64_t address, size_t size, uint64_t now,
			   struct buffer *out);

void jit_process_close(struct jit_process *process);
