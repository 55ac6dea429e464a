/* Finding the vmlinux or .ko file of a build. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "image/internal.h"
#include "image/relocatable.h"

enum {
	MAX_DIRECTORY_DEPTH = 10
};

/* A stripped file names nothing, and a module's code must be placed. */
static void drop_if_useless(struct image *image)
{
	if (image->file && (!elf_section_of_type(image->file, SHT_SYMTAB) ||
			    (image->identity.kind == IMAGE_MODULE &&
			     !elf_place_module(image->file, image->identity.base_address))))
		elf_file_drop(&image->file);
}

static struct error *try_file(struct image *image, const char *root, const char *before, const char *middle,
			      const char *after)
{
	TRY(image_try_path(&image->file, &image->identity.build_id, "%s%s%s%s", root, before, middle, after));
	drop_if_useless(image);
	return NULL;
}

static struct error *seek_vmlinux(struct image *image)
{
	static const struct {
		const char *before, *after; /* the release */
	} places[] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },	      { "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/usr/lib/debug/boot/vmlinux-", ".debug" }, { "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	const char *release = image->identity.os_release;

	for (size_t i = 0; release && i < ARRAY_SIZE(places); i++)
		TRY(try_file(image, image_root(image), places[i].before, release, places[i].after));
	TRY(try_file(image, image_root(image), "/boot/vmlinux", "", ""));
	return try_file(image, "", "vmlinux", "", "");
}

/* "nf-nat.ko.xz" is a file of "nf_nat". */
static bool is_file_of(const char *file, const char *module)
{
	for (; *module; file++, module++)
		if (*module != (*file == '-' ? '_' : *file))
			return false;
	return text_starts_with(file, ".ko");
}

/* modules.dep would do for installed modules, but debug files and unpacked packages have none. */
static struct error *search_directory(struct image *image, const char *path, unsigned depth)
{
	CLEANUP(file_close_directory) DIR *directory = image->file ? NULL : opendir(path);
	CLEANUP(buffer_free) struct buffer inner = { 0 };

	for (const struct dirent *entry; directory && !image->file && (entry = readdir(directory));) {
		if (is_file_of(entry->d_name, image->module)) {
			TRY(try_file(image, path, "/", entry->d_name, ""));
		} else if (depth && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
			   entry->d_name[0] != '.') {
			inner.size = 0;
			buffer_printf(&inner, "%s/%s", path, entry->d_name);
			TRY_ALLOC(!inner.failed);
			TRY(search_directory(image, inner.bytes, depth - 1));
		}
	}
	return NULL;
}

static struct error *seek_module(struct image *image)
{
	static const char *const trees[] = { "/usr/lib/debug/lib/modules/", "/lib/modules/",
					     "/usr/lib/modules/" };
	const char *release = image->identity.os_release;
	char path[PATH_MAX];

	for (size_t i = 0;
	     release && release[0] && !strchr(release, '/') && release[0] != '.' && i < ARRAY_SIZE(trees);
	     i++) {
		snprintf(path, sizeof(path), "%s%s%s", image_root(image), trees[i], release);
		TRY(search_directory(image, path, MAX_DIRECTORY_DEPTH));
	}
	if (image->identity.path[0] == '/')
		TRY(try_file(image, image_root(image), image->identity.path, "", ""));
	return search_directory(image, ".", 0);
}

struct error *image_seek_kernel_file(struct image *image)
{
	TRY(image_try_archive(image, &image->file, "elf"));
	drop_if_useless(image);
	if (!image->identity.build_id.size)
		return NULL;
	TRY(image_try_cache(image, &image->file, "elf"));
	drop_if_useless(image);
	TRY(image_try_debug_id(image, &image->file, &image->identity.build_id));
	drop_if_useless(image);
	return image->module ? seek_module(image) : seek_vmlinux(image);
}

struct error *image_download_kernel_file(struct image *image)
{
	TRY(image_try_server(image, &image->file, &image->identity.build_id, true));
	drop_if_useless(image);
	return NULL;
}
