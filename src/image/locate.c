/* Finding the very file that ran. */
#include <errno.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "image/cache.h"
#include "image/internal.h"

static const char deleted_mark[] = " (deleted)";
static const char symfs_cure[] =
	"put a copy of the file that ran at the same path under a folder DIR, and pass "
	"--symfs DIR";

struct error *image_fail(struct image *image, enum image_status status, const char *format, ...)
{
	char problem[PATH_MAX + 512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	image->status = status;
	image->problem = arena_string(&image->arena, problem);
	TRY_ALLOC(image->problem);
	return NULL;
}

void image_accept(struct image *image)
{
	image->status = image->identity.build_id.size ? IMAGE_VERIFIED : IMAGE_UNVERIFIED;
	image->problem = NULL;
}

struct error *image_try_path(struct elf_file **file, const struct build_id *id, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	size_t length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (*file || length >= sizeof(path))
		return NULL;

	struct error *error = elf_file_open(path, file);

	if (error && error->kind == ERROR_NO_MEMORY)
		return error;
	error_destroy(error);
	if (*file && id && !build_id_equal(id, &(*file)->build_id)) {
		elf_file_close(*file);
		*file = NULL;
	}
	return NULL;
}

struct error *image_try_cache(const struct image *image, struct elf_file **file, const char *kind)
{
	const struct image_identity *identity = &image->identity;
	struct cache_key key = cache_key_of(identity);
	char name[CACHE_NAME_SIZE];

	/* Only sonde's recorder says enough about a file without an id to find its copy. */
	if (*file || !image->search.cache || (key.is_stand_in && !identity->modified))
		return NULL;
	TRY(image_try_path(file, key.is_stand_in ? NULL : &key.id, "%s/%s", image->search.cache,
			   cache_name(&key, kind, name)));
	if (*file && key.is_stand_in && (*file)->contents.size != identity->size) {
		elf_file_close(*file);
		*file = NULL;
	}

	/* Before Linux 4.8, perf's link led to the file itself. */
	return image_try_path(file, &identity->build_id, "%s/%s", image->search.cache,
			      cache_name(&key, "", name));
}

bool image_release_is_running(const struct image *image)
{
	const struct image_identity *identity = &image->identity;
	struct utsname here;

	return identity->os_release && !uname(&here) && !strcmp(identity->os_release, here.release) &&
	       (identity->arch == ARCH_UNKNOWN || identity->arch == arch_from_name(here.machine));
}

/* File systems hand a freed inode number straight out again, but with a new generation. */
static bool generation_differs(const char *path, uint32_t recorded)
{
	CLEANUP(file_close) int fd = -1;
	long generation = 0;

	error_destroy(file_open_regular(path, &fd, NULL));
	return fd >= 0 && !ioctl(fd, FS_IOC_GETVERSION, &generation) && (uint32_t)generation &&
	       (uint32_t)generation != recorded;
}

/* Why a file is not the one that ran, as far as that can be told without a build-id; or NULL. */
static const char *objection(const struct image *image, const struct elf_file *file)
{
	const struct image_identity *identity = &image->identity;
	const struct stat *status = &file->contents.status;
	uint64_t modified = file_modified(status);

	if (identity->size && identity->size != file->contents.size)
		return "has another size than the file that ran";

	/* A copy has its own inode and times. */
	if (image->search.symfs)
		return NULL;
	if (identity->gone || text_ends_with(identity->path, deleted_mark))
		return "was replaced while it ran";
	if (identity->modified ? identity->modified != modified
			       : identity->recorded_until && modified > identity->recorded_until)
		return "has changed since the recording";

	/* overlayfs and btrfs make up device numbers, and overlayfs the top bits of inode numbers too. */
	if (identity->inode &&
	    ((uint32_t)identity->inode != (uint32_t)status->st_ino ||
	     (identity->generation && generation_differs(file->contents.path, identity->generation))))
		return "is not the file that ran (its inode differs)";
	return NULL;
}

static struct error *judge(struct image *image, struct elf_file *file)
{
	const struct build_id *wanted = &image->identity.build_id;
	const char *path = file->contents.path;
	char found_text[BUILD_ID_TEXT_SIZE], wanted_text[BUILD_ID_TEXT_SIZE];

	if (wanted->size && !build_id_equal(wanted, &file->build_id))
		return image_fail(
			image, IMAGE_MISMATCH, "%s is another build (its build-id is %s, not %s); %s", path,
			file->build_id.size ? build_id_format(&file->build_id, found_text) : "missing",
			build_id_format(wanted, wanted_text), symfs_cure);

	const char *reason = !wanted->size ? objection(image, file)
			     : elf_is_renamed(file, image->identity.names_hash)
				     ? "has the recorded build-id, but other names"
				     : NULL;

	if (reason)
		return image_fail(image, IMAGE_MISMATCH, "%s %s; record again, or %s", path, reason,
				  symfs_cure);
	image_accept(image);
	return NULL;
}

static struct error *explain(struct image *image, const char *path, const struct error *error)
{
	if (error->kind == ERROR_NO_MEMORY)
		return error_no_memory();
	if (error->errnum == ENOENT || error->errnum == ENOTDIR)
		return image_fail(image, IMAGE_MISSING, "%s does not exist; %s", path, symfs_cure);
	return image_fail(image, IMAGE_UNREADABLE, "%s; %s", error->message,
			  error->errnum == EACCES ? "run as a user who may read it" : symfs_cure);
}

static struct error *try_recorded_path(struct image *image)
{
	const char *recorded = image->identity.path;
	size_t length = path_length_undeleted(recorded);
	const char *path =
		arena_printf(&image->arena, "%s%s%.*s", image_root(image),
			     image->search.symfs && recorded[0] != '/' ? "/" : "", (int)length, recorded);

	TRY_ALLOC(path);

	struct error *error = elf_file_open(path, &image->file);
	struct error *failure = error ? explain(image, path, error) : judge(image, image->file);

	error_destroy(error);
	if (image->status > IMAGE_UNVERIFIED) {
		elf_file_close(image->file);
		image->file = NULL;
	}
	return failure;
}

/* Falls back on a debug file alone, which serves only if it tells where the code lay in the file that ran. */
static struct error *settle(struct image *image)
{
	TRY(image_try_server(image, &image->file, &image->identity.build_id, false));
	TRY(image_try_debug_id(image, &image->file, &image->identity.build_id));
	TRY(image_try_server(image, &image->file, &image->identity.build_id, true));
	if (!image->file)
		return NULL;
	TRY(image_read_loads(image));
	if (image->loads.count) {
		image_accept(image);
		return NULL;
	}

	struct error *error =
		image_fail(image, IMAGE_UNREADABLE, "%s does not tell where its code was loaded; %s",
			   image->file->contents.path ?: image->identity.path, symfs_cure);

	elf_file_close(image->file);
	image->file = NULL;
	return error;
}

/* Symbols are read as they are needed, and under `top` the file may be rebuilt in the meantime. */
static struct error *name_spare(struct image *image)
{
	struct cache_key key = cache_key_of(&image->identity);
	char name[CACHE_NAME_SIZE];

	if (!image->file || !image->search.cache)
		return NULL;
	image->file->contents.spare =
		arena_printf(&image->arena, "%s/%s", image->search.cache, cache_name(&key, "elf", name));
	TRY_ALLOC(image->file->contents.spare);
	return NULL;
}

static void drop_if_renamed(struct image *image)
{
	if (image->file && elf_is_renamed(image->file, image->identity.names_hash)) {
		elf_file_close(image->file);
		image->file = NULL;
	}
}

/* Looks in the archive, or else in the cache. */
static struct error *try_copies(struct image *image, bool in_archive)
{
	const struct image_identity *identity = &image->identity;
	struct cache_key variant = cache_key_of_variant(identity);
	char name[CACHE_NAME_SIZE];

	TRY((in_archive ? image_try_archive : image_try_cache)(image, &image->file, "elf"));
	drop_if_renamed(image);
	if (!identity->names_hash)
		return NULL;
	cache_name(&variant, "elf", name);
	if (in_archive)
		return image_try_member(image, &image->file, &identity->build_id, name);
	return image->search.cache
		       ? image_try_path(&image->file, &identity->build_id, "%s/%s", image->search.cache, name)
		       : NULL;
}

struct error *image_locate_file(struct image *image)
{
	const struct build_id *id = &image->identity.build_id;

	TRY(try_copies(image, true));
	if (!image->file)
		TRY(try_recorded_path(image));
	TRY(name_spare(image));
	TRY(try_copies(image, false));

	/* The build-id vouches for a file wherever it lies, even under a name that only looks deleted. */
	if (id->size)
		TRY(image_try_path(&image->file, id, "%s", image->identity.path));
	drop_if_renamed(image);
	return settle(image);
}

/* The kernel maps all of the vdso's file, which ends with its section headers. */
static struct error *copy_own_vdso(struct elf_file **file)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds addresses as numbers */
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = malloc(size);

	TRY_ALLOC(copy);

	struct error *error = elf_file_adopt(memcpy(copy, header, size), size, file);

	if (error && error->kind == ERROR_NO_MEMORY)
		return error;
	error_destroy(error);
	return NULL;
}

struct error *image_locate_vdso(struct image *image)
{
	const struct build_id *id = &image->identity.build_id;

	TRY(image_try_archive(image, &image->file, "vdso"));
	if (!image->file &&
	    (id->size || (image_release_is_running(image) && !strstr(image->identity.path, "32"))))
		TRY(copy_own_vdso(&image->file));
	if (image->file && id->size && !build_id_equal(id, &image->file->build_id)) {
		elf_file_close(image->file);
		image->file = NULL;
	}
	TRY(image_try_cache(image, &image->file, "vdso"));
	if (!image->file)
		TRY(image_fail(
			image, IMAGE_MISSING,
			"the recorded vdso is not that of the running kernel; read the recording on the "
			"kernel that made it, or pack it there with `sonde archive`"));
	return settle(image);
}
