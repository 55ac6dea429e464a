/*
 * hostile MILLISECONDS THREADS [fork|traced|PROGRAM]
 *
 * Each thread blocks all signals, and calls a function whose very first instruction spoils its argument.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long deadline, calls;

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noipa)) char *spoil(char *text)
{
	text[0] = 'X';
	return text;
}

static void *run(void *unused)
{
	char text[] = "good";
	long count = 0;

	for (; count % 16 || !count || milliseconds() < deadline; count++) {
		text[0] = 'g';
		spoil(text);
	}
	__atomic_add_fetch(&calls, count, __ATOMIC_RELAXED);
	return unused;
}

static int run_child(const char *how, char **arguments)
{
	if (!strcmp(how, "traced"))
		return ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0;
	if (strcmp(how, "fork") != 0)
		return execv(how, arguments);
	calls = 0;
	run(NULL);
	printf("%ld\n", calls);
	return 0;
}

int main(int count, char **arguments)
{
	pthread_t threads[16];
	sigset_t all;
	long thread_count = strtol(arguments[2], NULL, 10);
	int status = 0;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	deadline = milliseconds() + strtol(arguments[1], NULL, 10);
	for (int i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, run, NULL);
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	if (count > 3 && !fork())
		return run_child(arguments[3], arguments + 3);
	/* A stop that sonde let through would show here. */
	waitpid(-1, &status, WUNTRACED);
	printf("%ld\n", calls);
	return status != 0;
}
