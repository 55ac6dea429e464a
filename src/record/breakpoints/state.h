/* What the two stages of record/breakpoints/breakpoints.h share. */
#pragma once

#include "record/breakpoints/budget.h"
#include "record/breakpoints/hit_cost.h"
#include "record/breakpoints/tree.h"
#include "record/stages/stage.h"

struct breakpoints {
	struct stage base;
	const struct breakpoint_request *request;
	struct breakpoint_names names;
	struct breakpoint_tree tree;
	struct sideband_queue queue;
	struct hit_budget budget;
	uint32_t event; /* the index of the one that the hits are samples of */
	struct hit_costs costs; /* with returns */

	bool is_checked, can_hold;
	uint64_t lost;
};
