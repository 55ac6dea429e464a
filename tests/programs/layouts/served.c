/* One thread counts in an object on the heap while another reads the limit there. Usage: served CPU CPU */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

struct server {
	volatile long limit;
#ifdef ADVISED
	struct {
		alignas(64) long served;
	};
#else
	long served;
#endif
};

/* A new thread inherits it. */
static void pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtol(cpu, NULL, 10), &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void *check(void *argument)
{
	struct server *server = (struct server *)argument;

	while (server->limit)
		;
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	struct server *server = (struct server *)aligned_alloc(64, 192);
	pthread_t thread;

	if (!server)
		return 1;
	server->limit = 1;
	server->served = 0;
	pin(argv[1]);
	if (pthread_create(&thread, NULL, check, server))
		return 1;
	pin(argv[2]);
	for (long i = 0; i < 100000000; i++)
		__atomic_fetch_add(&server->served, 1, __ATOMIC_RELAXED);
	server->limit = 0;
	pthread_join(thread, NULL);
	free(server);
	return 0;
}
