/*
 * The hottest path: from the heaviest outermost function, each step goes to the heaviest callee. A function
 * that is on a stack already takes the stack back to there, so that recursion does not spread its weight.
 */
#pragma once

#include "analysis/summary/ranking.h"

/* Zeroed, it is empty and ready. */
struct hot_path {
	MAP(uint64_t) calls; /* the periods of a tree's nodes, by their parents and names */
	u32_vector nodes, levels; /* of the stack that is being added; and by name, its place there */
	VECTOR(struct spending) steps; /* after hot_path_finish(); the outermost first */
};

/* `names` are those of a stack, the outermost first. */
MUST_USE struct error *hot_path_add(struct hot_path *path, const u32_vector *names, uint64_t period);

/* It ends before a callee that has less than `min_period`, or less than its caller has itself. */
MUST_USE struct error *hot_path_finish(struct hot_path *path, const struct name_table *names,
				       uint64_t min_period);

void hot_path_free(struct hot_path *path);
