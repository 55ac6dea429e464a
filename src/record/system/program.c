#include "record/system/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

bool program_find(const char *name, char real[PATH_MAX])
{
	if (strchr(name, '/'))
		return realpath(name, real);
	for (const char *directory = getenv("PATH"), *end; directory; directory = *end ? end + 1 : NULL) {
		char path[PATH_MAX];
		struct stat status;

		/* An empty entry is the current directory. */
		end = directory + strcspn(directory, ":");
		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - directory), directory,
			 end > directory ? "/" : "", name);
		if (!access(path, X_OK) && !stat(path, &status) && S_ISREG(status.st_mode) &&
		    realpath(path, real))
			return true;
	}
	return false;
}

bool program_changes_privileges(const char *name)
{
	const mode_t set_group = S_ISGID | S_IXGRP;
	char path[PATH_MAX];
	struct stat file;
	struct statvfs mount;

	if (!program_find(name, path) || stat(path, &file) || statvfs(path, &mount) ||
	    mount.f_flag & ST_NOSUID || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0)
		return false;
	return (file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
	       ((file.st_mode & set_group) == set_group && file.st_gid != getegid()) ||
	       (geteuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}
