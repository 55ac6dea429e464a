/*
 * The interface behind which each runtime is read from the outside.
 *
 *	a binary defines one of `symbols` ─ attach(): version and layout ─ walk(): one thread's frames
 *
 * A runtime sees its process only through runtime/memory.h, so it works on a saved image too. That memory is
 * untrusted. Nothing outside runtime/ knows a runtime by name; runtime/table.c lists them.
 */
#pragma once

#include "base/common.h"

struct runtime_attachment;
struct runtime_library;
struct runtime_walk;

/* A list of fnmatch() patterns or of names, which ends in NULL. */
#define RUNTIME_LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* What a native function of the runtime is for. */
enum native_role {
	ROLE_OTHER,
	ROLE_LOOP, /* it interprets code: each call of it is one segment of a walk */
	ROLE_DISPATCH, /* it only passes a call on */
	ROLE_COLLECTOR,
	ROLE_COMPILER,
	ROLE_COUNT
};

enum attach_result {
	ATTACH_DONE,
	ATTACH_LATER, /* the process has not initialized what the layout is read from */
	ATTACH_REFUSED /* the attachment's `problem` says why */
};

struct runtime {
	const char *name; /* "CPython" */
	const char *language; /* "python", as in JSON; NULL if the runtime cannot be read */
	const char *const *symbols;
	/*
	 * Patterns for the last part of a path. `programs` are the names of commands and libraries which
	 * suggest that a command will run this runtime. Without `symbols`, a binary of such a name holds it.
	 */
	const char *const *programs;
	/* Without `attach`: completes "sonde cannot read NAME's frames; ". */
	const char *advice;
	const struct runtime_library *library; /* NULL without `language` */

	/* The layout is plain data without pointers to sonde's own memory, since forks get a copy. */
	size_t layout_size;
	enum attach_result (*attach)(struct runtime_attachment *attachment);
	/* Returns false if the frames cannot be established. A thread without any is no failure. */
	bool (*walk)(struct runtime_walk *walk);
	bool has_code; /* it generates code, so the functions that walks find belong to their process */

	/* Patterns by role, each of which may be NULL: of raw symbols in its binary, and of thread names. */
	const char *const *functions[ROLE_COUNT];
	const char *const *threads[ROLE_COUNT];
	/* Patterns of the managed functions that only let time pass, though on a futex; or NULL. */
	const char *const *sleeps;
	/* Patterns of the names in its perf map or jitdump that only repeat a frame of the walk; or NULL. */
	const char *const *trampolines;
};

/* In the order in which they are tried. The table ends in NULL. */
extern const struct runtime *const runtime_table[];

struct elf_file;

/* Returns the runtime that a binary holds, or NULL. */
const struct runtime *runtime_in_binary(struct elf_file *file, const char *path);

/* Returns the runtime that a command or library of this name suggests, or NULL. */
const struct runtime *runtime_by_program(const char *name);

enum native_role runtime_role_of_function(const struct runtime *runtime, const char *symbol);

/* These two ask every runtime. */
enum native_role runtime_role_of_thread(const char *name);
bool runtime_is_trampoline(const char *jit_name);
