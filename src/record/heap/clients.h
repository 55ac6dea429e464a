/*
 * The processes that have sent a ring. The draining thread adds and removes them, and walkers look at them.
 */
#pragma once

#include "format/heap.h"
#include "record/heap/protocol.h"
#include "record/managed/reading.h"

struct heap_client {
	struct heap_ring *ring;
	int32_t pid;
	bool has_own_ids; /* it is in another namespace */
	struct heap_process process;

	/* These belong to the draining thread. */
	uint64_t connected, latest; /* the second is the time of its last message */
	uint64_t tail, lost_frees, lost_bytes;
	uint64_t next_check; /* at whether it has ended */
	uint64_t replaced; /* when a later ring of its id began; or 0 */
	bool outlives_main_thread, has_vanished;

	/* The lock guards these. */
	size_t users;
	struct instances instances;
	managed_readings readings; /* for messages that are yet to be read */
	MAP(int32_t) tids; /* by its own ids */
};

struct heap_clients {
	pthread_mutex_t lock;
	VECTOR(struct heap_client *)
	list; /* the oldest first; the draining thread reads it without the lock */
};

/* Adds the next process that has sent a ring to the socket. `*client` is NULL if there is none. */
MUST_USE struct error *heap_clients_accept(struct heap_clients *clients, int socket,
					   struct heap_client **client);

void heap_clients_remove(struct heap_clients *clients, size_t index);

/* These two need the lock. The second turns the process's own id of a thread into the recorder's. */
void heap_client_release(struct heap_client *client);
int32_t heap_client_tid(struct heap_client *client, int32_t own_tid);

/*
 * Copies the start of the message at that position, and returns where the rest is. Returns NULL if the
 * message is damaged.
 */
const uint8_t *heap_client_message(const struct heap_client *client, uint64_t position,
				   struct heap_allocation *allocation);

/* Fills `values` with the caller's registers, as a sample has them, and returns their number. */
size_t heap_caller_registers(const struct heap_caller *caller, uint64_t mask, uint64_t values[64]);
