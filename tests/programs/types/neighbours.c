/* Two threads that write different bytes of one line on the heap. The argument says how those are related. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pinned.h"

struct worker {
	long id;
	atomic_long hits;
};

struct queue {
	atomic_long head, tail;
	atomic_long *counts;
};

static struct worker *workers;
static struct queue *queue;

static void *on_elements(void *argument)
{
	struct worker *self = argument;

	pin(self->id);
	while (goes_on())
		for (int i = 0; i < TURNS; i++)
			atomic_fetch_add(&self->hits, 1);
	return NULL;
}

static void *on_fields(void *argument)
{
	pin(argument != workers);
	while (goes_on()) {
		for (int i = 0; argument == workers && i < TURNS; i++)
			atomic_fetch_add(&queue->head, 1);
		for (int i = 0; argument != workers && i < TURNS; i++)
			atomic_fetch_add(&queue->tail, 1);
	}
	return NULL;
}

static void *on_numbers(void *argument)
{
	int index = argument != workers;

	pin(index);
	while (goes_on())
		for (int i = 0; i < TURNS; i++)
			atomic_fetch_add(&queue->counts[index], 1);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	workers = aligned_alloc(64, 64);
	queue = aligned_alloc(64, 64);
	*queue = (struct queue){ .counts = aligned_alloc(64, 64) };
	for (int i = 0; argc > 1 && i < 2; i++) {
		workers[i] = (struct worker){ i };
		pthread_create(&threads[i], NULL,
			       !strcmp(argv[1], "elements") ? on_elements
			       : !strcmp(argv[1], "fields") ? on_fields
							    : on_numbers,
			       &workers[i]);
	}
	for (int i = 0; argc > 1 && i < 2; i++)
		pthread_join(threads[i], NULL);
	return argc < 2;
}
