/*
 * perf's commands of two words. `mem record` and `c2c record` make the recording that `mem` and `sharing`
 * would make for themselves, and `mem report` and `c2c report` are those two commands.
 */
#pragma once

#include "cli/options/options.h"

/*
 * Returns whether `words`, which end in NULL, are such a command. If so, it fills `command`, and reorders the
 * words so that all options start at the third.
 */
bool verb_take(char **words, struct command *command);
