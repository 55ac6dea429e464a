/*
 * Not every hit of a breakpoint is a call, and what a call weighs may be known only at its return. So a
 * preview of the recording (analysis/values/weights.h) lists the calls, and visitors then see those hits
 * alone, each with its weight as its period. Nothing behind the engine needs to know of it.
 */
#pragma once

#include "engine/engine.h"

struct call_weight {
	uint64_t position; /* of its sample: that of the block, plus the offset */
	uint64_t weight;
};

typedef VECTOR(struct call_weight) call_weights;

/* Takes over the list, which may be in any order. `name` is that of the weight, or NULL if each is 1. */
MUST_USE struct error *engine_weigh_calls(struct engine *engine, call_weights *list, const char *name);

bool engine_weighs_calls(const struct engine *engine);

/* Sets the sample's period, or returns false if it is no call. */
bool call_weights_apply(const call_weights *list, uint64_t position, struct sample *sample);
