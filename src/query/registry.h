/* The columns that a user can name. */
#pragma once

#include "query/column.h"

/* Zeroed, it has the columns under query/columns/. */
struct column_registry {
	VECTOR(const struct column *) added;
	struct column_list fields; /* the names that it took for the fields of tracepoints */
	const struct column *of_tracepoints; /* a named column that needs a tracepoint; or NULL */
	struct arena arena;
	unsigned needs; /* of all the columns that were named so far */
};

/* `columns` ends with an entry that has no name, and must outlive the registry. */
MUST_USE struct error *column_registry_add(struct column_registry *registry, const struct column *columns);

/*
 * As in perf, case does not matter and the start of a name is enough. An unknown name is taken for a field of
 * a tracepoint, which column_list_check() refuses if there are none. `flag` is for the error message.
 */
MUST_USE struct error *column_registry_find(struct column_registry *registry, const char *name, size_t length,
					    const char *flag, const struct column **column);

/*
 * Adds the columns in "comm,dso,sym" to `list`. Unless `joined` is NULL, keys may be in braces, as in
 * "comm,{pid,tid}", and those that follow the first key in their braces are added to it too.
 */
MUST_USE struct error *column_registry_parse(struct column_registry *registry, const char *names,
					     const char *flag, struct column_list *list,
					     struct column_list *joined);

/* Before making a recording that will have no tracepoint: refuses the named keys that need one. */
MUST_USE struct error *column_registry_refuse_tracepoints(const struct column_registry *registry);

void column_registry_free(struct column_registry *registry);
