/* What Go's function table says about the stack at an instruction. */
#pragma once

#include "image/image.h"

struct go_frame {
	const char *function; /* NULL unless the instruction is Go's */
	uint32_t depth; /* how far the function has moved the stack pointer down by then */
	/* for a closure of the runtime: to the entry of the function around it; or 0 */
	int32_t parent_distance;
	bool has_frame; /* it does so at some instruction */
	bool writes_stack_pointer; /* it also sets it in ways that `depth` misses; known since Go 1.17 */
};

/* Fails only without memory. */
MUST_USE struct error *image_go_frame(struct image *image, struct elf_address address,
				      struct go_frame *frame);
