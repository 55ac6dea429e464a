/* Allocates where a careless library would fault, hang or show. It prints what it could notice of one. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noipa))

static void *volatile sink;
static volatile int stops;

static void keep_errno(void)
{
	int changed = 0;

	feclearexcept(FE_ALL_EXCEPT);
	for (int i = 1; i < 2000; i++) {
		errno = EDOM;
		free(sink = realloc(malloc(i), 2L * i));
		munmap(mmap(NULL, i, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), i);
		changed += errno != EDOM;
	}
	printf("errno changed %d times; exceptions %d\n", changed, fetestexcept(FE_ALL_EXCEPT));
	sink = malloc((1L << 62) + stops);
	printf("failure %p %s\n", sink, strerror(errno));
	sink = reallocarray(NULL, (1L << 62) + stops, 8);
	printf("overflow %p %s\n", sink, strerror(errno));
}

static void show_surroundings(void)
{
	DIR *directory = opendir("/proc/self/fd");
	sigset_t blocked;
	int count = 0;

	printf("dlerror %s\n", dlerror() ?: "none");
	while (readdir(directory))
		count++;
	closedir(directory);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	printf("%d descriptors; no signal blocked %d\n", count, sigisemptyset(&blocked));
}

SITE static void on_fiber(void)
{
	sink = malloc(100000);
}

SITE static void on_signal_stack(int number)
{
	sink = malloc(100000 + 0L * number); /* NOLINT: the signal is raised on purpose */
}

/* Nothing is readable above it. */
static stack_t lone_stack(void)
{
	char *pages = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages + (1 << 19), 1 << 16, PROT_READ | PROT_WRITE);
	return (stack_t){ pages + (1 << 19), 0, 1 << 16 };
}

static void run_fiber(stack_t stack)
{
	ucontext_t own, fiber;

	getcontext(&fiber);
	fiber.uc_stack = stack;
	fiber.uc_link = &own;
	makecontext(&fiber, on_fiber, 0);
	swapcontext(&own, &fiber);
}

/* The page above the fiber's stack is readable only at first. */
static void *lose_neighbour(void *pages)
{
	run_fiber((stack_t){ pages, 0, 1 << 16 });
	syscall(SYS_munmap, (char *)pages + (1 << 16), 1 << 16);
	run_fiber((stack_t){ pages, 0, 1 << 16 });
	return NULL;
}

static void use_fibers_near_stacks(void)
{
	char *pages = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	_Alignas(1 << 16) char carved[2 << 16];
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, pages + (1 << 19), 1 << 19);
	pthread_create(&thread, &attributes, lose_neighbour, pages);
	pthread_join(thread, NULL);
	run_fiber((stack_t){ carved, 0, 1 << 16 });
	mprotect(carved + (1 << 16), 1 << 16, PROT_NONE);
	run_fiber((stack_t){ carved, 0, 1 << 16 });
	mprotect(carved + (1 << 16), 1 << 16, PROT_READ | PROT_WRITE);
}

static void *use_other_stacks(void *unused)
{
	stack_t stack = lone_stack();

	run_fiber(lone_stack());
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal_stack, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	return unused;
}

SITE static void at_thread_exit(void *value)
{
	free(value);
	sink = malloc(100000);
}

/* malloc is no point of cancellation. */
static void *while_cancelled(void *done)
{
	pthread_key_t key;

	pthread_key_create(&key, at_thread_exit);
	pthread_setspecific(key, malloc(100000));
	pthread_cancel(pthread_self());
	for (int i = 0; i < 1000; i++)
		free(sink = malloc(1000));
	*(int *)done = 1;
	return NULL;
}

static int run_on_small_stack(void *(*function)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;
	int done = 0;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN + 16384);
	pthread_create(&thread, &attributes, function, &done);
	pthread_join(thread, NULL);
	return done;
}

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): both are safe on Linux */
static void map_in_handler(int number)
{
	munmap(mmap(NULL, number, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), number);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

static void *churn(void *unused)
{
	for (int i = 0; i < 20000 && !stops; i++) {
		void *volatile block = malloc(64);

		free(block);
	}
	return unused;
}

static void fork_beside_threads(void)
{
	int failures = 0, status;

	signal(SIGALRM, map_in_handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (int i = 0; i < 10; i++) {
		pthread_t thread;

		stops = 0;
		pthread_create(&thread, NULL, churn, NULL);
		if (!fork()) {
			free(sink = malloc(100000));
			_exit(0);
		}
		failures += wait(&status) < 0 || status;
		stops = 1;
		pthread_join(thread, NULL);
	}
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	if (!_Fork()) {
		free(sink = malloc(100000));
		_exit(0);
	}
	failures += wait(&status) < 0 || status;
	printf("%d forks failed\n", failures);
}

int main(int count, char **words)
{
	if (count > 1 && !strcmp(words[1], "double")) {
		sink = malloc(64);
		free(sink);
		free(sink); /* NOLINT: that is the scene */
	} else if (count > 1 && !strcmp(words[1], "wild")) {
		sink = malloc(64);
		sink = (char *)sink + 1;
		free(sink); /* NOLINT */
	} else if (count > 1) {
		printf("%d calls\n", ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "count_calls"))());
		return 0;
	}
	show_surroundings();
	keep_errno();
	use_fibers_near_stacks();
	use_other_stacks(NULL);
	run_on_small_stack(use_other_stacks);
	printf("ran on %d\n", run_on_small_stack(while_cancelled));
	fork_beside_threads();
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	sink = malloc(100000);
	show_surroundings();
	return 0;
}
