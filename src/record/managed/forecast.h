/*
 * Guesses by names alone whether a runtime that can be read is to be recorded. The guess only chooses the
 * default rate, which cannot be changed once the events are open.
 */
#pragma once

#include "record/recorder.h"

bool forecast_finds_runtime(const struct record_plan *plan);
