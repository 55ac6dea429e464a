/*
 * The last few seconds of a recording that is being made, as a profile.
 *
 *	dropped | slice | slice | slice | open
 *	        +------- window --------+
 *
 * Each slice is a profile of its own, and the window lists the entries of all. So counts are true counts, and
 * what an old slice held is freed with it.
 */
#pragma once

#include "engine/profile.h"

struct profile_slice {
	struct profile profile;
	uint64_t duration;
};

/* Set the first two, with an engine that was opened as `live`, and zero the rest. */
struct live_profile {
	struct engine *engine;
	struct profile_options options;

	struct profile open;
	VECTOR(struct profile_slice) slices; /* the oldest first */
	struct profile window;
	uint64_t duration; /* of the window */
};

/* Whether live_profile_read() would have nothing to read. */
bool live_profile_would_wait(const struct live_profile *live);

/* Takes in a batch of what the recorder has written, if there is any. */
MUST_USE struct error *live_profile_read(struct live_profile *live);

/* Takes in the samples that wait for later rounds. For when the recorder has been silent for a while. */
MUST_USE struct error *live_profile_settle(struct live_profile *live);

/*
 * Ends the open slice, which lasted `duration`, and makes the window anew from the fewest slices that last
 * about `wanted`, and at least one.
 */
MUST_USE struct error *live_profile_advance(struct live_profile *live, uint64_t duration, uint64_t wanted);

/* Drops the open slice, and leaves the window as it is. */
void live_profile_skip(struct live_profile *live);

void live_profile_free(struct live_profile *live);
