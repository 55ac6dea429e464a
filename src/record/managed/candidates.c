#include "record/managed/candidates.h"

/* These are nanoseconds from a sample to the switch. */
enum {
	/* A reader that has not preempted the thread by then may have let it run on. */
	MAX_LIKELY_DELAY = 50000,
	/* The interrupt itself takes longer for each descriptor; see record/managed/ring_groups.h. */
	DELAY_PER_DESCRIPTOR = 300,
	/*
	 * A prompt reader comes before any user code, but a long system call or a hypervisor can delay it.
	 */
	MAX_CERTAIN_DELAY = 10000000
};

/* Where the first words of a sample and of a switch are. */
enum {
	SAMPLE_ID = 0,
	SAMPLE_TASK = 2,
	SAMPLE_TIME,
	SWITCH_TASK = 0,
	SWITCH_TIME,
	HEAD_WORDS = 4
};

struct record_head {
	struct perf_event_header header;
	uint64_t words[HEAD_WORDS];
};

static void note_switch(struct candidates *candidates, const struct record_head *head)
{
	int32_t tid = (int32_t)(head->words[SWITCH_TASK] >> 32);
	size_t kept = 0;

	for (size_t i = 0; i < candidates->count; i++) {
		struct candidate *candidate = &candidates->items[i];

		if (candidate->tid == tid && !(head->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
			continue;
		if (candidate->tid == tid && !candidate->switched) {
			candidate->switched = head->words[SWITCH_TIME];
			candidate->was_preempted = head->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		}
		candidates->items[kept++] = *candidate;
	}
	candidates->count = kept;
}

static void note_sample(struct candidates *candidates, const struct record_head *head, uint64_t position)
{
	if (candidates->count == MAX_CANDIDATES)
		memmove(candidates->items, candidates->items + 1,
			--candidates->count * sizeof(*candidates->items));
	candidates->items[candidates->count++] =
		(struct candidate){ position,
				    head->words[SAMPLE_ID],
				    head->words[SAMPLE_TIME],
				    (int32_t)head->words[SAMPLE_TASK],
				    (int32_t)(head->words[SAMPLE_TASK] >> 32),
				    head->header };
}

/* What the drain has passed may be overwritten, and what was read of that is dropped. */
void candidates_find(struct candidates *candidates, const struct event_sets *sets, const struct ring *ring,
		     uint64_t *position)
{
	struct record_head head;

	candidates->count = 0;
	if (!ring_still_holds(ring, *position))
		*position = ring_tail(ring);
	for (uint64_t end = ring_head(ring); *position < end; *position += head.header.size) {
		ring_peek(ring, *position, &head, sizeof(head));
		if (head.header.size < RECORD_HEADER_SIZE || !ring_still_holds(ring, *position)) {
			candidates->count = 0;
			*position = end;
			return;
		}
		if (head.header.type == PERF_RECORD_SAMPLE &&
		    !event_sets_own_event(sets, head.words[SAMPLE_ID]))
			note_sample(candidates, &head, *position);
		else if (head.header.type == PERF_RECORD_SWITCH)
			note_switch(candidates, &head);
		else if (head.header.type == PERF_RECORD_LOST)
			candidates->count = 0;
	}
}

/* A thread that left the CPU by itself has run on, unless it was in the kernel already. */
bool candidate_stopped_in_time(const struct candidate *candidate, const struct sample *sample, uint32_t load,
			       enum wakeup_effect effect)
{
	uint64_t delay = candidate->switched - candidate->time;
	bool is_likely = delay <= MAX_LIKELY_DELAY + (uint64_t)DELAY_PER_DESCRIPTOR * load;

	if (event_is_off_cpu(sample->event))
		return !candidate->was_preempted;
	if (!candidate->was_preempted)
		return sample->mode != PERF_RECORD_MISC_USER && is_likely;
	return effect == WAKEUP_PROMPT ? delay <= MAX_CERTAIN_DELAY : is_likely && effect != WAKEUP_NONE;
}
