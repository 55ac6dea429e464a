/*
 * The environment that makes runtimes name their code. It is inherited, so it reaches them behind scripts.
 *
 * The user's settings win: a variable that is set stays as it is, and in a list of flags sonde's come first.
 * No switch names a file, since a runtime that cannot reach one refuses to start.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"
#include "timeline/jit/runtime_kinds.h"

struct runtime_switch {
	const char *setting; /* "NAME=VALUE" in the new environment; NULL if sonde sets nothing */
	unsigned users_own; /* the files that the user asked for too, and that stay */
	bool lacks_dump; /* sonde asks for the map alone */
	const char *obstacle; /* why it was left off; or NULL */
};

/* The struct starts out zeroed. */
struct runtime_switches {
	char *const *command;
	VECTOR(char *) environment; /* ends in NULL */
	struct runtime_switch of[RUNTIME_COUNT];
	struct arena arena;
};

/* The result points into `command` and `environment`. */
MUST_USE struct error *runtime_switches_make(struct runtime_switches *switches, char *const *command,
					     char *const *environment);

void runtime_switches_free(struct runtime_switches *switches);
