/*
 * Where CRuby keeps what a walk reads. The names are those of its vm_core.h, method.h and internal/class.h.
 * All of it holds for both 64-bit architectures. What depends on the size of a mutex is measured in the
 * process.
 */
#pragma once

#include "runtime/attach.h"

/* Offsets that are the same in all versions. */
enum {
	VM_SELF = 0,
	VM_RACTORS = 8,
	VM_MAIN_RACTOR = 32,
	VM_MAIN_THREAD = 40,
	RACTOR_RUNNING_BEFORE_NODE = 48, /* threads.running_ec, counted back from vmlr_node */
	LIST_PREVIOUS = 8,
	THREAD_RACTOR = 24, /* a thread starts with its node in the Ractor's list */
	THREAD_VM = 32,
	THREAD_NATIVE = 40,

	CONTEXT_STACK = 0,
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,
	CONTEXT_TAG = 24,
	CONTEXT_THREAD = 48,
	TAG_BUFFER = 16,

	FRAME_PC = 0,
	FRAME_ISEQ = 16,
	FRAME_ENV = 32, /* jit_return is a frame's last word */

	ISEQ_BODY = 16,
	BODY_TYPE = 0,
	BODY_SIZE = 4,
	BODY_CODE = 8,
	BODY_PATH = 64,
	BODY_BASE_LABEL = 72,
	BODY_LABEL = 80,
	BODY_FIRST_LINE = 88,

	OBJECT_CLASS = 8,
	DATA_POINTER = 32,
	ENTRY_DEFINITION = 16,
	ENTRY_OWNER = 32,
	DEFINITION_ISEQ = 8,
	DEFINITION_ID = 32,
	DEFINITION_SERIAL = 40
};

/* The word that an environment pointer points to. */
enum {
	MAGIC_MASK = 0x7fff0001,
	MAGIC_METHOD = 0x11110001,
	MAGIC_BLOCK = 0x22220001,
	MAGIC_CLASS = 0x33330001,
	MAGIC_TOP = 0x44440001,
	MAGIC_CFUNC = 0x55550001,
	MAGIC_IFUNC = 0x66660001,
	MAGIC_EVAL = 0x77770001,
	MAGIC_RESCUE = 0x78880001,
	MAGIC_DUMMY = 0x79990001,
	ENV_IS_LOCAL = 0x2,
	ENV_FINISHES = 0x20 /* the interpreter's loop returns when this frame does */
};

enum ruby_class_names {
	NAMES_IN_TABLE, /* hidden instance variables, in a hash table */
	NAMES_BY_SHAPE, /* the same, in an array that the class's shape describes */
	NAMES_IN_CLASS
};

struct ruby_version {
	char series[8]; /* how its releases' numbers start */
	uint8_t frame_size;
	uint8_t context_machine_stack; /* its start; the size is two words on */
	uint8_t thread_context, thread_ready_node;
	uint8_t thread_tid, native_tid; /* one of them is 0 */
	/* Only where the node serves two lists: it is in the GVL's while the function after this lock is
	 * null. */
	uint8_t thread_interrupt_lock;
	uint8_t body_instructions, body_parent; /* insns_info; parent_iseq, which local_iseq follows */
	uint8_t class_path, class_attached; /* for NAMES_IN_CLASS */
	uint8_t last_operator; /* IDs up to this one are their own serial numbers */
	uint16_t singleton_flag;
	enum ruby_class_names class_names;
	bool has_fixed_slots; /* embedded lengths are in the flags, and the first line is a Fixnum */
	/* YJIT maps all of its memory at once, and fills it with invalid instructions */
	bool has_filled_code;
};

struct ruby_layout {
	struct ruby_version version;
	uint64_t start, end; /* of the binary */
	uint64_t vm;
	uint64_t ids; /* the variable that holds the array of all IDs' names */
	uint64_t shapes; /* for NAMES_BY_SHAPE */
	uint64_t zjit_entry; /* the variable that points to ZJIT's first code, or 0 */
	uint32_t ractor_threads, ractor_node;
	uint32_t path_serial, attached_serial; /* of the IDs __classpath__ and __attached__ */
};

/* What walks remember. Each key starts with one of these, as a word. */
enum ruby_fact {
	FACT_FUNCTION,
	FACT_PLACE,
	FACT_CODE_END
};

/* The meaning of a thread's hints. */
enum {
	HINT_THREAD,
	HINT_TID, /* as Ruby has it, which after a fork is not always the true one */
	HINT_MISSED_AT, /* a stack pointer that was on no Ruby thread's stack */
	HINT_MISSES,
	HINT_LOOP, /* where the tags of the interpreter's loop resume */
	HINT_CODE_START,
	HINT_CODE_REACHED
};

/* Returns NULL for a version that sonde does not know. */
const struct ruby_version *ruby_version_find(const char *release);

enum attach_result ruby_attach(struct runtime_attachment *attachment);

static inline bool ruby_is_in_binary(const struct ruby_layout *layout, uint64_t address)
{
	return address >= layout->start && address < layout->end;
}
