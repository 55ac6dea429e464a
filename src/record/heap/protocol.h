/*
 * What the preloaded library (agents/heap/) and the recorder share. The library lies in a directory whose
 * name is a secret, and finds the rest from its own path:
 *
 *	PLATFORM/libsonde-heap.so
 *	control     a struct heap_control, which every process maps
 *	socket      each process sends one datagram there, with the memfd of its struct heap_ring
 *
 * A process keeps no descriptor. What it has written to its ring survives it, however it ends. The recorder
 * trusts nothing that it reads there. All members that change are atomic.
 */
#pragma once

#include <stdint.h>

#define HEAP_LIBRARY "libsonde-heap.so"
#define HEAP_CONTROL "control"
#define HEAP_SOCKET "socket"

enum {
	HEAP_RING_SIZE = 4 << 20,
	HEAP_MAX_COPY = 60 << 10, /* of the stack */
	HEAP_MAX_MANAGED_COPY = 44 << 10, /* which leaves a sample room for managed frames */
	HEAP_MAX_WALKERS = 1024
};

/* See agents/heap/budget.c. */
struct heap_budget {
	uint64_t updated;
	uint64_t interval, coarseness, large_debt;
};

struct heap_control {
	int32_t clock;
	uint32_t walker_count;
	uint64_t fixed_interval; /* or 0 */
	uint32_t is_paused, is_over;
	uint32_t is_stalled; /* a process has waited for the recorder in vain, so that none waits again */
	uint32_t lost_processes; /* that could not send their rings */
	uint32_t has_harmful_filter; /* see agents/heap/seccomp.c */

	/* These are futexes, which a process adds 1 to: for a pass, and for a walk on its CPU. */
	_Alignas(64) uint32_t alarm;
	uint32_t walks[HEAP_MAX_WALKERS];

	_Alignas(64) struct heap_budget budget;
};

enum heap_message_kind {
	HEAP_MESSAGE_PADDING, /* up to the end of the ring; it has only the first two members */
	HEAP_MESSAGE_MALLOC, /* these two are a struct heap_allocation */
	HEAP_MESSAGE_MMAP,
	HEAP_MESSAGE_FREE, /* of a block, or of a range within a mapping */
	HEAP_MESSAGE_DISOWN /* likewise, of what the process has from its parent */
};

struct heap_message {
	uint32_t length; /* in bytes, with all that follows; a multiple of 8 */
	uint32_t kind;
	uint64_t time;
	uint64_t address, size;
	/* For an allocation, the bytes that it stands for. For a free, what its call site has allocated while
	 * it was live, itself included; or 0. */
	uint64_t weight;
	uint64_t allocated; /* for a free: the time of the allocation, which no other has */
};

/* The state of the function that called the allocator. */
struct heap_caller {
	uint64_t return_address, stack_pointer, frame_pointer;
};

/* The copy of the stack follows, and then any return addresses that frame pointers lead to. */
struct heap_allocation {
	struct heap_message message;
	struct heap_caller caller;
	int32_t tid; /* as the thread knows it */
	uint16_t cpu;
	uint16_t is_whole : 1; /* the copy ends where the stack does */
	uint16_t chain_count : 15;
};

static inline uint32_t heap_copy_size(const struct heap_allocation *allocation)
{
	return allocation->message.length - sizeof(*allocation) - allocation->chain_count * sizeof(uint64_t);
}

/* The low bits of a ring's `request`. The others count the requests. */
enum {
	HEAP_WALK_IDLE,
	HEAP_WALK_WANTED,
	HEAP_WALK_BEGUN,
	HEAP_WALK_STATE = 3
};

struct heap_ring {
	/* The process sets these before it sends the ring. The ids are those of its own namespace. */
	uint64_t since; /* for a fork, a time just before it */
	uint64_t connected;
	int32_t pid, parent_pid;
	uint32_t has_own_malloc;

	/* The process writes these. The positions count bytes, and never wrap. */
	_Alignas(64) uint64_t head;
	uint64_t lost_bytes; /* the weight of the samples that did not fit */
	uint64_t lost_frees;
	uint32_t has_raised_alarm; /* the recorder clears it */

	/* A futex. While a walk is wanted or begun, the thread of the allocation at `head` stands still. */
	uint32_t request;

	/* The recorder writes these. */
	_Alignas(64) uint64_t tail;
	uint64_t settled; /* the start of the last pass that has updated `has_frames` */
	uint32_t has_frames; /* the process has a runtime that can be walked */

	_Alignas(64) uint8_t data[HEAP_RING_SIZE];
};
