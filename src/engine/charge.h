/*
 * Three questions about a stack: whose code ran, which of the user's functions that was for, and what this
 * function had called.
 *
 *	read  <  _IO_file_read  <  fread  <  load  <  main
 *	owner: the kernel          callee    charged
 */
#pragma once

#include "engine/frame_views.h"

/* An interpreter's loop counts as the function that it runs. */
enum code_owner {
	OWNER_USER,
	OWNER_LIBRARY,
	OWNER_RUNTIME,
	OWNER_COLLECTOR,
	OWNER_COMPILER,
	OWNER_KERNEL,
	OWNER_UNKNOWN,
	OWNER_COUNT
};

/* Each function of the stack has a frame to itself, as engine/frame_filter.h makes them. */
struct charge {
	enum code_owner owner;
	/*
	 * The innermost that the view keeps. Without one it is NULL for a collector or compiler, and else the
	 * innermost managed one, or the sampled one.
	 */
	const struct frame *charged;
	bool is_kept;
	/* What it spends the sample in. Both are NULL for the function itself. */
	const struct frame *callee;
	const char *activity; /* in place of a callee, in brackets: "[GC]" */
};

/* Set the first three, and zero the rest. frame_views_prepare() must have seen the profile. */
struct charger {
	struct engine *engine;
	const struct profile *profile;
	enum kept_frames frames;
	located_vector stack, functions; /* of the last entry; innermost first */
	VECTOR(uint8_t) traits; /* by frame */
};

/* With `skips_kernel`, as for a wait, a stack is taken from where it entered the kernel. */
MUST_USE struct error *charger_charge(struct charger *charger, const struct profile_entry *entry,
				      bool skips_kernel, struct charge *charge);

/* Whether the view keeps a function of the last entry. */
bool charger_keeps(const struct charger *charger, const struct frame *function);

void charger_free(struct charger *charger);
