#include "record/stages/gaps.h"

#include "base/clock.h"
#include "base/search.h"
#include "format/record.h"
#include "record/target/synthesize.h"

enum {
	SNAPSHOT_MAPPINGS_MAX = 2000 /* mappings that fit a record; any further ones stay in doubt */
};

void gaps_note_task(struct gaps *gaps, const struct perf_event_header *header, uint64_t time)
{
	struct record record = record_at((const uint8_t *)header, false);
	struct task_record fork;
	struct comm_record comm;

	/* The census has time 0, and is not the kernel's. */
	if (!time)
		return;
	if (record.type == PERF_RECORD_COMM && record_read_comm(&record, &comm) && comm.exec)
		gaps_add_sighting(gaps, comm.pid, time, true);
	if (record.type != PERF_RECORD_FORK || !record_read_task(&record, &fork) || fork.pid != fork.tid)
		return;
	/* The child is only as certain as its parent. */
	gaps_add_sighting(gaps, fork.parent_pid, time, false);
	gaps_add_sighting(gaps, fork.pid, time, true);
}

void gaps_note_full_ring(struct gaps *gaps, uint64_t since)
{
	gaps->open_since = gaps->open_since ? min_u64(gaps->open_since, since) : since;
}

/* The first gap that ends after `time`, or NULL. */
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
		    count++ < SNAPSHOT_MAPPINGS_MAX)
			buffer_append(list,
				      &(struct snapshot_mapping){ mmap.address, mmap.address + mmap.length,
								  mmap.offset, mmap.inode },
				      sizeof(struct snapshot_mapping));
}

static struct error *take_snapshot(struct gaps *gaps, int32_t pid, uint64_t from, uint64_t now)
{
	CLEANUP(synthesizer_free) struct synthesizer synthesizer = { .stamp = gaps->stamp };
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
	encode_chunk(&gaps->records, CHUNK_MAPS_SNAPSHOT, MAPS_SNAPSHOT_VERSION, contents.bytes,
		     contents.size);
	buffer_append(&gaps->records, synthesizer.records.bytes, synthesizer.records.size);
	return NULL;
}

static struct error *settle(struct gaps *gaps, const struct process_sighting *sighting)
{
	uint64_t *known_at = map_put(&gaps->known_at, &sighting->pid);

	TRY_ALLOC(known_at);
	if (sighting->is_birth) {
		*known_at = max_u64(*known_at, sighting->first);
		return NULL;
	}

	const struct gap *gap = gap_after(gaps, *known_at);

	if (sighting->pid <= 0 || !gap || gap->start >= sighting->last)
		return NULL;
	/* Taken before the look, so that whatever the process maps meanwhile lies on top. */
	*known_at = clock_now(gaps->clock);
	return take_snapshot(gaps, sighting->pid, max_u64(sighting->first, gap->start + 1), *known_at);
}

static int compare_sightings(const void *a, const void *b)
{
	return COMPARE(((const struct process_sighting *)a)->first,
		       ((const struct process_sighting *)b)->first);
}

struct error *gaps_take_snapshots(struct gaps *gaps)
{
	CLEANUP(vector_cleanup) VECTOR(struct process_sighting) due = { 0 };
	/* A ring buffer can fill up again while the later ones of its pass are read. */
	size_t first = gaps->open_since ? 0 : gaps->earlier;

	if (gaps->open_since)
		TRY_ALLOC(vector_push(&gaps->all, (struct gap){ gaps->open_since, clock_now(gaps->clock) }));
	for (size_t i = first; gaps->all.count && i < gaps->sightings.count; i++)
		TRY_ALLOC(vector_push(&due, gaps->sightings.items[i]));
	vector_sort(&due, compare_sightings);
	vector_for_each(sighting, &due)
		TRY(settle(gaps, sighting));
	vector_drop_first(&gaps->sightings, gaps->earlier);
	gaps->earlier = gaps->sightings.count;
	gaps->open_since = 0;
	TRY_ALLOC(!gaps->records.failed);
	return NULL;
}

void gaps_free(struct gaps *gaps)
{
	vector_free(&gaps->all);
	vector_free(&gaps->sightings);
	map_free(&gaps->known_at);
	buffer_free(&gaps->records);
}
