/*
 * A library for LD_PRELOAD. At the first fchown(), the directory "out" becomes "moved", and a link to
 * "other".
 */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int fchown(int fd, uid_t user, gid_t group)
{
	if (rename("out", "moved") || symlink("other", "out"))
		return -1;
	return (int)syscall(SYS_fchown, fd, user, group);
}
