/* Help texts, made from the same tables as the parser uses. */
#pragma once

#include "base/buffer.h"
#include "cli/options/options.h"

/* `commands` ends in NULL. */
void help_overview(struct buffer *out, const struct command *const *commands);
void help_command(struct buffer *out, const struct command *command);

/* All commands and options as one JSON object, from which the man pages and completion are made. */
void help_json(struct buffer *out, const struct command *const *commands);

/* Its texts do not end in a NUL. */
struct example {
	const char *command;
	int command_size;
	const char *note;
	int note_size;
};

/* Takes the first example off `*text`, if there is one. */
bool help_next_example(const char **text, struct example *example);
