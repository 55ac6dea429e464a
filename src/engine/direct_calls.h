/*
 * Which function a frame lies in, and where one function calls another, for a worker that is still placing
 * samples and has no names yet. Each answer is worked out once, so a warm one takes no lock.
 */
#pragma once

#include "engine/binaries.h"
#include "profile/frame.h"

struct worker;

/* Has no padding, so that it can be interned. */
struct function_range {
	const struct object *object;
	const struct jit_function *jit; /* or NULL */
	uint64_t start, end; /* in a binary, as offsets of a frame_key */
};

struct direct_calls {
	uint32_t count; /* 2 stands for more too */
	uint64_t return_offset; /* of the first */
};

/* Starts out zeroed. */
struct direct_call_cache {
	struct interner functions; /* struct function_range */
	u32_vector function_of_frame; /* its id plus 2, so that NO_ID is 1; or 0 */
	MAP(struct direct_calls) sites; /* by the ids of caller and callee */
	struct buffer code;
};

/* Each of these sets `*function` to the worker's id for a function, or to NO_ID. */
MUST_USE struct error *function_of_frame(struct worker *worker, uint32_t frame, uint32_t *function);

/* The target of the direct call that returns to `frame`. */
MUST_USE struct error *function_called_from(struct worker *worker, uint32_t frame, uint32_t *function);

/* The only one of that name, up to any @, in the binary of `neighbour`. It goes by a hash of the name. */
MUST_USE struct error *function_named(struct worker *worker, uint32_t neighbour, const char *name,
				      uint32_t *function);

/* Sets `*name` to "NAME@plt" if the function is a PLT stub, and otherwise to NULL. Accepts NO_ID. */
MUST_USE struct error *function_stub_name(struct worker *worker, uint32_t function, const char **name);

struct function_range function_range(const struct worker *worker, uint32_t function);

/* The direct calls from one function to another. Accepts NO_ID. */
MUST_USE struct error *direct_calls_find(struct worker *worker, uint32_t caller, uint32_t callee,
					 struct direct_calls *sites);

void direct_call_cache_free(struct direct_call_cache *cache);

/* The binary is acquired, and has an image. Sets `*start` to 0 if no function has the name, or several. */
MUST_USE struct error *binary_find_function(struct binary *binary, const char *name, uint64_t *start);
