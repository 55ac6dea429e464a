#include "record/managed/forecast.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "image/elf_lookup.h"
#include "record/jit_switches/command.h"
#include "record/system/mapped_file.h"
#include "record/system/proc.h"
#include "record/system/program.h"
#include "runtime/runtime.h"

enum {
	MAX_WRAPPER_WORDS = 16, /* as of `taskset -c 1 env A=1 python3` */
	MAX_SCRIPT_SIZE = 32 << 10
};

static bool names_runtime(const char *path)
{
	const struct runtime *runtime = runtime_by_program(path_last_part(path));

	return runtime && runtime->attach;
}

static bool any_word_names_runtime(char *text, const char *separators)
{
	for (char *rest, *word = strtok_r(text, separators, &rest); word;
	     word = strtok_r(NULL, separators, &rest))
		if (names_runtime(word))
			return true;
	return false;
}

/* A launcher ends by replacing itself with its runtime. That of Java is mostly in a variable. */
static bool script_becomes_runtime(char *lines)
{
	for (char *line; (line = strsep(&lines, "\n"));) {
		line += strspn(line, " \t");
		if (text_starts_with_any(line, "exec ", "eval exec ") &&
		    (strstr(line, "$JAVA") || strstr(line, "${JAVA") ||
		     any_word_names_runtime(line, " \t\"'")))
			return true;
	}
	return false;
}

static bool file_needs_runtime(const char *path)
{
	CLEANUP(file_close) int fd = -1;
	char start[MAX_SCRIPT_SIZE] = { 0 }, *lines = start;

	error_destroy(file_open_regular(path, &fd, NULL));
	if (fd < 0 || pread(fd, start, sizeof(start) - 1, 0) < 2)
		return false;
	if (text_starts_with(start, "#!"))
		return any_word_names_runtime(strsep(&lines, "\n") + strlen("#!"), " \t\r") ||
		       script_becomes_runtime(lines);

	struct elf_file *file = mapped_file_open_elf(fd, 0);
	bool needs = file && elf_any_needed(file, names_runtime);

	elf_file_close(file);
	return needs;
}

static bool find_executable(const char *word, char path[PATH_MAX])
{
	struct stat status;

	return program_find(word, path) && !stat(path, &status) && S_ISREG(status.st_mode) &&
	       !access(path, X_OK);
}

static bool program_has_runtime(const char *word)
{
	char path[PATH_MAX];

	return find_executable(word, path) &&
	       (names_runtime(word) || names_runtime(path) || file_needs_runtime(path));
}

/* Only one command, perhaps after a `cd`: other programs in the text would lose their rate. */
static bool shell_text_has_runtime(const char *text)
{
	char word[PATH_MAX];

	if (text_starts_with(text, "cd ") && text[strcspn(text, ";&")]) {
		text += strcspn(text, ";&");
		text += strspn(text, ";& ");
	}
	if (strpbrk(text, ";|\n") || strstr(text, "&&") || strstr(text, "& "))
		return false;
	for (size_t length; (length = strcspn(text, " ")); text += length + strspn(text + length, " ")) {
		snprintf(word, sizeof(word), "%.*s", (int)length, text);
		if (!strchr(word, '=') && strcmp(word, "exec") != 0 && !command_is_wrapper(word))
			return program_has_runtime(word);
	}
	return false;
}

static bool command_has_runtime(char *const *command)
{
	bool is_program = true; /* no word so far has been a program, other than wrappers */
	char path[PATH_MAX];

	for (size_t i = 0; i < MAX_WRAPPER_WORDS && command[i]; i++) {
		if (is_program && i > 1 && !strcmp(command[i - 1], "-c") &&
		    command_is_shell(command[i - 2]) && shell_text_has_runtime(command[i]))
			return true;
		if ((is_program || names_runtime(command[i])) && program_has_runtime(command[i]))
			return true;
		is_program &= command_is_wrapper(command[i]) || (i && !find_executable(command[i], path));
	}
	return false;
}

static bool process_has_runtime(uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };

	proc_read_file(pid, "maps", &maps);
	buffer_char(&maps, '\0');
	return !maps.failed && any_word_names_runtime(maps.bytes, " \n");
}

bool forecast_finds_runtime(const struct record_plan *plan)
{
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };

	if (plan->scope.kind == SCOPE_COMMAND)
		return command_has_runtime(plan->command);
	if (plan->scope.kind == SCOPE_TASKS)
		error_destroy(scope_list_processes(&plan->scope, &pids));
	vector_for_each(pid, &pids)
		if (process_has_runtime(*pid))
			return true;
	return false;
}
