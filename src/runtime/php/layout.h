/* Where the Zend engine keeps things. The names are those of its headers, and the offsets are for 64 bits. */
#pragma once

#include "runtime/attach.h"

/* These are the same from 8.0 to 8.5. */
enum {
	EG_SYMTABLE_CACHE_LIMIT = 288, /* it holds its own address once a request has begun */
	CG_FUNCTION_TABLE = 56,

	EX_OPLINE = 0,
	EX_RETURN_VALUE = 16, /* of a generator's frame, the generator */
	EX_FUNC = 24,
	EX_THIS = 32,
	EX_CALL_INFO = 40,
	EX_PREV = 48,
	CALL_CODE = 1 << 16, /* it runs a file or an eval() */
	CALL_TOP = 1 << 17, /* C code made the call */
	CALL_GENERATOR = 1 << 24,

	FUNCTION_TYPE = 0,
	FUNCTION_FLAGS = 4,
	FUNCTION_NAME = 8,
	FUNCTION_SCOPE = 16,
	TYPE_INTERNAL = 1,
	TYPE_USER = 2,
	TYPE_EVAL = 4,
	ACC_TRAMPOLINE = 1 << 18,
	ACC_CLOSURE = 1 << 22,
	ACC_FAKE_CLOSURE = 1 << 23,

	OP_EXTENDED_VALUE = 20,
	OP_LINE = 24,
	OP_CODE = 28,
	OP_SIZE = 32,
	OP_FRAMELESS_FIRST = 204,
	OP_FRAMELESS_LAST = 207,

	CLASS_NAME = 8,
	GENERATOR_EXECUTE_DATA = 56,
	GENERATOR_PARENT = 152, /* the generator that it yields from */

	STRING_TYPE = 4,
	STRING_LENGTH = 16,
	STRING_TEXT = 24,
	IS_STRING = 6,

	TABLE_BUCKETS = 16,
	TABLE_USED = 24,
	BUCKET_KEY = 24,
	BUCKET_SIZE = 32,

	MODULE_API = 4,
	MODULE_ZTS = 9,
	MODULE_FUNCTIONS = 40,
	MODULE_VERSION = 88,
	MODULE_HANDLE = 144,
};

struct php_offsets {
	uint32_t api; /* ZEND_MODULE_API_NO, which changes with the layout */
	uint16_t function_table, current_execute_data; /* in zend_executor_globals */
	uint16_t last, opcodes, filename, line_start; /* in zend_op_array */
	uint16_t module; /* in zend_internal_function */
	uint16_t execute_fake; /* in zend_generator */
};

struct php_range {
	uint64_t start, size;
};

static inline bool php_range_has(struct php_range range, uint64_t address)
{
	return address - range.start < range.size;
}

/* The functions that call execute_ex(). */
enum php_entry {
	ENTRY_SCRIPT,
	ENTRY_CALLBACK,
	ENTRY_GENERATOR,
	ENTRY_COUNT
};

/* The native frame of execute_ex(), in bytes from the slot that has its return address. */
struct php_loop_frame {
	uint32_t above; /* up to its caller's stack pointer; 0 if the frame is not known */
	uint32_t below; /* down to its own; on x86-64 only */
	uint32_t frame_pointer; /* down to the caller's frame pointer */
};

enum php_opline {
	OPLINE_IN_REGISTER, /* the hybrid VM, which GCC builds */
	OPLINE_IN_FRAME,
	OPLINE_UNKNOWN
};

struct php_layout {
	struct php_offsets at;
	enum php_opline opline;
	uint64_t executor_globals, module_registry;
	uint64_t loader_debug; /* the loader's struct r_debug; 0 in a library */
	uint64_t execute_hook; /* zend_execute_ex, which debuggers replace */
	uint64_t frameless_functions, shared_globals; /* each 0 in a version that does not export it */

	struct php_range loop, entries[ENTRY_COUNT]; /* empty if they are not known */
	struct php_loop_frame loop_frame;
};

enum attach_result php_attach(struct runtime_attachment *attachment);

/* Returns the zend_module_entry of that name in lower case, or 0. */
uint64_t php_find_module(struct runtime_memory *memory, uint64_t registry, const char *name);

/* Appends a zend_string, up to its first NUL and at most `max` bytes. Returns false if it is none. */
bool php_append_string(struct runtime_memory *memory, uint64_t string, size_t max, struct buffer *out);
