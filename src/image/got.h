/* The global offset table, through which position-independent code finds the variables that it may share. */
#pragma once

#include "image/image.h"

/* Sets `*target` to the ELF address that the slot leads to within the image, or to 0. */
MUST_USE struct error *image_got_target(struct image *image, struct elf_address slot, uint64_t *target);
