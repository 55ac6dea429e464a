#include "jit/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int sonde_create_file(const char *path, mode_t mode, int *fd)
{
	const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
	struct stat status;

	*fd = open(path, flags, mode);
	if (*fd >= 0 || errno != EEXIST)
		return *fd < 0 ? errno : 0;
	if (lstat(path, &status) || !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
		return EEXIST;
	if (!unlink(path))
		*fd = open(path, flags, mode);
	return *fd < 0 ? errno : 0;
}

uint64_t sonde_file_size_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX
										  : limit.rlim_cur;
}

int sonde_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));

		if (written > 0)
			done += written;
		else if (!written || errno != EINTR)
			return written ? errno : ENOSPC;
	}
	return 0;
}
