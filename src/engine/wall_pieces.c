#include "engine/wall_pieces.h"

#include "engine/waits.h"

enum {
	MAX_PIECES_SEARCHED = 64,
	/* A shorter wait is told apart only if its stack was read, or a busy server would fill the memory. */
	MIN_SINGLE_WAIT = 1000000
};

/* `end` is the first instant after it. */
struct interval {
	uint64_t start, end;
};

/* Goes through the admitted parts of the stretches that a sample stands for. */
struct cutter {
	const struct wall_cuts *cuts;
	struct wall_sample wall;
	uint64_t period, end;
	int32_t tid;
	const call_spans *within; /* NULL if all of the sample is inside */
	const struct thread_life *life;
	const struct stretch *stretch, *last; /* NULL if the period is spread over the whole window */
	uint64_t time;
	uint64_t before, whole; /* the length of the sample's stretches up to `time`, and in all */
};

/* The first admitted range from `time` on. It starts at UINT64_MAX if there is none. */
static struct interval admitted_from(const struct cutter *cutter, uint64_t time)
{
	const struct wall_cuts *cuts = cutter->cuts;
	const struct span *span = cuts->times->items;

	while (time < cutter->end) {
		struct interval range = { time, UINT64_MAX };

		if (cuts->path) {
			const struct path_span *next = critical_path_next(cuts->path, cutter->life, time);

			if (!next)
				break;
			range = (struct interval){ max_u64(time, next->start), next->end };
		}
		if (cutter->within) {
			const struct call_span *next =
				call_spans_next(cutter->within, cutter->tid, range.start);

			if (!next)
				break;
			if (next->start >= range.end) {
				time = next->start;
				continue;
			}
			range = (struct interval){ max_u64(range.start, next->start),
						   min_u64(range.end, next->end) };
		}
		if (!cuts->times->count)
			return range;
		while (span <= vector_last(cuts->times) && span->last <= range.start)
			span++;
		if (span > vector_last(cuts->times))
			break;
		if (span->first < range.end)
			return (struct interval){ max_u64(range.start, span->first),
						  min_u64(range.end, span->last) };
		time = span->first;
	}
	return (struct interval){ UINT64_MAX, UINT64_MAX };
}

static bool stands_for(const struct cutter *cutter, const struct stretch *stretch)
{
	return stretch->state == cutter->wall.state &&
	       !((stretch->flags ^ cutter->wall.flags) & STRETCH_CLASS);
}

static bool begin(struct cutter *cutter, const struct sample *sample, const struct wall_cuts *cuts)
{
	*cutter = (struct cutter){ cuts, .period = sample->period, sample->time };
	if (!wall_sample_read(sample, &cutter->wall) || cutter->wall.start >= cutter->end)
		return false;
	cutter->tid = sample->tid;
	/* Running time has the stack of the timer sample at its end, which is inside a call or outside it. */
	if (cutter->wall.state != THREAD_RUNNING)
		cutter->within = cuts->within;
	else if (cuts->within && !call_spans_hold(cuts->within, sample->tid, sample->time))
		return false;
	cutter->time = cutter->wall.start;
	cutter->life = thread_states_find(cuts->states, sample->tid, cutter->end - 1);
	return admitted_from(cutter, cutter->time).start < cutter->end;
}

static void find_stretches(struct cutter *cutter)
{
	const struct thread_life *life = cutter->life;
	const struct stretch *first =
		life ? thread_life_stretch_at(life, max_u64(cutter->time, thread_life_start(life))) : NULL;

	for (const struct stretch *at = first; at && at <= vector_last(&life->stretches); at++) {
		if (at->start >= cutter->end)
			break;
		if (stands_for(cutter, at))
			cutter->whole += min_u64(at->end, cutter->end) - max_u64(at->start, cutter->time);
		cutter->last = at;
	}
	cutter->stretch = cutter->whole ? first : NULL;
	cutter->whole = cutter->whole ?: cutter->end - cutter->time;
}

/* Moves on within one stretch, and returns that part of the period. */
static uint64_t pass(struct cutter *cutter, uint64_t until)
{
	uint64_t earlier = (uint64_t)((unsigned __int128)cutter->period * cutter->before / cutter->whole);

	cutter->before += until - cutter->time;
	cutter->time = until;
	return (uint64_t)((unsigned __int128)cutter->period * cutter->before / cutter->whole) - earlier;
}

static bool next_part(struct cutter *cutter, struct wall_piece *part)
{
	uint64_t quantum = cutter->cuts->quantum;

	while (cutter->time < cutter->end) {
		const struct stretch *stretch = cutter->stretch;

		if (stretch && (stretch->end <= cutter->time || !stands_for(cutter, stretch))) {
			if (cutter->stretch++ == cutter->last)
				return false;
			continue;
		}
		cutter->time = stretch ? max_u64(cutter->time, stretch->start) : cutter->time;

		uint64_t end = stretch ? min_u64(stretch->end, cutter->end) : cutter->end;
		struct interval range = admitted_from(cutter, cutter->time);

		pass(cutter, min_u64(range.start, end));
		if (range.start >= end)
			continue;
		end = min_u64(end, range.end);
		if (quantum)
			end = range.start + min_u64(quantum - range.start % quantum, end - range.start);
		*part = (struct wall_piece){ range.start, end, pass(cutter, end), stretch };
		if (part->period)
			return true;
	}
	return false;
}

bool wall_clip(struct sample *sample, const struct wall_cuts *cuts)
{
	struct cutter cutter;
	struct wall_piece part;

	if (!begin(&cutter, sample, cuts))
		return false;

	struct interval range = admitted_from(&cutter, cutter.time);

	if (range.start == cutter.time && range.end >= cutter.end)
		return sample->period;
	find_stretches(&cutter);
	for (sample->period = 0; next_part(&cutter, &part); sample->time = part.end)
		sample->period += part.period;
	return sample->period;
}

static struct wall_piece *find_alike(const struct wall_cuts *cuts, const wall_pieces *pieces,
				     const struct wall_piece *part)
{
	for (size_t i = pieces->count; i-- && pieces->count - i <= MAX_PIECES_SEARCHED;) {
		struct wall_piece *piece = &pieces->items[i];

		if (cuts->quantum && piece->start / cuts->quantum != part->start / cuts->quantum)
			break;
		if (piece->waker == part->waker &&
		    (cuts->waits != CUT_EACH_WAIT || piece->wait == part->wait))
			return piece;
	}
	return NULL;
}

static bool is_told_apart(const struct wall_cuts *cuts, const struct stretch *stretch)
{
	if (!cuts->waits || !cuts->wakers || !stretch || stretch->state != THREAD_BLOCKED)
		return false;
	return cuts->waits != CUT_EACH_WAIT || stretch->flags & STRETCH_CAUGHT ||
	       stretch_length(stretch) >= MIN_SINGLE_WAIT;
}

struct error *wall_cut(const struct sample *sample, const struct wall_cuts *cuts, wall_pieces *pieces)
{
	struct cutter cutter;
	struct wall_piece part;

	pieces->count = 0;
	if (!begin(&cutter, sample, cuts))
		return NULL;
	TRY(wait_check_quantum(cutter.end - cutter.time, cuts->quantum));
	find_stretches(&cutter);
	while (next_part(&cutter, &part)) {
		part.wait = is_told_apart(cuts, part.wait) ? part.wait : NULL;
		part.waker = part.wait ? wakers_waker(cuts->wakers, cutter.life, part.wait) : NULL;

		struct wall_piece *piece = find_alike(cuts, pieces, &part);

		TRY_ALLOC(piece || vector_push(pieces, part));
		if (piece) {
			piece->end = part.end;
			piece->period += part.period;
		}
	}
	return NULL;
}
