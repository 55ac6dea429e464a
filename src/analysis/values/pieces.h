/* Takes a DWARF location apart into its pieces, and tells how each is made, without evaluating any. */
#pragma once

#include "unwind/location.h"

struct piece {
	uint64_t offset, size; /* in the variable */
	struct location location; /* of this piece alone */
	bool is_whole; /* the location has no pieces, so this is all of it */
	bool is_value; /* it is computed, and not in a place */
	bool has_arithmetic; /* beyond an offset from a register, a conversion and a shift to the right */
	bool masks; /* it keeps only some low bits, which is not counted as arithmetic */
	uint32_t frame_register; /* the last that it names, or NO_ID */
	bool uses_frame; /* it has a frame register's own value, and not what that points to */
	bool alters_frame; /* and goes on to compute with that */
};

struct pieces {
	const struct location *location;
	uint64_t size; /* of the variable */
	uint32_t stack_pointer;
	uint32_t frame_register; /* that is the frame base, or NO_ID */

	uint32_t at;
	uint64_t offset;
};

/* For a variable of `size` bytes, on an architecture that has a frame convention. */
struct pieces pieces_of(const struct location *location, uint64_t size, enum arch arch,
			const struct location *frame_base);

/* False after the last, and at an operation that location_read() cannot get past either. */
bool pieces_next(struct pieces *pieces, struct piece *piece);

/* A bit for each of the first DATUM_SIZE bytes of the variable that is in the piece. */
uint32_t piece_bytes(const struct piece *piece);
