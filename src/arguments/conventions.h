/* Where results are as a function returns, and those arguments of Rust and Go that no DWARF places. */
#pragma once

#include "arguments/body.h"

/* Go has any number, and other languages at most one. */
static inline uint32_t results_count(const struct routine *function)
{
	return function->go_result_count ?: function->result != NULL;
}

static inline const struct data_type *results_type(const struct routine *function, uint32_t index)
{
	return function->go_result_count ? function->parameters[function->parameter_count + index].type
					 : function->result;
}

/* Fills one zeroed passing for each. They must not move afterwards. */
MUST_USE struct error *results_find_passings(struct value_body *body, struct passing *passings);

/* Sets the passings of an unoptimised Rust function's parameters that come in vector registers. */
void rust_find_float_passings(struct value_body *body);

/* Likewise for Go before 1.17, whose DWARF misplaces a string or slice if only a part of it is used. */
MUST_USE struct error *go_find_stack_passings(struct value_body *body);
