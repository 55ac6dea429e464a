#include "record/counters/exec_notifier.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum {
	MAX_RINGS = 256
};

static size_t ring_bytes(void)
{
	return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

static bool add_ring(struct exec_notifier *notifier, pid_t pid, uint32_t cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = PERF_ATTR_SIZE_VER3,
					.config = PERF_COUNT_SW_DUMMY,
					.inherit = pid >= 0,
					.exclude_kernel = true,
					.exclude_hv = true,
					.comm = true,
					.watermark = true,
					.wakeup_watermark = 1 };
	struct notifier_ring ring = { (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1,
						   PERF_FLAG_FD_CLOEXEC) };

	file_close_if_scarce(&ring.fd);
	ring.pages = ring.fd < 0 ? MAP_FAILED : mmap(NULL, ring_bytes(), PROT_READ, MAP_SHARED, ring.fd, 0);
	/* The wait is edge-triggered, because an event whose task has gone stays readable for ever. */
	if (ring.pages != MAP_FAILED &&
	    !epoll_ctl(notifier->fd, EPOLL_CTL_ADD, ring.fd, &(struct epoll_event){ EPOLLIN | EPOLLET }) &&
	    vector_push(&notifier->rings, ring))
		return true;
	if (ring.pages != MAP_FAILED)
		munmap(ring.pages, ring_bytes());
	file_close(&ring.fd);
	return false;
}

/* What fails for one CPU, such as for lack of locked memory, would fail for the rest. */
static void add_rings(struct exec_notifier *notifier, pid_t pid, const u32_vector *cpus)
{
	vector_for_each(cpu, cpus)
		if (!add_ring(notifier, pid, *cpu))
			return;
}

void exec_notifier_open(struct exec_notifier *notifier, const struct scope *scope, pid_t command,
			const u32_vector *cpus)
{
	bool is_named = scope->kind == SCOPE_TASKS;
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };

	if (notifier->rings.count)
		return;
	if (is_named && scope->pids.count)
		error_destroy(scope_list_processes(scope, &pids));

	/* The named processes come first. */
	size_t count = !is_named			       ? scope->kind != SCOPE_USER
		       : pids.count * cpus->count <= MAX_RINGS ? pids.count
							       : min_u64(pids.count, scope->pids.count);

	notifier->fd = count * cpus->count <= MAX_RINGS ? epoll_create1(EPOLL_CLOEXEC) : -1;
	for (size_t i = 0; notifier->fd >= 0 && i < count; i++)
		add_rings(notifier,
			  is_named		      ? (pid_t)pids.items[i]
			  : scope->kind == SCOPE_CPUS ? -1
						      : command,
			  cpus);
	if (!notifier->rings.count)
		file_close(&notifier->fd);
}

void exec_notifier_reset(const struct exec_notifier *notifier)
{
	struct epoll_event events[MAX_RINGS];

	epoll_wait(notifier->fd, events, MAX_RINGS, 0);
}

void exec_notifier_close(struct exec_notifier *notifier)
{
	if (notifier->rings.count)
		close(notifier->fd);
	vector_for_each(ring, &notifier->rings) {
		munmap(ring->pages, ring_bytes());
		close(ring->fd);
	}
	vector_free(&notifier->rings);
}
