/* Puts the stack of an allocation into words. */
#include "analysis/memory/origins.h"
#include "base/text.h"
#include "engine/own_code.h"

enum {
	SITE_FRAMES = 2 /* the first is often a constructor that all blocks of a type have in common */
};

struct naming {
	struct origins *origins;
	VECTOR(struct allocating_frame) frames;
	struct buffer site, fallback; /* of the user's own frames; of any */
	unsigned own_count;
};

static void naming_free(struct naming *naming)
{
	vector_free(&naming->frames);
	buffer_free(&naming->site);
	buffer_free(&naming->fallback);
}

/* What languages put between a program and malloc. */
static bool is_allocator(const char *symbol)
{
	return symbol && text_starts_with_any(
				 symbol, "operator new", "std::__new_allocator<", "__gnu_cxx::new_allocator<",
				 "std::allocator<", "std::allocator_traits<", "std::__1::allocator<",
				 "std::__1::allocator_traits<", "std::__1::__libcpp_allocate",
				 "std::__1::__libcpp_operator_new", "__rust_alloc", "__rust_realloc",
				 "__rdl_", "__rustc::", "alloc::alloc::", "<alloc::alloc::",
				 "std::sys::alloc::", "<std::alloc::System", "std::sys::unix::alloc::");
}

/* As xmalloc and zcalloc. They are the user's own, but say nothing of a block. */
static bool only_wraps_malloc(const char *symbol)
{
	return symbol && (strcasestr(symbol, "malloc") || strcasestr(symbol, "calloc") ||
			  strcasestr(symbol, "realloc"));
}

static void append_call(struct buffer *out, const struct frame *frame, const struct source_location *location)
{
	const char *name = location == &frame->location ? frame->function : location->symbol;

	buffer_string(out, out->size ? " < " : "");
	if (name)
		buffer_string(out, name);
	else
		buffer_printf(out, "%s in %s", UNKNOWN_NAME, frame_object_name(frame));
	if (location->file && frame->language)
		buffer_printf(out, " (line %u)", location->line);
	else if (location->file)
		buffer_printf(out, " (%s:%u)", path_last_part(location->file), location->line);
}

static struct error *add_call(struct naming *naming, const struct engine *engine,
			      const struct program_names *programs, const struct frame *frame,
			      const struct source_location *location)
{
	bool is_inlined = location != &frame->location, is_own = false;
	struct allocating_frame call = { is_inlined || !location->symbol ? location->symbol : frame->function,
					 frame->key.object ? frame->key.object->path : NULL,
					 location->file,
					 frame->language,
					 !is_inlined && frame_is_nameless(frame) ? frame->symbol_start : 0,
					 location->line,
					 is_inlined };
	const char **texts[] = { &call.symbol, &call.object, &call.file };

	if (!naming->frames.count && is_allocator(call.symbol))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		TRY_ALLOC(!*texts[i] ||
			  (*texts[i] = interner_text(&naming->origins->texts, *texts[i], strlen(*texts[i]))));
	TRY_ALLOC(vector_push(&naming->frames, call));
	if (naming->frames.count <= SITE_FRAMES)
		append_call(&naming->fallback, frame, location);
	if (naming->own_count < SITE_FRAMES && (naming->own_count || !only_wraps_malloc(call.symbol)))
		TRY(own_code_judge(engine, programs, frame, location, &is_own));
	naming->own_count += is_own;
	if (is_own)
		append_call(&naming->site, frame, location);
	return NULL;
}

struct error *origins_name(struct origins *origins, const struct engine *engine,
			   const struct program_names *programs, const u32_vector *stack,
			   const struct allocation **allocation)
{
	CLEANUP(naming_free) struct naming naming = { origins };

	vector_for_each(id, stack) {
		const struct frame *frame = engine_frame(engine, *id);

		for (uint32_t i = 0; i < frame->inlined_count; i++)
			TRY(add_call(&naming, engine, programs, frame, &frame->inlined[i]));
		TRY(add_call(&naming, engine, programs, frame, &frame->location));
	}
	TRY_ALLOC(vector_reserve(&naming.frames, 1));

	struct buffer *site = naming.site.size ? &naming.site : &naming.fallback;
	uint32_t number = origins->allocations.values.count;
	const struct allocation **known = map_put_bytes(&origins->allocations, naming.frames.items,
							naming.frames.count * sizeof(*naming.frames.items));

	TRY_ALLOC(known);
	if (!*known) {
		buffer_string(site, site->size ? "" : UNKNOWN_NAME);

		struct allocation made = { interner_text(&origins->texts, buffer_text(site), site->size),
					   interner_get(&origins->allocations.keys, number).bytes,
					   naming.frames.count, number };

		TRY_ALLOC(made.site && !naming.site.failed && !naming.fallback.failed &&
			  (*known = arena_copy(&origins->arena, &made, sizeof(made))));
	}
	*allocation = *known;
	return NULL;
}
