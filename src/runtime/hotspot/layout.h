/* Where one JVM keeps what a walk reads. */
#pragma once

#include "runtime/attach.h"

/* For what this version's tables do not have. */
#define ABSENT UINT64_MAX

enum {
	WORD = 8,
	HOTSPOT_MAX_HEAPS = 8,
	HOTSPOT_MAX_ENTRIES = 48
};

/* From the VMStructs tables: offsets of fields, sizes of types, and addresses of static fields. */
struct vm_structs {
	struct {
		uint64_t release, description, major;
		uint64_t call_stub_return, interpreter, code_heap, code_heaps, perf_data;
		uint64_t thread_count, first_thread, thread_list;
		uint64_t flags, flag_count, oop_base, oop_shift;
	} statics;
	struct {
		uint64_t size, name, address, origin;
	} flag;
	struct {
		uint64_t length, items;
	} array, thread_list;
	struct {
		uint64_t start, limit, end, codelet_size, codelet_name;
	} queue;
	struct {
		uint64_t memory, map, shift, low, high, block_size, is_used;
	} heap;
	struct {
		uint64_t anchor, state, stack_base, stack_size, next, os_thread, tid;
	} thread;
	struct {
		uint64_t stack_pointer, frame_pointer, program_counter, in_wrapper;
	} anchor;
	struct {
		uint64_t name, size, header_size, frame_size, code_begin, code_end, code_offset, data_offset;
		uint64_t mutable_data, mutable_size, relocation_size;
	} blob;
	struct {
		uint64_t size, method, compile_id, original_pc, stubs;
		uint64_t deopt_begin, deopt_offset, handle_deopt_begin, handle_deopt_offset;
		uint64_t metadata, scopes_begin, scopes_offset, pcs, dependencies, immutable, immutable_size;
	} nmethod;
	struct {
		uint64_t size, offset, scope;
	} pc_desc;
	struct {
		uint64_t constant_part, size, pool, flags, code_size, name, signature;
	} method;
	struct {
		uint64_t size, holder, length, source_file;
	} pool;
	struct {
		uint64_t name, source_file;
	} class;
	struct {
		uint64_t length, text;
	} symbol;
};

struct code_heap {
	uint64_t start, end, map, shift;
};

/*
 * The interpreter's code for entering one kind of method. It builds a frame in steps, and each of these
 * addresses is that of the first instruction after a step. They are 0 in an entry that builds none.
 */
struct method_entry {
	uint64_t start, end;
	uint64_t return_popped, return_pushed, link_pushed; /* on x86-64 */
	uint64_t linked; /* the frame pointer is the new frame's */
	uint64_t sender_stored;
};

/* Addresses of variables that only the full symbol table gives. All are 0 without it. */
struct continuation_symbols {
	uint64_t enter_return, tail, parent, stack_pointer;
	uint64_t bottom, size,
		argument_size; /* a chunk has the first, or in older versions goes by the others */
	uint64_t stack, bad_color, color_shift;
};

struct hotspot_layout {
	struct vm_structs vm;
	uint32_t version; /* 8 and up */
	uint32_t heap_count, entry_count;
	struct code_heap heaps[HOTSPOT_MAX_HEAPS];
	struct method_entry entries[HOTSPOT_MAX_ENTRIES];
	uint64_t interpreter_start, interpreter_end, call_stub_return;
	uint64_t unloaded_classes; /* the address of their count, or 0 */
	uint64_t stub_list; /* the address of its head, or 0 */

	int32_t bytecode_slot, wrapper_slot; /* from the frame pointer of an interpreted and an entry frame */
	uint8_t thread_register, method_register, bytecode_register, sender_register; /* DWARF numbers */

	bool has_exact_lines; /* DebugNonSafepoints is on */
	bool has_compressed_oops;
	uint64_t return_barrier, continuation_entry; /* or 0; the second is an offset in a JavaThread */
	struct continuation_symbols continuation;
};

/* Returns ATTACH_LATER until the tables are filled in. Sets the attachment's `version`. */
enum attach_result vm_structs_read(struct runtime_attachment *attachment, struct hotspot_layout *layout);

/* These fill in their part of the layout, once the JVM has generated its interpreter. */
bool hotspot_find_heaps(struct runtime_memory *memory, struct hotspot_layout *layout);
bool hotspot_find_entries(const struct runtime_attachment *attachment, struct hotspot_layout *layout);
void hotspot_find_continuations(const struct runtime_attachment *attachment, struct hotspot_layout *layout);

/* Whether the text at `address` starts with `prefix`, which may include the NUL. It sets no `failed`. */
bool hotspot_text_starts(struct runtime_memory *memory, uint64_t address, const char *prefix, size_t size);
