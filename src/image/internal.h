/* What the files of this folder know about an image, and no other folder does. */
#pragma once

#include "base/buffer.h"
#include "image/elf_symbols.h"
#include "image/plt.h"

struct image {
	struct arena arena;
	struct image_identity identity;
	struct image_search search;
	enum image_status status;
	const char *problem;

	/* The file that ran or, failing that, its debug file. For the kernel, a vmlinux. May be NULL. */
	struct elf_file *file;
	VECTOR(struct elf_segment) loads; /* its loaded segments, at their offsets in the file that ran */
	uint64_t bias; /* what the kernel's addresses are beyond those of its vmlinux */

	struct elf_file *debug_file; /* a separate one, or NULL */
	bool debug_file_sought;
	struct elf_file *mini_debug_file;

	bool symbols_loaded, symbols_full;
	struct elf_symbols symbols;
	struct elf_symbols variables; /* loaded once `of_data` is set */
	struct buffer kallsyms;
	struct plt plt;
	struct source_index *source; /* NULL until first asked for */
};

/* locate.c */

/* Sets the status and, as "cause; cure", the problem. */
MUST_USE PRINTF_LIKE(3, 4) struct error *image_fail(struct image *image, enum image_status status,
						    const char *format, ...);

/* Makes the image usable, and verified if the recording has a build-id. */
void image_accept(struct image *image);

/* Sets `*file` to the ELF file at a path, if there is one and it has the build-id `id` (or `id` is NULL). */
MUST_USE PRINTF_LIKE(3, 4) struct error *image_try_path(struct elf_file **file, const struct build_id *id,
							const char *format, ...);

/* Likewise for the entry `name` of the cache. Both do nothing if `*file` is set already. */
MUST_USE struct error *image_try_cache(const struct image *image, struct elf_file **file,
				       const struct build_id *id, const char *name);

/* Whether a recording without a build-id comes from the kernel release that runs here. */
bool image_release_is_running(const struct image *image);

MUST_USE struct error *image_locate_file(struct image *image);
MUST_USE struct error *image_locate_vdso(struct image *image);

/* debug_file.c */

/* Looks in the cache and under /usr/lib/debug/.build-id, unless `*file` is set already. */
MUST_USE struct error *image_try_debug_id(const struct image *image, struct elf_file **file,
					  const struct build_id *id);

/* Sets `*file` to the image's own file if it has the section `name`, else to a debug file that has, or NULL.
 */
MUST_USE struct error *image_file_with(struct image *image, const char *name, struct elf_file **file);

/* Sets `mini_debug_file` if the image's file holds one. */
MUST_USE struct error *image_unpack_mini_debug(struct image *image);

/* segments.c */

/* Fills `loads` from `file`. */
MUST_USE struct error *image_read_loads(struct image *image);

/* kernel.c */

MUST_USE struct error *image_locate_kernel(struct image *image);
MUST_USE struct error *image_load_kernel_symbols(struct image *image);

/* source.c */

/* Accepts NULL. */
void source_index_free(struct source_index *index);

/* image.c */

/* Does its work once. For the kernel it also settles `file` and `bias`. */
MUST_USE struct error *image_load_symbols(struct image *image);

static inline bool image_is_kernel_code(const struct image *image)
{
	return image->identity.kind == IMAGE_KERNEL || image->identity.kind == IMAGE_MODULE;
}

/* What goes before an absolute path of the recorded machine. */
static inline const char *image_root(const struct image *image)
{
	return image->search.symfs ? image->search.symfs : "";
}
