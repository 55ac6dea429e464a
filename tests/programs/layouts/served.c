/* One thread counts in an object on the heap while another reads the limit beside the count. */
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

static void *check(void *argument)
{
	struct server *server = (struct server *)argument;

	while (server->limit)
		;
	return NULL;
}

int main(void)
{
	struct server *server = (struct server *)aligned_alloc(64, 192);
	pthread_t thread;

	if (!server)
		return 1;
	server->limit = 1;
	server->served = 0;
	if (pthread_create(&thread, NULL, check, server))
		return 1;
	for (long i = 0; i < 30000000; i++)
		__atomic_fetch_add(&server->served, 1, __ATOMIC_RELAXED);
	server->limit = 0;
	pthread_join(thread, NULL);
	free(server);
	return 0;
}
