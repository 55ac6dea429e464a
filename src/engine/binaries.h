/*
 * The image of each object, opened on first need. An image has one owner at a time, so each comes with a
 * lock.
 */
#pragma once

#include <pthread.h>

#include "timeline/object.h"
#include "unwind/cfi_table.h"

struct hashed_symbol {
	uint64_t hash, start;
};

struct indexed_call {
	uint64_t target, return_address;
};

struct binary {
	pthread_mutex_t lock;
	struct image *image; /* NULL until it is needed */
	struct cfi_table *cfi[2]; /* by enum cfi_kind; likewise */
	MAP(const char *) shown_names; /* by the address of the name that the image gave */
	MAP(struct jit_lines *) jit_lines; /* by the function's address in memory; see engine/jit_detail.h */
	MAP(struct image_symbol *) nameless_functions; /* by their bounds; see engine/function_bounds.h */
	VECTOR(struct hashed_symbol) symbols_by_hash; /* of their names; see function_named() */
	VECTOR(struct indexed_call) calls_by_target; /* see engine/return_sites.h */
	bool has_indexed_calls;
	bool has_sought_runtime;
	const struct runtime *runtime; /* see engine/native_role.h */
	struct arena arena; /* for whatever lasts as long as the object's frames */
};

struct binaries {
	struct image_search search; /* set by the owner; the rest starts zeroed */
	VECTOR(struct binary *) by_object;
};

/* Makes room for objects with ids below `count`. Not while any other call runs. */
MUST_USE struct error *binaries_reserve(struct binaries *binaries, uint32_t count);

/*
 * Locks the object's entry until binary_release(), and opens its image if it is an OBJECT_BINARY.
 * After an error `*binary` is NULL. Safe from any thread.
 */
MUST_USE struct error *binaries_acquire(const struct binaries *binaries, const struct object *object,
					struct binary **binary);

/* Accepts a pointer to NULL. Suits CLEANUP. */
void binary_release(struct binary **binary);

void binaries_free(struct binaries *binaries);
