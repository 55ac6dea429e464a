#include "record/managed/ring_groups.h"

#include <unistd.h>

#include "base/interner.h"
#include "base/sort.h"
#include "record/counters/rings.h"
#include "record/system/machine.h"
#include "record/system/proc.h"

enum {
	MAX_LOAD = 32,
	/* The reader empties such a ring buffer at each sample. It holds a few with a copy of the stack. */
	MAX_GROUP_RING = 256 << 10,
	MIN_GROUP_RING = 128 << 10,
	MEMORY_SHARE_DIVISOR = 64
};

struct ranked_thread {
	uint64_t rank; /* the lowest is the busiest */
	int32_t tid;
};

static size_t group_count(const struct ring_groups *groups)
{
	return groups->rings.count / groups->cpu_count;
}

struct error *ring_groups_init(struct ring_groups *groups, const struct counters *own)
{
	size_t descriptors = 0;

	groups->own = own;
	groups->cpu_count = own->rings.count;
	vector_for_each(counter, &own->events)
		descriptors += counter->descriptors.count;
	groups->loads.of[0] = descriptors / own->rings.count;
	vector_for_each(ring, &own->rings)
		TRY_ALLOC(vector_push(&groups->rings, *ring));
	return NULL;
}

void ring_groups_free(struct ring_groups *groups)
{
	for (size_t i = groups->cpu_count; i < groups->rings.count; i++) {
		ring_unmap(&groups->rings.items[i].ring);
		close(groups->rings.items[i].fd);
	}
	vector_free(&groups->rings);
}

static bool add_group(struct ring_groups *groups)
{
	const struct counters *own = groups->own;
	uint64_t max =
		machine_memory_size() / MEMORY_SHARE_DIVISOR / (groups->rings.count + own->rings.count);
	cpu_rings added = { 0 };

	if (group_count(groups) == MAX_RING_GROUPS || max < MAX_GROUP_RING ||
	    !vector_reserve(&groups->rings, groups->rings.count + own->rings.count))
		return false;

	/* Where locked memory is scarce, only the group of the busiest threads gets the full size. */
	bool may_be_large = !own->lacks_memory || group_count(groups) == 1;

	if (!(may_be_large && counters_add_rings(own, MAX_GROUP_RING, &added)) &&
	    !counters_add_rings(own, MIN_GROUP_RING, &added))
		return false;
	vector_for_each(ring, &added)
		groups->rings.items[groups->rings.count++] = *ring;
	vector_free(&added);
	return true;
}

void ring_groups_make_room(struct ring_groups *groups, size_t descriptors)
{
	size_t room = 0;

	for (size_t group = 0; room < descriptors && (group < group_count(groups) || add_group(groups));
	     group++)
		room += MAX_LOAD - min_u64(groups->loads.of[group], MAX_LOAD);
}

static uint64_t rank_of(int32_t tid)
{
	struct proc_times times;

	if (!proc_read_times(tid, &times))
		return UINT64_MAX;
	return (times.state == 'R' ? INT64_MAX : UINT64_MAX) - times.user - times.system;
}

static void add_load(struct ring_groups *groups, size_t group, int32_t load)
{
	__atomic_add_fetch(&groups->loads.of[group], load, __ATOMIC_RELAXED);
}

/* Gives each thread a number in `tids`, and by that number its group in `places`. */
static struct error *place_threads(struct ring_groups *groups, const struct counters *counters,
				   struct group_loads *share, struct interner *tids, u32_vector *places)
{
	CLEANUP(vector_cleanup) VECTOR(struct ranked_thread) threads = { 0 };
	size_t load = counters->events.count, group = 0;

	vector_for_each(counter, &counters->events)
		vector_for_each(descriptor, &counter->descriptors)
			TRY_ALLOC(interner_add(tids, &descriptor->tid, sizeof(descriptor->tid)) != NO_ID);
	for (uint32_t i = 0; i < interner_count(tids); i++) {
		int32_t tid = *(const int32_t *)interner_get(tids, i).bytes;

		TRY_ALLOC(vector_push(
			&threads, (struct ranked_thread){ group_count(groups) > 1 ? rank_of(tid) : 0, tid }));
	}
	TRY_ALLOC(vector_sort_by_key(&threads) && vector_resize(places, threads.count));
	vector_for_each(thread, &threads) {
		while (group < group_count(groups) && groups->loads.of[group] + load > MAX_LOAD)
			group++;

		size_t chosen = group % group_count(groups);

		places->items[interner_find(tids, &thread->tid, sizeof(thread->tid))] = chosen;
		share->of[chosen] += load;
		add_load(groups, chosen, (int32_t)load);
	}
	return NULL;
}

struct error *ring_groups_assign(struct ring_groups *groups, const struct counters *counters,
				 struct group_loads *share)
{
	CLEANUP(interner_free) struct interner tids = { 0 };
	CLEANUP(vector_cleanup) u32_vector places = { 0 };

	TRY(place_threads(groups, counters, share, &tids, &places));
	vector_for_each(counter, &counters->events) {
		vector_for_each(descriptor, &counter->descriptors) {
			size_t group =
				places.items[interner_find(&tids, &descriptor->tid, sizeof(descriptor->tid))];

			TRY(counters_set_output(counters, counter, descriptor,
						groups->rings.items + group * groups->cpu_count));
		}
	}
	return NULL;
}

void ring_groups_give_back(struct ring_groups *groups, const struct group_loads *share)
{
	for (size_t group = 0; group < MAX_RING_GROUPS; group++)
		add_load(groups, group, -(int32_t)share->of[group]);
}
