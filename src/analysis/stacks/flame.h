/*
 * Stacks as a tree of names, for flame graphs. Unlike a call tree it knows no objects or addresses, so it
 * can lay the stacks of two builds over each other.
 *
 *	event - [host] - [thread] - main -+- parse
 *	                                  +- write
 *
 * The tree is never built. It is walked depth first, with siblings in the order of their names.
 */
#pragma once

#include "analysis/stacks/admitted.h"
#include "analysis/stacks/tree_walk.h"

enum flame_role {
	FLAME_GROUP, /* or an event */
	FLAME_FUNCTION,
	FLAME_INLINED /* wherever it occurs at this node */
};

struct flame_node {
	const char *name; /* in the flame's `names`, except for an event */
	uint32_t depth; /* 0 for an event */
	uint32_t event;
	enum flame_role role;
	enum code_kind kind;
	struct weight self[2], total[2]; /* by side */
};

struct flame_options {
	struct column_list groups; /* the levels above the functions. Code goes by the sampled frame */
	/* To compare: the recordings from this one on are side 1, and names are those of stable_name(). Else
	 * 0. */
	uint32_t second_side;
	/* To compare: for each side its event, and these are then one. */
	uint32_t events[2];
};

struct flame {
	struct flame_options options;
	struct tree_keys keys;
	struct interner names;
	VECTOR(const char *) names_by_rank;
	VECTOR(struct flame_node) events;
};

/* `flame` starts zeroed, and is to be freed also after an error. `admitted` must outlive it. */
MUST_USE struct error *flame_build(struct flame *flame, const struct admitted *admitted,
				   const struct flame_options *options);

struct flame_visitor {
	void *context;
	/* Before the node's children. Only an event has its `total` yet. */
	struct error *(*enter)(void *context, const struct flame_node *node);
	void (*leave)(void *context, const struct flame_node *node); /* or NULL */
};

MUST_USE struct error *flame_walk(const struct flame *flame, const struct flame_visitor *visitor);

void flame_free(struct flame *flame);
