/*
 * crowd THREADS PAGES [chain]: starts that many threads, says "ready PID TID-OF-THE-FIRST ADDRESS", and waits
 * for its input to end. Then each thread touches PAGES new pages in touch(), once each, and the program ends.
 * The first thread also writes 100 times to ADDRESS, and calls write() with 1 to 10 bytes.
 *
 * With "chain" it says "ready" when half of the threads are there. The rest come slowly, some from the main
 * thread and some each from the one before.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static long threads, pages;
static _Atomic long started;
static volatile long watched;
static _Atomic int first;
static pthread_barrier_t go, done;

__attribute__((noipa)) void touch(volatile char *memory)
{
	for (long i = 0; i < pages; i++)
		memory[i * 4096] = 1;
}

static int start_thread(void *is_link);

static void *work(void *is_link)
{
	char *memory =
		mmap(NULL, (pages + 1) * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, (pages + 1) * 4096, MADV_NOHUGEPAGE);
	if (!first)
		first = gettid();
	if (is_link && !usleep(1000))
		start_thread(is_link);
	pthread_barrier_wait(&go);
	touch(memory);
	if (first == gettid()) {
		int null = open("/dev/null", O_WRONLY);

		for (int i = 0; i < 100; i++)
			watched = i;
		for (int i = 1; i <= 10; i++)
			if (write(null, memory, i) != i)
				abort();
	}
	pthread_barrier_wait(&done);
	return NULL;
}

static int start_thread(void *is_link)
{
	pthread_attr_t small;
	pthread_t thread;

	if (started++ >= threads)
		return 0;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	if (pthread_create(&thread, &small, work, is_link))
		abort();
	return 1;
}

int main(int argc, char **argv)
{
	threads = strtol(argv[1], NULL, 10);
	touch(argv[0]); /* so that its own code is in memory */
	pages = strtol(argv[2], NULL, 10);
	pthread_barrier_init(&go, NULL, threads + 1);
	pthread_barrier_init(&done, NULL, threads + 1);
	start_thread(NULL);
	while (!first)
		usleep(100);
	while (started < (argc > 3 ? threads / 2 : threads))
		start_thread(NULL);
	printf("ready %d %d %p\n", getpid(), first, (void *)&watched);
	fflush(stdout);
	start_thread(argv);
	while (start_thread(NULL))
		usleep(1000);
	while (getchar() != EOF)
		continue;
	pthread_barrier_wait(&go);
	pthread_barrier_wait(&done);
	return 0;
}
