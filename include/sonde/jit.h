/*
 * libsonde-jit tells profilers about code that is made at run time. It writes a jitdump, which sonde,
 * `perf inject --jit` and samply read. sonde/elf.h, of the same library, writes code as ELF files.
 *
 * Results. A function that can fail returns 0, a positive errno value if the system refused, or a negative
 * SONDE_JIT_BAD_ value if the call makes no sense. errno itself is never changed. The library never prints,
 * exits or raises a signal.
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

/* A call that the compiler replaced by the code of the function called. perf sees only the innermost line. */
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

	/* The rest counts only for sonde_jit_load(). */

	/*
	 * How many bytes after the code will hold no other code. perf pretends that the unwind tables lie
	 * there, and so gets to use them only if they fit: twice `eh_frame_size` plus 32 is always enough.
	 */
	size_t spare_size;
	/* For code that is announced late: since when nothing else ran there, from sonde_jit_now(). */
	uint64_t since;
};

/*
 * Stamps records with the CPU's counter in place of CLOCK_MONOTONIC: the TSC on x86, and cntvct_el0 on
 * aarch64. Without it, perf needs `record -k mono`.
 */
#define SONDE_JIT_COUNTER 0x1U

struct sonde_jit_options {
	size_t size;
	const char *folder; /* by default $JITDUMPDIR, or else /tmp */
	uint64_t flags;
};

/*
 * A process's dump. Any number of threads may use it at once, but not from a signal handler. It may be
 * carried over a fork at any moment: the child gets a dump of its own when it first needs one. If the program
 * closes the dump's descriptor, calls fail with EBADF, and never write to another file that reuses its
 * number.
 */
struct sonde_jit;

/*
 * Makes DIR/jit-PID.dump with mode 0600, and maps it, which is how a recorder learns of it. On a noexec mount
 * that fails with EPERM. Whatever already has that name is left alone, and the dump goes into a new directory
 * sonde-jit-XXXXXX beside it. `options` may be NULL. After an error `*jit` is NULL.
 */
SONDE_JIT_API int sonde_jit_open(const struct sonde_jit_options *options, struct sonde_jit **jit);

/*
 * Announces code; call it before the code first runs. It replaces any code that it overlaps. On return all
 * of it is in the file, or after an error none of it. `id` may be NULL.
 */
SONDE_JIT_API int sonde_jit_load(struct sonde_jit *jit, const struct sonde_jit_code *code, uint64_t *id);

/* The code that got `id` has moved, and takes its name, lines and unwind tables along. */
SONDE_JIT_API int sonde_jit_move(struct sonde_jit *jit, uint64_t id, uint64_t from, uint64_t to,
				 size_t code_size);

/* The time on the dump's clock. */
SONDE_JIT_API uint64_t sonde_jit_now(const struct sonde_jit *jit);

/* The calling process's dump, or NULL if none can be made. It lasts until sonde_jit_close(). */
SONDE_JIT_API const char *sonde_jit_path(struct sonde_jit *jit);

/* Frees `jit`, which no other thread may be using, and leaves the file. Optional at exit. Accepts NULL. */
SONDE_JIT_API void sonde_jit_close(struct sonde_jit *jit);

#ifdef __cplusplus
}
#endif

#endif
