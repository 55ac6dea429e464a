#include "analysis/waits/segments.h"

#include "base/search.h"

enum {
	MIN_SEGMENTS = 8,
	FINEST_GRAIN = 1000
};

/*
 * With at most `max_count` for each life. The critical path can cut each stretch, but seldom more than once.
 */
static size_t count_all(const struct segments *segments, size_t max_count)
{
	size_t count = 0;

	vector_for_each(life, &segments->times->states->lives)
		count += min_u64(life->stretches.count << segments->shows_path, max_count);
	return count;
}

void segments_share(struct segments *segments, size_t budget)
{
	segments->max_count = search_boundary(i, MIN_SEGMENTS, budget, count_all(segments, i + 1) <= budget);
}

static struct error *add_part(struct segments *segments, const struct stretch *stretch, uint64_t start,
			      uint64_t end, bool is_on_path)
{
	struct segment *last = segments->all.count ? vector_last(&segments->all) : NULL;

	if (last && end - start < segments->grain && last->end - last->start < segments->grain) {
		last->end = end;
		last->stretch = NULL;
	} else {
		TRY_ALLOC(vector_push(&segments->all, (struct segment){ start, end, .stretch = stretch }));
	}
	vector_last(&segments->all)->times[is_on_path][stretch->state] += end - start;
	return NULL;
}

/* Stops once there are too many. */
static struct error *cut_at_grain(struct segments *segments, const struct thread_life *life)
{
	const struct wall_times *times = segments->times;
	uint64_t time = max_u64(thread_life_start(life), times->start);
	uint64_t end = min_u64(thread_life_end(life), times->end);
	const struct stretch *stretch = thread_life_stretch_at(life, time);
	const struct path_span *span =
		segments->shows_path ? critical_path_next(times->path, life, time) : NULL;

	segments->all.count = 0;
	while (time < end && segments->all.count <= segments->max_count) {
		while (stretch->end <= time)
			stretch++;
		if (span && span->end <= time)
			span = critical_path_next(times->path, life, time);

		bool is_on_path = span && span->start <= time;
		uint64_t until = min_u64(min_u64(stretch->end, end), !span	  ? end
								     : is_on_path ? span->end
										  : span->start);

		TRY(add_part(segments, stretch, time, until, is_on_path));
		time = until;
	}
	return NULL;
}

/* A grain is 1, 2 or 5 times a power of ten. */
struct error *segments_cut(struct segments *segments, const struct thread_life *life)
{
	uint64_t grain = FINEST_GRAIN;

	segments->grain = 0;
	TRY(cut_at_grain(segments, life));
	for (unsigned i = 0; segments->all.count > segments->max_count; i++) {
		segments->grain = grain;
		TRY(cut_at_grain(segments, life));
		grain = saturating_add(grain, i % 3 == 1 ? grain / 2 * 3 : grain);
	}
	return NULL;
}
