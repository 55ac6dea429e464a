#include "engine/live_profile.h"

#include "engine/internal.h"

enum {
	/* In nanoseconds: how long samples wait for the JIT functions that were made before them. */
	DEFAULT_JIT_TIMEOUT = 200000000,
	BACKLOG_JIT_TIMEOUT = 2000000000,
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
	scanner->jit_timeout = scanner->new_bytes > BACKLOG_BYTES + (*samples - earlier) * BYTES_OF_A_SAMPLE
				       ? BACKLOG_JIT_TIMEOUT
				       : DEFAULT_JIT_TIMEOUT;
	return NULL;
}

bool live_profile_would_wait(const struct live_profile *live)
{
	return reader_would_wait(live->engine->scanner.reader);
}

bool live_profile_has_ended(const struct live_profile *live)
{
	return live->engine->scanner.ended;
}

uint64_t live_profile_latest_time(const struct live_profile *live)
{
	return live->engine->scanner.latest_time;
}

static struct error *add_batch(struct live_profile *live)
{
	struct visitor visitor = collector_visitor(live->collector);

	return engine_visit_batch(live->engine, &visitor, 1);
}

struct error *live_profile_read(struct live_profile *live)
{
	if (!live_profile_would_wait(live))
		TRY(read_batch(live->engine));
	return add_batch(live);
}

struct error *live_profile_start(struct live_profile *live, struct engine *engine,
				 const struct collect_options *options)
{
	live->engine = engine;
	TRY(collector_create(engine, options, &live->collector));
	return live_profile_read(live);
}

struct error *live_profile_settle(struct live_profile *live)
{
	TRY(engine_settle(live->engine));
	return add_batch(live);
}

struct error *live_profile_advance(struct live_profile *live, uint64_t duration, uint64_t wanted)
{
	CLEANUP(profile_free) struct profile slice = { 0 };
	struct visitor visitor = collector_visitor(live->collector);

	TRY(add_batch(live));
	TRY(engine_end_visit(live->engine, &visitor, 1));
	TRY(collector_take(live->collector, &slice));
	return profile_window_slide(&live->window, &slice, duration, wanted);
}

void live_profile_free(struct live_profile *live)
{
	collector_destroy(&live->collector);
	profile_window_free(&live->window);
}
