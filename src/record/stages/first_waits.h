/*
 * --off-cpu on running tasks: the waits that began before the recording did. The kernel samples a thread as
 * it blocks, so one that hangs all along would never show. /proc has its stack pointer and its place, without
 * stopping it. The other registers are not known, so a stack can end early.
 */
#pragma once

#include "base/buffer.h"
#include "record/counters/counters.h"

/* The kernel's own samples of a switch have the period 1. */
#define FIRST_WAIT_PERIOD 0

/*
 * Appends a sample of `counter`, laid out as the kernel would, for each thread of the scope that is blocked
 * now. The counter must be running already, so that no thread wakes unseen.
 */
MUST_USE struct error *first_waits_take(const struct counter *counter, const struct scope *scope,
					struct buffer *records, struct notes *notes);

struct sample;

/* Whether the thread of such a sample is still blocked, in the same place. */
bool first_wait_lasts(const struct sample *sample);
