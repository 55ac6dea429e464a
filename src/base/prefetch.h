/*
 * Asks for memory ahead of its use. gcc takes a function that only reads and calls __builtin_prefetch() to
 * have no effect, and drops the calls to it. The empty statement of assembly is an effect, so these stay.
 */
#pragma once

#include <stddef.h>

static inline void prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}

/* All of up to 128 bytes, and the start of more. `size` must not be 0. */
static inline void prefetch_start(const void *bytes, size_t size)
{
	size_t last = size < 128 ? size - 1 : 127;

	prefetch(bytes);
	prefetch((const char *)bytes + last / 2);
	prefetch((const char *)bytes + last);
}
