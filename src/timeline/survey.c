#include "timeline/survey.h"

#include "base/search.h"
#include "format/jit_chunk.h"

bool survey_read(const struct record *record, struct survey_chunk *head, struct cursor *mappings)
{
	struct chunk chunk;

	if (record->type != RECORD_FINISHED_INIT || !chunk_read(record_body(record), &chunk) ||
	    chunk.kind != CHUNK_SURVEY || chunk.version != SURVEY_VERSION)
		return false;
	head->from = cursor_u64(&chunk.payload);
	head->until = cursor_u64(&chunk.payload);
	head->gap_end = cursor_u64(&chunk.payload);
	head->pid = (int32_t)cursor_u32(&chunk.payload);
	head->count = cursor_u32(&chunk.payload);
	*mappings = cursor_split(&chunk.payload, (uint64_t)head->count * sizeof(struct surveyed_mapping));
	return !chunk.payload.overrun;
}

const struct survey *survey_keep(struct arena *arena, const struct survey_chunk *head, struct cursor mappings)
{
	struct survey *survey =
		arena_zero(arena, 1, sizeof(*survey) + head->count * sizeof(struct surveyed_mapping));

	if (!survey)
		return NULL;
	survey->head = *head;
	for (uint32_t i = 0; i < head->count; i++) {
		survey->mappings[i].start = cursor_u64(&mappings);
		survey->mappings[i].end = cursor_u64(&mappings);
		survey->mappings[i].offset = cursor_u64(&mappings);
		survey->mappings[i].inode = cursor_u64(&mappings);
	}
	return survey;
}

const struct survey *survey_at(const survey_list *surveys, uint64_t time, struct lifetime *valid)
{
	size_t begun = search_boundary(i, 0, surveys->count, surveys->items[i]->head.from <= time);

	if (begun < surveys->count)
		lifetime_cut(valid, surveys->items[begun]->head.from, time);
	if (!begun)
		return NULL;

	const struct survey *survey = surveys->items[begun - 1];

	lifetime_cut(valid, survey->head.from, time);
	lifetime_cut(valid, survey->head.until, time);
	return time < survey->head.until ? survey : NULL;
}

static int compare_with_mapping(const void *address, const void *item)
{
	const struct surveyed_mapping *mapping = item;
	uint64_t value = *(const uint64_t *)address;

	return value < mapping->start ? -1 : value >= mapping->end;
}

bool survey_confirms(const struct survey *survey, const struct mmap_record *record, struct runtime_address at)
{
	const struct surveyed_mapping *found = bsearch(&at.value, survey->mappings, survey->head.count,
						       sizeof(*found), compare_with_mapping);

	/* overlayfs may tag an inode's high bits, and the vdso has no offset that means anything. */
	return found && (uint32_t)found->inode == (uint32_t)record->inode &&
	       (!found->inode || found->start - found->offset == record->address - record->offset);
}
