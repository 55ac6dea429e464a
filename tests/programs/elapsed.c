/*
 * Threads that measure their own time, for --wall. Each line of output is a name and nanoseconds: of a
 * function, or of "THREAD.life", "THREAD.running" and "THREAD.runnable" as the kernel has accounted them.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define MILLISECOND 1000000LL
#define TIMED(total, call) ((total) -= now(), call, (total) += now())
#define SHOWN(function, ...)                           \
	do {                                           \
		long long time_ = 0;                   \
		TIMED(time_, function(__VA_ARGS__));   \
		printf("%s %lld\n", #function, time_); \
	} while (0)

static long long unit = 300 * MILLISECOND;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static int pipe_ends[2], sockets[2], locked_files[2];
static volatile long sink;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static inline __attribute__((always_inline)) void rest(long long time)
{
	nanosleep(&(struct timespec){ time / (1000 * MILLISECOND), time % (1000 * MILLISECOND) }, NULL);
}

static inline __attribute__((always_inline)) void burn(long long time)
{
	for (long long end = now() + time; now() < end;)
		for (int i = 0; i < 2000; i++)
			sink++;
}

KEEP static void computing(long long time)
{
	burn(time);
}
KEEP static void sleeping(long long time)
{
	rest(time);
}
KEEP static void short_naps(void)
{
	rest(300000);
}
KEEP static void long_naps(void)
{
	rest(1100000);
}
KEEP static void locking(void)
{
	sink = pthread_mutex_lock(&table_lock);
}
KEEP static void piping(void)
{
	sink = read(pipe_ends[0], &(char){ 0 }, 1); /* NOLINT(*BlockInCriticalSection) */
}
KEEP static void receiving(void)
{
	sink = recv(sockets[0], &(char){ 0 }, 1, 0); /* NOLINT(*BlockInCriticalSection) */
}
KEEP static void file_locking(void)
{
	sink = flock(locked_files[1], LOCK_EX);
}
KEEP static void reaping(pid_t child)
{
	sink = waitpid(child, NULL, 0);
}
KEEP static void joining(pthread_t thread)
{
	sink = pthread_join(thread, NULL);
}

KEEP static void calling(long long time)
{
	for (long long end = now() + time; now() < end;)
		for (int i = 0; i < 20; i++)
			syscall(SYS_getppid);
}

KEEP static void reading_zeros(long long time)
{
	static char bytes[32 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (long long end = now() + time; now() < end;)
		sink = read(fd, bytes, sizeof(bytes));
}

/* The records of these calls stay in the stack, where the next functions put their variables. */
KEEP static void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	sink++;
}

KEEP static void with_many_arguments(long a, long b, long c, long d, long e, long f, long g, long h,
				     long time)
{
	rest(time + a + b + c + d + e + f + g + h);
}

KEEP static void with_alloca(size_t size)
{
	char *volatile room = alloca(size);

	with_many_arguments(0, 0, 0, 0, 0, 0, 0, 0, unit / 2);
	room[0] = 0;
}

KEEP static void with_large_frame(void)
{
	char room[6000], *volatile used = room;

	with_alloca(700);
	used[0] = 0;
}

struct task {
	const char *name;
	void (*run)(void);
	long long born;
	pthread_t thread;
};

static void *run_task(void *argument)
{
	const struct task *task = argument;

	pthread_setname_np(pthread_self(), task->name);
	task->run();

	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	struct timespec time;
	char line[128];

	if (!file || !fgets(line, sizeof(line), file))
		exit(1);

	long long runnable = strtoll(strchr(line, ' '), NULL, 10);

	printf("%s.switches %s", task->name, strrchr(line, ' ') + 1);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	printf("%s.running %lld\n%s.runnable %lld\n%s.life %lld\n", task->name,
	       time.tv_sec * 1000 * MILLISECOND + time.tv_nsec, task->name, runnable, task->name,
	       now() - task->born);
	return NULL;
}

static void start(struct task *task)
{
	task->born = now();
	pthread_create(&task->thread, NULL, run_task, task);
}

KEEP static void waiter(void)
{
	SHOWN(locking);
	SHOWN(piping);
	SHOWN(receiving);
	SHOWN(file_locking);
}

KEEP static void worker(void)
{
	SHOWN(computing, 2 * unit);
	SHOWN(sleeping, unit);
	litter(300);
	SHOWN(with_large_frame);
}

KEEP static void napper(void)
{
	long long shorter = 0, longer = 0;

	for (long long end = now() + 4 * unit; now() < end;) {
		TIMED(shorter, short_naps());
		TIMED(longer, long_naps());
	}
	printf("short_naps %lld\nlong_naps %lld\n", shorter, longer);
}

static void connect_sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) || connect(sockets[0], (void *)&address, size))
		exit(1);
	sockets[1] = accept(listener, NULL, NULL);
	printf("port %d\n", ntohs(address.sin_port));
}

static void run_waits(const char *path)
{
	struct task tasks[] = { { "waiter", waiter }, { "worker", worker }, { "napper", napper } };

	connect_sockets();
	locked_files[0] = open(path, O_RDONLY);
	locked_files[1] = open(path, O_RDONLY);
	if (pipe(pipe_ends) || flock(locked_files[0], LOCK_EX) || pthread_mutex_lock(&table_lock))
		exit(1);
	for (int i = 0; i < 3; i++)
		start(&tasks[i]);
	rest(unit);
	pthread_mutex_unlock(&table_lock);
	rest(unit);
	sink = write(pipe_ends[1], "", 1);
	rest(unit / 2);
	sink = write(sockets[1], "", 1);

	pid_t child = fork();

	if (!child) {
		rest(unit / 2);
		_exit(0);
	}
	SHOWN(reaping, child);
	flock(locked_files[0], LOCK_UN);
	SHOWN(joining, tasks[2].thread);
	for (int i = 0; i < 2; i++)
		pthread_join(tasks[i].thread, NULL);
}

KEEP static void first_half(void)
{
	burn(unit);
}
KEEP static void second_half(void)
{
	burn(2 * unit);
}

KEEP static void hog(void)
{
	SHOWN(first_half);
	SHOWN(second_half);
}

KEEP static void rival(void)
{
	SHOWN(computing, 3 * unit);
}

/*
 * In this class a thread that is woken has to wait for the CPU. Its last sleep outlasts the others, so that
 * its delays are read in time, and nothing holds it up while it takes its own accounts.
 */
KEEP static void latecomer(void)
{
	long long slept = 0;

	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	for (long long end = now() + 2 * unit; now() < end;)
		TIMED(slept, sleeping(MILLISECOND));
	TIMED(slept, sleeping(unit + unit / 4));
	printf("sleeping %lld\n", slept);
}

static void run_on_one_cpu(void)
{
	struct task tasks[] = { { "hog", hog }, { "rival", rival }, { "latecomer", latecomer } };
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (int i = 0; i < 3; i++)
		start(&tasks[i]);
	for (int i = 0; i < 3; i++)
		pthread_join(tasks[i].thread, NULL);
}

static void *idle(void *argument)
{
	pause();
	return argument;
}

static void *brief(void *argument)
{
	return argument;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "waits";
	int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
	pthread_t thread;

	if (!strcmp(mode, "waits")) {
		run_waits(argv[0]);
	} else if (!strcmp(mode, "one-cpu")) {
		run_on_one_cpu();
	} else if (!strcmp(mode, "kernel")) {
		SHOWN(calling, 4 * unit);
		SHOWN(computing, 2 * unit);
		SHOWN(reading_zeros, unit);
	} else if (!strcmp(mode, "churn")) {
		for (int i = 0; i < count; i++)
			if (pthread_create(&thread, NULL, brief, NULL) || pthread_join(thread, NULL))
				return 1;
	} else {
		for (int i = 0; i < count; i++)
			pthread_create(&thread, NULL, idle, NULL);
		puts("ready");
		fflush(stdout);
		unit = 200000 * MILLISECOND;
		with_large_frame();
	}
	return 0;
}
