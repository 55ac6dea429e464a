#include "analysis/annotation/source_listings.h"

#include "analysis/annotation/interpreted.h"
#include "base/text.h"
#include "engine/frame_views.h"
#include "image/name_match.h"

static bool is_same_function(const struct frame *a, const struct frame *b)
{
	return !text_compare(a->function, b->function) &&
	       text_equal(frame_object_name(a), frame_object_name(b));
}

static bool is_wanted(const struct source_listings *sources, const struct sampled_function *source,
		      const struct function_choice *choice, const struct sampled_function *function)
{
	const struct frame *frame = source->frame;

	if (source->event_number != function->event_number || function->share < sources->min_share)
		return false;
	if (choice->inlined)
		return name_has_word(frame->function, choice->inlined) ||
		       text_equal(frame->function, choice->inlined);
	return is_same_function(frame, function->frame) ||
	       (sources->with_inlined && source->share >= 1 && frame->host &&
		is_same_function(frame->host, function->frame));
}

static bool has_lines(const struct sampled_function *source)
{
	vector_for_each(line, &source->lines)
		if (line->file && line->number)
			return true;
	return false;
}

struct error *source_listings_find(struct source_listings *sources, struct recordings *recordings,
				   const struct profile *profile, const struct where *where,
				   const struct function_choice *choice)
{
	struct engine *engine = recordings_only(recordings);
	bool is_filtered = sources->frames != FRAMES_ALL, has_compiled = false;

	vector_for_each(function, &choice->functions)
		has_compiled |= !sampled_function_is_interpreted(*function) &&
				((*function)->frame->language || sources->frames == FRAMES_OWN);
	if (!has_compiled || !engine)
		return NULL;
	TRY(is_filtered ? NULL : frame_view_make(engine, FRAMES_MANAGED, profile, &sources->view, NULL));
	TRY(interpreted_collect(recordings, is_filtered ? profile : &sources->view, where, true,
				&sources->all));
	sampled_functions_rank(&sources->all, profile);
	vector_for_each(source, &sources->all) {
		bool wanted = false;

		for (size_t i = 0; i < choice->functions.count && !wanted; i++)
			wanted = is_wanted(sources, source, choice, choice->functions.items[i]);
		TRY_ALLOC(!wanted || !has_lines(source) || vector_push(&sources->chosen, source));
	}
	return NULL;
}

bool source_listings_replace(const struct source_listings *sources, const struct sampled_function *function)
{
	vector_for_each(source, &sources->chosen)
		if (sampled_function_is_interpreted(function) &&
		    (*source)->event_number == function->event_number &&
		    is_same_function((*source)->frame, function->frame))
			return true;
	return false;
}

void source_listings_free(struct source_listings *sources)
{
	vector_free(&sources->chosen);
	sampled_functions_free(&sources->all);
	profile_free(&sources->view);
}
