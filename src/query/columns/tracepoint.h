/* The columns about a tracepoint's payload: its whole text, and any one of its fields. */
#pragma once

#include "query/column.h"

/* Ends with an entry that has no name. */
extern const struct column tracepoint_columns[];

/*
 * Makes the column for "FIELD" or "EVENT.FIELD", where EVENT is part of an event's name, or "%N" for the Nth
 * event. Sets `*column` to NULL if `name` has neither form.
 * `other_keys` is the cure for a recording that has no such field.
 */
MUST_USE struct error *tracepoint_column_create(const char *name, size_t length, const char *other_keys,
						struct arena *arena, const struct column **column);
