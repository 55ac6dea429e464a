/* The parameters and calls of functions, as image/routine.h describes them. Each is read once. */
#pragma once

#include "image/dwarf/functions.h"
#include "image/dwarf/types.h"
#include "image/routine.h"

/* Set `types.context`, and zero the rest. */
struct dwarf_routines {
	struct dwarf_types types;
	MAP(const struct routine *) known; /* by the address of the scope */
	MAP(struct call_sites) calls; /* by the address of the routine */
};

/* `bias` is added to every address. NULL without memory. */
const struct routine *dwarf_routine(struct dwarf_routines *routines, struct dwarf_functions *functions,
				    struct dwarf_scope *scope, uint64_t bias);

struct call_sites dwarf_call_sites(struct dwarf_routines *routines, const struct routine *function,
				   uint64_t bias);

/* Whether the unit holds an inlined copy of a function with a wanted name or linkage name. */
bool dwarf_unit_inlines(struct dwarf_unit *unit, bool (*is_wanted)(void *context, const char *name),
			void *context);

void dwarf_routines_free(struct dwarf_routines *routines);
