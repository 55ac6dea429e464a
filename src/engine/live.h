/*
 * What a recorder can learn from a process that still runs, and a reader of its recording cannot: the
 * instructions of JIT code that no dump has described yet, and binaries that their path does not lead to.
 *
 * A process may be gone by the time that its last samples are unwound. So the start of each piece of sealed
 * code (anonymous, executable and not writable, as CPython's trampolines) is copied when it is mapped.
 *
 * Zeroed, it is empty and ready. Any number of threads may read while none takes note of a mapping.
 */
#pragma once

#include "engine/binaries.h"
#include "timeline/space.h"
#include "unwind/unwind.h"

enum {
	CODE_COPY_SIZE = 64 << 10,
	CODE_COPIES = 128
};

struct code_copy {
	int32_t pid;
	uint64_t time, start, size;
	uint8_t *bytes; /* room for CODE_COPY_SIZE, or NULL */
};

struct live {
	struct code_copy copies[CODE_COPIES]; /* a new one replaces the oldest */
	uint64_t count;
};

MUST_USE struct error *live_note_mapping(struct live *live, const struct mmap_record *mmap, uint64_t time);

/* Fills in the bytes around an address, if they can be had. */
void live_view_code(const struct live *live, const struct space *space, struct runtime_address at,
		    uint64_t time, struct code_view *view);

/*
 * Gives an acquired binary whose file was not found the one that the process maps at `at`, if that is the
 * recorded build: it may be deleted, a memfd, or in another mount namespace.
 */
MUST_USE struct error *live_find_binary(const struct image_search *search, const struct space *space,
					struct runtime_address at, uint64_t time, struct binary *binary);

void live_free(struct live *live);
