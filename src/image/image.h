/*
 * A binary that a recording names: finding the exact file that ran, and its symbols.
 *
 * An image that cannot be found or trusted is no error. It opens all the same, answers nothing, and its
 * status says why. Everything is loaded on first use.
 *
 * An image has one owner at a time: no two calls on it may overlap. Different images may be used at once.
 * All that a call returns lasts, unchanged, as long as the image.
 */
#pragma once

#include "arch/arch.h"
#include "base/address.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/fingerprint.h"

enum image_kind {
	IMAGE_FILE,
	IMAGE_VDSO,
	IMAGE_KERNEL,
	IMAGE_MODULE
};

/* What the recording says about a binary. Whatever it does not say is zero. */
struct image_identity {
	enum image_kind kind;
	const char *path; /* as recorded, so it may end in " (deleted)" */
	struct build_id build_id;
	struct fingerprint fingerprint; /* tells builds with one build-id apart */
	uint64_t names_hash; /* or else this does; see elf_names_hash() */
	uint64_t start; /* where the ELF file begins in the file at `path`, which may be an archive */
	bool gone; /* the recorder saw that the file at `path` was no longer the mapped one */

	/* For a file without a build-id. */
	uint32_t major, minor;
	uint64_t inode, generation;
	uint64_t size, modified; /* its mtime in nanoseconds */
	/* wall-clock nanoseconds; a file changed after this is not the one that ran */
	uint64_t recorded_until;

	/* The kernel: a symbol and the address that it had, which undo KASLR. A module: its load address. */
	const char *base_symbol;
	uint64_t base_address;

	/* The recorded machine, for a kernel or vdso without a build-id. */
	const char *os_release;
	enum arch arch;
};

struct metadata;
struct image_shared;

/* Where to look. Each may be NULL. */
struct image_search {
	const char *symfs; /* a directory that stands for the recorded machine's root */
	const char *vmlinux;
	const char *kallsyms;
	const char *cache; /* a directory laid out as perf's ~/.debug, which is only read */
	const struct metadata *recording; /* for the kernel symbols and the archive that it brings */
	struct image_shared *shared; /* see image/shared.h */
};

enum image_status {
	IMAGE_VERIFIED, /* by build-id */
	IMAGE_UNVERIFIED, /* the recording has no build-id, and the file passes the other checks */
	IMAGE_MISSING,
	IMAGE_MISMATCH, /* there is a file, but it is another build */
	IMAGE_UNREADABLE, /* no permission, not ELF, or damaged */
	IMAGE_HIDDEN, /* kallsyms shows this user no addresses */
};

struct image_symbol {
	uint64_t start, end; /* ELF addresses */
	const char *name; /* not demangled */
	bool unsized; /* `end` is only where the next symbol starts */
	bool nameless; /* it is no symbol; see engine/function_bounds.h */
};

struct image;

/*
 * Copies the arguments and their texts; `recording` and `shared` must outlive it. Fails only without memory.
 */
MUST_USE struct error *image_open(const struct image_identity *identity, const struct image_search *search,
				  struct image **image);

/* Accepts NULL. */
void image_close(struct image *image);

/*
 * The kernel's symbol list is not opened before it is needed, so its status can worsen at the first lookup.
 */
enum image_status image_status(const struct image *image);

/* For a status after IMAGE_UNVERIFIED: the cause and the cure, as one line. Otherwise NULL. */
const char *image_problem(const struct image *image);

/* Whether the names come from a full symbol table, rather than from the exported symbols alone. */
MUST_USE struct error *image_has_full_symbols(struct image *image, bool *full);

/*
 * False if no loaded segment holds the offset. The kernel and modules are not mapped from files: for them
 * the "offset" is the runtime address.
 */
MUST_USE bool image_address_of(const struct image *image, struct file_offset offset,
			       struct elf_address *address);

/* For an executable mapping of the file: what its runtime addresses are beyond the ELF addresses. */
MUST_USE bool image_bias_of(const struct image *image, struct runtime_address start, uint64_t size,
			    struct file_offset offset, uint64_t *bias);

/* Sets `*symbol` to NULL where no function holds the address. Fails only without memory. */
MUST_USE struct error *image_find_symbol(struct image *image, struct elf_address address,
					 const struct image_symbol **symbol);

/* Starts reading /proc/kallsyms if the kernel's image will need it. `search` has a recording and `shared`. */
void image_prefetch_running_kernel(const struct image_search *search);
