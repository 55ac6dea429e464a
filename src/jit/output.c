#include "jit/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

int sonde_create_file(const char *path, mode_t mode, int *fd)
{
	*fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (*fd < 0 || *fd > STDERR_FILENO)
		return *fd < 0 ? errno : 0;

	/* The host has closed a standard stream, and what it prints there must not land in the file. */
	int standard = *fd;

	*fd = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	int result = *fd < 0 ? errno : 0;

	close(standard);
	if (result)
		unlink(path);
	return result;
}

/* Writing past the limit would raise SIGXFSZ, which kills by default. */
static bool is_over_size_limit(const struct iovec *parts, int count, uint64_t end)
{
	struct rlimit limit;

	for (int i = 0; i < count; i++)
		end += parts[i].iov_len;
	return !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur != RLIM_INFINITY && end > limit.rlim_cur;
}

int sonde_write_at(int fd, struct iovec *parts, int count, uint64_t offset)
{
	if (is_over_size_limit(parts, count, offset))
		return EFBIG;
	while (count) {
		ssize_t written = pwritev(fd, parts, count, (off_t)offset);

		if (written < 0 && errno == EINTR)
			continue;
		if (written <= 0)
			return written ? errno : ENOSPC;
		offset += written;
		for (; count && (size_t)written >= parts->iov_len; parts++, count--)
			written -= (ssize_t)parts->iov_len;
		if (count)
			*parts =
				(struct iovec){ (char *)parts->iov_base + written, parts->iov_len - written };
	}
	return 0;
}
