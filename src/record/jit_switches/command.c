#include "record/jit_switches/command.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/system/program.h"
#include "runtime/runtime.h"

#define SEPARATORS " \t\r\n;&|()'\"`"

enum {
	MAX_SCRIPT_SIZE = 32 << 10
};

static enum jit_compiler by_name(const char *path)
{
	const char *name = path_last_part(path);

	if (text_is_any(name, "dotnet", "pwsh"))
		return JIT_DOTNET;
	if (text_is_any(name, "erl", "erlexec", "erlc", "escript", "ct_run", "dialyzer", "rebar3", "elixir",
			"elixirc", "iex", "mix"))
		return JIT_ERLANG;
	return text_is_any(name, "julia") ? JIT_JULIA : JIT_UNKNOWN;
}

bool command_is_shell(const char *path)
{
	return text_is_any(path_last_part(path), "sh", "bash", "dash");
}

bool command_is_wrapper(const char *path)
{
	return command_is_shell(path) ||
	       text_is_any(path_last_part(path), "env", "time", "timeout", "nice", "ionice", "chrt",
			   "taskset", "numactl", "nohup", "setsid", "stdbuf", "prlimit", "setarch", "setpriv",
			   "unshare");
}

/* The words after a runtime that sonde reads are that program's arguments. */
static const char *next_word(char **rest)
{
	const char *word = strsep(rest, SEPARATORS);

	return word && !runtime_by_program(path_last_part(word)) ? word : NULL;
}

/* Reads the `#!` line, and of a shell script also the commands. */
static enum jit_compiler by_contents(const char *path)
{
	CLEANUP(file_close) int fd = -1;
	enum jit_compiler compiler = JIT_UNKNOWN;
	char text[MAX_SCRIPT_SIZE] = "", *lines = text;
	bool is_for_shell = text_ends_with(path, ".sh");

	error_destroy(file_open_regular(path, &fd, NULL));
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return JIT_UNKNOWN;
	if (text_starts_with(text, "#!")) {
		char *rest = strsep(&lines, "\n") + strlen("#!");

		for (const char *word; !compiler && (word = next_word(&rest));) {
			compiler = by_name(word);
			is_for_shell |= command_is_shell(word);
		}
	}
	for (char *rest; is_for_shell && !compiler && (rest = strsep(&lines, "\n"));)
		for (const char *word; !compiler && (word = next_word(&rest)) && *word != '#' &&
				       !text_is_any(word, "echo", "printf");)
			compiler = by_name(word);
	return compiler;
}

/* The launcher of a .NET application has the application's name. */
static bool is_dotnet_launcher(const char *path)
{
	char settings[PATH_MAX + 32];

	snprintf(settings, sizeof(settings), "%s.runtimeconfig.json", path);
	return !access(settings, F_OK);
}

static void examine(const char *word, struct command_guess *guess)
{
	bool is_script = text_ends_with(word, ".sh");
	bool is_found = program_find(word, guess->program) || (is_script && realpath(word, guess->program));

	guess->compiler = by_name(word);
	if (!is_found)
		snprintf(guess->program, sizeof(guess->program), "%s", word);
	if (guess->compiler || !is_found || (!is_script && access(guess->program, X_OK)))
		return;
	guess->compiler = by_name(guess->program) ?: by_contents(guess->program);
	if (!guess->compiler && is_dotnet_launcher(guess->program))
		guess->compiler = JIT_DOTNET;
}

struct error *command_guess(char *const *command, struct command_guess *guess)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };

	examine(command[0], guess);
	if (guess->compiler || !command_is_wrapper(command[0]))
		return NULL;
	for (char *const *word = command + 1; *word; word++)
		buffer_printf(&words, "%s ", *word);
	buffer_char(&words, '\0');
	TRY_ALLOC(!words.failed);

	char *rest = words.bytes;

	for (const char *word; !guess->compiler && (word = next_word(&rest));)
		if (*word && *word != '-' && !strchr(word, '='))
			examine(word, guess);
	return NULL;
}
