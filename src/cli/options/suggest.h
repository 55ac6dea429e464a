/* What to say to someone who typed a word that is no command of sonde. */
#pragma once

#include "cli/options/options.h"

/* `commands` ends in NULL. */
MUST_USE struct error *suggest_command(const struct command *const *commands, const char *word);
