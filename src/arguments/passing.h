/*
 * Where a function's arguments are at its first instruction. The calling convention (System V x86-64 or
 * AAPCS64) says so, unless the compiler has made up one of its own, which then only the DWARF tells.
 * Both answers take the form of a DWARF location.
 */
#pragma once

#include "base/arena.h"
#include "image/routine.h"

enum {
	MAX_PASSING = 48
};

struct passing {
	struct location location; /* LOCATION_NONE if it is not known */
	bool is_indirect; /* the location holds the address of the argument */
	uint8_t bytes[MAX_PASSING];
};

/* What does not fit is counted in the location's size, which must be checked at the end. */
void passing_append(struct passing *passing, const uint8_t *bytes, size_t count);

#define PASSING_APPEND(passing, ...) \
	passing_append(passing, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

/*
 * Fills one for each parameter: by the convention where the DWARF bears it out, and else by the DWARF. They
 * must not move afterwards.
 */
void passing_find(struct image *image, const struct routine *function, bool is_clone,
		  struct passing *passings);

/* Likewise by the convention alone. */
void passing_by_convention(enum arch arch, const struct routine *function, struct passing *passings);

/* Where a result is as the function returns, by the platform's convention. */
void passing_of_c_result(enum arch arch, const struct data_type *type, struct passing *passing);

/* Whether the DWARF shows the function to be optimised. One whose scalars all have slots may still be. */
bool passing_is_optimised(struct image *image, const struct routine *function);

/* The register, if the location is nothing else; or NO_ID. */
uint32_t passing_register(const struct location *location);

/* If the location is one or two registers, a word each, says which and how many; else 0. */
unsigned passing_words(const struct location *location, uint32_t registers[2]);

/*
 * LLVM, which clang and rustc use, gives a register as a function's frame base, or an offset from the CFA.
 * gcc gives the CFA itself.
 */
bool passing_is_llvm(const struct location *frame_base);
