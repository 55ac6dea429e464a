/*
 * One runtime in one process: its layout, and all that walks have learnt about it. Several threads walk one
 * instance at once. What it holds never changes or moves, and is freed with the last reference. It only
 * grows, so its owner replaces a full one by an empty one.
 */
#pragma once

#include <pthread.h>

#include <sonde/jit.h>

#include "base/interner.h"
#include "runtime/memory.h"
#include "runtime/runtime.h"

enum {
	RUNTIME_THREAD_HINTS = 8
};

/* A function that is interpreted, and so has no address. */
struct runtime_function {
	const char *symbol; /* as it is shown */
	const char *file; /* or NULL */
	uint32_t first_line; /* or 0 */
	bool is_label; /* it is no function, but says what the thread does: "[GIL wait]" */
	bool is_gil_wait; /* a label for the wait for a lock that all interpreted code needs */
	const struct runtime *runtime; /* walk_function() sets this */
};

/* Generated machine code. */
struct runtime_code {
	struct sonde_jit_code code;
	uint64_t number; /* no other code of any instance has the same */
};

struct runtime_thread {
	int32_t tid;
	int32_t inner_tid; /* as the process knows it, in its own namespace; 0 until it is looked up */
	uint64_t robust_list; /* as given to set_robust_list(), so within glibc's struct pthread; or 0 */
	/* For the runtime, from walk to walk. They start as zeros, and may be those of an earlier thread. */
	uint64_t hints[RUNTIME_THREAD_HINTS];
	void *cache; /* see walk_thread_cache() */
	struct memory_habit habit;
	bool is_busy; /* atomic; a walk has it */
	struct runtime_thread *next_spare;
};

typedef MAP(struct runtime_thread *) runtime_threads;

struct runtime_instance {
	const struct runtime *runtime;
	uint64_t number; /* from 1 up, and below 2^32; no other instance has had it */
	size_t references, size, code_count; /* atomic; the second counts bytes */

	pthread_mutex_t lock; /* guards these */
	MAP(const void *) facts;
	runtime_threads threads; /* NULL for one that has ended */
	size_t ended_count; /* since `threads` was last rebuilt */
	struct runtime_thread *spare_threads;
	struct interner texts;
	struct arena arena;

	uint64_t layout[];
};

/* Copies the layout. The caller has the one reference. Returns NULL without memory. */
MUST_USE struct runtime_instance *instance_create(const struct runtime *runtime, const void *layout,
						  uint64_t number);

struct runtime_instance *instance_hold(struct runtime_instance *instance);

/* Accepts NULL. */
void instance_release(struct runtime_instance *instance);

static inline size_t instance_size(const struct runtime_instance *instance)
{
	return __atomic_load_n(&instance->size, __ATOMIC_RELAXED);
}

/* Gives the thread to one walk, until instance_return_thread(). NULL if another has it, or without memory. */
MUST_USE struct runtime_thread *instance_take_thread(struct runtime_instance *instance, int32_t tid);

static inline void instance_return_thread(struct runtime_thread *thread)
{
	__atomic_store_n(&thread->is_busy, false, __ATOMIC_RELEASE);
}

/* Leaves the thread's memory to a later one, since a server may start a thread for each request. */
void instance_end_thread(struct runtime_instance *instance, int32_t tid);

/* The rest is for runtime/facts.c, and needs the lock. Each returns NULL without memory. */
MUST_USE void *instance_copy(struct runtime_instance *instance, const void *bytes, size_t size);
MUST_USE const char *instance_text(struct runtime_instance *instance, const char *text);
