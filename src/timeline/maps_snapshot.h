/* What the recorder found in a process after records may have been lost: see `struct maps_snapshot_chunk`. */
#pragma once

#include "base/arena.h"
#include "format/chunk.h"
#include "format/record.h"
#include "timeline/range_history.h"

struct maps_snapshot {
	struct maps_snapshot_chunk head;
	struct snapshot_mapping mappings[];
};

/* In order of `from`. */
typedef VECTOR(const struct maps_snapshot *) maps_snapshot_list;

/* Returns whether the record is a whole maps snapshot. `*mappings` is for maps_snapshot_keep(). */
MUST_USE bool maps_snapshot_read(const struct record *record, struct maps_snapshot_chunk *head,
				 struct cursor *mappings);

/* NULL without memory. */
const struct maps_snapshot *maps_snapshot_keep(struct arena *arena, const struct maps_snapshot_chunk *head,
					       struct cursor mappings);

/* The one that covers `time`, or NULL. Shortens `*valid` to times with the same answer. */
const struct maps_snapshot *maps_snapshot_at(const maps_snapshot_list *snapshots, uint64_t time,
					     struct lifetime *valid);

/* Whether the maps snapshot found the same byte of the same file at that address as the record put there. */
bool maps_snapshot_confirms(const struct maps_snapshot *snapshot, const struct mmap_record *record,
			    struct runtime_address at);
