/* Stores how long the run took, and its CPU time: what samples cannot tell of a program that sleeps. */
#include "record/stages/stage.h"

static struct error *stop(void *state)
{
	struct stage *stage = state;
	const struct stage_context *context = stage->context;
	const struct target *target = &context->target;
	struct run_times_chunk times = { context->stopped - context->started, context->counted_cpu_time };

	if (!context->started || context->window || context->sampling.delay || context->sampling.can_pause)
		return NULL;
	if (context->plan->scope.kind == SCOPE_COMMAND && target->ended && !context->sampling.no_inherit) {
		times.cpu = max_u64(times.cpu, target->user_time + target->system_time);
		times.system = target->system_time;
	}
	encode_chunk(&stage->out, CHUNK_RUN_TIMES, RUN_TIMES_VERSION, &times, sizeof(times));
	return NULL;
}

const struct stage_ops run_times_stage = { sizeof(struct stage), .stop = stop };
