#include "timeline/maps_snapshot.h"

#include "base/search.h"
#include "base/sort.h"
#include "format/chunk.h"

bool maps_snapshot_read(const struct record *record, struct maps_snapshot_chunk *head,
			struct cursor *mappings)
{
	struct cursor payload;

	if (!chunk_read_kind(record, CHUNK_MAPS_SNAPSHOT, MAPS_SNAPSHOT_VERSION, &payload))
		return false;
	head->from = cursor_u64(&payload);
	head->until = cursor_u64(&payload);
	head->gap_end = cursor_u64(&payload);
	head->pid = (int32_t)cursor_u32(&payload);
	head->count = cursor_u32(&payload);
	*mappings = cursor_split(&payload, (uint64_t)head->count * sizeof(struct snapshot_mapping));
	return !payload.overrun;
}

const struct maps_snapshot *maps_snapshot_keep(struct arena *arena, const struct maps_snapshot_chunk *head,
					       struct cursor mappings)
{
	struct maps_snapshot *snapshot =
		arena_zero(arena, 1, sizeof(*snapshot) + head->count * sizeof(struct snapshot_mapping));

	if (!snapshot)
		return NULL;
	snapshot->head = *head;
	for (uint32_t i = 0; i < head->count; i++) {
		snapshot->mappings[i].start = cursor_u64(&mappings);
		snapshot->mappings[i].end = cursor_u64(&mappings);
		snapshot->mappings[i].offset = cursor_u64(&mappings);
		snapshot->mappings[i].inode = cursor_u64(&mappings);
	}
	return snapshot;
}

const struct maps_snapshot *maps_snapshot_at(const maps_snapshot_list *snapshots, uint64_t time,
					     struct lifetime *valid)
{
	size_t begun = search_boundary(i, 0, snapshots->count, snapshots->items[i]->head.from <= time);

	if (begun < snapshots->count)
		lifetime_cut(valid, snapshots->items[begun]->head.from, time);
	if (!begun)
		return NULL;

	const struct maps_snapshot *snapshot = snapshots->items[begun - 1];

	lifetime_cut(valid, snapshot->head.from, time);
	lifetime_cut(valid, snapshot->head.until, time);
	return time < snapshot->head.until ? snapshot : NULL;
}

bool maps_snapshot_confirms(const struct maps_snapshot *snapshot, const struct mmap_record *record,
			    struct runtime_address at)
{
	size_t begun =
		count_up_to(snapshot->mappings, snapshot->head.count, sizeof(*snapshot->mappings), at.value);
	const struct snapshot_mapping *found = begun ? &snapshot->mappings[begun - 1] : NULL;

	/* overlayfs may tag an inode's high bits, and the vdso has no offset that means anything. */
	return found && at.value < found->end && (uint32_t)found->inode == (uint32_t)record->inode &&
	       (!found->inode || found->start - found->offset == record->address - record->offset);
}
