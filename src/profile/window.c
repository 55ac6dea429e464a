#include "profile/window.h"

static void drop_old_slices(struct profile_window *window, uint64_t wanted)
{
	size_t dropped = 0;

	for (; dropped + 1 < window->slices.count; dropped++) {
		struct profile_slice *oldest = &window->slices.items[dropped];

		if (window->duration - oldest->duration / 2 < wanted)
			break;
		window->duration -= oldest->duration;
		profile_free(&oldest->profile);
	}
	vector_drop_first(&window->slices, dropped);
}

struct error *profile_window_slide(struct profile_window *window, struct profile *slice, uint64_t duration,
				   uint64_t wanted)
{
	TRY(profile_reset_like(&window->profile, slice));
	TRY_ALLOC(vector_push(&window->slices, (struct profile_slice){ *slice, duration }));
	*slice = (struct profile){ 0 };
	window->duration += duration;
	drop_old_slices(window, wanted);
	vector_for_each(kept, &window->slices)
		vector_for_each(entry, &kept->profile.entries)
			TRY(profile_borrow(&window->profile, entry));
	return NULL;
}

void profile_window_free(struct profile_window *window)
{
	vector_for_each(slice, &window->slices)
		profile_free(&slice->profile);
	vector_free(&window->slices);
	profile_free(&window->profile);
}
