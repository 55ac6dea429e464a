#include "engine/frame_views.h"

#include "base/prefetch.h"
#include "engine/internal.h"
#include "profile/builder.h"
#include "profile/namesakes.h"

enum {
	FETCH_AHEAD = 4
};

const char *frame_view_name(enum kept_frames frames)
{
	return frames == FRAMES_OWN ? "own" : frames == FRAMES_MANAGED ? "managed" : "all";
}

struct error *frame_views_prepare(struct engine *engine, const struct profile *whole)
{
	struct symbolize_options *naming = &engine->symbolize;

	if (naming->detail < DETAIL_LINES || !naming->inlines) {
		engine_set_detail(engine, DETAIL_LINES, true);
		TRY(symbolize(engine->dictionary.frames.items, engine->dictionary.frames.count,
			      &engine->binaries, naming, engine->jobs));
	}
	return frame_filter_preview(engine, whole);
}

struct error *frame_views_stack(const struct profile *whole, const struct profile_entry *entry,
				located_vector *stack)
{
	TRY_ALLOC(vector_resize(stack, entry->depth));
	for (uint32_t level = 0; level < entry->depth; level++)
		stack->items[level].frame = profile_frame(whole, entry->frames[level]);
	return NULL;
}

/* Filters one entry after another. */
struct viewer {
	struct engine *engine;
	const struct profile *whole;
	located_vector stack, kept;
};

static void viewer_free(struct viewer *viewer)
{
	vector_free(&viewer->stack);
	vector_free(&viewer->kept);
}

static struct error *view_entry(struct viewer *viewer, enum kept_frames frames,
				const struct profile_entry *entry)
{
	viewer->kept.count = 0;
	TRY(frame_views_stack(viewer->whole, entry, &viewer->stack));
	return frame_filter_keep(viewer->engine, frames, viewer->stack.items, entry->depth,
				 profile_comm(viewer->whole, entry->context->comm), &viewer->kept);
}

static struct error *rewrite(struct engine *engine, enum kept_frames frames, uint32_t max_depth,
			     const struct profile *whole, struct profile *view, u32_vector *numbers)
{
	CLEANUP(viewer_free) struct viewer viewer = { engine, whole };
	CLEANUP(vector_cleanup) u32_vector ids = { 0 };
	CLEANUP(profile_builder_finish) struct profile_builder builder = { view };

	TRY(profile_reset_like(view, whole));
	view->wants_slicing = whole->wants_slicing;
	TRY_ALLOC(vector_resize(numbers, whole->entries.count));
	for (size_t i = 0; i < whole->entries.count; i++) {
		const struct profile_entry *entry = &whole->entries.items[i];
		struct profile_context context = *entry->context;

		/* Callers are few and near at hand, but sampled frames are many. */
		if (i + FETCH_AHEAD < whole->entries.count)
			prefetch_start(profile_frame(whole, entry[FETCH_AHEAD].frames[0]),
				       sizeof(struct frame));
		TRY(view_entry(&viewer, frames, entry));
		TRY_ALLOC(vector_resize(&ids, min_u64(viewer.kept.count, max_depth ?: UINT32_MAX)));
		for (size_t level = 0; level < ids.count; level++)
			ids.items[level] = viewer.kept.items[level].frame->id;
		context.mode = profile_entry_mode(whole, entry);
		TRY(profile_builder_add(
			&builder, &(struct profile_entry){ &context, ids.items, ids.count, entry->weight },
			&numbers->items[i]));
	}
	if (whole->plain_periods.count)
		TRY_ALLOC(vector_resize(&view->plain_periods, view->entries.count));
	for (size_t i = 0; i < whole->plain_periods.count; i++)
		view->plain_periods.items[numbers->items[i]] += whole->plain_periods.items[i];
	return namesakes_join(&engine->dictionary);
}

struct error *frame_view_replace(struct engine *engine, uint32_t max_depth, struct profile *profile)
{
	CLEANUP(profile_free) struct profile whole = *profile;
	CLEANUP(vector_cleanup) u32_vector numbers = { 0 };

	*profile = (struct profile){ 0 };
	TRY(engine->filter->frames == FRAMES_OWN ? frame_filter_preview(engine, &whole) : NULL);
	TRY(rewrite(engine, engine->filter->frames, max_depth, &whole, profile, &numbers));
	/* That a sample has no name matters only if nothing else of it is shown. */
	for (size_t i = 0; i < whole.entries.count; i++) {
		const struct profile_entry *entry = &whole.entries.items[i];
		struct frame **all = engine->dictionary.frames.items;
		struct frame *shown = all[profile->entries.items[numbers.items[i]].frames[0]];

		if (!frame_is_stand_in(shown)) {
			all[entry->frames[0]]->samples -= entry->weight.samples;
			shown->samples += entry->weight.samples;
		}
	}
	vector_for_each(sample, &whole.samples)
		sample->entry = numbers.items[sample->entry];
	profile->samples = whole.samples;
	whole.samples = (profile_samples){ 0 };
	return NULL;
}

struct error *frame_view_make(struct engine *engine, enum kept_frames frames, const struct profile *whole,
			      struct profile *view, u32_vector *numbers)
{
	CLEANUP(vector_cleanup) u32_vector unwanted = { 0 };

	profile_free(view);
	TRY(frame_views_prepare(engine, whole));
	return rewrite(engine, frames, 0, whole, view, numbers ?: &unwanted);
}

struct error *frame_view_has_functions(struct engine *engine, enum kept_frames frames,
				       const struct profile *whole, bool *has)
{
	CLEANUP(viewer_free) struct viewer viewer = { engine, whole };
	bool may_have = frames != FRAMES_MANAGED;

	*has = false;
	vector_for_each(frame, &whole->dictionary->frames)
		may_have |= (*frame)->language != NULL;
	if (!may_have)
		return NULL;
	TRY(frame_views_prepare(engine, whole));
	for (size_t i = 0; i < whole->entries.count && !*has; i++) {
		TRY(view_entry(&viewer, frames, &whole->entries.items[i]));
		vector_for_each(place, &viewer.kept)
			*has |= place->frame->kind != CODE_LABEL;
	}
	return NULL;
}

/* Periods. */
struct coverage {
	double all, in_own, under_own, under_managed;
};

static struct error *cover(struct viewer *viewer, const struct profile_entry *entry,
			   struct coverage *coverage)
{
	double period = (double)(entry->weight.period ?: entry->weight.samples);
	enum native_role role = ROLE_OTHER;
	bool in_own, is_managed = false;

	TRY(view_entry(viewer, FRAMES_OWN, entry));

	const struct frame *own = viewer->kept.items[0].frame;

	if (own->kind == CODE_LABEL)
		TRY(frame_filter_role(viewer->engine, viewer->stack.items, entry->depth,
				      profile_comm(viewer->whole, entry->context->comm), &role));
	if (role != ROLE_OTHER)
		return NULL;
	TRY(frame_filter_keeps(viewer->engine, FRAMES_OWN, viewer->stack.items[0].frame, &in_own));
	vector_for_each(place, &viewer->stack)
		is_managed |= place->frame->language != NULL;
	coverage->all += period;
	coverage->in_own += in_own ? period : 0;
	coverage->under_own += own->kind != CODE_LABEL && own->location.symbol ? period : 0;
	coverage->under_managed += is_managed ? period : 0;
	return NULL;
}

struct error *frame_view_that_suits(struct engine *engine, const struct profile *whole, uint32_t event,
				    enum kept_frames *frames)
{
	CLEANUP(viewer_free) struct viewer viewer = { engine, whole };
	struct coverage coverage = { 0 };

	*frames = FRAMES_ALL;
	if (whole->counts_branches || event >= profile_event_count(whole) ||
	    !event_has_stacks(profile_event(whole, event)))
		return NULL;
	TRY(frame_views_prepare(engine, whole));

	double most = (double)whole->totals.items[event].period + (double)whole->totals.items[event].samples;

	/* The heavy entries tend to come first, and soon settle it for a program that runs its own code. */
	vector_for_each(entry, &whole->entries) {
		if (entry->context->event == event)
			TRY(cover(&viewer, entry, &coverage));
		if (3 * coverage.in_own >= 2 * most)
			return NULL;
	}
	if (3 * coverage.in_own >= 2 * coverage.all)
		return NULL;
	if (2 * coverage.under_own >= coverage.all)
		*frames = FRAMES_OWN;
	else if (2 * coverage.under_managed >= coverage.all)
		*frames = FRAMES_MANAGED;
	return NULL;
}
