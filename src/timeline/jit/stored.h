/* Reads the chunks in which sonde's recorder stores jitdumps and perf maps, in the order of the file. */
#pragma once

#include "base/interner.h"
#include "format/jit_chunk.h"

struct jit_sources;

/* The latest process with a pid. */
struct followed_process {
	uint64_t first_begun, last_begun;
	uint64_t ended; /* 0 while more may come */
	bool has_user;
	uint32_t user;
	VECTOR(struct jit_source *) sources;
};

typedef VECTOR(int32_t) pid_list;

/* Zeroed, it is empty and ready. */
struct jit_stored {
	bool is_promised; /* see CHUNK_JIT_FOLLOWED */
	MAP(struct followed_process) processes;
	pid_list running; /* may still hold some that have ended */
	MAP(pid_list) outer_pids; /* by the pid in a namespace */
	VECTOR(struct jit_source *) by_number;
	MAP(struct jit_source *) observed; /* by pid */
	struct jit_codec codec;
	struct buffer lines;
	uint64_t packed, unpacked;
};

/* Takes a chunk for which chunk_is_about_jit() holds. A damaged one is a note. */
MUST_USE struct error *jit_stored_take(struct jit_sources *sources, const struct chunk *chunk);

/* The time from which functions may still come, since dumps lag behind the code; or UINT64_MAX. */
uint64_t jit_stored_first_unsettled(struct jit_stored *stored);

void jit_stored_free(struct jit_stored *stored);
