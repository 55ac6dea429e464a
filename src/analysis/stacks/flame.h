/*
 * Stacks as a tree of names, for flame graphs. Unlike a call tree it knows no objects or addresses, so it
 * can lay the stacks of two builds over each other.
 *
 *	event - [host] - [thread] - main -+- parse
 *	                                  +- write
 *
 * Nodes are numbered depth first, with siblings in the order of their names.
 */
#pragma once

#include "analysis/stacks/stack_list.h"

/* What gets a level above the functions. A set of these. */
enum flame_group {
	GROUP_HOST = 1,
	GROUP_PID = 2,
	GROUP_TID = 4,
	GROUP_COMM = 8
};

enum flame_role {
	FLAME_GROUP, /* or an event */
	FLAME_FUNCTION,
	FLAME_INLINED /* wherever it occurs at this node */
};

struct flame_node {
	const char *name;
	uint32_t parent; /* NO_ID for an event */
	uint32_t depth;
	uint32_t event;
	enum flame_role role;
	enum code_kind kind;
	struct weight self[2], total[2]; /* by side */
};

struct flame_options {
	unsigned groups;
	/*
	 * To compare: the recordings from this one on are side 1, and names are those of stable_name(). Else
	 * 0.
	 */
	uint32_t second_side;
	/* To compare: for each side its event, and these are then one. */
	uint32_t events[2];
};

struct flame {
	VECTOR(struct flame_node) nodes;
	struct interner names;
};

/* `flame` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *flame_build(struct flame *flame, const struct profile *profile,
				   const struct stack_list *list, const struct flame_options *options);

void flame_free(struct flame *flame);

/* Reads "host,comm" or "none". */
MUST_USE struct error *flame_parse_groups(const char *text, unsigned *groups);
