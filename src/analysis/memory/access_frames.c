#include "analysis/memory/access_frames.h"

#include "base/text.h"

struct error *access_frames_add_lines(struct engine *engine, const u32_vector *frames, bool inlines)
{
	struct symbolize_options options = { DETAIL_LINES, inlines, engine_naming(engine)->keep_mangled };
	CLEANUP(vector_cleanup) VECTOR(struct frame *) chosen = { 0 };
	CLEANUP(free_pointer)
	bool *is_chosen = calloc(engine_dictionary(engine)->frames.count + 1, sizeof(bool));

	TRY_ALLOC(is_chosen);
	vector_for_each(id, frames) {
		TRY_ALLOC(is_chosen[*id] ||
			  vector_push(&chosen, engine_dictionary(engine)->frames.items[*id]));
		is_chosen[*id] = true;
	}
	return symbolize(chosen.items, chosen.count, engine_binaries(engine), &options, engine_jobs(engine));
}

static bool is_from_library(const struct source_location *location)
{
	static const char *const directories[] = { "/usr/include/", "/include/c++/", "/lib/gcc/",
						   "/lib/clang/", "/rustc/" };

	for (size_t i = 0; location->file && i < ARRAY_SIZE(directories); i++)
		if (strstr(location->file, directories[i]))
			return true;
	return text_starts_with(location->symbol, "sync/atomic.") ||
	       text_starts_with(location->symbol, "java.") || text_starts_with(location->symbol, "jdk.");
}

const struct source_location *frame_own_location(const struct frame *frame)
{
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		if (!is_from_library(&frame->inlined[i]))
			return &frame->inlined[i];
	return &frame->location;
}
