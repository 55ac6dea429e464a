/*
 * Finds the exact file that ran.
 *
 * The places are tried in this order: the archive, the recorded path under --symfs, the cache, the recorded
 * path outside --symfs, the symbol server, and last a debug file alone, which has names and lines but no code
 * and no .eh_frame. Without a build-id only the first three are tried, since nothing else could vouch for a
 * file.
 */
#include <errno.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "image/fingerprint.h"
#include "image/internal.h"
#include "image/vdso.h"

static const char symfs_cure[] =
	"put a copy of the file that ran at the same path under a directory DIR, and pass "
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
	TRY(error_tolerate(elf_file_open(path, file)));
	if (*file && id && !build_id_equal(id, &(*file)->build_id))
		elf_file_drop(file);
	return NULL;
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
	if (identity->gone || path_is_deleted(identity->path))
		return "was replaced while it ran";
	if (identity->modified ? identity->modified != modified
			       : identity->recorded_until && modified > identity->recorded_until)
		return "has changed since the recording";

	/* overlayfs and btrfs invent device numbers, and overlayfs the top bits of inode numbers too. */
	if (identity->inode &&
	    ((uint32_t)identity->inode != (uint32_t)status->st_ino ||
	     (identity->generation && generation_differs(file->contents.path, identity->generation))))
		return "is not the file that ran (its inode differs)";
	return NULL;
}

static bool has_changed(const struct image *image, const struct elf_file *file)
{
	return !image->search.symfs && image->identity.recorded_until &&
	       file_modified(&file->contents.status) > image->identity.recorded_until;
}

/* The usual case, which needs no fingerprint. */
static bool is_untouched(const struct image_identity *identity, const struct elf_file *file)
{
	const struct stat *status = &file->contents.status;

	return identity->inode == status->st_ino && identity->size == file->contents.size &&
	       identity->modified == file_modified(status) &&
	       timespec_nanoseconds(status->st_ctim) < identity->recorded_until;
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
			     : !is_untouched(&image->identity, file) && image_is_other_build(image, file)
				     ? "has the recorded build-id, but other code or names"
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
	if (text_starts_with(image->identity.path, "/memfd:"))
		return image_fail(image, IMAGE_MISSING, "%s was only in memory, and %s", image->identity.path,
				  image->identity.gone
					  ? "the recorder could not open it; record as root, or have the "
					    "program keep the descriptor open"
					  : "the cache has no copy; record again without -N");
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

	struct error *error = elf_file_open_at(path, image->identity.start, &image->file);
	struct error *failure = error ? explain(image, path, error) : judge(image, image->file);

	error_destroy(error);
	if (image->status > IMAGE_UNVERIFIED)
		elf_file_drop(&image->file);
	return failure;
}

/* Falls back on a debug file alone, which serves only if it tells where the code lay in the file that ran. */
static struct error *settle(struct image *image)
{
	const struct build_id *id = &image->identity.build_id;

	if (!image->file)
		TRY(image_vet(image, &image->file, image_try_server(image, &image->file, id, false)));
	TRY(image_try_own_debug_file(image, &image->file, id));
	if (!image->file)
		TRY(image_vet(image, &image->file, image_try_server(image, &image->file, id, true)));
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

	elf_file_drop(&image->file);
	return error;
}

/*
 * Without a fingerprint, the build-id vouches for a file that has changed only until the cache shows another
 * build under that id. The copy there may be older still, unless it is perf's link to the very file.
 */
static struct error *weigh_changed_file(struct image *image)
{
	struct elf_file *changed = image->file;

	if (!changed || !image->identity.build_id.size ||
	    fingerprint_is_known(&image->identity.fingerprint) || image->identity.names_hash ||
	    !has_changed(image, changed))
		return NULL;
	image->file = NULL;

	struct error *error = image_try_cache(image, &image->file, "elf");
	struct elf_file *copy = image->file;

	if (error || !copy || !fingerprints_differ(changed, copy)) {
		elf_file_close(copy);
		image->file = changed;
		return error;
	}
	elf_file_close(changed);
	if (image->identity.inode && !objection(image, copy))
		return NULL;
	elf_file_drop(&image->file);
	return image_fail(image, IMAGE_MISMATCH,
			  "%s has changed since the recording, and its build-id is that of several builds; "
			  "record again, or %s",
			  image->identity.path, symfs_cure);
}

struct error *image_locate_file(struct image *image)
{
	const struct build_id *id = &image->identity.build_id;

	TRY(image_try_archive(image, &image->file, "elf"));
	if (image->file)
		return settle(image);
	TRY(try_recorded_path(image));

	bool was_at_path = image->file;

	TRY(weigh_changed_file(image));
	if (was_at_path && !image->file)
		return NULL;
	/* Symbols are read as they are needed, and under `top` the file may be rebuilt in the meantime. */
	TRY(image_name_spares(image));
	TRY(image_try_cache(image, &image->file, "elf"));

	/* The build-id vouches for a file wherever it lies, even under a name that only looks deleted. */
	if (id->size && !image->file)
		TRY(image_vet(image, &image->file,
			      image_try_path(&image->file, id, "%s", image->identity.path)));
	return settle(image);
}

struct error *image_locate_vdso(struct image *image)
{
	const struct build_id *id = &image->identity.build_id;

	TRY(image_try_archive(image, &image->file, "vdso"));
	if (!image->file && (id->size || image_release_is_running(image)))
		TRY((strstr(image->identity.path, "32") ? vdso_copy_i386 : vdso_copy_own)(&image->file));
	if (image->file && id->size && !build_id_equal(id, &image->file->build_id))
		elf_file_drop(&image->file);
	TRY(image_try_cache(image, &image->file, "vdso"));
	if (!image->file)
		TRY(image_fail(
			image, IMAGE_MISSING,
			"the recorded vdso is not that of the running kernel; read the recording on the "
			"kernel that made it, or pack it there with `sonde archive`"));
	return settle(image);
}
