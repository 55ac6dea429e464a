#include "record/heap/servers.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "record/system/priority.h"

enum {
	ROOM_FOR_FRAMES = PERF_MAX_RECORD_SIZE - HEAP_MAX_MANAGED_COPY - 1024
};

struct heap_server {
	struct heap_servers *servers;
	uint32_t *bell;
	pthread_t thread;
	struct walker walker; /* zeroed in the alarm's thread */
};

static void wake(uint32_t *futex)
{
	syscall(SYS_futex, futex, FUTEX_WAKE, INT32_MAX);
}

static bool move_request(struct heap_ring *ring, uint32_t from, uint32_t state)
{
	return __atomic_compare_exchange_n(&ring->request, &from, (from & ~HEAP_WALK_STATE) | state, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

/* The caller has the lock, which is let go meanwhile. */
static struct managed_reading *walk(struct heap_server *server, struct heap_client *client,
				    const struct heap_allocation *allocation)
{
	struct heap_servers *servers = server->servers;
	uint32_t copied = heap_copy_size(allocation);
	uint64_t values[64];
	struct instances instances;
	struct sample sample = {
		.mode = PERF_RECORD_MISC_USER,
		.tid = heap_client_tid(client, allocation->tid),
		.time = allocation->message.time,
		.id = servers->id,
		.user_registers = { PERF_SAMPLE_REGS_ABI_64,
				    servers->registers,
				    { (const uint8_t *)values,
				      heap_caller_registers(&allocation->caller, servers->registers,
							    values) } },
		.user_stack.size = copied,
		.user_stack_capacity = copied + (allocation->is_whole ? sizeof(uint64_t) : 0),
	};

	instances_hold(&instances, &client->instances);
	pthread_mutex_unlock(&servers->clients->lock);

	struct managed_reading *reading =
		instances.items[0] ? reading_take(&server->walker, &sample, ROOM_FOR_FRAMES, &instances)
				   : NULL;

	pthread_mutex_lock(&servers->clients->lock);
	return reading;
}

/* A thread that has given up waiting has withdrawn its request. Returns whether there was one. */
static bool answer(struct heap_server *server, struct heap_client *client)
{
	struct heap_ring *ring = client->ring;
	uint32_t request = __atomic_load_n(&ring->request, __ATOMIC_ACQUIRE);
	struct heap_allocation allocation;

	if ((request & HEAP_WALK_STATE) != HEAP_WALK_WANTED ||
	    !heap_client_message(client, __atomic_load_n(&ring->head, __ATOMIC_RELAXED), &allocation) ||
	    server->bell !=
		    &server->servers->control->walks[allocation.cpu % server->servers->walker_count] ||
	    !move_request(ring, request, HEAP_WALK_BEGUN))
		return false;
	client->users++;

	struct managed_reading *reading = walk(server, client, &allocation);

	if (!move_request(ring, request - HEAP_WALK_WANTED + HEAP_WALK_BEGUN, HEAP_WALK_IDLE) || !reading ||
	    !vector_push(&client->readings, reading))
		reading_destroy(reading);
	wake(&ring->request);
	heap_client_release(client);
	return true;
}

/* The list can change during a walk. */
static void answer_all(struct heap_server *server)
{
	struct heap_clients *clients = server->servers->clients;

	pthread_mutex_lock(&clients->lock);
	for (size_t i = 0;
	     i < clients->list.count && !__atomic_load_n(&server->servers->stops, __ATOMIC_ACQUIRE);)
		i = clients->list.items[i]->instances.items[0] && answer(server, clients->list.items[i])
			    ? 0
			    : i + 1;
	pthread_mutex_unlock(&clients->lock);
}

static void *serve(void *argument)
{
	struct heap_server *server = argument;

	priority_shorten_slice();
	for (;;) {
		uint32_t calls = __atomic_load_n(server->bell, __ATOMIC_ACQUIRE);

		if (__atomic_load_n(&server->servers->stops, __ATOMIC_ACQUIRE))
			return NULL;
		if (server->walker.walk)
			answer_all(server);
		else
			eventfd_write(server->servers->alarm_fd, 1);
		syscall(SYS_futex, server->bell, FUTEX_WAIT, calls, NULL);
	}
}

static struct error *start_thread(struct heap_server *server)
{
	struct heap_servers *servers = server->servers;

	TRY(server->bell == &servers->control->alarm ? NULL : walker_init(&server->walker, servers->clock));

	int errnum = thread_start_signals_blocked(&server->thread, serve, server);

	return errnum ? error_with_cure(error_system(errnum, "cannot start a thread for --heap"),
					"raise `ulimit -u`")
		      : NULL;
}

static struct error *add_server(struct heap_servers *servers, uint32_t *bell)
{
	TRY_ALLOC(vector_reserve(&servers->threads, servers->threads.count + 1));

	struct heap_server *server = calloc(1, sizeof(*server));

	TRY_ALLOC(server);
	server->servers = servers;
	server->bell = bell;

	struct error *error = start_thread(server);

	if (error) {
		walker_free(&server->walker);
		free(server);
	} else {
		servers->threads.items[servers->threads.count++] = server;
	}
	return error;
}

struct error *heap_servers_start(struct heap_servers *servers)
{
	servers->alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (servers->alarm_fd < 0)
		return error_with_cure(error_system(errno, "cannot open a descriptor"), "raise `ulimit -Hn`");

	struct error *error = add_server(servers, &servers->control->alarm);

	if (error)
		file_close(&servers->alarm_fd);
	return error;
}

/* A walker that cannot be pinned serves from another CPU. */
struct error *heap_servers_add_walkers(struct heap_servers *servers, const struct counter *event,
				       const u32_vector *cpus)
{
	if (servers->walker_count)
		return NULL;
	servers->id = event->ids.items[0];
	servers->registers = event->attr.sample_regs_user;
	servers->clock = event->attr.clockid;
	servers->walker_count = min_u64(*vector_last(cpus) + 1, HEAP_MAX_WALKERS);
	for (uint32_t cpu = 0; cpu < servers->walker_count; cpu++) {
		TRY(add_server(servers, &servers->control->walks[cpu]));
		priority_pin((*vector_last(&servers->threads))->thread, cpu);
	}
	__atomic_store_n(&servers->control->walker_count, servers->walker_count, __ATOMIC_RELEASE);
	return NULL;
}

void heap_servers_stop(struct heap_servers *servers)
{
	__atomic_store_n(&servers->stops, true, __ATOMIC_RELEASE);
	vector_for_each(server, &servers->threads) {
		priority_let_run((*server)->thread);
		__atomic_fetch_add((*server)->bell, 1, __ATOMIC_RELEASE);
		wake((*server)->bell);
		pthread_join((*server)->thread, NULL);
		walker_free(&(*server)->walker);
		free(*server);
	}
	if (servers->threads.count)
		file_close(&servers->alarm_fd);
	vector_free(&servers->threads);
}
