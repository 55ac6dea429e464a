/*
 * A distinct place in code. However many samples and stacks hold it, and in however many processes, it is
 * symbolized once.
 */
#pragma once

#include "timeline/jit/index.h"

/* Has no padding, so that it can be interned. */
struct frame_key {
	const struct object *object; /* NULL where nothing was mapped */
	const struct jit_function *jit; /* or NULL */
	/* In the JIT function; else in the object (see `has_file_offsets`); else the address. */
	uint64_t offset;
	uint16_t mode; /* PERF_RECORD_MISC_KERNEL, _USER and so on */
	uint16_t is_return; /* a return address: its function and line are those of the byte before it */
	uint16_t executable; /* its mapping was */
	uint16_t has_jit_names; /* in JIT memory that no function claims: the process has a dump or a map */
};

/* Why a frame has no name. */
enum unnamed {
	UNNAMED_NOT, /* it has one */
	UNNAMED_UNMAPPED,
	UNNAMED_OTHER_MACHINE, /* a guest or the hypervisor */
	UNNAMED_NOT_CODE,
	UNNAMED_NO_JIT_NAMES,
	UNNAMED_JIT_GAP,
	UNNAMED_BINARY_MISSING,
	UNNAMED_BINARY_CHANGED,
	UNNAMED_BINARY_UNREADABLE,
	UNNAMED_STRIPPED,
	UNNAMED_NO_SYMBOL,
	UNNAMED_COUNT
};

/* A function and a line in it. */
struct source_location {
	const char *symbol; /* demangled; or NULL */
	const char *file; /* or NULL */
	uint32_t line; /* or 0 */
};

enum code_kind {
	CODE_NATIVE,
	CODE_KERNEL,
	CODE_JIT,
	CODE_INTERPRETED, /* it has a function and a line, but no address */
	CODE_LABEL /* it is no function, but says what a runtime's thread does: "[GIL wait]" */
};

struct frame {
	struct frame_key key;
	uint32_t id; /* dense, but in an order that depends on the threads' timing */
	enum unnamed unnamed;

	/* The ELF symbol or JIT function. With inlined calls, its line is that of the outermost call. */
	struct source_location location;
	/* The symbol less the mark of a JIT tier, so that tiers add up; see frame_is_nameless(); or NULL. */
	const char *function;
	const char *tier; /* such as "baseline"; or NULL */
	uint64_t symbol_start; /* tells apart two symbols of one name in an object; 0 for JIT code */
	uint64_t symbol_offset; /* of the address as recorded */
	struct elf_address address; /* likewise as recorded, if the binary was found; else the key's offset */

	const struct source_location *inlined; /* the functions inlined at this place, innermost first */
	uint32_t inlined_count;
	enum code_kind kind : 8;
	bool is_inlined; /* in `host` */
	const char *language; /* of a managed frame, as in JSON: "python"; else NULL */
	/* If a frame filter split it off a frame with inlined calls, that frame; else NULL. */
	const struct frame *host;
	uint64_t inlined_start; /* with `is_inlined`, in place of `symbol_start`; see profile/namesakes.h */

	uint64_t samples; /* that were taken here */
};

#define UNKNOWN_NAME "[unknown]"

/* The innermost source line. */
static inline const struct source_location *frame_innermost(const struct frame *frame)
{
	return frame->inlined_count ? &frame->inlined[0] : &frame->location;
}

/* Whether its function is known by its bounds alone. `function` is then "OBJECT+0xSTART". */
static inline bool frame_is_nameless(const struct frame *frame)
{
	return frame->function && !frame->location.symbol;
}

static inline bool frame_has_address(const struct frame *frame)
{
	return frame->kind != CODE_INTERPRETED && frame->kind != CODE_LABEL;
}

/* A label in brackets says what the thread does. Any other names a built-in function, whose time is its
 * caller's. */
static inline bool frame_is_activity(const struct frame *frame)
{
	return frame->kind == CODE_LABEL && frame->function[0] == '[';
}

/*
 * The kind of its function. Where a runtime both interprets and compiles, a function is one row and one box,
 * so it counts as JIT code however it ran. Its object then has the name of its process's JIT code.
 */
static inline enum code_kind frame_shown_kind(const struct frame *frame)
{
	return frame->kind == CODE_INTERPRETED &&
			       strcmp(frame->key.object->name, frame->key.object->path) != 0
		       ? CODE_JIT
		       : frame->kind;
}

static inline const char *frame_symbol(const struct frame *frame)
{
	return frame->location.symbol ? frame->location.symbol : UNKNOWN_NAME;
}

/* What stands for the object of a frame that has none. */
static inline const char *frame_no_object_(const struct frame *frame)
{
	return frame->kind == CODE_LABEL ? frame->function : UNKNOWN_NAME;
}

/* The object's short name, as in `report`. */
static inline const char *frame_object_name(const struct frame *frame)
{
	return frame->key.object ? frame->key.object->name : frame_no_object_(frame);
}

/* The object's whole path, as in `script`. */
static inline const char *frame_object_path(const struct frame *frame)
{
	return frame->key.object ? frame->key.object->path : frame_no_object_(frame);
}
