#include "record/stages/text_moves.h"

#include <sys/mman.h>

#include "format/jit_mapping.h"
#include "record/system/moved_text.h"

enum {
	/* A JIT that took an unloaded library's place must not have its mappings read again and again. */
	FALSE_ALARMS_MAX = 4
};

/* The mappings of the process that was looked at last. */
struct look {
	int32_t pid;
	struct buffer text;
	mapping_list mappings;
};

struct error *text_moves_observe(struct text_moves *moves, const struct record *record, uint64_t time)
{
	struct text_event event = { record->type, .time = time };
	struct mmap_record mmap;
	struct task_record task;

	if (record->type == PERF_RECORD_MMAP2) {
		if (!record_read_mmap(record, &mmap) || !mmap.executable)
			return NULL;
		event.pid = mmap.pid;
		event.may_be_copy = jit_mapping_may_hold_code(&mmap);
		event.range = (struct text_range){ mmap.address, mmap.address + mmap.length,
						   mmap.flags & MAP_SHARED ? 0 : mmap.inode };
	} else {
		if (!record_read_task(record, &task) || task.pid != task.tid ||
		    record->misc & PERF_RECORD_MISC_FORK_EXEC)
			return NULL;
		event.pid = task.pid;
		event.parent = task.parent_pid;
	}
	TRY_ALLOC(vector_push(&moves->events, event));
	return NULL;
}

static void look_free(struct look *look)
{
	buffer_free(&look->text);
	vector_free(&look->mappings);
}

static struct error *look_at(struct look *look, int32_t pid)
{
	if (look->pid == pid)
		return NULL;
	look->pid = pid;
	look->text.size = look->mappings.count = 0;
	maps_read(pid, &(u32_vector){ &(uint32_t){ pid }, 1 }, &look->text);
	return moved_text_list_mappings(pid, &look->text, &look->mappings);
}

/* Returns whether any of the event's range is moved text. */
static bool restate(const struct look *look, const struct text_event *event, struct record_stamp stamp,
		    struct buffer *records)
{
	bool found = false;

	stamp.pid = stamp.tid = event->pid;
	stamp.time = event->time;
	vector_for_each(listed, &look->mappings) {
		struct user_mapping text = listed->mapping;
		uint64_t start = max_u64(text.start, event->range.start);
		uint64_t end = min_u64(text.start + text.size, event->range.end);

		if (!listed->was_moved || start >= end)
			continue;
		text.offset += start - text.start;
		text.start = start;
		text.size = end - start;
		encode_user_mmap(records, &text, &stamp);
		found = true;
	}
	return found;
}

static struct error *take_mapping(struct text_moves *moves, const struct text_event *event, struct look *look,
				  struct record_stamp stamp)
{
	const struct text_range *range = &event->range;
	text_ranges *ranges = map_put(&moves->by_pid, &event->pid);
	size_t kept = 0;

	TRY_ALLOC(ranges);
	vector_for_each(known, ranges) {
		if (known->end <= range->start || range->end <= known->start)
			continue;
		if (known->inode == range->inode && known->start <= range->start && range->end <= known->end)
			return NULL;
		if (!event->may_be_copy || known->inode == range->inode ||
		    known->false_alarms == FALSE_ALARMS_MAX)
			continue;
		TRY(look_at(look, event->pid));
		known->false_alarms += !restate(look, event, stamp, &moves->records);
		return NULL;
	}
	if (!range->inode)
		return NULL;
	vector_for_each(known, ranges)
		if (known->end <= range->start || range->end <= known->start || known->inode == range->inode)
			ranges->items[kept++] = *known;
	ranges->count = kept;
	TRY_ALLOC(vector_push(ranges, *range));
	return NULL;
}

static struct error *take_task(struct text_moves *moves, const struct text_event *event)
{
	text_ranges *ranges = map_put(&moves->by_pid, &event->pid);

	TRY_ALLOC(ranges);
	vector_free(ranges);

	const text_ranges *inherited =
		event->type == PERF_RECORD_FORK ? map_get(&moves->by_pid, &event->parent) : NULL;

	for (size_t i = 0; inherited && i < inherited->count; i++)
		TRY_ALLOC(vector_push(ranges, inherited->items[i]));
	return NULL;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct text_event *)a)->time, ((const struct text_event *)b)->time);
}

struct error *text_moves_settle(struct text_moves *moves, struct record_stamp stamp)
{
	CLEANUP(look_free) struct look look = { 0 };

	vector_sort(&moves->events, compare_times);
	vector_for_each(event, &moves->events)
		TRY(event->type == PERF_RECORD_MMAP2 ? take_mapping(moves, event, &look, stamp)
						     : take_task(moves, event));
	moves->events.count = 0;
	TRY_ALLOC(!moves->records.failed);
	return NULL;
}

void text_moves_free(struct text_moves *moves)
{
	vector_for_each(ranges, &moves->by_pid.values)
		vector_free(ranges);
	map_free(&moves->by_pid);
	vector_free(&moves->events);
	buffer_free(&moves->records);
}
