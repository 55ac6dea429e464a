/*
 * Keeps a full ring buffer from misnaming code.
 *
 * A ring buffer that has no room drops the records of mappings, forks and execs along with the samples, and
 * does not say which. So after such a gap, what the recording says about any process may be out of date. Each
 * process gets a snapshot of its maps from /proc when it is next sampled or forks.
 *
 *	|  gap  |     sample ... sample | snapshot
 *	              `- from           `- until: MMAP2 records say what is there now
 */
#include "base/clock.h"
#include "base/search.h"
#include "base/sort.h"
#include "record/stages/stage.h"

enum {
	MAX_SNAPSHOT_MAPPINGS = 2000 /* mappings that fit a record; any further ones stay in doubt */
};

/* The times are on the recording's clock. */
struct gap {
	uint64_t start, end;
};

/* A stretch of one ring buffer in which a process was active. */
struct activity {
	uint64_t first, last;
	int32_t pid;
	bool is_birth; /* its fork or exec, up to which its mappings are certain */
};

struct gaps {
	struct stage base;
	VECTOR(struct gap) all;
	VECTOR(struct activity) activities; /* the first `earlier` are from the pass before this one */
	size_t earlier;
};

/* For each process, the last time at which its mappings were certain. */
static const struct task_data_type known_at_type = { sizeof(uint64_t) };

static struct error *add_activity(struct gaps *gaps, int32_t pid, uint64_t time, bool is_birth)
{
	TRY_ALLOC(vector_push(&gaps->activities, (struct activity){ time, time, pid, is_birth }));
	return NULL;
}

static struct error *observe_sample(void *state, const struct sample_head *sample)
{
	struct gaps *gaps = state;

	if (gaps->activities.count > gaps->earlier) {
		struct activity *last = vector_last(&gaps->activities);

		if (last->pid == sample->pid && !last->is_birth && last->last <= sample->time) {
			last->last = sample->time;
			return NULL;
		}
	}
	return add_activity(gaps, sample->pid, sample->time, false);
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	if (sideband->is_synthesized || (sideband->kind != SIDEBAND_FORK && sideband->kind != SIDEBAND_EXEC))
		return NULL;
	/* The child is only as certain as its parent. */
	if (sideband->kind == SIDEBAND_FORK)
		TRY(add_activity(state, sideband->parent_pid, sideband->time, false));
	return add_activity(state, sideband->pid, sideband->time, true);
}

/* Returns the first gap that ends after `time`, or NULL. */
static const struct gap *gap_after(const struct gaps *gaps, uint64_t time)
{
	size_t ended = search_boundary(i, 0, gaps->all.count, gaps->all.items[i].end <= time);

	return ended < gaps->all.count ? &gaps->all.items[ended] : NULL;
}

static void list_mappings(const struct buffer *records, struct buffer *list)
{
	struct mmap_record mmap;
	size_t count = 0;

	for (struct record record = { 0 }; records_next(records->bytes, records->size, &record);)
		if (record.type == PERF_RECORD_MMAP2 && record_read_mmap(&record, &mmap) &&
		    count++ < MAX_SNAPSHOT_MAPPINGS)
			buffer_append(list,
				      &(struct snapshot_mapping){ mmap.address, mmap.address + mmap.length,
								  mmap.offset, mmap.inode },
				      sizeof(struct snapshot_mapping));
}

static struct error *take_snapshot(struct gaps *gaps, int32_t pid, uint64_t from, uint64_t now)
{
	CLEANUP(synthesizer_free) struct synthesizer synthesizer = { .stamp = gaps->base.context->stamp };
	CLEANUP(buffer_free) struct buffer list = { 0 };
	CLEANUP(buffer_free) struct buffer contents = { 0 };

	synthesizer.stamp.time = now;
	TRY(synthesize_process(&synthesizer, pid));
	list_mappings(&synthesizer.records, &list);

	struct maps_snapshot_chunk chunk = { from, list.size ? now : UINT64_MAX, vector_last(&gaps->all)->end,
					     pid, list.size / sizeof(struct snapshot_mapping) };

	buffer_append(&contents, &chunk, sizeof(chunk));
	buffer_append(&contents, list.bytes, list.size);
	TRY_ALLOC(!list.failed && !contents.failed);
	encode_chunk(&gaps->base.out, CHUNK_MAPS_SNAPSHOT, MAPS_SNAPSHOT_VERSION, contents.bytes,
		     contents.size);
	buffer_append(&gaps->base.out, synthesizer.records.bytes, synthesizer.records.size);
	return NULL;
}

static struct error *settle(struct gaps *gaps, const struct activity *activity)
{
	uint64_t *known_at = task_data_put(&gaps->base.context->processes, activity->pid, &known_at_type);

	TRY_ALLOC(known_at);
	if (activity->is_birth) {
		*known_at = max_u64(*known_at, activity->first);
		return NULL;
	}

	const struct gap *gap = gap_after(gaps, *known_at);

	if (activity->pid <= 0 || !gap || gap->start >= activity->last)
		return NULL;
	/* The time is taken first, so that whatever the process maps meanwhile lies on top. */
	*known_at = clock_now(gaps->base.context->sampling.clock);
	return take_snapshot(gaps, activity->pid, max_u64(activity->first, gap->start + 1), *known_at);
}

static struct error *end_pass(void *state)
{
	struct gaps *gaps = state;
	const struct stage_context *context = gaps->base.context;
	CLEANUP(vector_cleanup) VECTOR(struct activity) due = { 0 };
	/* A ring buffer can fill up again while the later ones of its pass are read. */
	size_t first = context->full_since ? 0 : gaps->earlier;

	if (context->full_since)
		TRY_ALLOC(vector_push(
			&gaps->all, (struct gap){ context->full_since, clock_now(context->sampling.clock) }));
	for (size_t i = first; gaps->all.count && i < gaps->activities.count; i++)
		TRY_ALLOC(vector_push(&due, gaps->activities.items[i]));
	TRY_ALLOC(vector_sort_by_key(&due));
	vector_for_each(activity, &due)
		TRY(settle(gaps, activity));
	vector_drop_first(&gaps->activities, gaps->earlier);
	gaps->earlier = gaps->activities.count;
	return NULL;
}

static void destroy(void *state)
{
	struct gaps *gaps = state;

	vector_free(&gaps->all);
	vector_free(&gaps->activities);
}

const struct stage_ops gaps_stage = {
	sizeof(struct gaps), .observe_sample = observe_sample, .observe = observe, .end_pass = end_pass,
	.destroy = destroy,
};
