/*
 * Thins out a long list of samples for a reader that needs only to know in which part of its life a thread
 * was in each stack. Each thread's life is cut into slices, and the samples of one entry in one slice become
 * one, if their periods are alike. The thread's first and last sample keep their times.
 *
 * A slice lasts a power of two, so merging any parts of a list first changes nothing about the result.
 */
#pragma once

#include "profile/profile.h"

enum {
	MAX_UNSLICED_SAMPLES = 1 << 21, /* in a recording */
	MAX_THREAD_SLICES = 512
};

/* Merges the samples from `first` on. `tids` is by entry. */
MUST_USE struct error *samples_slice(profile_samples *samples, size_t first, const uint32_t *tids);
