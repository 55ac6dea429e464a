/* Where a value is at an address: one expression, or a list in the manner of DWARF 5 or of those before. */
#pragma once

#include "image/dwarf/unit.h"
#include "image/routine.h"

/* `value` is that of a location attribute in `unit`. `on_arrival` is as for image_parameter_at(). */
struct location dwarf_location_at(struct dwarf_unit *unit, struct dwarf_value value, uint64_t address,
				  bool on_arrival);

/* `value` is that of DW_AT_const_value. */
struct location dwarf_constant(struct dwarf_value value);
