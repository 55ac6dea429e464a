/*
 * The threads that processes call by a futex. One turns an alarm into a pass of the drain.
 *
 * The others are walkers, one on each CPU, and start with the first process that has a runtime. A thread that
 * has sampled a block calls the walker of its own CPU, and waits until that has read its managed frames. So
 * no idle CPU has to wake up, and unlike with a timer's sample, it is certain that the thread stands still.
 */
#pragma once

#include "record/heap/clients.h"

/* The owner sets the first two members, and the rest starts zeroed. */
struct heap_servers {
	struct heap_control *control;
	struct heap_clients *clients;
	int alarm_fd; /* an eventfd, once there are threads */
	uint64_t id, registers; /* of the samples */
	clockid_t clock;
	uint32_t walker_count;
	bool stops; /* atomic */
	VECTOR(struct heap_server *) threads;
};

MUST_USE struct error *heap_servers_start(struct heap_servers *servers);

/* Does nothing if they run. `event` is the one whose samples get the frames. */
MUST_USE struct error *heap_servers_add_walkers(struct heap_servers *servers, const struct counter *event,
						const u32_vector *cpus);

void heap_servers_stop(struct heap_servers *servers);
