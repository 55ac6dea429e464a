/*
 * A server that answers each request after some work, and its client, on one connection each way. They block
 * in turn, so each request costs two context switches. The times of day at which they began and ended go
 * to the file `span`. The argument is the number of steps of work for a request; without it, the program
 * prints the number with which there are 20,000 switches a second.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
	REQUESTS = 20000,
	TRIAL_REQUESTS = 2000,
	REQUESTS_A_SECOND = 10000
};

static int ends[2];
static volatile long steps, sink;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *serve(void *unused)
{
	for (char request; read(ends[1], &request, 1) == 1;) {
		unsigned long state = 1;

		for (long i = steps; i > 0; i--)
			state = state * 6364136223846793005UL + (state >> 29);
		sink = (long)state;
		if (write(ends[1], &request, 1) != 1)
			break;
	}
	return unused;
}

static double run(int count)
{
	double start = now();

	for (char byte = 0; count > 0; count--)
		if (write(ends[0], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
			exit(1);
	return now() - start;
}

int main(int argc, char **argv)
{
	pthread_t server;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) || pthread_create(&server, NULL, serve, NULL))
		return 1;
	steps = argc > 1 ? strtol(argv[1], NULL, 10) : REQUESTS;
	for (int i = 0; argc == 1 && i < 5; i++)
		steps = (long)((double)steps * TRIAL_REQUESTS / REQUESTS_A_SECOND / run(TRIAL_REQUESTS));
	if (argc == 1)
		return printf("%ld\n", steps) < 0;

	double start = now(), seconds = run(REQUESTS);
	FILE *file = fopen("span", "w");

	return !file || fprintf(file, "%f %f\n", start, start + seconds) < 0 || fclose(file);
}
