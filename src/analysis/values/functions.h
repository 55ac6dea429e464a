/* The functions of a value profile. All copies of one function, inlined or cloned, share one. */
#pragma once

#include "analysis/values/points.h"
#include "analysis/values/values.h"
#include "record/breakpoints/hits.h"

/* Two names that were asked for, and turned out to be the same code. */
struct watched_alias {
	const char *name, *first;
};

/* Set the first four, and zero the rest. */
struct value_table {
	struct value_points *points;
	enum arch arch;
	bool shows_registers;
	const struct filter *symbols;

	bool has_returns;
	size_t max_listed;
	value_functions parts;
	struct capture_request request; /* as the recording states it */
	MAP(struct value_function *) functions;
	MAP(struct value_function *) callers;
	MAP(struct watched_place) watched; /* by path and address */
	VECTOR(struct watched_alias) aliases;
	struct arena arena;
};

/* Takes a record of any kind. */
MUST_USE struct error *value_table_note(struct value_table *table, const struct record *record,
					struct values *values);

/* Sets `*place` to what the recording says of a breakpoint there. */
MUST_USE struct error *value_table_watched(struct value_table *table, const struct value_point *point,
					   struct watched_place *place);

/* Sets the scope's function. */
MUST_USE struct error *value_table_find(struct value_table *table, const struct value_point *point,
					bool is_breakpoint, struct point_scope *scope);

/* The share of `function` that has those callers, the nearest first. */
MUST_USE struct error *value_table_callers(struct value_table *table, struct value_function *function,
					   name_stack names, struct value_function **share);

/* The share of `function` that has that caller. */
MUST_USE struct error *value_table_caller(struct value_table *table, struct value_function *function,
					  const char *symbol, const struct object *object,
					  struct value_function **share);

/* Makes an empty function like `function`, for some of its calls. */
MUST_USE struct error *value_table_part(struct value_table *table, const struct value_function *function,
					struct value_function **part);

/* Finishes the histograms, and lists the functions in order. */
MUST_USE struct error *value_table_finish(struct value_table *table, value_functions *functions);

/* The last step: lists the watched functions that are aliases of others, or were never called. */
MUST_USE struct error *value_table_add_names(struct value_table *table, value_functions *functions);

void value_table_free(struct value_table *table);
