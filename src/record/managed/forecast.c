#include "record/managed/forecast.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "image/elf_lookup.h"
#include "record/system/mapped_file.h"
#include "record/system/proc.h"
#include "record/system/program.h"
#include "runtime/runtime.h"

enum {
	MAX_WRAPPER_WORDS = 8, /* as of `taskset -c 1 env A=1 python3` */
	MAX_SHEBANG_SIZE = 256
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

static bool file_needs_runtime(const char *path)
{
	CLEANUP(file_close) int fd = -1;
	char start[MAX_SHEBANG_SIZE] = { 0 };

	error_destroy(file_open_regular(path, &fd, NULL));
	if (fd < 0 || pread(fd, start, sizeof(start) - 1, 0) < 2)
		return false;
	if (text_starts_with(start, "#!")) {
		start[strcspn(start, "\n")] = '\0';
		return any_word_names_runtime(start + strlen("#!"), " \t\r");
	}

	struct elf_file *file = mapped_file_open_elf(fd, 0);
	bool needs = file && elf_any_needed(file, names_runtime);

	elf_file_close(file);
	return needs;
}

static bool command_has_runtime(char *const *command)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < MAX_WRAPPER_WORDS && command[i]; i++)
		if (names_runtime(command[i]) && program_find(command[i], path) && !access(path, X_OK))
			return true;
	return program_find(command[0], path) && (names_runtime(path) || file_needs_runtime(path));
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
