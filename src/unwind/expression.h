/* The DWARF expressions of CFI, which PLT stubs, signal trampolines and realigned stacks need. */
#pragma once

#include "unwind/machine.h"

/* `cfa`, unless NULL, is on the stack at the start. The number of steps is bounded. */
enum machine_fault expression_evaluate(const uint8_t *bytes, size_t size, const struct machine *machine,
				       const uint64_t *cfa, uint64_t *result);
