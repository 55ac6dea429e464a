/*
 * What a reader's own wait for its CPU tells about a sample. The sample's interrupt also wakes the reader,
 * and the thread runs no code of its own until then, however long that or a hypervisor takes.
 *
 *	sample ─── interrupt, hypervisor ─── wake-up ─── the thread may run ─── switch
 *	                                             └── the reader's run delay ──┘
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum wakeup_effect {
	WAKEUP_UNCERTAIN,
	WAKEUP_PROMPT, /* the sample woke the reader, which got the CPU at once */
	WAKEUP_NONE /* a switch soon after the sample was chance */
};

struct wakeup {
	clockid_t clock; /* that of the samples */
	bool is_real_time; /* such a reader never waits for an ordinary thread */
	int schedstat_fd; /* the reader's own, or -1 */
	uint64_t total_delay, total_runs; /* the kernel's sums, as last read */

	/* These are of the last sleep. */
	uint64_t slept, resumed;
	uint64_t delay, runs; /* both 0 if the kernel does not tell */
};

/* The reader calls these itself. */
struct wakeup wakeup_open(clockid_t clock, bool is_pinned, bool is_real_time);
void wakeup_before_sleep(struct wakeup *wakeup);
void wakeup_after_sleep(struct wakeup *wakeup);
void wakeup_close(struct wakeup *wakeup);

/* Takes the times of a sample, and of its thread's leaving the CPU. */
enum wakeup_effect wakeup_effect_of(const struct wakeup *wakeup, uint64_t sampled, uint64_t switched);
