/* Allocates known amounts in functions of their own. The arguments name the scene, and how it ends. */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noipa))
#define MB (1L << 20)

static void *volatile sink;
static void *kept[400000];

static void free_kept(int from, int to)
{
	for (int i = from; i < to; i++)
		free(kept[i]);
}

SITE static void churn(long count)
{
	for (long i = 0; i < count; i++)
		free(sink = malloc(100));
}

SITE static void hold(void)
{
	for (int i = 0; i < 100000; i++)
		kept[i] = malloc(20 + i % 161);
}

SITE static void leak(int count)
{
	for (int i = 0; i < count; i++)
		sink = malloc(100);
}

SITE static void leak_half(void)
{
	for (int i = 0; i < 4000; i++) {
		sink = calloc(10, 100);
		if (i % 2)
			free(sink);
	}
}

SITE static void grow(void)
{
	void *block = NULL;

	for (int i = 1; i <= 200; i++)
		block = realloc(block, i * 1000L); /* NOLINT(bugprone-suspicious-realloc-usage) */
	sink = realloc(block, 1L << 62) ?: block;
}

SITE static void until_exit(void)
{
	for (int i = 100000; i < 110000; i++)
		kept[i] = malloc(300);
}

static void free_at_exit(void)
{
	free_kept(100000, 110000);
}

static void mix(void)
{
	churn(300000);
	hold();
	leak(10000);
	leak_half();
	grow();
	until_exit();
	atexit(free_at_exit);
	free_kept(0, 100000);
}

/* The two have frames of one size, so they are one site to the library. */
SITE static void *wrapper(size_t size)
{
	return sink = malloc(size);
}

SITE static void first_caller(void)
{
	sink = wrapper(300);
}

SITE static void second_caller(void)
{
	free(wrapper(200));
	sink = NULL;
}

static void wrapped(void)
{
	for (int i = 0; i < 40000; i++) {
		first_caller();
		second_caller();
	}
}

SITE static void churn_large(void)
{
	for (int i = 0; i < 200000; i++)
		free(sink = malloc(100000));
}

static void small_heap(void)
{
	leak(1000);
	churn(5000000);
	churn_large();
	leak(1000);
}

SITE static void large_frame(void)
{
	char frame[200000];

	sink = frame;
	leak(10);
	sink = NULL;
}

#define VARIANT(name, call)              \
	SITE static void by_##name(void) \
	{                                \
		void *block = NULL;      \
                                         \
		call;                    \
		free(block);             \
		block = NULL;            \
		call;                    \
		sink = block;            \
	}

VARIANT(malloc, sink = block = malloc(8192))
VARIANT(calloc, sink = block = calloc(2, 4096))
VARIANT(realloc, sink = NULL; sink = block = realloc(sink, 8192))
VARIANT(reallocarray, sink = block = reallocarray(NULL, 4096, 2))
VARIANT(memalign, sink = block = memalign(64, 8192))
VARIANT(aligned_alloc, sink = block = aligned_alloc(256, 8192))
VARIANT(posix_memalign, sink = posix_memalign(&block, 128, 8192) ? NULL : block)
VARIANT(valloc, sink = block = valloc(8192))

static void variants(void)
{
	for (int i = 0; i < 100; i++) {
		by_malloc();
		by_calloc();
		by_realloc();
		by_reallocarray();
		by_memalign();
		by_aligned_alloc();
		by_posix_memalign();
		by_valloc();
	}
}

static inline __attribute__((always_inline)) char *map(void *at, size_t size, int protection)
{
	return sink = mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

SITE static char *map_and_trim(void)
{
	return map(NULL, 16 * MB, PROT_READ | PROT_WRITE);
}

SITE static char *reserve(void)
{
	return map(NULL, 1024 * MB, PROT_NONE);
}

SITE static void commit_by_protect(char *at)
{
	sink = mprotect(at, 4 * MB, PROT_READ | PROT_WRITE) ? NULL : at;
}

SITE static void commit_by_map(char *at)
{
	map(at, 6 * MB, PROT_READ | PROT_WRITE);
}

SITE static char *before_remap(void)
{
	return map(NULL, MB, PROT_READ | PROT_WRITE);
}

SITE static void remap(char *old)
{
	sink = mremap(old, MB, 8 * MB, MREMAP_MAYMOVE);
}

SITE static void map_file(void)
{
	int fd = memfd_create("file", 0);

	sink = mmap(NULL, 64 * MB, PROT_READ, MAP_PRIVATE, fd, 0);
	sink = mremap(sink, 64 * MB, 65 * MB, MREMAP_MAYMOVE);
}

static void mappings(void)
{
	char *trimmed = map_and_trim(), *reserved = reserve();

	commit_by_protect(reserved);
	mprotect(reserved, 4 * MB, PROT_READ);
	commit_by_map(reserved + 100 * MB);
	remap(before_remap());
	map_file();
	munmap(trimmed + 1, MB); /* fails */
	munmap(trimmed + 4 * MB, 2 * MB);
	munmap(trimmed, MB);
	munmap(trimmed + 5 * MB, 11 * MB);
	mprotect(reserved + 3 * MB, 10 * MB, PROT_NONE);
	map(reserved + 101 * MB, 50 * MB, PROT_NONE);
}

SITE static void *in_thread(void *first)
{
	for (long i = (long)first; i < (long)first + 500; i++)
		kept[i] = malloc(1000);
	leak(100);
	return NULL;
}

static void threads(void)
{
	pthread_t all[8];

	for (long round = 0; round < 10; round++) {
		for (long i = 0; i < 8; i++)
			pthread_create(&all[i], NULL, in_thread, (void *)((8 * round + i) * 500));
		for (int i = 0; i < 8; i++)
			pthread_join(all[i], NULL);
	}
	free_kept(0, 40000);
}

SITE static void in_parent(void)
{
	kept[0] = malloc(4 * MB);
}

SITE static void in_child(void)
{
	sink = malloc(2 * MB);
}

SITE static void before_exec(void)
{
	sink = malloc(3 * MB);
}

SITE static void after_exec(void)
{
	sink = malloc(MB);
}

/* One process at a time is beside the parent. */
static void family(char *program)
{
	in_parent();
	if (!fork()) {
		free(kept[0]);
		in_child();
		_exit(0);
	}
	wait(NULL);
	if (!fork()) {
		before_exec();
		execl(program, program, "after_exec", NULL);
	}
	wait(NULL);
	if (!vfork()) /* NOLINT: that is the scene */
		_exit(execl(program, program, "after_exec", NULL));
	wait(NULL);
}

/* Its parent is the recorder, which stands still while more blocks are freed than the ring holds. */
static void stall(void)
{
	hold();
	churn(100000);
	kill(getppid(), SIGSTOP);
	free_kept(0, 100000);
	churn(100000);
	kill(getppid(), SIGCONT);
}

int main(int count, char **words)
{
	const char *scene = words[1], *end = count > 2 ? words[2] : "";

#define SCENE(name, ...)           \
	if (!strcmp(scene, #name)) \
	name(__VA_ARGS__)
	SCENE(mix);
	SCENE(wrapped);
	SCENE(small_heap);
	SCENE(large_frame);
	SCENE(variants);
	SCENE(mappings);
	SCENE(threads);
	SCENE(family, words[0]);
	SCENE(after_exec);
	SCENE(stall);
	if (!strcmp(end, "kill"))
		raise(SIGKILL);
	if (!strcmp(end, "_exit"))
		_exit(0);
	return 0;
}
