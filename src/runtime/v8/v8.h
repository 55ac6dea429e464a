/*
 * Reads the frames of V8, as Node builds it: with 8-byte pointers, and constants for debuggers.
 *
 *	isolate.h  which isolate runs in this thread    stack.h  its frames, while the thread stands still
 *	code.h     from an address to named code        function.h, script.h  names and lines
 *
 * Two things keep names right while the collector moves objects.
 *
 * A fact's key holds no address of an object, but what V8 itself counts: the script's id, the function's
 * number in it, the compilation's id. So facts survive moves, and never match another object.
 *
 * Code, bytecode and maps move or die only in a full collection. So within an epoch, which is the time
 * between two of those or one of them, an address leads to its fact through the thread's cache, and a warm
 * walk reads nothing but the stack and the isolate. A cold one reads objects after the thread is released,
 * and keeps what it read only if no collection began or ended meanwhile.
 */
#pragma once

#include "runtime/v8/layout.h"
#include "runtime/walk.h"

enum {
	V8_CACHE_SIZE = 8192,
	/* In walks. It bounds the harm if a thread ran on, and its stale stack named code that had died. */
	V8_CACHE_LIFETIME = 4096
};

struct v8_cache_entry {
	uint64_t key;
	uint32_t epoch, walk;
	const void *fact;
};

/* What the walks of one thread hand on to each other. */
struct v8_thread {
	uint64_t identity; /* of the isolate; no other has had it */
	uint64_t collections; /* what `epoch` stands for */
	uint32_t epoch, walk_count;
	/*
	 * The last walk was the first after a full collection. If it came late, its sample was from before
	 * that, and named dead code. So what it cached is dropped too.
	 */
	bool was_new;
	uint64_t builtins; /* where this isolate runs them */
	uint64_t wasm_module; /* the last NativeModule of this epoch, or 0 */
	struct v8_cache_entry cache[V8_CACHE_SIZE];
};

/* As they lie in V8's heap object, but for `state`. */
struct v8_collections {
	uint32_t full_count, count;
	uint32_t unused, state;
	uint64_t random_base;
};

struct v8_walk {
	struct runtime_walk *walk;
	struct runtime_memory *memory;
	const struct v8_layout *layout;
	const struct v8_version *version;
	const struct v8_survey *survey;
	struct v8_thread *thread;
	uint64_t isolate, top;
	struct v8_collections collections;
	bool has_unchecked_reads; /* of objects, since the last v8_is_unmoved() */
};

/* Fails the walk. */
static inline void *v8_fail(struct v8_walk *v8)
{
	v8->memory->failed = true;
	return NULL;
}

/* Reads what may well not be there: 0 if it is not, and the walk goes on. */
static inline uint64_t v8_peek(struct v8_walk *v8, uint64_t address)
{
	return address >> 16 && !(address >> 56) ? memory_peek_u64(v8->memory, address) : 0;
}

/* Neighbouring code has neighbouring entries. */
static inline struct v8_cache_entry *v8_cache_entry(struct v8_walk *v8, uint64_t key)
{
	return &v8->thread->cache[((key >> 5) + hash_u64(key >> 12)) % V8_CACHE_SIZE];
}

static inline const void *v8_cache_find(struct v8_walk *v8, uint64_t key)
{
	const struct v8_cache_entry *entry = v8_cache_entry(v8, key);

	return entry->key == key && entry->epoch == v8->thread->epoch &&
			       v8->thread->walk_count - entry->walk < V8_CACHE_LIFETIME
		       ? entry->fact
		       : NULL;
}

/* An entry that was read across a full collection does no harm, since its epoch is over. */
static inline void v8_cache_add(struct v8_walk *v8, uint64_t key, const void *fact)
{
	*v8_cache_entry(v8, key) =
		(struct v8_cache_entry){ key, v8->thread->epoch, v8->thread->walk_count, fact };
}

enum v8_fact_kind {
	FACT_TOP = 1,
	FACT_SURVEY,
	FACT_BUILTIN,
	FACT_SCRIPT,
	FACT_FUNCTION,
	FACT_INTERPRETED,
	FACT_BYTECODE,
	FACT_CODE,
	FACT_WASM_NAMES
};

struct v8_key {
	uint64_t kind; /* an enum v8_fact_kind */
	uint64_t parts[5];
};

static inline const void *v8_recall(struct v8_walk *v8, const struct v8_key *key)
{
	return walk_recall(v8->walk, key, sizeof(*key));
}

/* Fails the walk if a collection has begun or ended since it did. Returns whether it has not failed. */
bool v8_is_unmoved(struct v8_walk *v8);

/* The same for a full collection, which alone moves or frees old and large objects. */
bool v8_is_old_unmoved(struct v8_walk *v8);

/* Keeps a fact if v8_is_unmoved(). */
static inline const void *v8_remember(struct v8_walk *v8, const struct v8_key *key, const void *value,
				      size_t size)
{
	return v8_is_unmoved(v8) ? walk_remember(v8->walk, key, sizeof(*key), value, size) : NULL;
}
