/*
 * Has the JIT compilers that sonde cannot read from the outside write a jitdump or a perf map, and cleans up
 * after them. With `--jit=agent` it does that for HotSpot too.
 *
 * variables.h sets the command's environment, attach.h asks a process that is running, and cleanup.h removes
 * files. Only the command's own processes, and those named with -p or -t, are ever touched.
 */
#include <unistd.h>

#include "base/clock.h"
#include "record/jit_switches/launch.h"
#include "record/jit_switches/state.h"
#include "record/system/proc.h"

static bool is_switchable(const struct jit_switches *stage, enum jit_compiler compiler)
{
	return compiler == JIT_DOTNET || compiler == JIT_ERLANG || compiler == JIT_JULIA ||
	       (compiler == JIT_HOTSPOT && stage->base.context->plan->attaches_agent);
}

/* Whether the process writes its files for somebody else, whom switching them off would harm. */
static bool is_taken(enum jit_compiler compiler, int32_t pid, const char *maps)
{
	CLEANUP(launch_free) struct launch launch;

	launch_read(&launch, pid);
	return strstr(maps, ".dump\n") || (compiler == JIT_DOTNET && launch_has_map_open(pid)) ||
	       launch_asks_for_files(&launch, compiler, false);
}

static struct error *attach_to_named(struct jit_switches *stage, int32_t pid)
{
	static const struct {
		enum jit_compiler compiler;
		const char *binary;
	} attachable[] = { { JIT_HOTSPOT, "/libjvm.so" }, { JIT_DOTNET, "/libcoreclr.so" } };
	CLEANUP(buffer_free) struct buffer maps = { 0 };

	proc_read_file(pid, "maps", &maps);
	for (size_t i = 0; i < ARRAY_SIZE(attachable); i++) {
		enum jit_compiler compiler = attachable[i].compiler;

		if (!is_switchable(stage, compiler) || !strstr(buffer_text(&maps), attachable[i].binary) ||
		    is_taken(compiler, pid, buffer_text(&maps)))
			continue;

		unsigned *attached = map_put(&stage->attached, &pid);

		TRY_ALLOC(attached);
		*attached |= 1U << compiler;
		TRY(attacher_start(&stage->attacher, (struct attach_request){ compiler, pid },
				   stage->base.context->notes));
	}
	return NULL;
}

static struct error *prepare(void *state)
{
	struct jit_switches *stage = state;
	struct stage_context *context = stage->base.context;
	const struct record_plan *plan = context->plan;
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };

	stage->base.is_unneeded = plan->leaves_runtimes_off;
	if (stage->base.is_unneeded)
		return NULL;
	stage->follower = stage_find(&stage->base, &jit_stage);
	stage->cleanup.since = clock_now(CLOCK_REALTIME);
	if (plan->scope.kind != SCOPE_TASKS) {
		TRY(plan->command ? jit_variables_make(&stage->variables, plan->command,
						       context->target.environment ?: environ)
				  : NULL);
		context->target.environment = stage->variables.environment.items;
		return NULL;
	}
	TRY(scope_list_processes(&plan->scope, &pids));
	vector_for_each(pid, &pids)
		TRY(attach_to_named(stage, (int32_t)*pid));
	attacher_collect(&stage->attacher, WAIT_FOR_ATTACH, context->notes);
	return NULL;
}

static bool is_commands_own(const struct stage_context *context, int32_t pid)
{
	int32_t command = context->target.pid;
	struct proc_status status;

	if (context->plan->scope.kind == SCOPE_COMMAND)
		return true;
	for (int step = 0; command && pid > 1 && step < TASK_MAX_ANCESTORS; step++) {
		const struct tracked_task *task = processes_find(&context->processes, pid);

		if (pid == command)
			return context->plan->scope.kind != SCOPE_TASKS;
		if (task && task->parent_pid)
			pid = task->parent_pid;
		else
			pid = proc_read_status(pid, &status) ? (int32_t)status.parent_pid : 0;
	}
	return false;
}

/* Scripts may have dropped sonde's variable on the way, or added the user's own. */
static struct error *examine(struct jit_switches *stage, struct switched_jit *jit)
{
	const struct stage_context *context = stage->base.context;
	const struct jit_variable *given = &stage->variables.of[jit->compiler];
	CLEANUP(launch_free) struct launch launch;

	launch_read(&launch, jit->pid);

	bool has_ours = given->setting && launch_has_setting(&launch, given->setting);

	jit->is_users = given->is_users || launch_asks_for_files(&launch, jit->compiler, has_ours);
	jit->is_attached =
		!jit->is_users && !has_ours && (jit->compiler == JIT_HOTSPOT || jit->compiler == JIT_DOTNET);
	jit->is_ours = jit->is_attached || (has_ours && !jit->is_users);
	if (!jit->is_attached)
		return NULL;
	return attacher_start(&stage->attacher,
			      (struct attach_request){ jit->compiler, jit->pid, .is_starting = true,
						       .started = context->sampling.clock == CLOCK_MONOTONIC
									  ? jit->last_mapped
									  : 0 },
			      context->notes);
}

static struct error *observe_mapping(struct jit_switches *stage, const struct mmap_record *mmap,
				     uint64_t time)
{
	const struct stage_context *context = stage->base.context;
	enum jit_compiler compiler = mmap->executable ? jit_compiler_in_binary(mmap->path) : JIT_UNKNOWN;

	if (!is_switchable(stage, compiler))
		return NULL;

	const struct tracked_task *task = processes_find(&context->processes, mmap->pid);
	const unsigned *attached = time ? NULL : map_get(&stage->attached, &mmap->pid);
	uint32_t *latest = map_put(&stage->latest, &mmap->pid);
	struct switched_jit *jit;

	TRY_ALLOC(latest);
	for (uint32_t number = *latest; number; number = jit->earlier) {
		jit = &stage->jits.items[number - 1];
		if (jit->compiler == compiler && time < jit->replaced) {
			jit->last_mapped = max_u64(jit->last_mapped, time);
			return NULL;
		}
	}
	TRY_ALLOC(vector_push(
		&stage->jits,
		(struct switched_jit){ compiler, mmap->pid, mmap->pid, *latest,
				       task ? min_u64(max_u64(task->forked, task->last_exec), time) : 0,
				       UINT64_MAX, time }));
	*latest = stage->jits.count;
	jit = vector_last(&stage->jits);
	jit->is_ours = jit->is_attached = jit->was_named = attached && (*attached >> compiler & 1);
	if (!jit->was_named && is_commands_own(context, mmap->pid))
		TRY(examine(stage, jit));
	if (jit->is_ours)
		jit->inner_pid = cleanup_add_view(&stage->cleanup, jit->pid);
	return NULL;
}

/* The record can come after those of the mappings that followed it. */
static void observe_new_program(struct jit_switches *stage, int32_t pid, uint64_t time)
{
	const uint32_t *latest = map_get(&stage->latest, &pid);

	for (uint32_t number = latest ? *latest : 0; number;) {
		struct switched_jit *jit = &stage->jits.items[number - 1];

		if (time > jit->last_mapped)
			jit->replaced = min_u64(jit->replaced, time);
		number = jit->earlier;
	}
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	if (sideband->kind == SIDEBAND_EXEC || (sideband->kind == SIDEBAND_FORK && !sideband->is_synthesized))
		observe_new_program(state, sideband->pid, sideband->time);
	return sideband->kind == SIDEBAND_MMAP ? observe_mapping(state, &sideband->mmap, sideband->time)
					       : NULL;
}

static struct error *end_round(void *state)
{
	struct jit_switches *stage = state;

	attacher_collect(&stage->attacher, 0, stage->base.context->notes);
	return NULL;
}

static void destroy(void *state)
{
	struct jit_switches *stage = state;

	attacher_free(&stage->attacher);
	cleanup_free(&stage->cleanup);
	jit_variables_free(&stage->variables);
	map_free(&stage->attached);
	map_free(&stage->latest);
	vector_free(&stage->jits);
	buffer_free(&stage->seen);
}

const struct stage_ops jit_switches_stage = {
	sizeof(struct jit_switches),
	.prepare = prepare,
	.observe = observe,
	.end_round = end_round,
	.finish = jit_switches_release,
	.conclude = jit_switches_conclude,
	.restart = jit_switches_clean_up,
	.destroy = destroy,
};
