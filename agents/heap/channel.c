/* Writes to the process's ring, and waits for the recorder where it must. See record/heap/protocol.h. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "agent.h"

enum {
	/* Waits are counted and not timed, since Ctrl-Z stops the recorder along with the program. */
	WAIT_NANOSECONDS = 200000,
	MAX_WAITS = 4000,
	MAX_WALK_WAITS = 100,

	ALARMING_FILL = HEAP_RING_SIZE / 4,
	ROOM_FOR_FREES = HEAP_RING_SIZE / 4, /* which samples leave, since the loss of a free is worse */

	/* A few such blocks wait until the recorder has looked for a runtime that may just have started. */
	NOTABLE_SIZE = 4 << 20,
	NOTABLE_BLOCKS = 3,

	/* Roughly what a sample costs the program and the recorder, in nanoseconds. The frames at the top are
	 * small. */
	SAMPLE_COST = 700,

	TOP_SIZE = 2048,
	TOP_KILOBYTE_COST = 1250,
	KILOBYTE_COST = 250,
	WALK_COST = 35000
};

static struct heap_control *control;
static struct heap_ring **link_page; /* a fork finds it zeroed, also one that runs no handlers */
static struct sockaddr_un recorder = { AF_UNIX };
static bool uses_libc_clock;
static int32_t own_pid;

/* The lock guards these. */
static uint64_t last_allocated;
static uint64_t stalled_at; /* one more than the tail at which the recorder was last awaited in vain */
static unsigned notable_blocks;
static bool expects_frames; /* as the parent had */

static PER_THREAD int32_t own_tid;
static PER_THREAD uint64_t fork_time;
static PER_THREAD bool fork_has_frames;

struct heap_ring *channel_ring(void)
{
	return link_page && !LOAD(control->is_over) ? *link_page : NULL;
}

struct heap_control *channel_control(void)
{
	return channel_ring() ? control : NULL;
}

uint64_t channel_now(void)
{
	struct timespec time = { 0 };

	if (uses_libc_clock)
		clock_gettime(control->clock, &time);
	else
		SYSTEM_CALL(clock_gettime, control->clock, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void ring_bell(uint32_t *futex)
{
	__atomic_fetch_add(futex, 1, __ATOMIC_RELEASE);
	SYSTEM_CALL(futex, futex, FUTEX_WAKE, 1);
}

/* Asks for a pass, and gives the recorder a moment. Returns false once it is no use to wait longer. */
static bool await_recorder(unsigned *waits)
{
	if (++*waits > MAX_WAITS)
		STORE(control->is_stalled, true);
	if (LOAD(control->is_stalled) || LOAD(control->is_over))
		return false;
	ring_bell(&control->alarm);
	SYSTEM_CALL(nanosleep, &(struct timespec){ .tv_nsec = WAIT_NANOSECONDS });
	return true;
}

static void *map_shared(long fd, size_t size)
{
	long memory = SYSTEM_CALL(mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);

	return memory < 0 ? NULL : (void *)memory;
}

static bool send_descriptor(int fd)
{
	union {
		struct cmsghdr header;
		int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
	} rights = { .words = { 0 } };
	struct iovec data = { &(char){ 0 }, 1 };
	const struct msghdr message = { &recorder, sizeof(recorder), &data, 1, &rights, sizeof(rights) };
	long socket = SYSTEM_CALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK), sent;
	unsigned waits = 0;

	if (socket < 0)
		return false;
	rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	rights.words[CMSG_LEN(0) / sizeof(int)] = fd;
	do
		sent = SYSTEM_CALL(sendmsg, socket, &message, MSG_NOSIGNAL);
	while (sent == -EAGAIN && await_recorder(&waits));
	SYSTEM_CALL(close, socket);
	return sent == 1;
}

/* Beyond RLIMIT_FSIZE, even a memfd raises SIGXFSZ. */
static struct heap_ring *map_ring(long fd)
{
	struct rlimit limit = { 0 };

	if (fd < 0 || SYSTEM_CALL(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) ||
	    limit.rlim_cur < sizeof(struct heap_ring) ||
	    SYSTEM_CALL(ftruncate, fd, sizeof(struct heap_ring)) ||
	    SYSTEM_CALL(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK))
		return NULL;
	return map_shared(fd, sizeof(struct heap_ring));
}

/* `parent_pid` is 0 unless the process has its parent's blocks. */
static void send_ring(int32_t parent_pid)
{
	long fd = SYSTEM_CALL(memfd_create, "sonde-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct heap_ring *ring = map_ring(fd);

	own_pid = (int32_t)SYSTEM_CALL(getpid, 0);
	if (ring) {
		ring->connected = last_allocated = channel_now();
		ring->since = parent_pid ? fork_time : ring->connected;
		ring->pid = own_pid;
		ring->parent_pid = parent_pid;
		ring->has_own_malloc = has_own_malloc;
		SYSTEM_CALL(madvise, ring, sizeof(*ring), MADV_DONTFORK);
	}
	if (ring && send_descriptor((int)fd)) {
		*link_page = ring;
		ring_bell(&control->alarm);
	} else {
		pages_destroy(ring, sizeof(*ring));
		__atomic_fetch_add(&control->lost_processes, 1, __ATOMIC_RELAXED);
	}
	if (fd >= 0)
		SYSTEM_CALL(close, fd);
}

void channel_open(const char *directory, size_t length, bool has_libc_clock)
{
	if (length + sizeof(HEAP_CONTROL HEAP_SOCKET) > sizeof(recorder.sun_path))
		return;

	char *name = mempcpy(recorder.sun_path, directory, length);

	memcpy(name, HEAP_CONTROL, sizeof(HEAP_CONTROL));

	long fd = SYSTEM_CALL(openat, AT_FDCWD, recorder.sun_path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return;
	control = map_shared(fd, sizeof(*control));
	SYSTEM_CALL(close, fd);
	memcpy(name, HEAP_SOCKET, sizeof(HEAP_SOCKET));
	uses_libc_clock = has_libc_clock;
	if (control && LOAD(control->has_harmful_filter) && !seccomp_is_absent()) {
		__atomic_fetch_add(&control->lost_processes, 1, __ATOMIC_RELAXED);
		return;
	}

	struct heap_ring **page = control ? pages_create(sizeof(void *)) : NULL;

	if (!page || SYSTEM_CALL(madvise, page, sizeof(void *), MADV_WIPEONFORK))
		return;
	link_page = page;
	send_ring(0);
}

void channel_before_fork(void)
{
	const struct heap_ring *ring = channel_ring();

	fork_time = ring ? channel_now() : 0;
	fork_has_frames = ring && (LOAD(ring->has_frames) || LOAD(expects_frames));
}

/* This does not wait for the first sample, since by then a sandbox may forbid its system calls. */
void channel_after_fork(bool inherits)
{
	own_tid = 0;
	stalled_at = 0;
	expects_frames = fork_has_frames;
	*link_page = NULL;
	if (fork_time && !LOAD(control->is_over))
		send_ring(inherits ? own_pid : 0);
}

void channel_leave(void)
{
	if (!channel_ring())
		return;
	channel_lose_free();
	__atomic_fetch_add(&control->lost_processes, 1, __ATOMIC_RELAXED);
	*link_page = NULL;
}

static void publish(struct heap_ring *ring, size_t length)
{
	uint64_t head = ring->head + length;

	__atomic_store_n(&ring->head, head, __ATOMIC_RELEASE);
	if (head - LOAD(ring->tail) >= ALARMING_FILL && !LOAD(ring->has_raised_alarm)) {
		STORE(ring->has_raised_alarm, true);
		ring_bell(&control->alarm);
	}
}

/* Returns room for `length` bytes at the head, of which `spare` more stay free; or NULL. */
static void *reserve(struct heap_ring *ring, size_t length, size_t spare)
{
	size_t offset = ring->head % HEAP_RING_SIZE;
	size_t padding = offset + length > HEAP_RING_SIZE ? HEAP_RING_SIZE - offset : 0;
	unsigned waits = 0;

	for (uint64_t tail;
	     ring->head + padding + length + spare - (tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE)) >
	     HEAP_RING_SIZE;) {
		if (stalled_at == tail + 1 || !await_recorder(&waits)) {
			stalled_at = tail + 1;
			return NULL;
		}
	}
	if (padding) {
		memcpy(ring->data + offset, (uint32_t[]){ padding, HEAP_MESSAGE_PADDING },
		       2 * sizeof(uint32_t));
		publish(ring, padding);
	}
	return ring->data + ring->head % HEAP_RING_SIZE;
}

static bool has_frames(const struct heap_ring *ring, size_t size)
{
	unsigned waits = 0;

	if (!LOAD(ring->has_frames) &&
	    (expects_frames || (size >= NOTABLE_SIZE && notable_blocks < NOTABLE_BLOCKS))) {
		uint64_t now = channel_now();

		notable_blocks++;
		while (__atomic_load_n(&ring->settled, __ATOMIC_ACQUIRE) < now && await_recorder(&waits))
			continue;
	}
	STORE(expects_frames, false);
	return LOAD(ring->has_frames) && !LOAD(control->is_stalled);
}

/* The walker of this CPU usually preempts the thread at once, and is done before that would wait. */
static void stand_still(struct heap_ring *ring, unsigned cpu)
{
	uint32_t idle = (LOAD(ring->request) | HEAP_WALK_STATE) + 1, request;

	__atomic_store_n(&ring->request, idle | HEAP_WALK_WANTED, __ATOMIC_RELEASE);
	ring_bell(&control->walks[cpu % (LOAD(control->walker_count) ?: 1) % HEAP_MAX_WALKERS]);
	for (unsigned waits = 0; (request = __atomic_load_n(&ring->request, __ATOMIC_ACQUIRE)) != idle;) {
		if (waits == MAX_WALK_WAITS || LOAD(control->is_over)) {
			STORE(control->is_stalled, true);
			STORE(ring->has_frames, false);
			__atomic_store_n(&ring->request, idle, __ATOMIC_SEQ_CST);
			return;
		}
		waits += !futex_wait(&ring->request, request, false);
	}
}

static unsigned current_cpu(void)
{
	int saved_errno = errno, cpu = sched_getcpu();

	errno = saved_errno;
	return cpu < 0 ? 0 : cpu;
}

uint64_t channel_write_allocation(struct heap_message message, const struct heap_caller *caller,
				  uint64_t *cost)
{
	struct heap_ring *ring = channel_ring();

	if (!ring || LOAD(control->is_paused))
		return 0;

	bool is_walked = has_frames(ring, message.size);
	size_t capacity = is_walked ? HEAP_MAX_MANAGED_COPY : HEAP_MAX_COPY;
	struct heap_allocation *allocation = reserve(ring, sizeof(*allocation) + capacity, ROOM_FOR_FREES);

	*cost += SAMPLE_COST;
	if (!allocation) {
		channel_lose_allocation(message.weight);
		return 0;
	}

	*allocation = (struct heap_allocation){ .caller = *caller };

	size_t copied = stack_copy(allocation, capacity);
	unsigned cpu = current_cpu();

	own_tid = own_tid ?: (int32_t)SYSTEM_CALL(gettid, 0);
	message.length = sizeof(*allocation) + copied;
	message.time = last_allocated = max_u64(channel_now(), last_allocated + 1);
	allocation->message = message;
	allocation->tid = own_tid > 0 ? own_tid : own_pid;
	allocation->cpu = cpu;
	if (is_walked)
		stand_still(ring, cpu);
	publish(ring, message.length);
	*cost += (min_u64(copied, TOP_SIZE) * TOP_KILOBYTE_COST + copied * KILOBYTE_COST) / 1024 +
		 (is_walked ? WALK_COST : 0);
	return message.time;
}

void channel_write_free(struct heap_message message)
{
	struct heap_ring *ring = channel_ring();
	struct heap_message *room = ring ? reserve(ring, sizeof(message), 0) : NULL;

	if (!room) {
		channel_lose_free();
		return;
	}
	message.length = sizeof(message);
	message.kind = message.allocated > ring->connected ? HEAP_MESSAGE_FREE : HEAP_MESSAGE_DISOWN;
	message.time = max_u64(message.time ?: channel_now(), message.allocated);
	*room = message;
	publish(ring, sizeof(message));
}

void channel_lose_free(void)
{
	struct heap_ring *ring = channel_ring();

	if (ring)
		__atomic_fetch_add(&ring->lost_frees, 1, __ATOMIC_RELEASE);
}

void channel_lose_allocation(uint64_t weight)
{
	struct heap_ring *ring = channel_ring();

	if (ring)
		__atomic_fetch_add(&ring->lost_bytes, weight, __ATOMIC_RELAXED);
}
