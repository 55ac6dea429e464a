/*
 * The variables that make .NET, Erlang and Julia name their code. A command gets only those of the one that
 * it is seen to start (command.h), and only where they change neither its output nor its status.
 *
 * The user's settings win: a variable that is set stays as it is, and in a list of flags sonde's come first.
 */
#pragma once

#include "record/jit_switches/launch.h"

struct jit_variable {
	const char *setting; /* "NAME=VALUE" in the new environment; NULL if sonde sets nothing */
	bool is_users; /* the user has decided about the files, and those stay */
	const char *obstacle; /* why it was left off; or NULL */
};

/* The struct starts out zeroed. */
struct jit_variables {
	VECTOR(char *) environment; /* ends in NULL */
	struct jit_variable of[JIT_COMPILER_COUNT];
	struct launch given; /* as the user gave it */
	struct arena arena;
};

/* The result points into `environment`. */
MUST_USE struct error *jit_variables_make(struct jit_variables *variables, char *const *command,
					  char *const *environment);

void jit_variables_free(struct jit_variables *variables);
