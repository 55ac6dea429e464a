/*
 * Whether a function is the user's own: in no runtime, kernel, system library, standard library or
 * dependency. Where the filter names what is own, only that is.
 */
#pragma once

#include "engine/program_names.h"
#include "runtime/runtime.h"

/* `function` is the frame's own, or one that is inlined there. A native one is judged best with its file. */
MUST_USE struct error *own_code_judge(const struct engine *engine, const struct program_names *programs,
				      const struct frame *frame, const struct source_location *function,
				      bool *is_own);

/* Whether the object is a runtime's own binary, and not a program that embeds one. */
MUST_USE struct error *binary_is_runtime(const struct engine *engine, const struct object *object,
					 bool *is_runtime);

/* Whether the frame is native code of a runtime, or one of its stubs. */
MUST_USE struct error *frame_is_of_runtime(const struct engine *engine, const struct frame *frame,
					   bool *is_of_runtime);

/* What a native frame is to the runtime that its binary holds, if any. */
MUST_USE struct error *frame_native_role(const struct engine *engine, const struct frame *frame,
					 enum native_role *role);
