/* What the files of this directory know about an image, and no other directory does. */
#pragma once

#include "base/buffer.h"
#include "format/archive_writer.h"
#include "format/kept_kernel.h"
#include "image/elf_symbols.h"
#include "image/go/table.h"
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
	bool ada_sought, has_ada;
	struct elf_symbols symbols;
	struct elf_symbols variables; /* loaded once `of_data` is set */
	const char *module; /* a module's name, as kallsyms spells it */
	bool list_is_named; /* by the user; otherwise `search.kallsyms` is what was found */
	const struct archive_member *archived_list;
	struct variable_index *variable_index; /* NULL until first asked for */
	struct buffer kallsyms;
	VECTOR(struct image_symbol *) kept; /* from the recording, by address */
	VECTOR(struct image_symbol *) excerpted; /* see image_find_excerpted(); by address */
	uint64_t listed_base; /* where that list has the base symbol, once it is known */
	struct plt plt;
	u64_vector got_targets; /* by slot; see image/got.h */
	struct go_table go; /* see image_open_go() */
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

/* Whether a recording without a build-id comes from the kernel release that runs here. */
bool image_release_is_running(const struct image *image);

MUST_USE struct error *image_locate_file(struct image *image);
MUST_USE struct error *image_locate_vdso(struct image *image);

/* copies.c. All image_try_ calls do nothing if `*file` is set. */

/*
 * Whether a file that has the right build-id is not of the build that ran. It is judged as the image's `file`
 * if it is that, or if there is none yet, and otherwise as a debug file.
 */
bool image_is_other_build(const struct image *image, struct elf_file *file);

/* Goes around the image_try_ call that gave `error`, and drops what that found if it is of another build. */
MUST_USE struct error *image_vet(const struct image *image, struct elf_file **file, struct error *error);

/* The image's own file `kind`, vetted. */
MUST_USE struct error *image_try_archive(const struct image *image, struct elf_file **file, const char *kind);
MUST_USE struct error *image_try_cache(const struct image *image, struct elf_file **file, const char *kind);

/* The cache may have kept the image's file as it was before it was stripped. */
MUST_USE struct error *image_try_unstripped_copy(const struct image *image, struct elf_file **file);

/* Lets the image's file fall back on its copy in the cache. */
MUST_USE struct error *image_name_spares(struct image *image);

/* debug_file.c */

/* Looks in the archive, under /usr/lib/debug/.build-id and in the cache. */
MUST_USE struct error *image_try_debug_id(const struct image *image, struct elf_file **file,
					  const struct build_id *id);

/* Likewise for the image's own id, and vetted. */
MUST_USE struct error *image_try_own_debug_file(const struct image *image, struct elf_file **file,
						const struct build_id *id);

/*
 * Sets `*file` to the image's own file if it has the section `name`, else to a debug file that has, or NULL.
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

/* Whether the kernel that runs here is the recorded one, or has the recorded build of the module loaded. */
bool image_is_running(const struct image *image);

/* What to do about a kernel or module that has no names. */
const char *image_kernel_cure(const struct image *image);

/* The kernel's symbol whose address was recorded. */
const char *image_base_symbol(const struct image *image);

/* kernel_files.c: these set `file` if they find one with symbols. */

MUST_USE struct error *image_seek_kernel_file(struct image *image);
MUST_USE struct error *image_download_kernel_file(struct image *image);

/* kernel_list.c */

/* Sets `archived_list` or `search.kallsyms` to a symbol list of the recorded kernel, if there is one. */
MUST_USE struct error *image_choose_list(struct image *image);

/* Appends at least the image's lines of that list. With `reread`, a cached copy is not used. */
MUST_USE struct error *image_copy_list(const struct image *image, bool reread, struct buffer *text);
MUST_USE struct error *image_load_list(struct image *image);

/*
 * Names an address in the running kernel without loading its list. Sets `*symbol` to what the loaded list
 * would give, or to NULL if that is not certain.
 */
MUST_USE struct error *image_find_excerpted(struct image *image, uint64_t address,
					    const struct image_symbol **symbol);

/* What the recording's addresses are beyond the list's, once `listed_base` is known. */
static inline uint64_t image_list_shift(const struct image *image)
{
	return image->identity.base_address ? image->identity.base_address - image->listed_base : 0;
}

/* kernel_kept.c */

/* NULL if the recording has none for this image. */
const kept_symbols *image_kept_symbols(const struct image *image);
MUST_USE struct error *image_find_kept(struct image *image, uint64_t address,
				       const struct image_symbol **symbol);

/* Whether the loaded symbols start where the recording's own do, but for a few labels. */
MUST_USE struct error *image_agrees_with_kept(struct image *image, bool *agrees);

/* shared.c */

/* Makes a warning of an error, which may be NULL. A lack of memory stays an error. */
MUST_USE struct error *image_warn(const struct image *image, struct error *error);

/* Appends `search.kallsyms`, or at least those of its lines that hold `mark` if that is not NULL. */
MUST_USE struct error *image_read_list(const struct image *image, const char *mark, bool reread,
				       struct buffer *text);

/* Appends the lines around a recorded address from the running kernel's list, and sets `listed_base`. */
MUST_USE bool image_read_excerpt(struct image *image, uint64_t address, size_t reach, struct buffer *text);
MUST_USE struct error *image_try_server(const struct image *image, struct elf_file **file,
					const struct build_id *id, bool for_debugging);

/* files.c */

/* NULL if the recording came in none. */
const struct archive *image_archive(const struct image *image);

/* The archive's member `name`, which must have the build-id `id` unless that is NULL or empty. */
MUST_USE struct error *image_try_member(const struct image *image, struct elf_file **file,
					const struct build_id *id, const char *name);

/* What an archive calls the image's symbol list, and the .dwo file of a unit. Both return `name`. */
char *image_list_member(const struct image *image, char name[ARCHIVE_NAME_SIZE]);
char *image_split_member(uint64_t unit_id, char name[ARCHIVE_NAME_SIZE]);

MUST_USE struct error *image_pack_contents(struct archive_writer *writer, const char *name,
					   struct paged_file *contents);

/* names.c */

MUST_USE struct error *image_load_variables(struct image *image, struct elf_symbols *symbols);

/* variables.c */

/* Accepts NULL. */
void variable_index_free(struct variable_index *index);

/* source.c */

struct dwarf_file;

/* Sets `*file` to NULL if the image has no DWARF. */
MUST_USE struct error *image_dwarf_file(struct image *image, struct dwarf_file **file);

/* Packs the dwz, .dwo and .dwp files that were used. */
MUST_USE struct error *image_pack_companions(const struct image *image, struct archive_writer *writer);

/* Accepts NULL. */
void source_index_free(struct source_index *index);

/* image.c */

/* Does its work once. For the kernel it also settles `file` and `bias`. */
MUST_USE struct error *image_load_symbols(struct image *image);

/* Fills `go`, once. */
MUST_USE struct error *image_open_go(struct image *image);

static inline bool image_is_kernel_code(const struct image *image)
{
	return image->identity.kind == IMAGE_KERNEL || image->identity.kind == IMAGE_MODULE;
}

/* What goes before an absolute path of the recorded machine. */
static inline const char *image_root(const struct image *image)
{
	return image->search.symfs ? image->search.symfs : "";
}
