#include "engine/live_profile.h"

enum {
	/* In nanoseconds: how long samples wait for the JIT functions that were made before them. */
	DEFAULT_JIT_TIMEOUT = 200000000,
	BACKLOG_JIT_PATIENCE = 2000000000,
	/*
	 * A batch of this size, which its samples do not explain, shows that a dump is being caught up with.
	 */
	BACKLOG_BYTES = 128 << 10,
	BYTES_OF_A_SAMPLE = 1 << 10
};

static struct error *read_batch(struct engine *engine)
{
	struct scanner *scanner = &engine->scanner;
	const uint64_t *samples = &scanner->counts.by_type[PERF_RECORD_SAMPLE], earlier = *samples;

	TRY(engine_next_batch(engine));
	scanner->jit_patience = scanner->new_bytes > BACKLOG_BYTES + (*samples - earlier) * BYTES_OF_A_SAMPLE
					? BACKLOG_JIT_PATIENCE
					: DEFAULT_JIT_TIMEOUT;
	return NULL;
}

bool live_profile_would_wait(const struct live_profile *live)
{
	return reader_would_wait(live->engine->scanner.reader);
}

struct error *live_profile_read(struct live_profile *live)
{
	if (!live_profile_would_wait(live))
		TRY(read_batch(live->engine));
	return profile_add_batch(live->engine, &live->options, &live->open);
}

struct error *live_profile_settle(struct live_profile *live)
{
	TRY(engine_settle(live->engine));
	return profile_add_batch(live->engine, &live->options, &live->open);
}

static void drop_old_slices(struct live_profile *live, uint64_t wanted)
{
	size_t dropped = 0;

	for (; dropped + 1 < live->slices.count; dropped++) {
		struct profile_slice *oldest = &live->slices.items[dropped];

		if (live->duration - oldest->duration / 2 < wanted)
			break;
		live->duration -= oldest->duration;
		profile_free(&oldest->profile);
	}
	vector_drop_first(&live->slices, dropped);
}

static struct error *add_to_window(struct profile *window, const struct profile *slice)
{
	TRY_ALLOC(vector_reserve(&window->entries, window->entries.count + slice->entries.count));
	vector_for_each(entry, &slice->entries)
		window->entries.items[window->entries.count++] = *entry;
	for (size_t event = 0; event < slice->totals.count; event++)
		weight_add(&window->totals.items[event], slice->totals.items[event]);
	return NULL;
}

struct error *live_profile_advance(struct live_profile *live, uint64_t duration, uint64_t wanted)
{
	TRY(profile_add_batch(live->engine, &live->options, &live->open));
	TRY(profile_finish(live->engine, &live->open));
	TRY_ALLOC(vector_push(&live->slices, (struct profile_slice){ live->open, duration }));
	live->open = (struct profile){ 0 };
	live->duration += duration;
	drop_old_slices(live, wanted);
	live->window.entries.count = live->window.totals.count = 0;
	TRY_ALLOC(vector_resize(&live->window.totals, live->engine->metadata->events.count));
	vector_for_each(slice, &live->slices)
		TRY(add_to_window(&live->window, &slice->profile));
	return NULL;
}

void live_profile_skip(struct live_profile *live)
{
	profile_free(&live->open);
	live->open = (struct profile){ 0 };
}

void live_profile_free(struct live_profile *live)
{
	vector_for_each(slice, &live->slices)
		profile_free(&slice->profile);
	vector_free(&live->slices);
	profile_free(&live->open);
	profile_free(&live->window);
}
