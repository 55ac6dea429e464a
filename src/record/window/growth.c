#include "record/window/growth.h"

#include <unistd.h>

#include "base/clock.h"
#include "record/system/proc.h"

enum {
	/*
	 * A table that is loaded at once would only be loaded again, so one check counts this much at most.
	 */
	MAX_STEP = 1 << 20,
	/* The memory may grow by this much, or by this part of what it was at first. */
	FREE_GROWTH = 4 << 20,
	GROWTH_DIVISOR = 4
};

/* Returns 0 if it cannot be read. */
static uint64_t anonymous_memory(void)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char *rest;

	proc_read_file(getpid(), "statm", &text);

	uint64_t resident = strtoull(strchrnul(buffer_text(&text), ' '), &rest, 10);

	return (resident - min_u64(resident, strtoull(rest, NULL, 10))) * sysconf(_SC_PAGESIZE);
}

bool memory_has_outgrown(struct memory_growth *growth, uint64_t held)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	bool is_due = growth->next_check && now >= growth->next_check;

	if (is_due || !growth->next_check)
		growth->next_check = now + SECOND;
	if (!is_due)
		return false;

	uint64_t all = anonymous_memory(), size = all - min_u64(all, held);

	if (!growth->first)
		growth->first = growth->peak = size;
	growth->gained += min_u64(size - min_u64(size, growth->peak), MAX_STEP);
	growth->peak = max_u64(growth->peak, size);
	return growth->gained > max_u64(growth->first / GROWTH_DIVISOR, FREE_GROWTH);
}
