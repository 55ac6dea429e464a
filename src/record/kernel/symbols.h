/*
 * Puts the kernel's sampled symbols into the recording. The kernel takes 60 ms and more to print kallsyms, in
 * which the ring buffers could overflow, so a thread reads it. Names come from the same code that a reader
 * uses.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "record/kernel/kernel.h"

/* A zeroed struct is ready. */
struct kernel_symbols {
	struct image_shared *shared;
	kernel_parts batch; /* whose images the thread opens; not empty while there is a thread */
	pthread_t thread;
	atomic_bool is_done;
};

/*
 * Appends chunks with the symbols of the addresses that the parts have gained. Unless `waits` is set, a part
 * whose symbols are still being read is left for a later call.
 */
MUST_USE struct error *kernel_symbols_keep(struct kernel_symbols *symbols, const kernel_parts *parts,
					   bool waits, struct buffer *out);

/* This must come before the parts are freed. */
void kernel_symbols_free(struct kernel_symbols *symbols);
