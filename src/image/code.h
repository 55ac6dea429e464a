/* An image's machine code and unwind tables as plain bytes. The ownership rules of image/image.h apply. */
#pragma once

#include "image/image.h"

/* Empty if the image lacks it. */
struct image_section {
	const uint8_t *bytes; /* decompressed */
	size_t size;
	struct elf_address address;
};

enum unwind_section {
	SECTION_EH_FRAME,
	SECTION_EH_FRAME_HDR,
	SECTION_DEBUG_FRAME
};

/* ARCH_UNKNOWN if no file was found. */
enum arch image_arch(const struct image *image);

/* .debug_frame may mean opening a separate debug file, so ask only once .eh_frame has failed. */
MUST_USE struct error *image_unwind_section(struct image *image, enum unwind_section which,
					    struct image_section *section);

/* Copies up to `size` bytes of code and returns how many the file has there. */
size_t image_read_code(struct image *image, struct elf_address address, void *bytes, size_t size);

/* All of the executable section that holds the address. */
struct image_section image_code_around(struct image *image, struct elf_address address);

/* The program's entry point, or 0. */
struct elf_address image_entry(const struct image *image);
