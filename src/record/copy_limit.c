#include "record/copy_limit.h"

#include "engine/cures.h"

static uint64_t ring_size(const struct counters *counters)
{
	return counters->rings.items[0].ring.size;
}

bool copy_limit_is_exceeded(const struct counters *counters, const struct sampling *sampling)
{
	vector_for_each(counter, &counters->events)
		if (counter->attr.sample_stack_user >
		    sampling_fit_copy(sampling, &counter->event, &counter->attr, ring_size(counters)))
			return true;
	return false;
}

static enum copy_limit limit_of(const struct counter *counter, const struct sampling *sampling,
				uint64_t ring_size, bool lacks_memory)
{
	uint32_t size = counter->attr.sample_stack_user;
	bool was_cut = size < sampling_wanted_copy(sampling, &counter->event);

	if (was_cut && size == sampling_fit_copy(sampling, &counter->event, &counter->attr, 0))
		return COPY_LIMIT_RATE;
	/* The copy of a call is cut long before the ring buffer is too small, and can simply be asked for. */
	if ((!was_cut || (sampling->hits_in_ring && !lacks_memory)) &&
	    ring_size / 2 >= SAMPLING_MAX_STACK_COPY)
		return COPY_LIMIT_NONE;
	return lacks_memory ? COPY_LIMIT_LOCKED_MEMORY : COPY_LIMIT_RING_SIZE;
}

struct copy_limit_chunk copy_limit_explain(const struct counters *counters, const struct sampling *sampling,
					   bool lacks_memory, bool for_analysis, struct notes *notes)
{
	struct copy_limit_chunk chunk = { COPY_LIMIT_NONE, ring_size(counters) >> 10 };

	vector_for_each(counter, &counters->events) {
		CLEANUP(buffer_free) struct buffer cause = { 0 };
		uint32_t size = counter->attr.sample_stack_user;
		uint32_t wanted = sampling_wanted_copy(sampling, &counter->event);
		enum copy_limit limit = size ? limit_of(counter, sampling, ring_size(counters), lacks_memory)
					     : COPY_LIMIT_NONE;

		if (!limit)
			continue;
		chunk.limit = limit;
		chunk.was_cut = size < wanted;
		/*
		 * Whoever reads the stacks of calls is told if they are short. Many want only the arguments.
		 */
		if (!chunk.was_cut || sampling->hits_in_ring)
			continue;
		cure_explain_copy_limit(chunk, for_analysis, &cause);
		notes_add(notes,
			  "samples copy %u bytes of stack, not %u, so deep stacks may be cut short: %s", size,
			  wanted, buffer_text(&cause));
		notes->failed |= cause.failed;
		break;
	}
	return chunk;
}
