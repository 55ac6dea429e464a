/*
 * Where the watched functions are in one process. An IFUNC is wherever the loader has made a GOT slot point,
 * and a JIT function wherever the perf map, the jitdump or a walk last put it; both have to be looked for
 * again and again.
 */
#pragma once

#include "format/jitdump.h"
#include "format/perf_map.h"
#include "record/breakpoints/breakpoints.h"
#include "record/breakpoints/misses.h"
#include "record/breakpoints/names.h"

struct breakpoint_module {
	struct breakpoint_binary *binary;
	const char *path; /* as it is mapped here, which differs among hard links */
	uint64_t start, end, bias;
};

struct jit_place {
	uint32_t name;
	uint64_t address;
};

/* Set `pid`, and zero the rest. */
struct breakpoint_process {
	uint32_t pid;
	bool has_new_code;
	bool has_libc;
	bool has_started; /* it has made a system call from outside the loader */
	bool had_all; /* every name had been found by then */
	bool is_settled; /* every name is in code that stays, so that it need not be held for more */
	bool has_unbound; /* an IFUNC that no slot tells yet */
	bool wants_jit; /* some name is in none of its binaries */
	uint32_t misses; /* a bit for each enum breakpoint_miss */

	VECTOR(struct breakpoint_module) modules;
	u64_vector addresses; /* distinct */
	u64_vector exits; /* likewise; none unless all fit beside `addresses` */
	bool lacks_exits;
	u64_vector return_sites; /* then, some that are known from the code */
	planned_entries planned; /* those whose types are known, if captures are wanted */

	uint32_t inner_pid; /* as it knows itself; 0 until its map is looked for */
	char *dump_path; /* or NULL */
	struct jitdump_progress dump;
	struct perf_map_progress map;
	VECTOR(struct jit_place) jit_places;
};

/* Brings `addresses` up to date. */
MUST_USE struct error *breakpoint_process_scan(struct breakpoint_process *process,
					       struct breakpoint_names *names);

/* Takes code that a walk has found. It counts from the next scan on. */
MUST_USE struct error *breakpoint_process_take_code(struct breakpoint_process *process,
						    struct breakpoint_names *names,
						    const struct sonde_jit_code *code);

/* Takes the address from which the process is making a system call, or 0. */
void breakpoint_process_note_call(struct breakpoint_process *process, uint64_t address);

/* Returns how many of the process's modules have a watched function. */
size_t breakpoint_process_count_matching(const struct breakpoint_process *process);

/* Returns whether the last scan found that binary at that address. */
bool breakpoint_process_knows(const struct breakpoint_process *process,
			      const struct breakpoint_binary *binary, uint64_t address);

/* Returns whether the process has all the functions that its program had at the end of an earlier start. */
bool breakpoint_process_has_usual_code(const struct breakpoint_process *process);

/* Makes the state of a forked child, which must be freed even after an error. */
MUST_USE struct error *breakpoint_process_copy(struct breakpoint_process *child, uint32_t pid,
					       const struct breakpoint_process *parent);

void breakpoint_process_free(struct breakpoint_process *process);

/* Appends the address, unless the vector has it. */
MUST_USE struct error *breakpoint_add_address(u64_vector *addresses, uint64_t address);
