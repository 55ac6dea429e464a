/*
 * A full ring buffer loses mostly faults without a stack, which would never have been samples of the file.
 * Counted among its lost samples, they would make a small loss look like most of the recording.
 */
#pragma once

#include "record/resident/coverage.h"

/* The owner counts the first two. */
struct fault_loss {
	uint64_t faults, other_samples; /* that have come */
	uint64_t left_out; /* of the counts in LOST records */
};

/* Appends a LOST record with the share of its count that the other samples have had. */
void fault_loss_restate(struct fault_loss *loss, const struct sideband *lost, struct buffer *out);

/* After the last pass: corrects the totals, and warns if many faults were lost. */
MUST_USE struct error *fault_loss_finish(const struct fault_loss *loss, struct coverage_judge *judge);
