#include "cli/help.h"

enum {
	HELP_COLUMN = 30,
	LINE_WIDTH = 100
};

void help_overview(struct buffer *out, const struct command *const *commands)
{
	buffer_string(out, "sonde is a sampling profiler for Linux that reads and writes perf's files.\n\n"
			   "Usage: sonde COMMAND [OPTIONS]\n\nCommands:\n");
	for (; *commands; commands++)
		buffer_printf(out, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
	buffer_string(
		out,
		"\nStart with `sonde report -- ./app`. `sonde COMMAND --help` lists a command's options.\n");
}

static void wrap(struct buffer *out, const char *text)
{
	for (size_t column = HELP_COLUMN; *text; text += strspn(text, " ")) {
		size_t word = strcspn(text, " ");

		if (column > HELP_COLUMN && column + 1 + word > LINE_WIDTH) {
			buffer_printf(out, "\n%*s", HELP_COLUMN, "");
			column = HELP_COLUMN;
		} else if (column > HELP_COLUMN) {
			buffer_char(out, ' ');
			column++;
		}
		buffer_append(out, text, word);
		column += word;
		text += word;
	}
	buffer_char(out, '\n');
}

static void describe(struct buffer *out, const struct option_spec *spec)
{
	size_t start = out->size;

	if (spec->letter)
		buffer_printf(out, "  -%c%s", spec->letter, spec->name ? ", " : "");
	else
		buffer_string(out, "      ");
	if (spec->name)
		buffer_printf(out, "--%s%s", spec->type == OPTION_CHOICE ? "[no-]" : "", spec->name);
	if (spec->value_name)
		buffer_printf(out,
			      spec->type == OPTION_ATTACHED_TEXT   ? "[=%s]"
			      : spec->type == OPTION_OPTIONAL_TEXT ? " [%s]"
								   : " %s",
			      spec->value_name);
	if (out->size - start >= HELP_COLUMN - 1) {
		buffer_char(out, '\n');
		start = out->size;
	}
	buffer_repeat(out, ' ', HELP_COLUMN - (ptrdiff_t)(out->size - start));
	wrap(out, spec->help);
}

void help_command(struct buffer *out, const struct command *command)
{
	buffer_printf(out, "%s.\n\nUsage: sonde %s %s\n", command->summary, command->name, command->usage);
	for (const struct option_group *group = command->groups; group->options; group++) {
		buffer_printf(out, "\n%s:\n", group->title);
		for (const struct option_spec *spec = group->options; spec->help; spec++)
			describe(out, spec);
	}
	buffer_printf(out, "\nExamples:\n%s", command->examples);
}
