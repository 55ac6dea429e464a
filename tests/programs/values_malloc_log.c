/* For LD_PRELOAD: writes the size of every malloc to descriptor $MALLOC_LOG_FD, a line each. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_realloc(void *old, size_t size);

void *malloc(size_t size)
{
	const char *fd = getenv("MALLOC_LOG_FD");
	char line[32];

	if (fd && write((int)strtol(fd, NULL, 10), line, snprintf(line, sizeof(line), "%zu\n", size)) < 0)
		_exit(1);
	return __libc_malloc(size);
}

/* libc would call its own malloc directly. */
void *realloc(void *old, size_t size)
{
	return old ? __libc_realloc(old, size) : malloc(size);
}
