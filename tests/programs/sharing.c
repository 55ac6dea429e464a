/*
 * Two workers on two CPUs, each adding to a counter.
 *
 *	sharing WHAT MEMORY [MILLISECONDS]
 *
 * WHAT is adjacent, same, padded, reader (one only reads its neighbour), read-only, or turns.
 * MEMORY is global or heap for threads. For processes it is private, or a kind of shared memory, which the
 * child maps at another address: file, posix, sysv, memfd, anonymous; or inherited, which stays where it is.
 * Each worker prints its pid, tid, and the virtual and physical address of its counter.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef BATCH
#define BATCH 20000
#endif

#ifdef PLAIN
#define ADD(counter, step) (*(volatile long *)(counter) += (step))
#else
#define ADD(counter, step) __atomic_fetch_add(counter, step, __ATOMIC_RELAXED)
#endif

enum {
	SIZE = 1 << 17,
	PLACE = (1 << 16) + 128, /* of the counters in a mapping */
	LOOK_MICROSECONDS = 150000, /* for the recorder to see moved memory in /proc */
	TURNS = 6
};

struct counters {
	long id;
	long pushed;
	long popped;
	char gap[104];
	long distant;
};

/* Apart from the counters, and shared also between processes. */
struct control {
	pthread_barrier_t barrier;
	_Alignas(64) long batches[2][16];
};

static _Alignas(64) struct counters stats;
static struct control *control;
static const char *what;
static long milliseconds = 150;

__attribute__((noinline)) void push(long *counter)
{
	for (int i = 0; i < BATCH; i++)
		ADD(counter, 1); /* in push */
}

__attribute__((noinline)) void pop(long *counter)
{
	for (int i = 0; i < BATCH; i++)
		ADD(counter, -1); /* in pop */
}

/* Each load waits for the one before, so that the time goes into loads. */
__attribute__((noinline)) long peek(const volatile long *counter, long zero)
{
	long sum = 0;

	for (int i = 0; i < BATCH; i++) {
		sum += *counter;
		counter += sum & zero;
	}
	return sum;
}

static void *need(void *result, const char *call)
{
	if (!result || result == MAP_FAILED) {
		perror(call);
		exit(1);
	}
	return result;
}

static int is(const char *text, const char *word)
{
	return !strcmp(text, word);
}

static long used_milliseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void pin(int worker)
{
	cpu_set_t allowed, own;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&own);
	for (int cpu = 0; cpu < CPU_SETSIZE && !CPU_COUNT(&own); cpu++)
		if (CPU_ISSET(cpu, &allowed) && !worker--)
			CPU_SET(cpu, &own);
	sched_setaffinity(0, sizeof(own), &own);
}

static uint64_t physical(const void *address)
{
	uint64_t size = sysconf(_SC_PAGESIZE), entry = 0, number = (uintptr_t)address;
	int fd = open("/proc/self/pagemap", O_RDONLY);

	if (pread(fd, &entry, sizeof(entry), (off_t)(number / size * sizeof(entry))) < 0)
		entry = 0;
	close(fd);
	entry &= (1ULL << 55) - 1;
	return entry ? entry * size + number % size : 0;
}

static void batch(int worker, long *counter)
{
	if (is(what, "read-only") || (worker && is(what, "reader")))
		peek(counter, milliseconds < 0);
	else
		(worker ? pop : push)(counter);
}

/* Counts only time in which the other worker got on too, so that a busy machine changes no result. */
static void work_together(int worker, long *counter)
{
	volatile long *own = control->batches[worker], *other = control->batches[!worker];

	for (long used = 0, start = used_milliseconds(), last = start; !own[1] || !other[1];) {
		long before = other[0];

		batch(worker, counter);
		own[0]++;

		long now = used_milliseconds();

		used += other[0] != before ? now - last : 0;
		last = now;
		own[1] = used >= milliseconds || now - start > 10 * milliseconds;
	}
}

static void work_in_turns(int worker, long *counter)
{
	for (int turn = 0; turn < TURNS; turn++) {
		for (long end = used_milliseconds() + 2 * milliseconds / TURNS;
		     turn % 2 == worker && used_milliseconds() < end;)
			batch(worker, counter);
		pthread_barrier_wait(&control->barrier);
	}
}

static void work(int worker, struct counters *counters)
{
	long *counter = !worker || is(what, "same") ? &counters->pushed
			: is(what, "padded")	    ? &counters->distant
						    : &counters->popped;

	/* Writes from before the other worker starts make no contention. */
	for (long end = used_milliseconds() + 10;
	     !worker && is(what, "read-only") && used_milliseconds() < end;)
		push(counter);
	pthread_barrier_wait(&control->barrier);
	pin(worker);
	(is(what, "turns") ? work_in_turns : work_together)(worker, counter);
	dprintf(1, "worker %d %d %d %p %#llx\n", worker, getpid(), gettid(), (void *)counter,
		(unsigned long long)physical(counter));
}

static void *second_thread(void *counters)
{
	work(1, counters);
	return NULL;
}

static int run_threads(struct counters *counters)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, second_thread, counters))
		return 1;
	work(0, counters);
	return pthread_join(thread, NULL);
}

static int open_memory(const char *memory)
{
	char name[32];
	int fd = -1;

	snprintf(name, sizeof(name), "/sonde-test-%d", getpid());
	if (is(memory, "sysv"))
		return shmget(IPC_PRIVATE, SIZE, 0600);
	if (is(memory, "file"))
		fd = open("counters", O_RDWR | O_CREAT, 0600);
	else if (is(memory, "memfd"))
		fd = memfd_create("counters", 0);
	else if (is(memory, "posix") && (fd = shm_open(name, O_RDWR | O_CREAT, 0600)) >= 0)
		shm_unlink(name);
	return fd >= 0 && !ftruncate(fd, SIZE) ? fd : -1;
}

/* The second mapping of a file starts further into it. Anonymous memory can only be moved. */
static char *map_again(const char *memory, int handle, char *first)
{
	if (is(memory, "sysv"))
		return (char *)need(shmat(handle, NULL, 0), "shmat") + PLACE;
	if (handle >= 0)
		return (char *)need(
			       mmap(NULL, SIZE / 2, PROT_READ | PROT_WRITE, MAP_SHARED, handle, SIZE / 2),
			       "mmap") +
		       PLACE - SIZE / 2;
	if (!is(memory, "anonymous"))
		return first + PLACE;

	void *room = need(mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), "mmap");

	return (char *)need(mremap(first, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, room), "mremap") + PLACE;
}

static int run_processes(const char *memory)
{
	int handle = open_memory(memory), status;
	int flags = (is(memory, "private") ? MAP_PRIVATE : MAP_SHARED) | (handle < 0 ? MAP_ANONYMOUS : 0);
	char *first = need(is(memory, "sysv") ? shmat(handle, NULL, 0)
					      : mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, handle, 0),
			   memory);

	if (is(memory, "sysv"))
		shmctl(handle, IPC_RMID, NULL);
	first[PLACE] = 1;

	pid_t child = fork();

	if (child < 0)
		return 1;
	work(!child, (struct counters *)(child ? first + PLACE : map_again(memory, handle, first)));
	if (is(memory, "anonymous"))
		usleep(LOOK_MICROSECONDS);
	return child && (wait(&status) < 0 || status);
}

int main(int argc, char **argv)
{
	pthread_barrierattr_t shared;

	if (argc < 3)
		return 2;
	what = argv[1];
	milliseconds = argc > 3 ? strtol(argv[3], NULL, 10) : milliseconds;
	control =
		need(mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
		     "mmap");
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&control->barrier, &shared, 2);
	if (is(argv[2], "global"))
		return run_threads(&stats);
	if (!is(argv[2], "heap"))
		return run_processes(argv[2]);

	struct counters *counters = need(aligned_alloc(64, 192), "aligned_alloc");
	int status = run_threads(counters);

	free(counters);
	return status;
}
