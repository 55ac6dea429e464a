/*
 * How to copy an ELF file without its DWARF, which is most of a large one. What is loaded keeps its offsets,
 * the other sections move up, and those of DWARF stay as headers without contents.
 */
#pragma once

#include "base/buffer.h"
#include "image/elf_file.h"

struct strip_piece {
	uint64_t from, to, size;
};

/* Zeroed, it is empty and ready. */
struct strip_plan {
	VECTOR(struct strip_piece) pieces;
	struct buffer header, table; /* to be written over the copy's start, and as its end */
	uint64_t size; /* of the copy; 0 if there is nothing to leave out */
};

/* The file has this machine's byte order. */
MUST_USE struct error *strip_plan_make(struct elf_file *file, struct strip_plan *plan);

void strip_plan_free(struct strip_plan *plan);
