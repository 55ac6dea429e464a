/* Reads a recording that is being made, and keeps its last few seconds as a profile. */
#pragma once

#include "engine/collector.h"
#include "profile/window.h"

struct live_profile {
	struct engine *engine;
	struct collector *collector; /* has the open slice */
	struct profile_window window;
};

/* The engine was opened as `live`. `live` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *live_profile_start(struct live_profile *live, struct engine *engine,
					  const struct collect_options *options);

/* Whether live_profile_read() would have nothing to read. */
bool live_profile_would_wait(const struct live_profile *live);

/* Whether all of the recording has been read. */
bool live_profile_has_ended(const struct live_profile *live);

/* The time of the newest record that has been read. */
uint64_t live_profile_latest_time(const struct live_profile *live);

/* Takes in a batch of what the recorder has written, if there is any. */
MUST_USE struct error *live_profile_read(struct live_profile *live);

/* Takes in the samples that wait for later rounds. For when the recorder has been silent for a while. */
MUST_USE struct error *live_profile_settle(struct live_profile *live);

/* Ends the open slice, and slides the window over it; see profile_window_slide(). */
MUST_USE struct error *live_profile_advance(struct live_profile *live, uint64_t duration, uint64_t wanted);

void live_profile_free(struct live_profile *live);
