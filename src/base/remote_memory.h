/*
 * Reads the memory of another process, which is neither stopped nor changed. A user of a `struct
 * remote_memory` does not know where the bytes come from, so any function can supply them.
 */
#pragma once

#include <sys/types.h>

#include "base/common.h"

struct remote_range {
	uint64_t address, size;
};

struct remote_memory {
	/* Returns the number of bytes that were read before the first unreadable one, or -1 for none. */
	ssize_t (*read)(intptr_t source, uint64_t address, void *bytes, size_t size);
	intptr_t source; /* a number or a pointer, as `read` needs */
	/* Likewise for several ranges at once. It may be NULL. */
	ssize_t (*gather)(intptr_t source, const struct remote_range *ranges, size_t count, void *bytes);
};

/* Reads from whichever task has that id at the time. It needs no descriptor. */
struct remote_memory remote_memory_of_task(int32_t tid);

/*
 * Reads through an open /proc/PID/mem, which stays the caller's. That file keeps to the address space that it
 * was opened on, and also shows code that is mapped without read access.
 */
struct remote_memory remote_memory_of_file(int fd);

/* Returns the number of bytes that were read before the first unreadable one. */
static inline size_t remote_memory_read(struct remote_memory memory, uint64_t address, void *bytes,
					size_t size)
{
	ssize_t count = memory.read(memory.source, address, bytes, size);

	return count < 0 ? 0 : count;
}

/* Likewise for up to 1024 ranges, whose bytes follow each other in `bytes`. */
size_t remote_memory_gather(struct remote_memory memory, const struct remote_range *ranges, size_t count,
			    void *bytes);
