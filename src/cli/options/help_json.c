#include "cli/options/help.h"
#include "view/json.h"

static const char *value_form(const struct option_spec *spec)
{
	if (!spec->value_name)
		return "none";
	if (spec->type == OPTION_ATTACHED_TEXT)
		return "attached";
	return spec->type == OPTION_OPTIONAL_TEXT ? "optional" : "required";
}

static void write_option(struct json *json, const struct option_spec *spec, char letter, const char *group)
{
	json_row(json);
	json_text(json, "value", value_form(spec));
	json_bool(json, "negatable", spec->type == OPTION_CHOICE);
	json_text(json, "letter", letter ? (const char[]){ letter, 0 } : NULL);
	json_text(json, "name", spec->name);
	json_text(json, "value_name", spec->value_name);
	json_text(json, "group", group);
	json_text(json, "help", spec->help);
	json_end(json);
}

static void write_examples(struct json *json, const char *examples)
{
	struct example example;

	json_array(json, "examples");
	while (help_next_example(&examples, &example)) {
		json_object(json, NULL);
		json_text_sized(json, "command", example.command, example.command_size);
		json_text_sized(json, "note", example.note, example.note_size);
		json_end(json);
	}
	json_end(json);
}

static void write_words(struct json *json, const char *key, const char *words)
{
	json_array(json, key);
	for (; words && *words; words += strspn(words, " ")) {
		size_t size = strcspn(words, " ");

		json_text_sized(json, NULL, words, size);
		words += size;
	}
	json_end(json);
}

static void write_command(struct json *json, const struct command *command)
{
	json_row(json);
	json_text(json, "name", command->name);
	json_text(json, "summary", command->summary);
	json_text(json, "about", command->about);
	json_text(json, "manual", command->manual);
	json_text(json, "usage", command->usage);
	json_bool(json, "words_start_command", command->words_start_command);
	json_array(json, "options");
	for (const struct option_group *group = command->groups; group->options; group++)
		for (const struct option_spec *spec = group->options; spec->help; spec++)
			write_option(json, spec, option_letter(command, spec), group->title);
	json_end(json);
	write_examples(json, command->examples);
	write_words(json, "perf_only", command->perf_only);
	json_end(json);
}

void help_json(struct buffer *out, const struct command *const *commands)
{
	struct json json = json_document(out, NULL);

	json_text(&json, "version", SONDE_VERSION);
	json_array(&json, "commands");
	for (; *commands; commands++)
		write_command(&json, *commands);
	json_finish(&json);
}
