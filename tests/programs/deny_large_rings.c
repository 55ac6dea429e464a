/* A library for LD_PRELOAD. It stands for a user who may lock no more than 32 KB for a ring. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int is_event(int fd)
{
	char path[32], target[64] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "[perf_event]");
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	void *(*real)(void *, size_t, int, int, int, off64_t) = dlsym(RTLD_NEXT, "mmap64");

	if (fd >= 0 && size > (32UL << 10) + getpagesize() && is_event(fd)) {
		errno = EPERM;
		return MAP_FAILED;
	}
	return real(address, size, protection, flags, fd, offset);
}
