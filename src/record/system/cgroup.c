#include "record/system/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"

/* A version 1 mount with the controller takes it away from version 2. */
static struct error *find_hierarchy(char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent mount;
	char line[PATH_MAX];

	while (mounts && getmntent_r(mounts, &mount, line, sizeof(line)))
		if (!strcmp(mount.mnt_type, "cgroup") ? hasmntopt(&mount, "perf_event") != NULL
						      : !path[0] && !strcmp(mount.mnt_type, "cgroup2"))
			snprintf(path, size, "%s", mount.mnt_dir);
	if (mounts)
		endmntent(mounts);
	if (path[0])
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE, "no hierarchy of cgroups is mounted for perf events"),
		"run `sudo mount -t cgroup2 none /sys/fs/cgroup`");
}

struct error *cgroup_open(const char *name, int *fd)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	char hierarchy[PATH_MAX] = "";
	int length = (int)strcspn(name, ",");

	TRY(find_hierarchy(hierarchy, sizeof(hierarchy)));
	if (!text_starts_with(name, hierarchy))
		buffer_printf(&path, "%s/", hierarchy);
	buffer_append(&path, name, length);
	*fd = open(buffer_text(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return error_with_cure(error_system(errno, "cannot open the cgroup %s", buffer_text(&path)),
				       "/proc/PID/cgroup names that of a process");
	return NULL;
}

/* On a 64-bit kernel, a cgroup's id is the inode number of its directory. */
struct error *cgroups_visit(void (*visit)(void *context, uint64_t id, const char *path), void *context)
{
	char hierarchy[PATH_MAX] = "";

	TRY(find_hierarchy(hierarchy, sizeof(hierarchy)));

	FTS *tree = fts_open((char *[]){ hierarchy, NULL },
			     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	struct stat status;

	if (!tree)
		return error_system(errno, "cannot list the cgroups in %s", hierarchy);
	for (const FTSENT *entry; (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D && !stat(entry->fts_path, &status))
			visit(context, status.st_ino,
			      entry->fts_level ? entry->fts_path + strlen(hierarchy) : "/");
	fts_close(tree);
	return NULL;
}
