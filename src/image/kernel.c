/*
 * The kernel and its modules, which are treated alike. Their addresses stay as they were in the recording;
 * a file, or a symbol list from another boot, is moved to match.
 *
 * Nothing is loaded until an address needs a name. Then the first of these sources is used:
 *
 *	--vmlinux                        if its build-id matches, where one was recorded
 *	--kallsyms                       if kernel_list.c trusts it
 *	a vmlinux or .ko                 with the build-id; see kernel_files.c
 *	the recording's own symbols
 *	a list in the archive
 *	/proc/kallsyms                   by build-id, or without one by boot id, or else by release
 *	a list that perf has cached      under the build-id
 *	the symbol server
 *
 * A module's DWARF is relocated but its code is not, so its calls to global functions show no targets.
 * Neither kallsyms nor a recording holds the code of a BPF program.
 */

#include "base/text.h"
#include "format/kallsyms.h"
#include "format/metadata.h"
#include "image/internal.h"

const char *image_kernel_cure(const struct image *image)
{
	return image->module
		       ? "add its .ko file with `sonde buildid-cache --add FILE`, or pass --kallsyms with a "
			 "copy of the recorded machine's /proc/kallsyms"
		       : "pass --vmlinux FILE, or --kallsyms with a copy of the recorded machine's "
			 "/proc/kallsyms";
}

const char *image_base_symbol(const struct image *image)
{
	return image->identity.base_symbol && image->identity.base_symbol[0] ? image->identity.base_symbol
									     : "_text";
}

/* "nf_nat" from "[nf_nat]" or "/lib/modules/6.1/nf-nat.ko.xz". */
static char *module_name(struct image *image)
{
	const char *last = path_last_part(image->identity.path);

	last += last[0] == '[';

	char *name = arena_copy(&image->arena, last, strcspn(last, ".]"));

	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

bool image_is_running(const struct image *image)
{
	const struct metadata *recording = image->search.recording;
	char boot_id[sizeof(recording->kernel.boot.boot_id)];

	if (image->identity.build_id.size) {
		struct build_id id = kallsyms_running_build_id(image->module);

		return build_id_equal(&id, &image->identity.build_id);
	}
	if (!recording || !recording->kernel.boot.boot_id[0])
		return image_release_is_running(image);
	kallsyms_running_boot_id(boot_id, sizeof(boot_id));
	return !strcmp(boot_id, recording->kernel.boot.boot_id);
}

static struct error *open_named_vmlinux(struct image *image)
{
	const struct build_id *id = &image->identity.build_id;
	const char *path = image->search.vmlinux;
	char text[BUILD_ID_TEXT_SIZE];

	TRY(image_try_path(&image->file, NULL, "%s", path));
	if (!image->file || !elf_section_of_type(image->file, SHT_SYMTAB)) {
		elf_file_drop(&image->file);
		return image_fail(
			image, IMAGE_UNREADABLE,
			"%s cannot be read as an ELF file with symbols; give --vmlinux the uncompressed, "
			"unstripped kernel",
			path);
	}
	if (!id->size || build_id_equal(id, &image->file->build_id)) {
		image_accept(image);
		return NULL;
	}
	elf_file_drop(&image->file);
	return image_fail(image, IMAGE_MISMATCH,
			  "%s is another build; give --vmlinux the kernel with build-id %s", path,
			  build_id_format(id, text));
}

static struct error *fail_as_missing(struct image *image)
{
	const struct metadata *recording = image->search.recording;

	if (!image->identity.build_id.size && !image->identity.os_release &&
	    !(recording && recording->kernel.boot.boot_id[0]))
		return image_fail(image, IMAGE_MISSING, "the recording does not say which kernel ran; %s",
				  image_kernel_cure(image));
	if (image->module)
		return image_fail(image, IMAGE_MISSING, "the recorded build of %s is not loaded here; %s",
				  image->identity.path, image_kernel_cure(image));
	return image_fail(image, IMAGE_MISSING, "the recorded kernel is not the running one; %s",
			  image_kernel_cure(image));
}

static struct error *find_sources(struct image *image)
{
	/* Without the base address, nothing tells where KASLR put a file's code. */
	bool can_place = image->identity.base_address;

	if (can_place || image_archive(image))
		TRY(image_seek_kernel_file(image));
	TRY(image_choose_list(image));
	/*
	 * A kernel's debug file runs to hundreds of megabytes, so it is fetched only if there are no names
	 * otherwise.
	 */
	if (can_place && !image->search.kallsyms && !image_kept_symbols(image))
		TRY(image_download_kernel_file(image));
	return NULL;
}

struct error *image_locate_kernel(struct image *image)
{
	if (image->identity.kind == IMAGE_MODULE) {
		image->search.vmlinux = NULL;
		image->module = module_name(image);
		TRY_ALLOC(image->module);
	}
	if (image->search.vmlinux)
		return open_named_vmlinux(image);
	if (image->search.kallsyms) {
		image->list_is_named = true;
		image->status = IMAGE_UNVERIFIED;
		return NULL;
	}
	if (image->identity.gone)
		return image_fail(image, IMAGE_MISMATCH,
				  "the recording has several builds of %s, and does not say which ran when; "
				  "record again",
				  image->identity.path);
	TRY(find_sources(image));
	if (!image->file && !image->search.kallsyms && !image_kept_symbols(image))
		return fail_as_missing(image);
	image_accept(image);
	return NULL;
}

static struct error *load_file(struct image *image)
{
	if (!image->module && image->identity.base_address) {
		uint64_t base = elf_symbol_value(image->file, image_base_symbol(image));

		if (!base) {
			struct error *error = image_fail(image, IMAGE_MISMATCH, "%s has no symbol %s; %s",
							 image->file->contents.path ?: "the vmlinux",
							 image_base_symbol(image), image_kernel_cure(image));

			elf_file_drop(&image->file);
			return error;
		}
		image->symbols.table.bias = image->bias = image->identity.base_address - base;
	}
	TRY(elf_symbols_add(&image->symbols, image->file, SHT_SYMTAB));
	return elf_symbols_finish(&image->symbols);
}

struct error *image_load_kernel_symbols(struct image *image)
{
	bool agrees = true;

	if (image->file)
		TRY(load_file(image));
	/* A kernel that lays modules out in another way than elf_place_module() expects shows here. */
	if (image->file && image->module)
		TRY(image_agrees_with_kept(image, &agrees));
	if (!agrees) {
		symbol_table_free(&image->symbols.table);
		image->symbols.source_count = 0;
		image->symbols.sources[0].file = NULL;
		elf_file_drop(&image->file);
	}
	if (image->file || image->problem)
		return NULL;
	return image->search.kallsyms ? image_load_list(image) : fail_as_missing(image);
}
