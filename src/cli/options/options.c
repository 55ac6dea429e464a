#include "cli/options/options.h"

#include "base/text.h"
#include "cli/options/record.h"

struct parser {
	const struct command *command;
	char **next;
	char *settings;
};

struct match {
	const struct option_spec *spec;
	void *target;
	bool negated;
};

#define for_each_option(spec, group, command)                                                 \
	/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names being declared */ \
	for (const struct option_group *group = (command)->groups; group->options; group++)   \
		for (const struct option_spec *spec = group->options; spec->help; spec++)     \
	/* NOLINTEND(bugprone-macro-parentheses) */

static bool takes_value(const struct option_spec *spec)
{
	return spec->value_name != NULL;
}

/* Whether perf has a flag that is `flag`, or with `as_prefix`, that starts with it. */
static bool perf_has(const struct command *command, const char *flag, bool as_prefix)
{
	size_t length = strlen(flag);

	for (const char *at = command->perf_only; at && *at; at += strspn(at, " ")) {
		size_t word = strcspn(at, " ");

		if ((as_prefix ? word >= length : word == length) && !strncmp(at, flag, length))
			return true;
		at += word;
	}
	return false;
}

char option_letter(const struct command *command, const struct option_spec *spec)
{
	const char flag[] = { '-', spec->letter, '\0' };

	if (!spec->letter || perf_has(command, flag, false) || option_find(command, flag) != spec)
		return '\0';
	return spec->letter;
}

/* The long option that `typed` is most likely a slip for, or NULL. */
static const char *nearest_name(const struct command *command, const char *typed)
{
	const char *nearest = NULL;
	unsigned min = 3;

	for_each_option(spec, group, command) {
		if (!spec->name || !*typed)
			continue;

		unsigned distance = text_distance(typed, spec->name);

		if (distance > 2 && text_starts_with(spec->name, typed))
			distance = 2;
		if (distance < min) {
			min = distance;
			nearest = spec->name;
		}
	}
	return nearest;
}

const struct option_spec *option_find(const struct command *command, const char *flag)
{
	const struct option_spec *last = NULL;

	for_each_option(spec, group, command)
		if (flag[1] == '-' ? spec->name && !strcmp(spec->name, flag + 2) : spec->letter == flag[1])
			last = spec;
	return last;
}

/* Says how a flag of `sonde record` reaches a command that can record, if `flag` is one. */
static bool cure_by_recording(const struct command *command, const char *flag, struct error **error)
{
	static const struct command recorder = { .groups = record_option_groups };
	const struct option_spec *spec =
		option_find(command, "--record") ? option_find(&recorder, flag) : NULL;

	if (!spec)
		return false;
	if (!strcmp(flag, "-e") || !strcmp(flag, "-F"))
		*error = error_with_cure(*error, "if it was meant for recording, write --%s %s", spec->name,
					 flag[1] == 'e' ? "EVENT" : "HZ");
	else
		*error = error_with_cure(*error,
					 "if it was meant for recording, write --record '%s%s' -- COMMAND",
					 flag, takes_value(spec) ? " ..." : "");
	return true;
}

/* The option that does what `flag` was meant to do, or NULL. */
static const char *equivalent(const struct command *command, const char *flag)
{
	static const struct {
		const char *flag, *needed, *equivalent;
	} all[] = {
		{ "--csv", "--format", "--format csv" },
		{ "--json", "--format", "--format json" },
		{ "--mem-mode", "--sort", "--sort level,sym,object, or `sonde mem` for shares of latency" },
		{ "--parallelism", "--where", "--where parallelism=N" },
		{ "--socket-filter", "--where", "--where socket=N" },
		{ "--symbol-filter", "--where", "--where 'sym=*TEXT*'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		const struct option_spec *spec =
			strcmp(flag, all[i].flag) ? NULL : option_find(command, all[i].needed);

		/* The `value_name` of --format lists the formats. */
		if (spec && (strcmp(spec->name, "format") != 0 || strstr(spec->value_name, flag + 2)))
			return all[i].equivalent;
	}
	return NULL;
}

static struct error *refuse(const struct command *command, const char *flag)
{
	bool is_perfs = perf_has(command, flag, false);
	struct error *error =
		is_perfs ? error_new(ERROR_USAGE, "%s is an option of perf %s that sonde does not support",
				     flag, command->name)
			 : error_new(ERROR_USAGE, "unknown option %s for sonde %s", flag, command->name);

	if (equivalent(command, flag))
		return error_with_cure(error, "use %s", equivalent(command, flag));
	if (cure_by_recording(command, flag, &error))
		return error;
	if (is_perfs)
		return error_with_cure(error, "leave it out; `sonde %s --help` lists the options",
				       command->name);

	const char *typed = flag[1] == '-' ? flag + 2 : "", *nearest = nearest_name(command, typed);

	if (nearest)
		return error_with_cure(error, "did you mean --%s?", nearest);
	if (text_starts_with(typed, "no-") && (nearest = nearest_name(command, strchr(typed, '-') + 1)))
		return error_with_cure(error, "did you mean --no-%s?", nearest);
	return error_with_cure(error, "`sonde %s --help` lists the options", command->name);
}

static struct error *store_suffix(struct match match, const char *flag, const char *value)
{
	const struct option_spec *main = match.spec - 1;
	const text_list *items = (const void *)((char *)match.target - match.spec->offset + main->offset);
	text_list *suffixes = match.target;

	if (suffixes->count >= items->count)
		return error_new(ERROR_USAGE, "each %s must follow its own --%s", flag, main->name);
	TRY_ALLOC(vector_resize(suffixes, items->count));
	*vector_last(suffixes) = value;
	return NULL;
}

/* `value` is what was attached to the flag, or NULL. */
static struct error *store(struct parser *parser, struct match match, const char *flag, const char *value)
{
	const struct option_spec *spec = match.spec;

	if (value && !takes_value(spec))
		return error_new(ERROR_USAGE, "%s takes no value", flag);
	if (!value && spec->type == OPTION_OPTIONAL_TEXT)
		value = *parser->next && **parser->next != '-' ? *parser->next++ : "";
	if (!value && spec->type == OPTION_ATTACHED_TEXT)
		value = "";
	if (!value && takes_value(spec)) {
		if (!*parser->next)
			return error_with_cure(error_new(ERROR_USAGE, "%s needs a value", flag),
					       "write %s %s", flag, spec->value_name);
		value = *parser->next++;
	}
	switch (spec->type) {
	case OPTION_FLAG:
		*(bool *)match.target = !match.negated;
		break;
	case OPTION_CHOICE:
		*(enum choice *)match.target = match.negated ? CHOICE_NO : CHOICE_YES;
		break;
	case OPTION_COUNT:
		*(unsigned *)match.target = match.negated ? 0 : *(unsigned *)match.target + 1;
		break;
	case OPTION_NUMBER: {
		struct option_number *number = match.target;

		number->given = value && text_to_u64(value, &number->value);
		if (!number->given)
			return error_new(ERROR_USAGE, "%s takes a whole number, not '%s'", flag, value);
		break;
	}
	case OPTION_TEXT:
	case OPTION_OPTIONAL_TEXT:
	case OPTION_ATTACHED_TEXT:
		*(const char **)match.target = value;
		break;
	case OPTION_REPEATED_TEXT:
		*(const char **)match.target = value;
		TRY_ALLOC(vector_push((text_list *)((const char **)match.target + 1), value));
		break;
	case OPTION_LIST:
		TRY_ALLOC(vector_push((text_list *)match.target, value));
		break;
	case OPTION_LIST_SUFFIX:
		return store_suffix(match, flag, value);
	case OPTION_IGNORED:
		break;
	}
	return NULL;
}

/* Returns how many options `name` stands for, and one of them in `match`. */
static unsigned find_long(const struct parser *parser, const char *name, bool as_prefix, struct match *match)
{
	unsigned found = 0;

	for_each_option(spec, group, parser->command) {
		for (int negated = 0; spec->name && negated < 2; negated++) {
			if (negated && (takes_value(spec) || !text_starts_with(name, "no-")))
				continue;

			const char *wanted = negated ? name + 3 : name;

			if (as_prefix ? text_starts_with(spec->name, wanted) : !strcmp(spec->name, wanted)) {
				*match =
					(struct match){ spec, parser->settings + group->offset + spec->offset,
							negated };
				found++;
			}
		}
	}
	return found;
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	CLEANUP(free_pointer) char *flag = strndup(word, equals ? (size_t)(equals - word) : strlen(word));
	struct match match;

	TRY_ALLOC(flag);
	/* A short form must not pick sonde's option where perf would have meant another. */
	if (!find_long(parser, flag + 2, false, &match) &&
	    (perf_has(parser->command, flag, true) || find_long(parser, flag + 2, true, &match) != 1))
		return refuse(parser->command, flag);
	return store(parser, match, flag, equals ? equals + 1 : NULL);
}

static struct error *parse_letters(struct parser *parser, const char *letters)
{
	struct match whole;

	/* Read as letters, -stdio would be -s with the value "tdio". A letter and a value can spell a short
	 * name. */
	if (strlen(letters) > 4 && find_long(parser, letters, false, &whole))
		return error_with_cure(error_new(ERROR_USAGE, "-%s has one dash", letters),
				       "did you mean --%s?", letters);
	for (; *letters; letters++) {
		const char flag[] = { '-', *letters, '\0' };
		struct match match = { 0 };

		for_each_option(spec, group, parser->command)
			if (spec->letter == *letters && option_letter(parser->command, spec))
				match = (struct match){ spec, parser->settings + group->offset + spec->offset,
							false };
		if (!match.spec)
			return refuse(parser->command, flag);
		if (takes_value(match.spec))
			return store(parser, match, flag, letters[1] ? letters + 1 : NULL);
		TRY(store(parser, match, flag, NULL));
	}
	return NULL;
}

struct error *options_parse(const struct command *command, char **arguments, void *settings,
			    struct operands *operands, bool *wants_help)
{
	struct parser parser = { command, arguments, settings };

	while (*parser.next) {
		char *word = *parser.next++;

		if (!strcmp(word, "--")) {
			operands->command = parser.next;
			break;
		}
		if (!strcmp(word, "-h") || !strcmp(word, "--help")) {
			*wants_help = true;
			break;
		}
		if (word[0] == '-' && word[1]) {
			TRY(word[1] == '-' ? parse_long(&parser, word) : parse_letters(&parser, word + 1));
		} else if (command->words_start_command) {
			operands->command = parser.next - 1;
			break;
		} else if (operands->words.count < command->max_words) {
			TRY_ALLOC(vector_push(&operands->words, word));
		} else {
			return error_with_cure(error_new(ERROR_USAGE, "unexpected word '%s'", word),
					       "a recording goes after -i, and a command to run after --");
		}
	}
	if (operands->command && !*operands->command)
		return error_with_cure(error_new(ERROR_USAGE, "no command follows --"),
				       "name the program to run, as in `sonde %s -- ./app`", command->name);
	return NULL;
}

void options_free(const struct command *command, void *settings, struct operands *operands)
{
	for_each_option(spec, group, command)
		if (spec->type == OPTION_LIST || spec->type == OPTION_LIST_SUFFIX)
			vector_free((text_list *)((char *)settings + group->offset + spec->offset));
		else if (spec->type == OPTION_REPEATED_TEXT)
			vector_free((text_list *)((char *)settings + group->offset + spec->offset +
						  sizeof(char *)));
	vector_free(&operands->words);
}
