#include "record/heap/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "arch/frame_convention.h"
#include "base/file.h"
#include "record/system/proc.h"

enum {
	MAX_KNOWN_TIDS = 4096
};

/* Returns false if no datagram is waiting. */
static bool receive(int socket, int *fd, int32_t *pid)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_LEN(sizeof(int))];
	} extras;
	struct iovec data = { &(char){ 0 }, 1 };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &extras,
				  .msg_controllen = sizeof(extras.room) };

	if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return false;
	for (struct cmsghdr *extra = CMSG_FIRSTHDR(&message); extra; extra = CMSG_NXTHDR(&message, extra)) {
		if (extra->cmsg_type == SCM_RIGHTS)
			memcpy(fd, CMSG_DATA(extra), sizeof(*fd));
		else if (extra->cmsg_type == SCM_CREDENTIALS)
			memcpy(pid, CMSG_DATA(extra) + offsetof(struct ucred, pid), sizeof(*pid));
	}
	return true;
}

/* A file that could shrink would give the recorder a SIGBUS. */
static bool is_ring(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && seals & F_SEAL_SHRINK && !fstat(fd, &status) &&
	       status.st_size == sizeof(struct heap_ring);
}

static struct error *add(struct heap_clients *clients, int fd, int32_t pid, struct heap_client **client)
{
	struct heap_ring *ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return error_system(errno, "cannot map the allocations of process %d", pid);

	struct heap_client *made = malloc(sizeof(*made));
	bool has_own_ids = ring->pid != pid;

	if (made)
		*made = (struct heap_client){ ring,
					      pid,
					      has_own_ids,
					      { ring->since, pid, has_own_ids ? 0 : ring->parent_pid,
						ring->has_own_malloc ? HEAP_OWN_MALLOC : 0 },
					      ring->connected,
					      ring->connected,
					      .users = 1 };
	pthread_mutex_lock(&clients->lock);
	*client = made && vector_push(&clients->list, made) ? made : NULL;
	pthread_mutex_unlock(&clients->lock);
	if (*client)
		return NULL;
	munmap(ring, sizeof(*ring));
	free(made);
	return error_no_memory();
}

struct error *heap_clients_accept(struct heap_clients *clients, int socket, struct heap_client **client)
{
	for (*client = NULL;;) {
		CLEANUP(file_close) int fd = -1;
		int32_t pid = 0;

		if (!receive(socket, &fd, &pid))
			return NULL;
		if (pid > 0 && is_ring(fd))
			return add(clients, fd, pid, client);
	}
}

void heap_client_release(struct heap_client *client)
{
	if (--client->users)
		return;
	munmap(client->ring, sizeof(*client->ring));
	instances_release(&client->instances);
	vector_for_each(reading, &client->readings)
		reading_destroy(*reading);
	vector_free(&client->readings);
	map_free(&client->tids);
	free(client);
}

void heap_clients_remove(struct heap_clients *clients, size_t index)
{
	struct heap_client **at = &clients->list.items[index];

	pthread_mutex_lock(&clients->lock);
	heap_client_release(*at);
	memmove(at, at + 1, (--clients->list.count - index) * sizeof(void *));
	pthread_mutex_unlock(&clients->lock);
}

/* A thread that has ended by now counts as the main one. */
int32_t heap_client_tid(struct heap_client *client, int32_t own_tid)
{
	const int32_t *known = client->has_own_ids ? map_get(&client->tids, &own_tid) : &own_tid;
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	struct proc_status status;
	int32_t found = client->pid, *kept;

	if (known)
		return *known;
	error_destroy(proc_list_threads(client->pid, &tids));
	vector_for_each(tid, &tids)
		if (proc_read_status(*tid, &status) && status.inner_tid == (uint32_t)own_tid)
			found = (int32_t)*tid;
	if (client->tids.values.count >= MAX_KNOWN_TIDS)
		map_free(&client->tids);
	if ((kept = map_put(&client->tids, &own_tid)))
		*kept = found;
	return found;
}

const uint8_t *heap_client_message(const struct heap_client *client, uint64_t position,
				   struct heap_allocation *allocation)
{
	size_t offset = position % HEAP_RING_SIZE, left = HEAP_RING_SIZE - offset;
	const struct heap_message *message = &allocation->message;

	*allocation = (struct heap_allocation){ 0 };
	memcpy(allocation, client->ring->data + offset, min_u64(sizeof(*allocation), left));

	bool is_allocation = message->kind == HEAP_MESSAGE_MALLOC || message->kind == HEAP_MESSAGE_MMAP;
	size_t fixed = message->kind == HEAP_MESSAGE_PADDING ? left
		       : is_allocation			     ? sizeof(*allocation)
							     : sizeof(*message);

	if (message->kind > HEAP_MESSAGE_DISOWN || message->length % 8 || message->length > left ||
	    message->length - fixed > (is_allocation ? HEAP_MAX_COPY : 0) ||
	    (is_allocation && heap_copy_size(allocation) > HEAP_MAX_COPY))
		return NULL;
	return client->ring->data + offset + fixed;
}

size_t heap_caller_registers(const struct heap_caller *caller, uint64_t mask, uint64_t values[64])
{
	const struct frame_convention *convention = frame_convention(arch_native());
	const uint8_t *bit_of = convention->perf_register;
	size_t count = 0;

	for (; mask; mask &= mask - 1) {
		int bit = __builtin_ctzll(mask);

		values[count++] = bit == bit_of[convention->program_counter]
					  ? arch_within_call(arch_native(), caller->return_address)
				  : bit == bit_of[convention->stack_pointer] ? caller->stack_pointer
				  : bit == bit_of[convention->frame_pointer] ? caller->frame_pointer
									     : 0;
	}
	return count;
}
