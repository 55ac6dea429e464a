#include "view/memory/origins.h"

#include <inttypes.h>

#include "base/text.h"

enum {
	MAX_LINE_ORIGINS = 8
};

void origins_heading(struct buffer *out, const struct access_summary *summary)
{
	if (!summary->has_origins || !summary->on_heap)
		return;
	buffer_printf(out,
		      "# Addresses on the heap: %" PRIu64 ", of which %" PRIu64
		      " (%.1f%%) are in a tracked block\n",
		      summary->on_heap, summary->tracked, percentage(summary->tracked, summary->on_heap));
	if (summary->tracked < summary->on_heap)
		buffer_printf(out,
			      "# %8" PRIu64
			      " are in small blocks that were not sampled, or in an allocator's own memory; "
			      "--heap-interval 1 tracks every block\n",
			      summary->on_heap - summary->tracked);
}

void origins_summary_json(struct json *json, const struct access_summary *summary)
{
	if (!summary->has_origins)
		return;
	json_unsigned(json, "tracked", summary->tracked);
	json_unsigned(json, "untracked", summary->on_heap - summary->tracked);
}

void allocation_json(struct json *json, const struct allocation *allocation, uint32_t depth)
{
	if (!allocation || !depth)
		return;
	json_array(json, "allocated_at");
	for (const struct allocating_frame *frame = allocation->frames; frame < allocation->frames + depth;
	     frame++) {
		json_object(json, NULL);
		json_text(json, "symbol", frame->symbol ?: UNKNOWN_NAME);
		if (frame->function_start)
			json_hex(json, "function_start", frame->function_start);
		json_text(json, "dso", frame->object);
		json_text(json, "language", frame->language);
		json_text(json, "file", frame->file);
		json_nonzero(json, "line", frame->line);
		json_bool(json, "inlined", frame->is_inlined);
		json_end(json);
	}
	json_end(json);
}

void whole_allocation_json(struct json *json, const struct allocation *allocation)
{
	if (!allocation)
		return;
	json_text(json, "allocation_site", allocation->site);
	allocation_json(json, allocation, allocation->depth);
}

static const char *site_of(const struct line_access *access)
{
	return access->allocation ? access->allocation->site : NULL;
}

void line_origins_text(struct buffer *out, const struct contended_line *line,
		       const struct access_summary *summary)
{
	struct {
		const char *site;
		unsigned first, last; /* byte */
	} seen[MAX_LINE_ORIGINS + 1];
	size_t count = 0;

	if (!summary->has_origins || !area_may_be_heap(line->area))
		return;
	for (const struct line_access *access = line->accesses; access < line->accesses + line->access_count;
	     access++) {
		size_t index = 0;

		while (index < count && seen[index].site != site_of(access))
			index++;
		if (index == ARRAY_SIZE(seen))
			continue;
		if (index == count)
			seen[count++] = (__typeof__(*seen)){ site_of(access), access->offset };
		seen[index].last = max_u64(seen[index].last, access->offset + max_u64(access->size, 1) - 1);
	}
	for (size_t i = 0; i < min_u64(count, MAX_LINE_ORIGINS); i++) {
		buffer_string(out, "\n   ");
		if (count > 1)
			buffer_printf(out, "bytes %u-%u: ", seen[i].first, seen[i].last);
		buffer_string(out, seen[i].site ? "allocated at " : "in no block that --heap tracked");
		text_append(out, seen[i].site ?: "");
	}
	if (count > MAX_LINE_ORIGINS)
		buffer_string(out, "\n   and at more places, which --format json lists");
}
