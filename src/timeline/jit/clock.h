/*
 * Converts the timestamps (stamps) of a jitdump to the recording's clock.
 *
 *	stamps		recording		by
 *	monotonic	monotonic		nothing
 *	either		any of sonde's		the recorder's clock points, interpolated
 *	counter		perf's own (no -k)	the kernel's TIME_CONV
 *	monotonic	any other		the life of the process, which gives only bounds
 *
 * Writers set the counter flag wrongly, so a dump's clock is the one that puts it within its process's life.
 */
#pragma once

#include "format/jit_chunk.h"
#include "format/metadata.h"

enum dump_clock {
	DUMP_CLOCK_UNDECIDED,
	DUMP_CLOCK_NONE, /* its stamps are of no use */
	DUMP_CLOCK_UNRELATED, /* they run at the recording's rate, from an unknown start */
	DUMP_CLOCK_MONOTONIC,
	DUMP_CLOCK_COUNTER
};

struct counter_conversion {
	uint64_t shift, multiplier, zero; /* `multiplier` is 0 if there is none */
	uint64_t cycles, mask; /* a counter of fewer than 64 bits wraps; else `mask` is 0 */
};

/* Starts out zeroed but for `metadata`. */
struct jit_clocks {
	const struct metadata *metadata;
	VECTOR(struct clock_point_chunk) points; /* rising on all three clocks */
	struct counter_conversion conversion;
};

/* From the body of a TIME_CONV record. */
void jit_clocks_set_conversion(struct jit_clocks *clocks, struct cursor body);

MUST_USE struct error *jit_clocks_add_point(struct jit_clocks *clocks, struct clock_point_chunk point);

bool jit_clocks_can_convert(const struct jit_clocks *clocks, enum dump_clock clock);

/* 0 if it cannot be converted. */
uint64_t jit_clocks_convert(const struct jit_clocks *clocks, enum dump_clock clock, uint64_t stamp);

/* What is known of the time at which a dump got its first function. */
struct dump_evidence {
	enum dump_clock claimed;
	uint64_t first_stamp, header_stamp;
	uint64_t earliest, latest; /* on the recording's clock; `earliest` may be 0 */
	bool latest_is_sure; /* else it is only how far the recording is known to reach */
};

enum dump_clock jit_clocks_judge(const struct jit_clocks *clocks, const struct dump_evidence *evidence);

/* A stamp, and a time on the recording's clock that it is known not to lie beyond. */
struct clock_bound {
	uint64_t stamp, time;
};

/* For DUMP_CLOCK_UNRELATED: the earliest that `stamp` can mean, if `first` is no earlier than its time. */
uint64_t clock_bound_earliest(struct clock_bound first, uint64_t stamp);

/* Likewise the latest, if `last` is no later than its time. */
uint64_t clock_bound_latest(struct clock_bound last, uint64_t stamp);

void jit_clocks_free(struct jit_clocks *clocks);
