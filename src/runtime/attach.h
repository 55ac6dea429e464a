/* What a runtime has to go by when it finds the version and the layout of a process. */
#pragma once

#include "arch/arch.h"
#include "runtime/memory.h"
#include "runtime/runtime.h"

enum symbol_scope {
	SYMBOL_EXPORTED, /* this is fast, and works in stripped binaries */
	SYMBOL_LOCAL /* this reads the whole of the full table, if there is one */
};

/* The binary that holds the runtime, as the process has it mapped. */
struct runtime_binary {
	const char *path;
	uint64_t base; /* the address of its ELF header */
	/* Returns the address in the process, or 0. */
	uint64_t (*find)(void *context, const char *name, enum symbol_scope scope);
	void *context;
};

struct runtime_attachment {
	enum arch arch; /* x86-64 or aarch64 */
	struct runtime_memory *memory;
	struct runtime_binary binary;
	bool is_launched; /* by sonde, so that a runtime may ask for `patch` */

	/* The runtime fills in the rest, which starts zeroed at each try. */
	void *layout;
	char version[32]; /* such as "3.13t"; it may stay empty */
	char problem[320]; /* cause and cure; completes "sonde cannot read the frames of NAME VERSION: " */
	char caveat[320]; /* a whole sentence about the result, for the reader of the recording; or empty */
	bool is_starting; /* the recorder sets it where ATTACH_LATER is the answer of a living process */

	/* A byte that the recorder is to write in the process, even with ATTACH_LATER; 0 for no address. */
	struct {
		uint64_t address;
		uint8_t value;
	} patch;
};

static inline uint64_t attach_symbol(const struct runtime_attachment *attachment, const char *name)
{
	return attachment->binary.find(attachment->binary.context, name, SYMBOL_EXPORTED);
}

static inline uint64_t attach_local_symbol(const struct runtime_attachment *attachment, const char *name)
{
	return attachment->binary.find(attachment->binary.context, name, SYMBOL_LOCAL);
}

/*
 * Returns where the binary's code finds a variable that it exports, or 0 if that is not bound yet. A program
 * that refers to a library's variable may get a copy of its own, which the library then uses too.
 */
uint64_t attach_variable(const struct runtime_attachment *attachment, const char *name);

/* These return 0 if the binary has no segment of that PT_ type, or no dynamic entry with that DT_ tag. */
uint64_t attach_segment(const struct runtime_attachment *attachment, uint32_t type);
uint64_t attach_dynamic_value(const struct runtime_attachment *attachment, int64_t tag);

/* Sets `problem`, and returns ATTACH_REFUSED. */
PRINTF_LIKE(2, 3)
enum attach_result attach_refuse(struct runtime_attachment *attachment, const char *format, ...);
