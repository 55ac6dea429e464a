#include "cli/options/suggest.h"

#include "base/text.h"

static const struct {
	const char *name;
	const char *instead; /* or NULL */
} perf_commands[] = {
	{ "bench" },
	{ "config" },
	{ "daemon", "record --switch-output" },
	{ "ftrace" },
	{ "iostat" },
	{ "kallsyms" },
	{ "kmem" },
	{ "kvm" },
	{ "kwork" },
	{ "lock", "record --wall" },
	{ "probe", "values --function NAME" },
	{ "sched", "record --wall" },
	{ "test", "doctor" },
	{ "timechart", "export --format html" },
	{ "trace", "record -e 'syscalls:*'" },
};

static struct error *refuse_perf_command(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(perf_commands); i++) {
		if (strcmp(word, perf_commands[i].name) != 0)
			continue;

		struct error *error =
			error_new(ERROR_USAGE, "'%s' is a command of perf that sonde lacks", word);

		if (perf_commands[i].instead)
			return error_with_cure(error, "the nearest is `sonde %s`", perf_commands[i].instead);
		return error_with_cure(error, "use `perf %s`; `sonde --help` lists sonde's commands", word);
	}
	return NULL;
}

/* Those that stand before perf's command. */
static bool is_leading_perf_option(const char *word)
{
	static const char *const flags[] = { "-p",	     "--paginate",    "--debug",
					     "--debug-file", "--debugfs-dir", "--exec-path",
					     "--html-path",  "--list-cmds",   "--list-opts",
					     "-vv" };
	size_t length = strcspn(word, "=");

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (text_is_word(word, length, flags[i]))
			return true;
	return false;
}

static const char *nearest_command(const struct command *const *commands, const char *word)
{
	const char *nearest = NULL;
	unsigned min = 3;

	for (; *commands; commands++) {
		const char *name = (*commands)->name;
		bool is_start =
			strlen(word) >= 3 && (text_starts_with(name, word) || text_starts_with(word, name));
		unsigned distance = min_u64(text_distance(name, word), is_start ? 1 : min);

		/* Any short word is two slips from a short name. */
		if (distance < min && (distance < 2 || *name == *word)) {
			min = distance;
			nearest = name;
		}
	}
	return nearest;
}

struct error *suggest_command(const struct command *const *commands, const char *word)
{
	TRY(refuse_perf_command(word));
	if (!strcmp(word, "c2c"))
		return error_with_cure(error_new(ERROR_USAGE, "c2c needs the word record or report"),
				       "`sonde sharing` does both in one step");
	if (is_leading_perf_option(word))
		return error_with_cure(
			error_new(ERROR_USAGE, "%s is an option of perf that sonde does not support", word),
			"leave it out; a command's own options follow its name");
	if (word[0] == '-' && strcmp(word, "--") != 0)
		return error_with_cure(error_new(ERROR_USAGE, "unknown option %s", word),
				       "options follow the command, as in `sonde report -i FILE`; `sonde "
				       "--help` lists the commands");

	struct error *error = error_new(ERROR_USAGE, "unknown command '%s'", word);
	const char *nearest = nearest_command(commands, word);

	if (strchr(word, '/') || !strcmp(word, "--"))
		return error_with_cure(error, "to profile a program, write `sonde report -- ./app`");
	if (nearest)
		return error_with_cure(error, "did you mean `sonde %s`?", nearest);
	return error_with_cure(error, "`sonde --help` lists the commands");
}
