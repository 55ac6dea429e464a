/*
 * libsonde-jit tells profilers about code that is made at run time. It writes a jitdump, which sonde,
 * `perf inject --jit` and samply read. sonde/elf.h, of the same library, writes code as ELF files.
 *
 * Results. A function that can fail returns 0, a positive errno value if the system refused, or a negative
 * SONDE_JIT_BAD_ value if the call makes no sense. errno itself is never changed.
 *
 * Growth. A struct that starts with `size` only ever gains members at its end: zero it, and set `size` to
 * its sizeof. Zero is every member's default. The other structs never change.
 *
 * Nothing that is passed in is needed after the call.
 */
#ifndef SONDE_JIT_H
#define SONDE_JIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SONDE_JIT_API __attribute__((visibility("default")))

enum {
	SONDE_JIT_BAD_ARGUMENT = -1, /* something is missing, or a struct's `size` is wrong */
	SONDE_JIT_BAD_OPTION = -2, /* a member, flag or machine that this library does not know */
	SONDE_JIT_BAD_LINES = -3, /* out of order, or with an inlined call that is not listed before */
	SONDE_JIT_BAD_EH_FRAME = -4, /* damaged, or it describes none of the code */
	SONDE_JIT_BAD_RANGE = -5 /* a symbol outside the code, or more than the format can hold */
};

/* A sentence without its full stop, for any result. It lasts for ever. */
SONDE_JIT_API const char *sonde_jit_describe(int result);

/*
 * Says where the code from `offset` up to the next entry comes from. Entries are in rising order of offset.
 * Of two with one offset the later counts, and those beyond the code are ignored.
 */
struct sonde_jit_line {
	uint32_t offset;
	uint32_t line; /* 0 for code that has none */
	uint32_t column; /* or 0 */
	uint32_t call; /* 0 for the function's own code, or N for that of the Nth inlined call */
	const char *file;
};

/* A call that the compiler replaced by the code of the function called. */
struct sonde_jit_inlined_call {
	const char *name; /* of the function called */
	const char *file; /* with `line`, where the call stands; or NULL and 0 */
	uint32_t line;
	uint32_t caller; /* 0 for the function itself, or N for the Nth inlined call, an earlier one */
};

/* A run of machine code, and what is known about it. Only `address` and `code_size` are needed. */
struct sonde_jit_code {
	size_t size;
	const char *name;
	uint64_t address; /* where it runs */
	const void *bytes; /* where it can be read; by default at `address` */
	size_t code_size;

	const struct sonde_jit_line *lines;
	size_t line_count;
	const struct sonde_jit_inlined_call *calls;
	size_t call_count;

	/*
	 * CIEs and FDEs as __register_frame() takes them, without .eh_frame_hdr. The closing zero may be left
	 * out, and FDEs of other code are ignored. Pointers may be absolute, or relative to their own place,
	 * for which the first byte counts as lying at `eh_frame_address`: by default, where it does lie.
	 */
	const void *eh_frame;
	size_t eh_frame_size;
	uint64_t eh_frame_address;
};

#ifdef __cplusplus
}
#endif

#endif
