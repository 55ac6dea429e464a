/*
 * Where the watched functions are in one process. An IFUNC is wherever the loader has made a GOT slot point,
 * and a JIT function wherever the perf map or jitdump last put it; both have to be looked for again and
 * again.
 */
#pragma once

#include "format/jitdump.h"
#include "format/perf_map.h"
#include "record/watch/misses.h"
#include "record/watch/names.h"

struct watch_module {
	struct watch_binary *binary;
	const char *path; /* as it is mapped here, which differs among hard links */
	uint64_t start, end, bias;
};

struct jit_place {
	uint32_t name;
	uint64_t address;
};

/* Set `pid`, and zero the rest. */
struct watch_process {
	uint32_t pid;
	bool has_new_code;
	bool has_libc;
	bool has_started; /* it has made a system call from outside the loader */
	bool had_all; /* every name had been found by then */
	bool is_settled; /* every name is in code that stays, so that it need not be held for more */
	bool has_unbound; /* an IFUNC that no slot tells yet */
	bool wants_jit; /* some name is in none of its binaries */
	uint32_t misses; /* a bit for each enum watch_miss */

	VECTOR(struct watch_module) modules;
	u64_vector addresses; /* distinct */

	char *dump_path; /* or NULL */
	struct jitdump_progress dump;
	struct perf_map_progress map;
	VECTOR(struct jit_place) jit_places;
};

/* Brings `addresses` up to date. */
MUST_USE struct error *watch_process_look(struct watch_process *process, struct watch_names *names);

/* Takes the address from which it is making a system call, or 0. */
void watch_process_note_call(struct watch_process *process, uint64_t address);

/* How many of its modules have a watched function. */
size_t watch_process_count_matching(const struct watch_process *process);

/* Whether the last look found that binary at that address. */
bool watch_process_knows(const struct watch_process *process, const struct watch_binary *binary,
			 uint64_t address);

/* Whether it has all the functions that its program had by the end of an earlier start. */
bool watch_process_has_usual_code(const struct watch_process *process);

/* Makes that of a forked child, which is to be freed also after an error. */
MUST_USE struct error *watch_process_copy(struct watch_process *child, uint32_t pid,
					  const struct watch_process *parent);

void watch_process_free(struct watch_process *process);

/* Appends it, unless it is there. */
MUST_USE struct error *watch_add_address(u64_vector *addresses, uint64_t address);
