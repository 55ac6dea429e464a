/* What a native function is to the runtime that its binary holds. */
#pragma once

#include "engine/binaries.h"
#include "runtime/runtime.h"

struct native_function {
	const struct runtime *runtime; /* NULL if the binary holds none, or was not found */
	enum native_role role;
	bool is_named;
};

/* `binary` is that of `object`, which is an OBJECT_BINARY. */
const struct runtime *binary_runtime(struct binary *binary, const struct object *object);

/* Likewise. For a return address, `offset` is that of the byte before it. */
MUST_USE struct error *native_function_at(struct binary *binary, const struct object *object,
					  struct file_offset offset, struct native_function *function);
