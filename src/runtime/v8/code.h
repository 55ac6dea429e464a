/*
 * From an address to the machine code that V8 made there. Finding code is quick, and may happen while the
 * thread waits. Describing it takes its name, bytes and lines, and happens once.
 */
#pragma once

#include "runtime/v8/v8.h"

enum v8_code_kind {
	CODE_BUILTIN,
	CODE_HANDLER, /* a builtin that carries out one bytecode */
	CODE_INTERPRETER, /* the builtin whose frames are those of interpreted functions */
	CODE_BASELINE,
	CODE_OPTIMIZED,
	CODE_REGEXP,
	CODE_WASM,
	CODE_STUB
};

struct v8_code {
	uint64_t start;
	uint32_t size;
	enum v8_code_kind kind;
	uint64_t object; /* its Code or WasmCode; only until it is described */

	/* The rest comes with the description. */
	const struct runtime_code *described;
	/* A frame of deoptimized code returns to one of these exits, in place of the offset in `returns`. */
	uint32_t first_exit, exit_count, exit_size;
	const uint32_t *returns;
};

/* What a frame says about its code. Any of it may be nonsense. */
struct v8_clues {
	uint64_t frame_pointer;
	uint64_t marker, owner; /* the first two slots: the context or type, and the closure or instance */
	uint64_t owner_register; /* the same before the frame is made; only for the sampled frame */
	uint64_t wasm_register;
};

/* Whether the address is in a builtin. */
bool v8_is_builtin(const struct v8_walk *v8, uint64_t address);

/* Whether it is in the C++ of V8 or Node. */
static inline bool v8_is_native(const struct v8_walk *v8, uint64_t address)
{
	return v8_range_has(v8->layout->binary, address) && !v8_is_builtin(v8, address);
}

/*
 * Returns false if V8 has no code there, which does not fail the walk. Without `clues`, it does not look for
 * WebAssembly, nor into code that is larger than a page of the heap.
 */
bool v8_find_code(struct v8_walk *v8, uint64_t address, const struct v8_clues *clues, struct v8_code *code);

/* Sets the rest of `code`. Of very large code, only the first WALK_MAX_CODE_SIZE bytes are kept. */
MUST_USE bool v8_describe_code(struct v8_walk *v8, uint64_t address, const struct v8_clues *clues,
			       struct v8_code *code);

/* The rest is for the files that know one kind of code. */

static inline uint32_t v8_code_kind_number(struct v8_walk *v8, uint64_t object)
{
	return memory_u32(v8->memory, object - 1 + v8->version->code_flags) & 15;
}

/* The first of an exit's three items in optimized code's DeoptimizationData. */
static inline uint64_t v8_exit_item(const struct v8_walk *v8, uint64_t exit)
{
	return v8->layout->deopt_inlining + 4 + 3 * exit;
}

/* Gives `code` the bytes that it has now, the name and the lines, and keeps it as the fact of `key`. */
const struct v8_code *v8_keep_code(struct v8_walk *v8, const struct v8_key *key, struct v8_code code,
				   struct buffer *name, struct sonde_jit_code lines);

/* For code that has only a name. */
const struct v8_code *v8_keep_named_code(struct v8_walk *v8, const struct v8_code *code, struct buffer *name);

const struct v8_code *v8_builtin_at(struct v8_walk *v8, uint64_t address);
const struct v8_code *v8_describe_baseline(struct v8_walk *v8, const struct v8_code *code,
					   const struct v8_clues *clues);
const struct v8_code *v8_describe_optimized(struct v8_walk *v8, const struct v8_code *code);
const struct v8_code *v8_describe_regexp(struct v8_walk *v8, const struct v8_code *code,
					 const struct v8_clues *clues);
bool v8_find_wasm(struct v8_walk *v8, uint64_t address, const struct v8_clues *clues, struct v8_code *code);
const struct v8_code *v8_describe_wasm(struct v8_walk *v8, const struct v8_code *code);
