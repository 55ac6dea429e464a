#include "analysis/memory/overlap.h"

#include "base/search.h"

enum {
	PAUSE_FACTOR = 6, /* random arrivals have such a gap once in 400 */
	MIN_EVIDENCE = 3, /* samples of one user in common time; fewer may be a handover */
	MAX_PROBES = 256 /* samples of one burst that stand for all when their nearness is counted */
};

/* Merges [0, middle) and [middle, count) from the back, which touches only what is out of place. */
static void merge(struct timed_access *items, size_t middle, size_t count, struct timed_access *spare)
{
	while (count > middle && items[count - 1].time >= items[middle - 1].time)
		count--;

	size_t left = middle, right = count - middle;

	memcpy(spare, items + middle, right * sizeof(*items));
	while (right) {
		bool from_left = left && items[left - 1].time > spare[right - 1].time;

		items[--count] = from_left ? items[--left] : spare[--right];
	}
}

/* A task's samples are out of order only where it moved to another CPU. */
static struct error *sort_user(struct overlap *overlap, const struct line_user *user)
{
	struct timed_access *items = user->accesses;
	size_t ordered = 1;

	while (ordered < user->count && items[ordered - 1].time <= items[ordered].time)
		ordered++;
	if (ordered == user->count)
		return NULL;
	TRY_ALLOC(vector_reserve(&overlap->spare, user->count));
	for (size_t width = 1; width < user->count; width *= 2)
		for (size_t start = 0; start + width < user->count; start += 2 * width)
			if (items[start + width].time < items[start + width - 1].time)
				merge(items + start, width, min_u64(2 * width, user->count - start),
				      overlap->spare.items);
	return NULL;
}

static struct burst make_burst(const struct overlap *overlap, const struct timed_access *items,
			       uint32_t count, uint32_t user)
{
	struct burst burst = { items, count, user, .first_conflict = UINT64_MAX };

	for (uint32_t i = 0; i < count; i++) {
		const struct access *access = items[i].access;

		if (i && access_repeats(items[i - 1].access, access))
			continue;

		const struct accessor *accessor = accessor_of(overlap->accesses, access);

		burst.bytes |= line_bytes_of(access->address & (overlap->line_size - 1), accessor->key.size);
		burst.has_hitm |= accessor_is_hitm(accessor);
	}
	return burst;
}

static struct error *cut_bursts(struct overlap *overlap, const struct line_user *user, uint32_t number)
{
	const struct timed_access *items = user->accesses;
	uint64_t span = items[user->count - 1].time - items[0].time;
	uint64_t pause = user->count > PAUSE_FACTOR ? (span / (user->count - 1) + 1) * PAUSE_FACTOR : span;

	for (uint32_t first = 0, end = 1; first < user->count; first = end++) {
		while (end < user->count && items[end].time - items[end - 1].time <= pause)
			end++;
		TRY_ALLOC(vector_push(&overlap->bursts,
				      make_burst(overlap, items + first, end - first, number)));
	}
	return NULL;
}

static uint64_t burst_end(const struct burst *burst)
{
	return burst->accesses[burst->count - 1].time;
}

static uint32_t count_before(const struct burst *burst, uint64_t time, bool or_at)
{
	return search_boundary(i, 0, burst->count,
			       burst->accesses[i].time < time || (or_at && burst->accesses[i].time == time));
}

static uint32_t count_between(const struct burst *burst, uint64_t first, uint64_t last)
{
	return count_before(burst, last, true) - count_before(burst, first, false);
}

static void note_rival(struct burst *burst, const struct burst *rival, uint32_t evidence)
{
	/* A rival was there for about one gap before its first sample, and after its last. */
	uint64_t start = rival->accesses[0].time,
		 gap = (burst_end(rival) - start) / max_u64(rival->count - 1, 1);

	burst->evidence = max_u64(burst->evidence, evidence);
	burst->rival_bytes |= rival->bytes;
	burst->first_conflict = min_u64(burst->first_conflict, start - min_u64(start, gap));
	burst->last_conflict = max_u64(burst->last_conflict, saturating_add(burst_end(rival), gap));
}

/* `count` samples of `probed` from the number `start` on fall in the time of `rival`. */
static void count_near(struct overlap *overlap, const struct burst *probed, uint32_t start, uint32_t count,
		       const struct burst *rival)
{
	struct nearness *nearness = &overlap->nearness;
	uint64_t reach = overlap->reach, span = burst_end(rival) - rival->accesses[0].time;
	double neighbours = 2.0 * (double)reach * (rival->count - 1) / ((double)span + 1);
	uint32_t stride = count / MAX_PROBES + 1;

	for (uint32_t i = 0; i < count && !nearness_is_proof(nearness); i += stride) {
		uint64_t time = probed->accesses[start + i].time;
		uint32_t next = count_before(rival, time, false);
		bool before = next && time - rival->accesses[next - 1].time <= reach,
		     after = next < rival->count && rival->accesses[next].time - time <= reach;

		nearness->enclosed += before && after;
		nearness->seen += before || after ? stride : 0;
		nearness->expected += stride * neighbours / (1 + neighbours); /* a little below 1 - exp(-x) */
	}
}

/* Such tasks also share its cache, so the line never moves. */
static bool share_one_cpu(const struct accesses *accesses, const struct line_user *a,
			  const struct line_user *b)
{
	const int32_t *cpus = accesses->task_cpus.items;

	return cpus[a->task] >= 0 && cpus[a->task] == cpus[b->task];
}

/* A HITM shows that somebody wrote, also where stores were not sampled. */
static void meet(struct overlap *overlap, const struct line_user *users, struct burst *earlier,
		 struct burst *later)
{
	const struct line_user *a = &users[earlier->user], *b = &users[later->user];
	uint64_t first = later->accesses[0].time, last = min_u64(burst_end(earlier), burst_end(later));

	if (a->task == b->task || !(a->writes || b->writes || (earlier->has_hitm && later->has_hitm)))
		return;

	uint32_t of_earlier = count_between(earlier, first, last),
		 of_later = count_between(later, first, last);
	uint32_t evidence = min_u64(of_earlier, of_later);

	if (!evidence)
		return;
	if (share_one_cpu(overlap->accesses, a, b) && !earlier->has_hitm && !later->has_hitm) {
		overlap->met_on_one_cpu = true;
		return;
	}
	if (overlap->reach && of_earlier < of_later)
		count_near(overlap, earlier, count_before(earlier, first, false), of_earlier, later);
	else if (overlap->reach)
		count_near(overlap, later, 0, of_later, earlier);
	note_rival(earlier, later, evidence);
	note_rival(later, earlier, evidence);
}

static int compare_bursts(const void *left, const void *right)
{
	const struct burst *a = left, *b = right;

	return a->accesses[0].time != b->accesses[0].time ? COMPARE(a->accesses[0].time, b->accesses[0].time)
							  : COMPARE(a->user, b->user);
}

static struct error *sweep(struct overlap *overlap, const struct line_user *users)
{
	struct burst *bursts = overlap->bursts.items;

	vector_sort(&overlap->bursts, compare_bursts);
	overlap->open.count = 0;
	for (uint32_t next = 0; next < overlap->bursts.count; next++) {
		size_t kept = 0;

		vector_for_each(open, &overlap->open) {
			if (burst_end(&bursts[*open]) < bursts[next].accesses[0].time)
				continue;
			meet(overlap, users, &bursts[*open], &bursts[next]);
			overlap->open.items[kept++] = *open;
		}
		overlap->open.count = kept;
		TRY_ALLOC(vector_push(&overlap->open, next));
	}
	return NULL;
}

struct error *overlap_find(struct overlap *overlap, const struct line_user *users, size_t count,
			   bool *contended)
{
	*contended = overlap->met_on_one_cpu = false;
	overlap->bursts.count = overlap->evidence.count = 0;
	overlap->nearness = (struct nearness){ 0 };
	TRY_ALLOC(vector_resize(&overlap->evidence, count));
	for (size_t i = 0; i < count; i++) {
		TRY(sort_user(overlap, &users[i]));
		TRY(cut_bursts(overlap, &users[i], i));
	}
	TRY(sweep(overlap, users));
	vector_for_each(burst, &overlap->bursts) {
		overlap->evidence.items[burst->user] += burst->evidence;
		*contended |= overlap->evidence.items[burst->user] >= MIN_EVIDENCE ||
			      (burst->evidence && burst->has_hitm);
	}
	return NULL;
}

void overlap_free(struct overlap *overlap)
{
	vector_free(&overlap->bursts);
	vector_free(&overlap->open);
	vector_free(&overlap->evidence);
	vector_free(&overlap->spare);
}
