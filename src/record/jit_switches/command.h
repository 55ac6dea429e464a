/*
 * Which JIT compiler a command is going to start, as far as that shows without running it: by the program's
 * name, its `#!` line or the files beside it. It looks through wrappers such as `env` and `sh -c`, and into
 * one shell script, but not at a program's arguments.
 */
#pragma once

#include <limits.h>

#include "timeline/jit/compilers.h"

struct command_guess {
	enum jit_compiler compiler;
	char program[PATH_MAX]; /* that suggests it, with links resolved if it was found */
};

/* These go by the program's name. A shell is a wrapper too. */
bool command_is_shell(const char *path);
bool command_is_wrapper(const char *path);

MUST_USE struct error *command_guess(char *const *command, struct command_guess *guess);
