#include "timeline/jit/clock.h"

#include <time.h>

#include "base/clock.h"
#include "base/search.h"

enum {
	/* NTP changes the rate of a clock by at most 500 parts in a million. */
	SLEW_DIVISOR = 2000
};

void jit_clocks_set_conversion(struct jit_clocks *clocks, struct cursor body)
{
	struct counter_conversion conversion = { .shift = cursor_u64(&body) };

	conversion.multiplier = cursor_u64(&body);
	conversion.zero = cursor_u64(&body);
	if (body.overrun || conversion.shift >= 64)
		return;

	/* Older versions of perf end the record here. */
	uint64_t cycles = cursor_u64(&body), mask = cursor_u64(&body);
	const uint8_t *has_zero = cursor_bytes(&body, 1), *is_short = cursor_bytes(&body, 1);

	if (!body.overrun && !*has_zero)
		return;
	if (!body.overrun && *is_short) {
		conversion.cycles = cycles;
		conversion.mask = mask;
	}
	clocks->conversion = conversion;
}

static bool is_later(const struct clock_point_chunk *point, const struct clock_point_chunk *last)
{
	return point->time > last->time && point->monotonic > last->monotonic &&
	       (point->counter > last->counter || !last->counter);
}

struct error *jit_clocks_add_point(struct jit_clocks *clocks, struct clock_point_chunk point)
{
	if (!clocks->points.count || is_later(&point, vector_last(&clocks->points)))
		TRY_ALLOC(vector_push(&clocks->points, point));
	return NULL;
}

static uint64_t reading(const struct clock_point_chunk *point, enum dump_clock clock)
{
	return clock == DUMP_CLOCK_COUNTER ? point->counter : point->monotonic;
}

static bool has_points(const struct jit_clocks *clocks, enum dump_clock clock)
{
	return clocks->points.count >= 2 && reading(clocks->points.items, clock);
}

static bool is_recordings_clock(const struct jit_clocks *clocks, enum dump_clock clock)
{
	const struct perf_event_attr *attr = &clocks->metadata->events.items[0]->attr;

	return clock == DUMP_CLOCK_MONOTONIC && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

bool jit_clocks_can_convert(const struct jit_clocks *clocks, enum dump_clock clock)
{
	if (clock < DUMP_CLOCK_MONOTONIC || !metadata_is_timed(clocks->metadata))
		return false;
	/* TIME_CONV leads to the kernel's own clock, even in a recording on another. */
	return is_recordings_clock(clocks, clock) || has_points(clocks, clock) ||
	       (clock == DUMP_CLOCK_COUNTER && clocks->conversion.multiplier &&
		!clocks->metadata->events.items[0]->attr.use_clockid);
}

static uint64_t interpolate(const struct jit_clocks *clocks, enum dump_clock clock, uint64_t stamp)
{
	const struct clock_point_chunk *points = clocks->points.items;
	size_t next = search_boundary(i, 1, clocks->points.count, reading(&points[i], clock) < stamp);

	/* Past the last point, the longest span gives the best rate. */
	bool is_past = next == clocks->points.count;
	const struct clock_point_chunk *from = &points[is_past ? 0 : next - 1], *to = &points[next - is_past];
	double rate = (double)(to->time - from->time) / (double)(reading(to, clock) - reading(from, clock));
	uint64_t known = reading(to, clock);
	double distance = rate * (double)(is_past ? stamp - known : known - stamp);
	uint64_t step = distance < (double)INT64_MAX ? (uint64_t)distance : INT64_MAX;

	return is_past ? saturating_add(to->time, step) : to->time - min_u64(step, to->time);
}

/* As the comment on `time_zero` in linux/perf_event.h has it. The sums are meant to wrap. */
static uint64_t scale(const struct counter_conversion *conversion, uint64_t cycles)
{
	if (conversion->mask)
		cycles = conversion->cycles + ((cycles - conversion->cycles) & conversion->mask);

	uint64_t whole = cycles >> conversion->shift, rest = cycles - (whole << conversion->shift);

	return conversion->zero + whole * conversion->multiplier +
	       (rest * conversion->multiplier >> conversion->shift);
}

uint64_t jit_clocks_convert(const struct jit_clocks *clocks, enum dump_clock clock, uint64_t stamp)
{
	if (!jit_clocks_can_convert(clocks, clock))
		return 0;
	if (is_recordings_clock(clocks, clock))
		return stamp;
	return has_points(clocks, clock) ? interpolate(clocks, clock, stamp)
					 : scale(&clocks->conversion, stamp);
}

static bool fits(const struct jit_clocks *clocks, const struct dump_evidence *evidence, enum dump_clock clock,
		 uint64_t stamp)
{
	uint64_t time = jit_clocks_convert(clocks, clock, stamp), latest = evidence->latest;

	/* A claim is refuted only by what is sure. */
	if (clock == evidence->claimed && !evidence->latest_is_sure)
		latest = saturating_add(saturating_add(latest, latest), 60 * SECOND);
	return stamp && time && saturating_add(time, SECOND) >= evidence->earliest &&
	       time <= saturating_add(latest, SECOND);
}

enum dump_clock jit_clocks_judge(const struct jit_clocks *clocks, const struct dump_evidence *evidence)
{
	bool claims_counter = evidence->claimed == DUMP_CLOCK_COUNTER;
	bool claim_is_usable = jit_clocks_can_convert(clocks, evidence->claimed);
	enum dump_clock other = claims_counter ? DUMP_CLOCK_MONOTONIC : DUMP_CLOCK_COUNTER;

	if (fits(clocks, evidence, evidence->claimed, evidence->first_stamp))
		return evidence->claimed;
	if ((claims_counter || claim_is_usable) && fits(clocks, evidence, other, evidence->first_stamp))
		return other;
	/* The first function may be dated back. A file on disk may also begin with another process's. */
	if (claim_is_usable &&
	    ((evidence->first_stamp && fits(clocks, evidence, evidence->claimed, evidence->header_stamp)) ||
	     (!claims_counter && !evidence->latest_is_sure)))
		return evidence->claimed;
	if (!claims_counter && !claim_is_usable && evidence->earliest && evidence->first_stamp &&
	    metadata_is_timed(clocks->metadata))
		return DUMP_CLOCK_UNRELATED;
	return DUMP_CLOCK_NONE;
}

uint64_t clock_bound_earliest(struct clock_bound first, uint64_t stamp)
{
	uint64_t distance = stamp - min_u64(first.stamp, stamp);

	return saturating_add(first.time, distance - distance / SLEW_DIVISOR);
}

uint64_t clock_bound_latest(struct clock_bound last, uint64_t stamp)
{
	uint64_t distance = last.stamp - min_u64(stamp, last.stamp);

	return last.time - min_u64(distance - distance / SLEW_DIVISOR, last.time);
}

void jit_clocks_free(struct jit_clocks *clocks)
{
	vector_free(&clocks->points);
}
