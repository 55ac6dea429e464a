/*
 * Where V8 keeps things. Most of it comes from the `v8dbg_` constants that Node exports for debuggers; what
 * those leave out is data by version. Offsets count from an object's untagged address.
 */
#pragma once

#include "runtime/attach.h"

/* What no constant gives. */
struct v8_version {
	uint8_t node; /* the release of Node that has it */
	uint8_t major, minor;

	/* In the isolate. A `top` of 0 says that ThreadLocalTop follows tables whose size varies. */
	uint16_t top; /* ThreadLocalTop's pointer to its isolate */
	int16_t exit_frame, outermost_entry; /* counted from `top` */
	uint16_t fast_call_frame, fast_call_address;
	uint8_t gc_state; /* how far before the count of full collections */
	bool entry_saves_fast_call;

	uint8_t builtin_entry_size; /* in the embedded blob's table */
	uint8_t code_data, code_positions, code_flags, code_size;
	uint8_t code_start; /* 0 where the instructions follow the Code object itself */
	uint8_t regexp_kind;
	uint8_t bytecode_positions;
	uint8_t script_flags;
	bool has_plain_scope_flags; /* they are no Smi, and the start position has a fixed place */
	bool has_unsigned_offsets; /* in source position tables */

	/* How V8's own log spells names. */
	bool names_column, marks_context, marks_osr;
	char regexp_mark; /* or 0 */

	struct {
		uint16_t wire_bytes, code_tree; /* in a NativeModule */
		uint8_t size, index, flags, tier_shift; /* in a WasmCode */
	} wasm;

	/* Where Maglev's code has no table of positions. */
	struct {
		uint8_t safepoint_count; /* in the header of the safepoints */
		char operand_counts[48]; /* a digit for each operation of a translation */
	} maglev;
};

struct v8_types {
	int32_t function, shared, scope, script, bytecode, code, instructions, debug_info;
	int32_t shared_wrapper, code_wrapper, regexp, fixed_array, regexp_data;
	int32_t wasm_instance, wasm_module;
};

struct v8_range {
	uint64_t start, end;
};

static inline bool v8_range_has(struct v8_range range, uint64_t address)
{
	return address - range.start < range.end - range.start;
}

struct v8_layout {
	struct v8_version version;
	struct v8_range binary, writable;
	bool is_relocated; /* its tables of pointers are in `writable` too */
	struct v8_types types; /* -1 for those that this version lacks */

	int32_t function_shared;
	int32_t shared_name, shared_script, shared_flags;
	int32_t scope_variables; /* an index, like the next four */
	int32_t deopt_literals, deopt_id, deopt_shared, deopt_inlining;
	int32_t bytecode_start, code_header, baseline_kind;
	int32_t wasm_marker, wasm_native_module;
};

enum attach_result v8_attach(struct runtime_attachment *attachment);
