/*
 * busy MILLISECONDS [HOW]: burns that much CPU time in one function, which -DBURN=NAME renames to give a
 * different build. It says "ready PID" first and "done" last. HOW is "thread" or "child" to burn there,
 * "clock" to burn in the vdso, or "stubborn" to ignore the signals that ask a program to end.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef BURN
#define BURN burn
#endif

static long milliseconds;
static volatile unsigned long sink;

static int has_time_left(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

__attribute__((noipa)) void *BURN(void *unused)
{
	while (has_time_left())
		for (int i = 0; i < 200000; i++)
			sink += i;
	return unused;
}

static void read_the_clock(void)
{
	struct timespec now;

	while (has_time_left())
		for (int i = 0; i < 200000; i++)
			sink += time(&now.tv_sec);
}

int main(int argc, char **argv)
{
	const char *how = argc > 2 ? argv[2] : "";
	pthread_t thread;

	milliseconds = strtol(argv[1], NULL, 10);
	if (!strcmp(how, "stubborn")) {
		signal(SIGINT, SIG_IGN);
		signal(SIGTERM, SIG_IGN);
	}
	printf("ready %d\n", getpid());
	fflush(stdout);
	if (!strcmp(how, "thread")) {
		pthread_create(&thread, NULL, BURN, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(how, "clock")) {
		read_the_clock();
	} else if (!strcmp(how, "child") && fork()) {
		wait(NULL);
	} else {
		BURN(NULL);
	}
	puts("done");
	return 0;
}
