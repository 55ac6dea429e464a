#include "image/dwarf/companions.h"

#include <limits.h>

#include "base/text.h"
#include "image/cache.h"
#include "image/dwarf/package.h"

static void note(struct dwarf_context *context, struct error *error)
{
	dwarf_allocated(context, !error);
	error_destroy(error);
}

/* Sets `directory` to where `elf` really lies, with a final slash. */
static void directory_of(const struct elf_file *elf, char directory[PATH_MAX])
{
	if (!elf->contents.path || !realpath(elf->contents.path, directory))
		directory[0] = '\0';
	directory[path_last_part(directory) - directory] = '\0';
}

/* Reads .gnu_debugaltlink, or DWARF 5's .debug_sup. A supplement has the latter too, with no name. */
static struct build_id read_link(struct dwarf_context *context, struct elf_file *elf, const char **name)
{
	struct elf_section *standard = elf_section_named(elf, ".debug_sup");

	note(context, elf_section_unpack(elf, standard));

	struct cursor link =
		elf_section_all(elf, standard ? standard : elf_section_named(elf, ".gnu_debugaltlink"));

	if (standard)
		cursor_bytes(&link, 3); /* the version, and whether this is the supplement */
	*name = cursor_string(&link);
	if (standard)
		link = cursor_split(&link, cursor_uleb128(&link));
	return build_id_from(link.at, link.left);
}

static struct elf_file *try_supplement(struct dwarf_context *context, const struct build_id *id,
				       const char *directory, const char *name)
{
	struct elf_file *elf = NULL;

	note(context, image_try_path(&elf, NULL, "%s%s", directory, name));
	if (!elf)
		return NULL;

	struct build_id own = elf->build_id.size ? elf->build_id : read_link(context, elf, &name);

	if (build_id_equal(id, &own))
		return elf;
	elf_file_close(elf);
	return NULL;
}

void dwarf_open_supplement(const struct image *image, struct dwarf_file *file)
{
	const char *name;
	struct build_id id = read_link(file->context, file->elf, &name);
	char directory[PATH_MAX];

	if (!id.size)
		return;
	directory_of(file->elf, directory);

	struct elf_file *elf = NULL;
	char member[CACHE_NAME_SIZE];

	note(file->context,
	     image_try_member(image, &elf, NULL, cache_name(&(struct cache_key){ id }, "debug", member)));
	if (!elf)
		elf = try_supplement(file->context, &id, name[0] == '/' ? image_root(image) : directory,
				     name);
	if (!elf)
		elf = try_supplement(file->context, &id, directory, path_last_part(name));
	if (!elf)
		elf = try_supplement(file->context, &id, "", name);
	note(file->context, image_try_debug_id(image, &elf, &id));
	note(file->context, image_try_server(image, &elf, &id, true));
	file->supplement = elf ? dwarf_file_new(file->context, elf, "") : NULL;
	if (!file->supplement)
		elf_file_close(elf);
}

struct error *dwarf_pack_supplement(struct dwarf_file *file, struct archive_writer *writer)
{
	char member[CACHE_NAME_SIZE];
	const char *name;

	if (!file || !file->supplement)
		return NULL;

	struct cache_key key = { read_link(file->context, file->elf, &name) };

	return image_pack_contents(writer, cache_name(&key, "debug", member),
				   &file->supplement->elf->contents);
}

static struct dwarf_unit *find_split(struct dwarf_file *file, const struct dwarf_unit *skeleton)
{
	uint64_t start;

	for (size_t i = 0; dwarf_unit_start(file, i, &start); i++) {
		struct dwarf_unit *unit = dwarf_unit_at(file, start);

		if (unit && unit->split_id == skeleton->split_id) {
			unit->skeleton = skeleton;
			return unit;
		}
	}
	return NULL;
}

/* Takes over `file`, which may be NULL. */
static struct dwarf_unit *split_of(const struct dwarf_unit *skeleton, struct dwarf_file *file)
{
	struct dwarf_unit *unit = file ? find_split(file, skeleton) : NULL;

	if (!unit)
		dwarf_close_companion(file);
	return unit;
}

/* Takes over `elf`, which may be NULL. */
static struct dwarf_unit *split_in(const struct dwarf_unit *skeleton, struct elf_file *elf)
{
	struct dwarf_context *context = skeleton->file->context;
	struct dwarf_file *file = elf ? dwarf_file_new(context, elf, ".dwo") : NULL;

	if (!file)
		elf_file_close(elf);
	return split_of(skeleton, file);
}

static struct dwarf_unit *try_split(const struct dwarf_unit *skeleton, const char *root,
				    const char *directory, const char *name)
{
	struct elf_file *elf = NULL;

	note(skeleton->file->context,
	     image_try_path(&elf, NULL, "%s%s%s%s", root, directory, directory[0] ? "/" : "", name));
	return split_in(skeleton, elf);
}

static char *package_member(const struct image *image, char name[CACHE_NAME_SIZE])
{
	struct cache_keys keys = cache_keys_of(&image->identity);

	return cache_name(vector_last(&keys), "dwp", name);
}

static void seek_packages(const struct image *image, struct dwarf_file *file)
{
	const char *root = image_root(image), *path = image->identity.path;
	const char *debug_path = file->elf != image->file ? file->elf->contents.path : NULL;
	int length = (int)path_length_undeleted(path);
	struct elf_file *found[PACKAGE_PLACES] = { 0 };
	char member[CACHE_NAME_SIZE];

	note(file->context, image_try_member(image, &found[0], NULL, package_member(image, member)));
	note(file->context, image_try_path(&found[1], NULL, "%s%.*s.dwp", root, length, path));
	note(file->context, image_try_path(&found[2], NULL, "%s/usr/lib/debug%.*s.dwp", root, length, path));
	if (debug_path)
		note(file->context, image_try_path(&found[3], NULL, "%s.dwp", debug_path));
	for (size_t i = 0; i < PACKAGE_PLACES; i++)
		file->packages[i] = dwarf_package_new(file->context, found[i]);
	file->packages_sought = true;
}

static struct dwarf_unit *try_packages(const struct image *image, const struct dwarf_unit *skeleton)
{
	struct dwarf_file *file = skeleton->file;
	struct dwarf_unit *unit = NULL;

	if (!file->packages_sought)
		seek_packages(image, file);
	for (size_t i = 0; !unit && i < PACKAGE_PLACES; i++)
		if (file->packages[i])
			unit = split_of(skeleton, dwarf_package_part(file->packages[i], PACKAGE_UNITS,
								     skeleton->split_id));
	return unit;
}

struct error *dwarf_pack_split(const struct image *image, const struct dwarf_unit *split,
			       struct archive_writer *writer)
{
	char package[CACHE_NAME_SIZE], single[ARCHIVE_NAME_SIZE];

	return image_pack_contents(writer,
				   split->file->whole ? package_member(image, package)
						      : image_split_member(split->split_id, single),
				   &split->file->elf->contents);
}

struct dwarf_unit *dwarf_open_split(const struct image *image, const struct dwarf_unit *skeleton)
{
	const char *name = skeleton->split_name;
	const char *compiled_in = name[0] == '/' || !skeleton->directory ? "" : skeleton->directory;
	char beside[PATH_MAX], member[ARCHIVE_NAME_SIZE];
	struct elf_file *packed = NULL;

	directory_of(image->file, beside);
	note(skeleton->file->context,
	     image_try_member(image, &packed, NULL, image_split_member(skeleton->split_id, member)));

	struct dwarf_unit *unit = split_in(skeleton, packed);

	if (!unit)
		unit = try_packages(image, skeleton);
	if (!unit)
		unit = try_split(skeleton, image_root(image), compiled_in, name);
	if (!unit && image->search.symfs)
		unit = try_split(skeleton, "", compiled_in, name);
	if (!unit)
		unit = try_split(skeleton, beside, "", name);
	return unit ? unit : try_split(skeleton, beside, "", path_last_part(name));
}

void dwarf_close_companion(struct dwarf_file *file)
{
	dwarf_units_free(file);
	if (file && !file->whole)
		elf_file_close(file->elf);
}
