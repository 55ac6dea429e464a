/*
 * The opline that a frame executes. A frame that has called another has saved it. The innermost one saves it
 * only before a step that may fail, so what is in that frame can be any earlier one.
 */
#pragma once

#include "runtime/php/loops.h"

/* Both return 0 if it is not known. */
uint64_t php_saved_opline(struct runtime_walk *walk, const struct php_frame *frame);
uint64_t php_current_opline(struct runtime_walk *walk, const struct php_frame *frame,
			    const struct php_loop *loop, bool has_jit);

/* The VM's `execute_data`, unless C code has put the register to another use; or 0. */
uint64_t php_frame_register(const struct runtime_walk *walk);
