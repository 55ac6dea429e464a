/*
 * Pairs entries with returns. A call is known by its thread or goroutine, its frame and its return address.
 *
 * - A call that a tail call continues returns from the same frame to the same address, and so is paired.
 * - After an exception or longjmp the frame is reused. The call is then given up as unpaired.
 * - Go moves a stack by a multiple of its smallest size, so only the frame's offset in that is compared.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "format/calls.h"

/* What the pairing needs of one hit. */
struct hit {
	uint64_t time;
	int32_t pid, tid;
	uint64_t ip, stack_pointer;
	uint64_t return_address; /* if this is a function's first or last instruction */
	uint64_t goroutine; /* the register in which Go keeps it */
	uint64_t saved_registers; /* a hash of those that a callee preserves */
};

struct open_call {
	uint64_t start;
	uint64_t resumed; /* if its entry has stopped the thread; else 0 */
	int32_t pid, tid;
	uint32_t function;
	uint64_t entry; /* the runtime address */
	uint64_t frame; /* the stack pointer at the entry */
	uint64_t return_address, saved_registers;
	uint64_t earlier_hits; /* of its owner, up to its entry */
	uint64_t earlier_stopped; /* likewise */
	uint64_t extra_cost; /* of its own watchpoint, beyond that of usual hits */
	bool is_go;
	bool is_admitted; /* any other is tracked only so that its return is not taken for another call's */
	bool lacks_exits; /* it has no breakpoints on its return instructions */
	bool is_lingering; /* its window is over, and its frame has had a watchpoint since */
	bool seems_left; /* the thread was seen above its frame, which may also be another stack */
};

/* Before this time the call cannot have returned. */
static inline uint64_t open_call_runs_from(const struct open_call *call)
{
	return call->resumed ?: call->start;
}

/* A thread or goroutine. */
struct call_owner {
	VECTOR(struct open_call) calls; /* the innermost last */
	uint64_t hits;
	uint64_t stopped; /* for how long its breakpoints have held it */
	int32_t pid;
	bool has_lacked_exits; /* some call of it did, and it has not ended */
};

/* Set `hit_cost`, and zero the rest. */
struct pairing {
	uint64_t hit_cost;
	MAP(struct call_owner) owners;
	VECTOR(struct call) ended; /* the admitted calls, for the caller to take */
	uint64_t now;
	size_t next_compaction;
	bool has_goroutines;
};

/* For every hit, in order of time, before the functions below. */
MUST_USE struct error *pairing_count(struct pairing *pairing, const struct hit *hit);

/* The thread was held at that hit, and has gone on at `time`. */
void pairing_resume(struct pairing *pairing, const struct hit *hit, uint64_t time);

/*
 * The hit is an entry, and `call` has the members from `function` on that the hit does not give. With
 * `may_be_round`, an entry in the frame of an open call is a round of its loop. Sets `*is_call`.
 */
MUST_USE struct error *pairing_enter(struct pairing *pairing, const struct hit *hit, struct open_call call,
				     bool may_be_round, bool *is_call);

/* Returns the innermost open call of the hit's thread or goroutine with that frame and address, or NULL. */
struct open_call *pairing_find(struct pairing *pairing, const struct hit *hit, uint64_t frame,
			       uint64_t return_address);

/* The hit is the return of that call. */
MUST_USE struct error *pairing_end(struct pairing *pairing, const struct hit *hit, struct open_call *call);

/* Gives up the calls of the hit's thread in that frame. */
MUST_USE struct error *pairing_reuse_frame(struct pairing *pairing, const struct hit *hit, uint64_t frame);

/* Returns whether a watchpoint's hit belongs to the entry just before it. */
bool pairing_repeats_entry(struct pairing *pairing, const struct hit *hit);

/* Gives up the calls of a thread; with a `tid` of 0 those of the process, and with a `pid` of 0 all. */
MUST_USE struct error *pairing_give_up(struct pairing *pairing, int32_t pid, int32_t tid);

/* Gives up all calls but the lingering ones. */
MUST_USE struct error *pairing_close_window(struct pairing *pairing);

/* Forgets idle owners once they are many. */
MUST_USE struct error *pairing_compact(struct pairing *pairing);

void pairing_free(struct pairing *pairing);
