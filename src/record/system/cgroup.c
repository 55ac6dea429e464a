#include "record/system/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>

#include "base/text.h"

/* A version 1 mount with the controller takes it away from version 2. */
static void find_hierarchy(char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent mount;
	char line[PATH_MAX];

	if (!mounts)
		return;
	while (getmntent_r(mounts, &mount, line, sizeof(line)))
		if (!strcmp(mount.mnt_type, "cgroup") ? hasmntopt(&mount, "perf_event") != NULL
						      : !path[0] && !strcmp(mount.mnt_type, "cgroup2"))
			snprintf(path, size, "%s", mount.mnt_dir);
	endmntent(mounts);
}

struct error *cgroup_open(const char *name, int *fd)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	char hierarchy[PATH_MAX] = "";
	int length = (int)strcspn(name, ",");

	find_hierarchy(hierarchy, sizeof(hierarchy));
	if (!hierarchy[0])
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "no hierarchy of cgroups is mounted for perf events"),
			"run `sudo mount -t cgroup2 none /sys/fs/cgroup`");
	if (!text_starts_with(name, hierarchy))
		buffer_printf(&path, "%s/", hierarchy);
	buffer_append(&path, name, length);
	*fd = open(buffer_text(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return error_with_cure(error_system(errno, "cannot open the cgroup %s", buffer_text(&path)),
				       "/proc/PID/cgroup names that of a process");
	return NULL;
}
