/*
 * OpenSSL's AVX2 code for SHA-2 moves the stack pointer down as it goes, and its CFI finds the CFA through a
 * word just below that, which no sample holds. The prologue stores the same word in a block that it has
 * aligned, and the stack pointer stays within that block. So the rule can be rewritten to read it there.
 */
#pragma once

#include "unwind/rule.h"

bool red_zone_holds_cfa(const struct cfi_rule *cfa);

/*
 * `start` is the place of the function's first instruction. If the prologue is of that kind, `cfa` gets an
 * expression that lies in the request's view.
 */
MUST_USE struct error *red_zone_avoid(const struct rule_request *request, struct code_place start,
				      struct cfi_rule *cfa);
