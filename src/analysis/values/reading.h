/* Reads the parameters of the functions at one sample, or says why not. */
#pragma once

#include "analysis/values/callers.h"
#include "analysis/values/values.h"
#include "engine/sequence.h"

/* Set `callers.points`, and zero the rest. */
struct value_reader {
	struct value_callers callers;
	struct value_point *point; /* of the current sample */
	enum value_gap gap; /* why nothing can be read from it, or GAP_NONE */
	enum value_gap stack_gap; /* likewise for its stack */
	struct capture capture;
	struct value_scratch scratch;
};

enum value_source value_source_of(const struct metadata *metadata, const struct event *event);

/* `sample` must last while it is read. */
MUST_USE struct error *value_reader_start(struct value_reader *reader, const struct item *item,
					  const struct sample *sample, enum value_source source);

MUST_USE struct error *value_read_parameter(struct value_reader *reader, const struct point_scope *scope,
					    uint32_t index, struct value_reading *reading);

/* Reads a value of a plan, at a hit of its function's entry or exit. */
MUST_USE struct error *value_read_planned(struct value_reader *reader, const struct call_plan *plan,
					  const struct call_value *value, struct value_reading *reading);

struct value_reading value_read_register(const struct value_reader *reader, uint32_t number);
