/* Which entries and functions of a profile count: perf's filter flags, and conditions on any column. */
#pragma once

#include "query/registry.h"

/* A value that a condition names. It may be read both as a text and as a range of numbers. */
struct condition_value {
	const char *text;
	bool is_range;
	__int128 first, last;
};

struct condition {
	const struct column *column;
	bool is_negated;
	VECTOR(struct condition_value) values; /* of which any may match */
};

/* Zeroed, it admits everything. All its conditions must hold. */
struct where {
	struct filter filter;
	VECTOR(struct condition) conditions;
	struct column_list columns; /* those of the conditions */
	struct arena arena;
};

/* Adds "KEY=A,B", "KEY!=A,B", or "KEY<N" with <, <=, > or >=. */
MUST_USE struct error *where_add(struct where *where, struct column_registry *registry, const char *text);

/* Whether it may leave out any entry or function. */
bool where_narrows(const struct where *where);

/* By the filters on tasks and the conditions on columns that are not of code. */
bool where_admits_entry(const struct where *where, const struct profile *profile,
			const struct profile_entry *entry);

/* In rising order of strength: a stack is admitted if the strongest among its functions is a match. */
enum function_match {
	FUNCTION_UNMATCHED,
	FUNCTION_MATCHED,
	FUNCTION_EXCLUDED /* by a condition with != */
};

enum function_match where_match_function(const struct where *where, const struct profile *profile,
					 struct frame_function function);

void where_free(struct where *where);
