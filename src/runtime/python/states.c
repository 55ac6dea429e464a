#include "runtime/python/states.h"

#include "base/hash.h"
#include "runtime/libc_thread.h"
#include "runtime/python/layout.h"

enum {
	MAX_INTERPRETERS = 1024,
	/* Ids start again, unnoticed, when a program finalizes Python and initializes it anew. */
	SEARCHES_UNTIL_FULL = 1024
};

struct hints {
	uint64_t states[PYTHON_MAX_STATES]; /* ends at the first 0 */
	uint64_t searched_id; /* the main interpreter's states up to this id have been searched */
	uint64_t oldest_id; /* of the thread's states there; or 0 */
	uint64_t subinterpreters; /* a hash of the starts of their lists when they were searched */
	uint64_t search_count;
};

_Static_assert(sizeof(struct hints) <= RUNTIME_THREAD_HINTS * sizeof(uint64_t), "too many hints");

struct search {
	struct runtime_walk *walk;
	struct runtime_memory *memory;
	const struct python_offsets *offsets;
	struct python_states *states;
	struct hints hints;
};

static bool has_frames(const struct search *search, uint64_t state)
{
	const struct python_offsets *offsets = search->offsets;

	if (offsets->state.frame)
		return memory_u64(search->memory, state + offsets->state.frame);
	return memory_u64(search->memory, memory_u64(search->memory, state + offsets->state.cframe) +
						  offsets->cframe.current_frame);
}

static bool add_state(struct python_states *states, uint64_t state)
{
	for (size_t i = 0; i < states->count; i++)
		if (states->addresses[i] == state)
			return true;
	if (states->count == PYTHON_MAX_STATES)
		return false;
	states->addresses[states->count++] = state;
	return true;
}

/* A state that was freed may look as it did, but its list no longer leads to it. */
static bool is_still_own(const struct search *search, uint64_t state)
{
	struct runtime_memory *memory = search->memory;
	uint64_t newer = memory_u64(memory, state + PYTHON_STATE_PREV);
	uint64_t link = newer ? newer + PYTHON_STATE_NEXT
			      : memory_u64(memory, state + PYTHON_STATE_INTERP) +
					search->offsets->interpreter.threads_head;
	bool is_own =
		libc_thread_is(search->walk, memory_u64(memory, state + search->offsets->state.thread_id)) &&
		memory_u64(memory, link) == state && !memory->failed;

	memory->failed = false;
	return is_own;
}

static void take_hinted_states(struct search *search)
{
	struct hints *hints = &search->hints;

	for (size_t i = 0; i < PYTHON_MAX_STATES && hints->states[i]; i++) {
		if (is_still_own(search, hints->states[i])) {
			add_state(search->states, hints->states[i]);
			continue;
		}
		hints->searched_id = min_u64(hints->searched_id, hints->oldest_id - 1);
		hints->oldest_id = hints->subinterpreters = 0;
	}
}

enum list_result {
	LIST_BROKEN,
	LIST_PENDING, /* a state in it may yet become the thread's */
	LIST_SETTLED
};

/*
 * Searches the states with an id above `*searched_id`, and raises that. A new thread's state is made by its
 * parent, and has no pthread or the parent's until the thread starts. The states of other threads are read
 * past the cache, so that later walks do not fetch them.
 */
static enum list_result search_list(struct search *search, uint64_t interpreter, bool is_main,
				    uint64_t *searched_id)
{
	const struct python_offsets *offsets = search->offsets;
	uint64_t state = memory_u64(search->memory, interpreter + offsets->interpreter.threads_head);
	uint64_t settled_id = state ? memory_u64(search->memory, state + offsets->state.id) : 0;
	uint64_t id = UINT64_MAX, newest_id = settled_id;
	uint8_t bytes[PYTHON_MAX_STATE_SIZE];

	for (; state && newest_id > *searched_id; state = load_u64(bytes + PYTHON_STATE_NEXT, false)) {
		if (!memory_read_uncached(search->memory, state, bytes, offsets->state.id + 8) ||
		    load_u64(bytes + PYTHON_STATE_INTERP, false) != interpreter ||
		    load_u64(bytes + offsets->state.id, false) >= id)
			return LIST_BROKEN;
		id = load_u64(bytes + offsets->state.id, false);
		if (id <= *searched_id)
			break;

		uint64_t pthread = load_u64(bytes + offsets->state.thread_id, false);
		bool is_bound = pthread && load_u32(bytes + offsets->state.gilstate_counter, false);

		settled_id = is_bound ? settled_id : id - 1;
		if (!libc_thread_is(search->walk, pthread) || (!is_bound && !has_frames(search, state)))
			continue;
		if (!add_state(search->states, state))
			return LIST_BROKEN;
		if (is_main)
			search->hints.oldest_id = min_u64(search->hints.oldest_id - 1, id - 1) + 1;
		if (is_main && has_frames(search, state))
			return LIST_PENDING;
	}
	*searched_id = max_u64(*searched_id, settled_id);
	return settled_id == newest_id ? LIST_SETTLED : LIST_PENDING;
}

/* While one of the thread's states has frames, no other state of that interpreter is looked for. */
static bool search_main(struct search *search, uint64_t interpreter)
{
	for (size_t i = 0; i < search->states->count; i++) {
		uint64_t state = search->states->addresses[i];

		if (memory_u64(search->memory, state + PYTHON_STATE_INTERP) == interpreter &&
		    has_frames(search, state))
			return true;
	}
	if (++search->hints.search_count % SEARCHES_UNTIL_FULL == 0)
		search->hints.searched_id = 0;
	return search_list(search, interpreter, true, &search->hints.searched_id) != LIST_BROKEN;
}

static uint64_t next_interpreter(const struct search *search, uint64_t interpreter)
{
	return memory_u64(search->memory, interpreter + search->offsets->interpreter.next);
}

static bool search_subinterpreters(struct search *search, uint64_t first, uint64_t last, uint64_t hash)
{
	bool is_settled = true;

	if (hash == search->hints.subinterpreters)
		return true;
	for (uint64_t at = first; at != last && !search->memory->failed; at = next_interpreter(search, at)) {
		enum list_result result = search_list(search, at, false, &(uint64_t){ 0 });

		if (result == LIST_BROKEN)
			return false;
		is_settled &= result == LIST_SETTLED;
	}
	search->hints.subinterpreters = is_settled ? hash : 0;
	return true;
}

/*
 * Up to 3.12, any thread that runs code in a subinterpreter may borrow the state of the thread that made it.
 * Such a state belongs to the thread on whose stack its loop runs.
 */
static bool settle_borrowed_states(struct search *search, uint64_t first, uint64_t last)
{
	struct python_states *states = search->states, hinted = *states;
	uint32_t cframe = search->offsets->state.cframe;

	if (first == last || !cframe || !search->walk->thread->robust_list)
		return true;
	states->count = 0;
	for (uint64_t at = first; at != last && !search->memory->failed; at = next_interpreter(search, at)) {
		uint64_t state = memory_u64(search->memory, at + search->offsets->interpreter.threads_head);

		if (state &&
		    libc_thread_has_on_stack(search->walk, memory_u64(search->memory, state + cframe)) &&
		    !add_state(states, state))
			return false;
	}
	for (size_t i = 0; i < hinted.count; i++) {
		uint64_t state = hinted.addresses[i];
		bool is_lent =
			memory_u64(search->memory, state + PYTHON_STATE_INTERP) != last &&
			!libc_thread_has_on_stack(search->walk, memory_u64(search->memory, state + cframe));

		if (!is_lent && !add_state(states, state))
			return false;
	}
	return true;
}

/* The main interpreter calls the others, which is all that orders frames without anchors. */
static void put_main_last(const struct search *search, uint64_t interpreter)
{
	uint64_t *states = search->states->addresses;

	for (size_t i = 1; i < search->states->count; i++) {
		uint64_t state = states[i - 1];

		if (memory_u64(search->memory, state + PYTHON_STATE_INTERP) == interpreter) {
			states[i - 1] = states[i];
			states[i] = state;
		}
	}
}

/* Returns the main interpreter, which is the last. `hash` changes with each new state of the others. */
static uint64_t find_main(const struct search *search, uint64_t interpreter, uint64_t *hash)
{
	for (size_t i = 0; i < MAX_INTERPRETERS && !search->memory->failed; i++) {
		uint64_t next = next_interpreter(search, interpreter);

		if (!next)
			return interpreter;

		uint64_t state =
			memory_u64(search->memory, interpreter + search->offsets->interpreter.threads_head);

		*hash = hash_pair(hash_pair(*hash, state),
				  state ? memory_u64(search->memory, state + search->offsets->state.id) : 0);
		interpreter = next;
	}
	return 0;
}

bool python_find_states(struct runtime_walk *walk, struct python_states *states)
{
	const struct python_layout *layout = walk->layout;
	struct search search = { walk, &walk->memory, &layout->offsets, states };
	uint64_t first =
		memory_u64(&walk->memory, layout->runtime + layout->offsets.runtime.interpreters_head);
	uint64_t hash = 0, last = first ? find_main(&search, first, &hash) : 0;

	states->count = 0;
	memcpy(&search.hints, walk->thread->hints, sizeof(search.hints));
	memset(walk->thread->hints, 0, sizeof(walk->thread->hints));
	if (!last || walk->memory.failed)
		return !first;
	take_hinted_states(&search);
	if (!search_subinterpreters(&search, first, last, hash) || !search_main(&search, last) ||
	    walk->memory.failed)
		return false;
	memset(search.hints.states, 0, sizeof(search.hints.states));
	memcpy(search.hints.states, states->addresses, states->count * sizeof(uint64_t));
	memcpy(walk->thread->hints, &search.hints, sizeof(search.hints));
	put_main_last(&search, last);
	return settle_borrowed_states(&search, first, last);
}
