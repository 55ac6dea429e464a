/* Help texts, made from the same tables as the parser uses. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"

/* `commands` ends in NULL. */
void help_overview(struct buffer *out, const struct command *const *commands);
void help_command(struct buffer *out, const struct command *command);
