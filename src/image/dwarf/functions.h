/*
 * The functions of a unit, and the calls inlined in each. Indexing a unit notes only where each function
 * is; a function's tree is read when an address first falls in it, and a name when it is first asked for.
 */
#pragma once

#include "image/dwarf/unit.h"

/* A function, or a call that was inlined into one. */
struct dwarf_scope {
	struct dwarf_scope *caller; /* NULL in the function itself */
	uint64_t call_file; /* an index into the line table's files */
	uint32_t call_line;
	bool named;
	const char *name;
	uint64_t offset;
};

struct dwarf_function {
	uint64_t offset;
	struct dwarf_scope *scope; /* NULL until its tree is read */
	range_index calls; /* the values index `scopes` of the unit */
};

/* Set `unit`, and zero the rest. */
struct dwarf_functions {
	struct dwarf_unit *unit;
	enum {
		INDEXED_NOTHING,
		INDEXED_OUTER,
		INDEXED_ALL
	} indexed;
	VECTOR(struct dwarf_function) list;
	range_index ranges; /* the values index `list` */
	VECTOR(struct dwarf_scope *) scopes;
};

/* The innermost scope at `address`, or NULL. */
struct dwarf_scope *dwarf_scope_at(struct dwarf_functions *functions, uint64_t address);

/* The linkage name, else the plain name, else NULL. See also image/dwarf/call_operators.h. */
const char *dwarf_scope_name(const struct dwarf_functions *functions, struct dwarf_scope *scope);

void dwarf_functions_free(struct dwarf_functions *functions);
