/* What runtimes put into the names of their functions besides the name. */
#pragma once

#include "base/arena.h"

/*
 * Splits a name into that of the function, which is the same for all its compilations, and the tier of this
 * one. Without a mark they are `name` itself and NULL. Returns false without memory.
 *
 *	V8      JS:*parse /app/a.js:3:14        JS:parse /app/a.js:3:14   optimized
 *	.NET    void App::Run()[QuickJitted]    void App::Run()           QuickJitted
 *	Erlang  m:f/1-CodeInfoPrologue          m:f/1                     CodeInfoPrologue
 *	Julia   julia_solve_1204                julia_solve               1204
 */
MUST_USE bool jit_name_split(const char *name, struct arena *arena, const char **function, const char **tier);

/*
 * V8 gives baseline and interpreted code the line table of its bytecode, which says nothing about addresses.
 */
bool jit_name_has_bytecode_lines(const char *name);

/* The script in a name from V8, which is not NUL-terminated; NULL for other names. */
const char *jit_name_script(const char *name, size_t *length);

enum jit_frame_role {
	JIT_FRAME_PLAIN,
	/* Erlang's processes return to it, and their stacks end there. */
	JIT_FRAME_ROOT,
	/*
	 * .NET's on-stack replacement goes on below the frame of the first tier. Its frame record has a
	 * return address in that tier, but the frame pointer of that tier's caller.
	 */
	JIT_FRAME_CONTINUATION,
	/* HotSpot generates its interpreter, and reports it as one piece of code. */
	JIT_FRAME_INTERPRETER,
	/* HotSpot reports its room for stubs while that is truly empty. */
	JIT_FRAME_STUB_ROOM
};

enum jit_frame_role jit_name_frame_role(const char *name);
