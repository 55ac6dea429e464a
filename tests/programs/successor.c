/* Works in a mapped file, then briefly in memory that mremap() puts in its place, then in the file again. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	SIZE = 1 << 16,
	BATCH = 20000,
	NANOSECONDS = 3000000,
	LOOKS = 6,
	LOOK_MICROSECONDS = 50000
};

#define TOUCH(name)                                                      \
	__attribute__((noinline)) void name(long *pointer, long step)    \
	{                                                                \
		for (int i = 0; i < BATCH; i++)                          \
			__atomic_fetch_add(pointer + __LINE__, step, 0); \
	}

TOUCH(in_file)
TOUCH(in_successor)
TOUCH(in_file_again)
TOUCH(elsewhere)

static long used(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void spend(void (*touch)(long *, long), void *pointer)
{
	if (pointer == MAP_FAILED)
		exit(1);
	for (long end = used() + NANOSECONDS; used() < end;)
		touch(pointer, 1);
}

int main(void)
{
	int fd = open("mapped", O_RDWR | O_CREAT, 0600), both = PROT_READ | PROT_WRITE;

	if (fd < 0 || ftruncate(fd, SIZE))
		return 1;

	void *block = mmap(NULL, SIZE, both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *place = mmap(NULL, SIZE, both, MAP_SHARED, fd, 0);

	spend(in_file, place);
	munmap(place, SIZE);
	/* The recorder looks only at processes that have samples. */
	for (int i = 0; i < LOOKS; i++) {
		spend(elsewhere, block);
		usleep(LOOK_MICROSECONDS);
	}
	spend(in_successor, mremap(block, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, place));
	spend(in_file_again, mmap(place, SIZE, both, MAP_SHARED | MAP_FIXED, fd, 0));
	return 0;
}
