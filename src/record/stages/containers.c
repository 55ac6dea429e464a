/*
 * For --all-cgroups and --namespaces. The kernel reports only a new cgroup and a change of namespaces, so
 * this synthesizes the records for the cgroups and threads that are there when a segment starts.
 */
#include <stdio.h>

#include "base/file.h"
#include "record/stages/stage.h"
#include "record/system/cgroup.h"

static struct error *prepare(void *state)
{
	struct stage *stage = state;
	const struct sampling *sampling = &stage->context->sampling;

	if (sampling->fields.cgroup && (sampling->heap || sampling->wall))
		notes_add(stage->context->notes,
			  "only the kernel's own samples have a cgroup, and allocations and waits have none");
	stage->is_unneeded = !sampling->namespaces && !sampling->fields.cgroup;
	return NULL;
}

/* A namespace that this kernel lacks, or that is closed to this user, is all zeros. */
static void describe_namespaces(struct stage *stage, int32_t pid, int32_t tid)
{
	static const char *const names[NR_NAMESPACES] = {
		"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"
	};
	struct perf_ns_link_info links[NR_NAMESPACES] = { 0 };
	struct record_stamp stamp = stage->context->stamp;
	struct stat status;
	char path[64];

	for (size_t i = 0; i < NR_NAMESPACES; i++) {
		snprintf(path, sizeof(path), "/proc/%d/ns/%s", tid, names[i]);
		if (!stat(path, &status))
			links[i] = (struct perf_ns_link_info){ status.st_dev, status.st_ino };
	}
	stamp.pid = pid;
	stamp.tid = tid;
	stamp.time = 0;
	encode_namespaces(&stage->out, links, &stamp);
}

static void describe_cgroup(void *state, uint64_t id, const char *path)
{
	struct stage *stage = state;
	struct record_stamp stamp = stage->context->stamp;

	stamp.time = 0;
	encode_cgroup(&stage->out, id, path, &stamp);
}

static struct error *start(void *state)
{
	struct stage *stage = state;
	const struct stage_context *context = stage->context;

	if (context->sampling.namespaces && context->plan->scope.kind == SCOPE_COMMAND &&
	    context->target.waiting)
		describe_namespaces(stage, context->target.pid, context->target.pid);
	if (context->sampling.fields.cgroup)
		notes_add_error(context->notes, cgroups_visit(describe_cgroup, stage));
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct stage *stage = state;

	if (stage->context->sampling.namespaces && sideband->is_synthesized)
		describe_namespaces(stage, sideband->pid, sideband->tid);
	return NULL;
}

const struct stage_ops containers_stage = { sizeof(struct stage), .prepare = prepare, .start = start,
					    .observe = observe };
