/*
 * Asks for memory ahead of its use. gcc takes a function that only reads and calls __builtin_prefetch() to
 * have no effect, and drops the calls to it. The empty statement of assembly is an effect, so these stay.
 */
#pragma once

static inline void prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}
