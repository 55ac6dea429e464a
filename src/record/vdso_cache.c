#include "record/vdso_cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum {
	NAME_SIZE = 32 + BUILD_ID_TEXT_SIZE
};

/* Makes the folder if need be. Returns -1 on failure, also that of `parent`. */
static int enter(int parent, const char *name)
{
	mkdirat(parent, name, 0755);
	return openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The copy gets its name only once it is whole, since other recordings may be starting too. */
static bool store_copy(int folder, const struct vdso_image *vdso)
{
	char name[NAME_SIZE];

	if (!faccessat(folder, "vdso", F_OK, 0))
		return true;
	snprintf(name, sizeof(name), "vdso.%d", getpid());

	CLEANUP(file_close) int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		return false;
	if (write(fd, vdso->bytes, vdso->size) == (ssize_t)vdso->size &&
	    !renameat(folder, name, folder, "vdso"))
		return true;
	unlinkat(folder, name, 0);
	return false;
}

/* .build-id/ab/cdef… leads to [vdso]/abcdef…/ */
static bool store_link(int cache, const char *id)
{
	char prefix[] = { id[0], id[1], '\0' }, target[NAME_SIZE];
	CLEANUP(file_close) int links = enter(cache, ".build-id");
	CLEANUP(file_close) int group = enter(links, prefix);

	snprintf(target, sizeof(target), "../../[vdso]/%s", id);
	return !symlinkat(target, group, id + 2);
}

void vdso_cache_store(const char *home, const struct vdso_image *vdso)
{
	CLEANUP(file_close) int top = open(home, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char id[BUILD_ID_TEXT_SIZE];
	struct stat status;

	if (!vdso->id.size || top < 0 || fstat(top, &status) || status.st_uid != geteuid())
		return;

	CLEANUP(file_close) int cache = enter(top, ".debug");
	CLEANUP(file_close) int builds = enter(cache, "[vdso]");
	CLEANUP(file_close) int folder = enter(builds, build_id_format(&vdso->id, id));

	if (store_copy(folder, vdso))
		store_link(cache, id);
}
