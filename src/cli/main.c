/* Finds the command, parses its options, runs it, and turns its error into a message and an exit status. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/help.h"
#include "cli/options/suggest.h"
#include "cli/perf_name.h"
#include "cli/terminal/console.h"
#include "cli/terminal/pager.h"
#include "cli/verbs.h"
#include "image/cache_place.h"

enum {
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2
};

static const struct command *const commands[] = {
	&record_command, &report_command,	&script_command,	&annotate_command, &top_command,
	&values_command, &mem_command,		&sharing_command,	&export_command,   &diff_command,
	&inject_command, &buildid_list_command, &buildid_cache_command, &archive_command,  &stat_command,
	&list_command,	 &evlist_command,	&data_command,		&doctor_command,   NULL,
};

static const struct command *find_command(const char *name)
{
	const struct command *const *command = commands;

	while (*command && strcmp((*command)->name, name) != 0)
		command++;
	return *command;
}

static bool is_help(const char *word)
{
	return text_is_any(word, "help", "--help", "-h");
}

/* `words` follow "help". */
static struct error *show_help(char **words, struct buffer *out)
{
	const struct command *command = NULL;

	if (!words[0] || is_help(words[0])) {
		help_overview(out, commands);
	} else if (!strcmp(words[0], "--format=json") ||
		   (!strcmp(words[0], "--format") && words[1] && !strcmp(words[1], "json"))) {
		help_json(out, commands);
	} else if ((command = find_command(words[0]))) {
		help_command(out, command);
	} else {
		return suggest_command(commands, words[0]);
	}
	return NULL;
}

static struct error *run_command(const struct command *command, char **arguments, struct buffer *help,
				 int *status)
{
	CLEANUP(free_pointer) void *settings = calloc(1, command->settings_size);
	struct operands operands = { 0 };
	bool wants_help = false;

	TRY_ALLOC(settings);

	struct error *error = options_parse(command, arguments, settings, &operands, &wants_help);

	if (!error && wants_help)
		help_command(help, command);
	else if (!error)
		error = command->run(settings, &operands, status);
	options_free(command, settings, &operands);
	return error;
}

/* Takes perf's `--buildid-dir DIR` from before the command, and passes it on as perf does. */
static struct error *take_cache_option(char ***words)
{
	static const char name[] = "--buildid-dir";
	const char *rest = **words && text_starts_with(**words, name) ? **words + strlen(name) : NULL;

	if (!rest || (rest[0] && rest[0] != '='))
		return NULL;

	const char *directory = rest[0] ? rest + 1 : *++*words;

	if (!directory || !directory[0])
		return error_new(ERROR_USAGE, "%s takes a directory", name);
	++*words;
	TRY_ALLOC(!setenv(CACHE_VARIABLE, directory, true));
	return NULL;
}

static struct error *take_leading_options(char ***words)
{
	for (char **before = NULL; before != *words;) {
		before = *words;
		TRY(take_cache_option(words));
		if (**words && !strcmp(**words, "--no-pager")) {
			pager_forbid();
			++*words;
		}
	}
	return NULL;
}

static struct error *dispatch(char **words, int *status)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	const struct command *command = NULL;
	struct command verb;

	TRY(take_leading_options(&words));
	if (!words[0]) {
		help_overview(&out, commands);
		*status = STATUS_USAGE;
		return buffer_flush(&out, STDERR_FILENO);
	}
	if (is_help(words[0])) {
		TRY(show_help(words + 1, &out));
	} else if (text_is_any(words[0], "version", "--version", "-v")) {
		buffer_string(&out, is_named_perf() ? PERF_VERSION_LINE : "sonde " SONDE_VERSION "\n");
	} else if (verb_take(words, &verb)) {
		TRY(run_command(&verb, words + 2, &out, status));
	} else if ((command = find_command(words[0]))) {
		TRY(run_command(command, words + 1, &out, status));
	} else {
		return suggest_command(commands, words[0]);
	}
	return buffer_flush(&out, STDOUT_FILENO);
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

/*
 * A closed pipe becomes EPIPE, and the limit on file size EFBIG. Unlike SIG_IGN, a handler is not passed on
 * to the programs that sonde runs.
 */
static void turn_into_error(int signal_number)
{
	struct sigaction inherited, handled = { .sa_handler = do_nothing };

	if (!sigaction(signal_number, NULL, &inherited) && inherited.sa_handler != SIG_IGN)
		sigaction(signal_number, &handled, NULL);
}

int main(int argc, char **argv)
{
	int status = 0;

	turn_into_error(SIGPIPE);
	turn_into_error(SIGXFSZ);

	struct error *error = dispatch(argv + (argc > 0), &status);

	/* Whoever closed the pipe has all that they wanted. */
	if (error && error->errnum != EPIPE) {
		console_error(error);
		status = error->kind == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILURE;
	}
	error_destroy(error);
	return status;
}
