/* Carries out the commands of --control in order, and acknowledges each once it has taken effect. */
#include "record/control.h"
#include "base/clock.h"
#include "record/stages/chain.h"

enum {
	MAX_COMMANDS_IN_PASS = 64
};

struct control_stage {
	struct stage base;
	struct control control;
	bool awaits_window, awaits_end;
	uint64_t request;
};

/* A wait is made of two switches, and neither may be missed. */
static bool can_pause(const struct sampling *sampling)
{
	return !sampling->wall && !sampling->off_cpu;
}

static struct error *prepare(void *state)
{
	struct control_stage *stage = state;
	struct stage_context *context = stage->base.context;

	stage->base.is_unneeded = !context->plan->control;
	if (stage->base.is_unneeded)
		return NULL;
	context->sampling.can_pause = can_pause(&context->sampling);
	TRY(control_open(&stage->control, context->plan->control));
	context->wake_fds[WAKE_FOR_CONTROL] = stage->control.fd;
	return NULL;
}

static void refuse(const struct control_stage *stage, const char *command, const char *reason)
{
	const struct record_plan *plan = stage->base.context->plan;

	if (plan->announce_refusal)
		plan->announce_refusal(command, reason);
}

static struct error *set_sampling(struct control_stage *stage, bool is_on)
{
	counters_set_sampling(&stage->base.context->counters, is_on);
	return chain_call(&stage->base, STAGE_OP(toggle));
}

static struct error *obey(struct control_stage *stage, const char *command)
{
	struct stage_context *context = stage->base.context;

	if (!strcmp(command, "enable"))
		return set_sampling(stage, true);
	if (!strcmp(command, "disable")) {
		if (context->sampling.can_pause || context->counters.start_time)
			return set_sampling(stage, false);
		refuse(stage, command, "waits cannot be paused; choose a span with `report --time`");
	} else if (!strcmp(command, "snapshot")) {
		stage->awaits_window = context->window;
		if (context->window)
			stage->request = window_request(context->window, clock_now(context->sampling.clock));
		else
			refuse(stage, command, "it needs --window");
	} else if (!strcmp(command, "stop")) {
		stage->awaits_end = true;
		context->target.deadline = clock_now(CLOCK_MONOTONIC);
	} else if (strcmp(command, "ping") != 0) {
		refuse(stage, command, "the commands are enable, disable, snapshot, stop and ping");
	}
	return NULL;
}

/* Answers come in the order of the commands, so with an ack_fd the next command waits for a window. */
static bool is_waiting(struct control_stage *stage)
{
	if (stage->awaits_window &&
	    (stage->control.ack_fd < 0 || window_is_written(stage->base.context->window, stage->request))) {
		stage->awaits_window = false;
		control_acknowledge(&stage->control);
	}
	return stage->awaits_window || stage->awaits_end;
}

static struct error *end_pass(void *state)
{
	struct control_stage *stage = state;
	char command[CONTROL_MAX_LINE + 1];

	for (int i = 0;
	     i < MAX_COMMANDS_IN_PASS && !is_waiting(stage) && control_next(&stage->control, command); i++) {
		TRY(obey(stage, command));
		if (!stage->awaits_window && !stage->awaits_end)
			control_acknowledge(&stage->control);
	}
	stage->base.context->wake_fds[WAKE_FOR_CONTROL] =
		is_waiting(stage) || stage->control.has_ended ? -1 : stage->control.fd;
	return NULL;
}

/* Whoever has asked to stop may read the file as soon as the answer comes. */
static struct error *conclude(void *state)
{
	struct control_stage *stage = state;

	if (stage->awaits_window || stage->awaits_end)
		control_acknowledge(&stage->control);
	return NULL;
}

static void destroy(void *state)
{
	control_close(&((struct control_stage *)state)->control);
}

const struct stage_ops control_stage = { sizeof(struct control_stage), .prepare = prepare,
					 .end_pass = end_pass, .conclude = conclude, .destroy = destroy };
