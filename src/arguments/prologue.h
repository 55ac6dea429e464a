/*
 * Learns how arguments are passed from the function's own first instructions. Unoptimised code copies each
 * argument to the slot that the DWARF names, so following those copies backwards leads to the register or
 * the caller's word that it came in. That needs no convention, and Rust has none that is specified.
 */
#pragma once

#include "arguments/body.h"

/* Fills in those of the body's passings that are not known, where the instructions tell. For x86-64. */
MUST_USE struct error *prologue_find_passings(struct value_body *body);
