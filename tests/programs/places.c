/* Spends equal times at data of each kind, each in a function of its own, and prints the second
 * thread's tid. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	BATCH = 50000,
	NANOSECONDS = 12000000,
	LOOK_MICROSECONDS = 150000, /* for the recorder to see moved memory in /proc */
	LARGE = 1 << 22,
	FILE_SIZE = 1 << 18,
	FILE_START = 1 << 16,
	FILE_PLACE = 0x23040
};

struct slot {
	long key;
	long hits;
};

struct {
	int version;
	struct {
		long low, high;
	} limits;
} config = { 1 };

struct slot table[1 << 16]; /* most of it lies beyond the file, in anonymous memory */
__thread volatile struct slot own;

#define TOUCH(name, place)                                              \
	__attribute__((noinline)) void name(long *pointer)              \
	{                                                               \
		(void)pointer;                                          \
		for (int i = 0; i < BATCH; i++)                         \
			__atomic_fetch_add(place, 1, __ATOMIC_RELAXED); \
	}

static long *static_counter(void)
{
	static struct slot calls;

	return &calls.hits;
}

TOUCH(in_data, &config.limits.high)
TOUCH(in_bss, &table[1000 + i % 64].hits)
TOUCH(in_static, static_counter())
TOUCH(in_heap, pointer)
TOUCH(in_large_heap, pointer + 1)
TOUCH(in_moved_heap, pointer + 5)
TOUCH(in_stack, pointer + 2)
TOUCH(in_thread_stack, pointer + 3)
TOUCH(in_file, pointer + 4)

/* An atomic add would go through a pointer. */
__attribute__((noinline)) void in_tls(long *pointer)
{
	(void)pointer;
	for (int i = 0; i < BATCH; i++) {
		own.hits = i;
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	}
}

static long used(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void spend(void (*touch)(long *), long *pointer)
{
	for (long end = used() + NANOSECONDS; used() < end;)
		touch(pointer);
}

static void *second_thread(void *unused)
{
	long local[4] = { 0 };

	printf("thread %d\n", gettid());
	spend(in_thread_stack, local);
	return unused;
}

int main(void)
{
	int fd = open("mapped", O_RDWR | O_CREAT, 0600);
	pthread_t thread;

	if (fd < 0 || ftruncate(fd, FILE_SIZE))
		return 1;

	char *file = mmap(NULL, FILE_SIZE - FILE_START, PROT_READ | PROT_WRITE, MAP_SHARED, fd, FILE_START);
	long local[4] = { 0 }, *small = calloc(1, 64), *large = calloc(1, LARGE);

	if (file == MAP_FAILED || !small || !large)
		abort();
	spend(in_data, NULL);
	spend(in_bss, NULL);
	spend(in_static, NULL);
	spend(in_tls, NULL);
	spend(in_heap, small);
	spend(in_large_heap, large);
	large = realloc(large, 8UL * LARGE); /* NOLINT(*realloc*): the kernel moves it, and says nothing */
	if (!large)
		abort();
	spend(in_moved_heap, large + LARGE / 2);
	spend(in_stack, local);
	spend(in_file, (long *)(file + FILE_PLACE - FILE_START) - 4);
	usleep(LOOK_MICROSECONDS);
	free(small);
	free(large);
	return pthread_create(&thread, NULL, second_thread, NULL) || pthread_join(thread, NULL);
}
