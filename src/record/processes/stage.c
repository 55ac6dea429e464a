/* The first stage keeps the process model up to date, so the others find each record in it already. */
#include "record/stages/stage.h"

static struct error *observe(void *state, const struct sideband *sideband)
{
	return processes_apply(&((struct stage *)state)->context->processes, sideband);
}

static struct error *end_round(void *state)
{
	return processes_end_round(&((struct stage *)state)->context->processes);
}

const struct stage_ops processes_stage = { .observe = observe, .end_round = end_round };
