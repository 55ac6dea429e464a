/*
 * Where the watched functions are in one process. An IFUNC is wherever the loader has made a GOT slot point,
 * and a JIT function wherever the perf map or jitdump last put it; both have to be looked for again and
 * again.
 */
#pragma once

#include "format/jitdump.h"
#include "format/perf_map.h"
#include "record/watch/names.h"
#include "record/watch/slots.h"

struct watch_module {
	struct watch_binary *binary;
	uint64_t start, end, bias;
};

struct jit_place {
	uint32_t name;
	uint64_t address;
};

/* Set `pid`, and zero the rest. */
struct watch_process {
	uint32_t pid;
	bool has_new_code, is_leaving;
	bool has_libc;
	bool has_started; /* it has made a system call from outside the loader */
	bool had_all; /* every name had been found by then */
	bool is_settled; /* every name is in code that stays, so that it need not be held for more */
	bool has_loops; /* an entry is the head of a loop, and the jumps back to it have no breakpoints */
	bool has_unbound; /* an IFUNC that no slot tells yet */
	bool wants_jit; /* some name is in none of its binaries */
	bool was_late; /* a function may have been called before it was found */

	VECTOR(struct watch_module) modules;
	u64_vector addresses; /* distinct */
	struct watch_slot slots[WATCH_SLOTS];

	char *dump_path; /* or NULL */
	struct jitdump_progress dump;
	struct perf_map_progress map;
	VECTOR(struct jit_place) jit_places;
};

/* Brings `addresses` up to date. */
MUST_USE struct error *watch_process_look(struct watch_process *process, struct watch_names *names);

/* Takes the address from which it is making a system call, or 0. */
void watch_process_note_call(struct watch_process *process, uint64_t address);

/* Leaves it as it is after an exec. */
void watch_process_reset(struct watch_process *process, struct slot_maker *maker);
