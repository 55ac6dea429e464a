#include "cli/options/help.h"
#include "view/jsonl_keys.h"

static const char *value_form(const struct option_spec *spec)
{
	if (!spec->value_name)
		return "none";
	if (spec->type == OPTION_ATTACHED_TEXT)
		return "attached";
	return spec->type == OPTION_OPTIONAL_TEXT ? "optional" : "required";
}

static void write_option(struct buffer *out, const struct option_spec *spec, char letter, const char *group)
{
	buffer_printf(out, "{\"value\": \"%s\", \"negatable\": %s", value_form(spec),
		      spec->type == OPTION_CHOICE ? "true" : "false");
	jsonl_text(out, "letter", letter ? (const char[]){ letter, 0 } : NULL);
	jsonl_text(out, "name", spec->name);
	jsonl_text(out, "value_name", spec->value_name);
	jsonl_text(out, "group", group);
	jsonl_text(out, "help", spec->help);
	buffer_char(out, '}');
}

static void write_examples(struct buffer *out, const char *examples)
{
	struct example example;

	for (const char *separator = ""; help_next_example(&examples, &example); separator = ", ") {
		buffer_printf(out, "%s{\"command\": ", separator);
		json_string_sized(out, example.command, example.command_size);
		buffer_string(out, ", \"note\": ");
		json_string_sized(out, example.note, example.note_size);
		buffer_char(out, '}');
	}
}

static void write_words(struct buffer *out, const char *words)
{
	for (const char *separator = ""; words && *words; words += strspn(words, " "), separator = ", ") {
		size_t size = strcspn(words, " ");

		buffer_string(out, separator);
		json_string_sized(out, words, size);
		words += size;
	}
}

static void write_command(struct buffer *out, const struct command *command)
{
	const char *separator = "\n  ";

	buffer_printf(out, "{\"name\": \"%s\"", command->name);
	jsonl_text(out, "summary", command->summary);
	jsonl_text(out, "about", command->about);
	jsonl_text(out, "manual", command->manual);
	jsonl_text(out, "usage", command->usage);
	buffer_printf(out, ", \"words_start_command\": %s, \"options\": [",
		      command->words_start_command ? "true" : "false");
	for (const struct option_group *group = command->groups; group->options; group++) {
		for (const struct option_spec *spec = group->options; spec->help; spec++) {
			buffer_string(out, separator);
			write_option(out, spec, option_letter(command, spec), group->title);
			separator = ",\n  ";
		}
	}
	buffer_string(out, "],\n \"examples\": [");
	write_examples(out, command->examples);
	buffer_string(out, "],\n \"perf_only\": [");
	write_words(out, command->perf_only);
	buffer_string(out, "]}");
}

void help_json(struct buffer *out, const struct command *const *commands)
{
	buffer_string(out, JSON_DOCUMENT "\"version\": \"" SONDE_VERSION "\", \"commands\": [\n");
	for (; *commands; commands++) {
		write_command(out, *commands);
		buffer_string(out, commands[1] ? ",\n" : "]}\n");
	}
}
