#include "cli/options/help.h"

enum {
	HELP_COLUMN = 30,
	LINE_WIDTH = 100
};

void help_overview(struct buffer *out, const struct command *const *commands)
{
	buffer_string(out, "sonde is a sampling profiler for Linux that reads and writes perf's files.\n\n"
			   "Usage: sonde COMMAND [OPTIONS]\n\nCommands:\n");
	for (; *commands; commands++)
		buffer_printf(out, "  %-15s%s\n", (*commands)->name, (*commands)->summary);
	buffer_string(out, "\nExamples:\n"
			   "  sonde report -- ./app                    where the time goes\n"
			   "  sonde values --function malloc -- ./app  which arguments a function gets\n"
			   "  sonde sharing -- ./app                   which cache lines threads fight over\n"
			   "  sonde export -- ./app                    a flame graph, as profile.html\n"
			   "\n`sonde COMMAND --help` lists a command's options.\n"
			   "`sonde --buildid-dir DIR COMMAND` keeps copies of binaries in DIR.\n"
			   "`sonde --no-pager COMMAND` prints text straight to the terminal.\n");
}

/* The output stands at column `indent`. */
static void wrap(struct buffer *out, const char *text, size_t indent)
{
	for (size_t column = indent; *text; text += strspn(text, " ")) {
		size_t word = strcspn(text, " ");

		if (column > indent && column + 1 + word > LINE_WIDTH) {
			buffer_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (column > indent) {
			buffer_char(out, ' ');
			column++;
		}
		buffer_append(out, text, word);
		column += word;
		text += word;
	}
	buffer_char(out, '\n');
}

static void describe(struct buffer *out, const struct option_spec *spec, char letter)
{
	size_t start = out->size;

	if (letter)
		buffer_printf(out, "  -%c%s", letter, spec->name ? ", " : "");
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
	wrap(out, spec->help, HELP_COLUMN);
}

bool help_next_example(const char **text, struct example *example)
{
	const char *line = *text + strspn(*text, " "), *end = strchrnul(line, '\n');
	const char *gap = memmem(line, end - line, "  ", 2);

	if (!*line)
		return false;
	gap = gap ? gap : end;
	*example = (struct example){ line, (int)(gap - line), gap + strspn(gap, " ") };
	example->note_size = (int)(end - example->note);
	*text = end + !!*end;
	return true;
}

static void list_examples(struct buffer *out, const char *examples)
{
	struct example example;
	int width = 0;

	for (const char *at = examples; help_next_example(&at, &example);)
		if (example.note_size)
			width = (int)max_u64(width, example.command_size);
	for (const char *at = examples; help_next_example(&at, &example);) {
		buffer_printf(out, "  %.*s", example.command_size, example.command);
		if (example.note_size)
			buffer_printf(out, "%*s  %.*s", width - example.command_size, "", example.note_size,
				      example.note);
		buffer_char(out, '\n');
	}
}

void help_command(struct buffer *out, const struct command *command)
{
	buffer_printf(out, "%s.\n\nUsage: sonde %s %s\n", command->summary, command->name, command->usage);
	if (command->about) {
		buffer_char(out, '\n');
		wrap(out, command->about, 0);
	}
	for (const struct option_group *group = command->groups; group->options; group++) {
		buffer_printf(out, "\n%s:\n", group->title);
		for (const struct option_spec *spec = group->options; spec->help; spec++)
			describe(out, spec, option_letter(command, spec));
	}
	buffer_string(out, "\nExamples:\n");
	list_examples(out, command->examples);
}
