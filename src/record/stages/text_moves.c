/*
 * Notices when a recorded process maps other memory over a file's code. If that is a copy of the code (see
 * record/system/moved_text.h), an MMAP2 record with the same time lays the file over it again, for perf too.
 *
 * Unmapping leaves no record, so the file may as well be long gone and the memory a JIT's. /proc decides.
 */
#include <sys/mman.h>

#include "format/jit_mapping.h"
#include "record/stages/stage.h"
#include "record/system/moved_text.h"

enum {
	/* A JIT that took an unloaded library's place must not have its mappings read again and again. */
	MAX_FALSE_ALARMS = 4
};

struct text_range {
	uint64_t start, end, inode;
	unsigned false_alarms;
};

typedef VECTOR(struct text_range) text_ranges;

struct text_moves {
	struct stage base;
	struct sideband_queue queue;

	/* The mappings of the process that this pass has read last. */
	int32_t listed_pid;
	struct buffer maps;
	mapping_list listed;
};

static const struct task_data_type ranges_type = { sizeof(text_ranges), vector_cleanup };

static struct error *observe(void *state, const struct sideband *sideband)
{
	enum sideband_kind kind = sideband->kind;
	bool matters = kind == SIDEBAND_MMAP ? sideband->mmap.executable
					     : (kind == SIDEBAND_FORK && !sideband->is_synthesized) ||
						       kind == SIDEBAND_EXIT;

	return matters ? sideband_queue_push(&((struct text_moves *)state)->queue, sideband) : NULL;
}

static struct error *list_mappings(struct text_moves *moves, int32_t pid)
{
	if (moves->listed_pid == pid)
		return NULL;
	moves->listed_pid = pid;
	moves->maps.size = moves->listed.count = 0;
	maps_read(pid, &(u32_vector){ &(uint32_t){ pid }, 1 }, &moves->maps);
	return moved_text_list_mappings(pid, &moves->maps, &moves->listed);
}

/* Returns whether any of the range is moved text. */
static bool restate(struct text_moves *moves, const struct sideband *sideband, const struct text_range *range)
{
	struct record_stamp stamp = moves->base.context->stamp;
	bool found = false;

	stamp.pid = stamp.tid = sideband->pid;
	stamp.time = sideband->time;
	vector_for_each(listed, &moves->listed) {
		struct user_mapping text = listed->mapping;
		uint64_t start = max_u64(text.start, range->start),
			 end = min_u64(text.start + text.size, range->end);

		if (!listed->was_moved || start >= end)
			continue;
		text.offset += start - text.start;
		text.start = start;
		text.size = end - start;
		encode_user_mmap(&moves->base.out, &text, &stamp);
		found = true;
	}
	return found;
}

static struct error *apply_mapping(struct text_moves *moves, const struct sideband *sideband,
				   text_ranges *ranges)
{
	const struct mmap_record *mmap = &sideband->mmap;
	struct text_range range = { mmap->address, mmap->address + mmap->length,
				    mmap->flags & MAP_SHARED ? 0 : mmap->inode };
	size_t kept = 0;

	vector_for_each(known, ranges) {
		if (known->end <= range.start || range.end <= known->start)
			continue;
		if (known->inode == range.inode && known->start <= range.start && range.end <= known->end)
			return NULL;
		if (known->inode == range.inode || known->false_alarms == MAX_FALSE_ALARMS ||
		    !jit_mapping_may_hold_code(mmap))
			continue;
		TRY(list_mappings(moves, sideband->pid));
		known->false_alarms += !restate(moves, sideband, &range);
		return NULL;
	}
	if (!range.inode)
		return NULL;
	vector_for_each(known, ranges)
		if (known->end <= range.start || range.end <= known->start || known->inode == range.inode)
			ranges->items[kept++] = *known;
	ranges->count = kept;
	TRY_ALLOC(vector_push(ranges, range));
	return NULL;
}

static struct error *apply(void *state, const struct sideband *sideband)
{
	struct text_moves *moves = state;
	struct processes *processes = &moves->base.context->processes;
	text_ranges *ranges = task_data_put(processes, sideband->pid, &ranges_type);

	TRY_ALLOC(ranges);
	if (sideband->kind == SIDEBAND_MMAP)
		return apply_mapping(moves, sideband, ranges);
	vector_free(ranges);

	const text_ranges *inherited = sideband->kind == SIDEBAND_FORK
					       ? task_data_get(processes, sideband->parent_pid, &ranges_type)
					       : NULL;

	for (size_t i = 0; inherited && i < inherited->count; i++)
		TRY_ALLOC(vector_push(ranges, inherited->items[i]));
	return NULL;
}

static struct error *end_pass(void *state)
{
	struct text_moves *moves = state;

	moves->listed_pid = 0;
	return sideband_queue_flush(&moves->queue, apply, moves);
}

static void destroy(void *state)
{
	struct text_moves *moves = state;

	sideband_queue_free(&moves->queue);
	buffer_free(&moves->maps);
	vector_free(&moves->listed);
}

const struct stage_ops text_moves_stage = {
	sizeof(struct text_moves),
	.observe = observe,
	.end_pass = end_pass,
	.destroy = destroy,
};
