#include "analysis/waits/wall_times.h"

#include "base/search.h"
#include "engine/elapsed.h"
#include "engine/wall_object.h"
#include "timeline/timeline.h"

static struct label_value read_class(const struct label *label, const struct label_input *input)
{
	struct wall_sample wall;

	if (!wall_sample_read(input->sample, &wall))
		return (struct label_value){ 0 };
	if (label == &wall_object_label && wall.state == THREAD_BLOCKED)
		wall_object_append(input->scratch, input->engine, input->sample, &wall);
	return (struct label_value){ true,
				     wall.state | wall.wait_kind << 8 | wall.flags << 16 | wall.origin << 24,
				     input->scratch->size ? buffer_text(input->scratch) : NULL };
}

const struct label wall_class_label = { read_class }, wall_object_label = { read_class };

struct wall_class wall_class_of(const struct profile *profile, const struct profile_entry *entry)
{
	uint32_t place = min_u64(label_list_find(&profile->labels, &wall_class_label),
				 label_list_find(&profile->labels, &wall_object_label));
	struct label_value value =
		place == NO_ID ? (struct label_value){ 0 } : profile_labels(profile, entry->context)[place];

	return (struct wall_class){ value.number, value.number >> 8, value.number >> 16, value.number >> 24,
				    value.text };
}

const struct event *wall_event_of(const struct engine *engine)
{
	vector_for_each(event, &engine_metadata(engine)->events)
		if (event_is_wall(*event))
			return *event;
	return NULL;
}

static uint32_t class_number(uint8_t state, uint8_t flags)
{
	return state << 8 | (flags & STRETCH_CLASS);
}

static int compare_keys(const void *left, const void *right)
{
	const struct sample_key *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->class, b->class) ?: COMPARE(a->time, b->time);
}

/* Goes back from `to` until `*left` is used up. With --critical-path the samples have only the time on it. */
static void widen(const struct wall_times *times, const struct thread_life *life, uint64_t from, uint64_t to,
		  uint64_t *left, struct sample_window *window)
{
	bool is_cut = times->path != &times->own_path;
	uint64_t on_path = 0, first = to;

	from = is_cut ? from : to - min_u64(*left, to - from);
	for (const struct path_span *span = critical_path_next(times->path, life, from);
	     span && span->start < to; span = critical_path_next(times->path, life, span->end)) {
		first = min_u64(first, max_u64(span->start, from));
		on_path += min_u64(span->end, to) - max_u64(span->start, from);
	}
	if (is_cut && !on_path)
		return;
	window->start = is_cut ? first + (on_path - min_u64(on_path, *left)) : from;
	window->on_path += min_u64(on_path, *left);
	*left -= is_cut ? min_u64(on_path, *left) : to - from;
}

/* The window of `period` nanoseconds that ends at the key. It does not reach before `floor`. */
static struct sample_window find_window(const struct wall_times *times, const struct sample_key *key,
					uint64_t period, uint64_t floor)
{
	const struct thread_life *life = thread_states_find(times->states, key->tid, key->time - 1);
	const struct stretch *last = life ? thread_life_stretch_at(life, key->time - 1) : NULL;
	struct sample_window window = { key->time - min_u64(period, key->time) };

	for (size_t i = last ? last - life->stretches.items + 1 : 0;
	     period && i-- && life->stretches.items[i].end > floor;) {
		const struct stretch *stretch = &life->stretches.items[i];

		if (class_number(stretch->state, stretch->flags) == key->class)
			widen(times, life, max_u64(stretch->start, floor), min_u64(stretch->end, key->time),
			      &period, &window);
	}
	return window;
}

/* The keys from `first` up to `end` are equal. */
static void share_window(struct wall_times *times, const struct sample_key *first,
			 const struct sample_key *end)
{
	const struct profile_sample *samples = times->profile->samples.items;
	bool follows =
		first > times->keys.items && first[-1].tid == first->tid && first[-1].class == first->class;
	uint64_t period = 0;

	for (const struct sample_key *key = first; key < end; key++)
		period += samples[key->sample].period;

	struct sample_window window = find_window(times, first, period, follows ? first[-1].time : 0);

	for (const struct sample_key *key = first; key < end; key++)
		times->windows.items[key->sample] =
			(struct sample_window){ window.start, (unsigned __int128)window.on_path *
								      samples[key->sample].period /
								      max_u64(period, 1) };
	times->start = min_u64(times->start, window.start);
	times->end = max_u64(times->end, first->time);
}

static struct error *list_keys(struct wall_times *times)
{
	const struct profile *profile = times->profile;

	TRY_ALLOC(vector_resize(&times->windows, profile->samples.count));
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample = &profile->samples.items[i];
		const struct profile_entry *entry = &profile->entries.items[sample->entry];
		struct wall_class class = wall_class_of(profile, entry);

		times->windows.items[i].start = sample->time;
		if (sample->time && event_is_wall(profile_event(profile, entry->context->event)))
			TRY_ALLOC(vector_push(&times->keys,
					      (struct sample_key){ entry->context->tid,
								   class_number(class.state, class.flags),
								   sample->time, i }));
	}
	vector_sort(&times->keys, compare_keys);
	return NULL;
}

struct error *wall_times_build(struct wall_times *times, struct engine *engine, const struct profile *profile)
{
	const struct thread_states *states = timeline_states(engine_timeline(engine));
	const spans *wanted = &engine_filter(engine)->times;

	TRY(engine_find_wakers(engine));

	const struct thread_life *main = critical_path_default_thread(engine_wakers(engine));

	*times = (struct wall_times){ profile, states, UINT64_MAX, .wakers = engine_wakers(engine),
				      engine_critical_path(engine) ?: &times->own_path };
	if (main && !engine_critical_path(engine))
		TRY(critical_path_find(&times->own_path, times->wakers, main,
				       wanted->count ? wanted->items->first : 0,
				       wanted->count ? vector_last(wanted)->last : UINT64_MAX));
	TRY(list_keys(times));

	const struct sample_key *keys = times->keys.items;

	for (size_t first = 0, end = 0; first < times->keys.count; first = end) {
		while (end < times->keys.count && !compare_keys(&keys[first], &keys[end]))
			end++;
		share_window(times, keys + first, keys + end);
	}
	times->start = min_u64(times->start, times->end);
	return NULL;
}

uint32_t wall_times_entry_of(const struct wall_times *times, const struct thread_life *life,
			     const struct stretch *wait)
{
	const struct sample_key wanted = { life->tid, class_number(wait->state, wait->flags),
					   min_u64(wait->end, times->end) };
	const struct sample_key *keys = times->keys.items;
	size_t count = times->keys.count;
	size_t at = search_boundary(i, 0, count, compare_keys(&keys[i], &wanted) < 0);

	if (at == count || keys[at].tid != wanted.tid || keys[at].class != wanted.class ||
	    times->windows.items[keys[at].sample].start >= wanted.time ||
	    (at + 1 < count && !compare_keys(&keys[at], &keys[at + 1])))
		return NO_ID;
	return times->profile->samples.items[keys[at].sample].entry;
}

void wall_times_free(struct wall_times *times)
{
	vector_free(&times->windows);
	vector_free(&times->keys);
	critical_path_free(&times->own_path);
}
