/* touch_pages FILE COUNT: maps a new file, and has a forked child take one fault in each of COUNT pages. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void poke(volatile char *byte)
{
	*byte = 1; /* the faulting line */
}

static __attribute__((noinline)) void touch(char *pages, long size)
{
	for (long at = 0; at < size; at += getpagesize())
		poke(pages + at);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	long size = strtol(argv[2], NULL, 10) * getpagesize();
	int fd = open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600), status = 1;

	if (fd < 0 || ftruncate(fd, size))
		return 1;

	/* A write to a private page is one fault, however the file is cached. */
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	if (pages == MAP_FAILED)
		return 1;
	if (!fork()) {
		touch(pages, size);
		_exit(0);
	}
	wait(&status);
	return status != 0;
}
