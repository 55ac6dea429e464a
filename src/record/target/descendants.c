#include "record/target/descendants.h"

#include <errno.h>
#include <unistd.h>

#include "base/search.h"
#include "base/sort.h"
#include "record/counters/open.h"
#include "record/system/proc.h"

struct child {
	uint64_t parent_pid;
	uint32_t pid; /* 0 once it is listed */
};

typedef VECTOR(struct child) child_list;

/* Most targets have no children, and then the machine's other processes need not be read. */
static bool are_childless(const u32_vector *roots)
{
	vector_for_each(root, roots)
		if (!proc_is_childless(*root))
			return false;
	return true;
}

/* A task's own list of children can skip some while others exit, so every process is asked for its parent. */
static struct error *list_children(const u32_vector *roots, uint32_t own_pid, child_list *children)
{
	CLEANUP(vector_cleanup) u32_vector all = { 0 };
	struct proc_times times;

	TRY(proc_list_processes(&all));
	vector_for_each(pid, &all)
		if (*pid != own_pid && !u32_vector_has(roots, *pid) && proc_read_times(*pid, &times))
			TRY_ALLOC(vector_push(children, (struct child){ times.parent_pid, *pid }));
	TRY_ALLOC(vector_sort_by_key(children));
	return NULL;
}

static struct error *add_children_of(uint32_t pid, child_list *children, u32_vector *found)
{
	size_t at = search_boundary(i, 0, children->count, children->items[i].parent_pid < pid);

	for (; at < children->count && children->items[at].parent_pid == pid; at++) {
		struct child *child = &children->items[at];

		if (child->pid && proc_is_running(child->pid))
			TRY_ALLOC(vector_push(found, child->pid));
		child->pid = 0;
	}
	return NULL;
}

struct error *descendants_list(const u32_vector *roots, uint32_t own_pid, u32_vector *found)
{
	CLEANUP(vector_cleanup) child_list children = { 0 };
	size_t next = found->count;

	TRY(are_childless(roots) ? NULL : list_children(roots, own_pid, &children));
	vector_for_each(root, roots)
		TRY(add_children_of(*root, &children, found));
	for (; next < found->count; next++)
		TRY(add_children_of(found->items[next], &children, found));
	return NULL;
}

bool descendant_may_be_monitored(uint32_t pid)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .size = PERF_ATTR_SIZE_VER3,
					      .config = PERF_COUNT_SW_DUMMY,
					      .disabled = true,
					      .exclude_kernel = true,
					      .exclude_hv = true };
	int fd = counter_open_attr(&attr, (struct open_args){ (int32_t)pid, -1, -1, -1 });

	if (fd >= 0)
		close(fd);
	return fd != -EACCES && fd != -EPERM;
}
