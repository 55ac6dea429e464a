/* Where a value is at an address: one expression, or a list in the manner of DWARF 5 or of those before. */
#pragma once

#include "image/dwarf/unit.h"
#include "image/routine.h"

/* A walk over a list. */
struct dwarf_locations {
	struct dwarf_unit *unit;
	enum dwarf_section section;
	uint64_t base, offset, count;
	uint64_t start, end, size; /* of the item read last: its code, and the size of its expression */
};

/* False unless `value`, a location attribute in `unit`, refers to a list. */
MUST_USE bool dwarf_locations_start(struct dwarf_locations *list, struct dwarf_unit *unit,
				    struct dwarf_value value);
MUST_USE bool dwarf_locations_next(struct dwarf_locations *list);

/* The expression of the item read last. */
struct location dwarf_locations_get(const struct dwarf_locations *list);

/* `value` is that of a location attribute in `unit`. `on_arrival` is as for image_parameter_at(). */
struct location dwarf_location_at(struct dwarf_unit *unit, struct dwarf_value value, uint64_t address,
				  bool on_arrival);

/* `value` is that of DW_AT_const_value. */
struct location dwarf_constant(struct dwarf_value value);
