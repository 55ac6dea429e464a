#include "cli/overwrite.h"

#include "base/file.h"
#include "base/text.h"
#include "record/system/program.h"

static struct error *refuse(const char *path, const char *what)
{
	return error_with_cure(error_new(ERROR_USAGE, "will not write to %s, which is %s", path, what),
			       "name another file with -o");
}

static bool are_one_file(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) && file_is_same(&first, &second);
}

struct error *overwrite_check(const char *path, enum file_kind kind, char *const *command)
{
	enum file_kind found = strcmp(path, "-") != 0 ? file_kind_of(path) : FILE_NOTHING;
	char program[PATH_MAX];

	if (found == FILE_RECORDING)
		return kind == FILE_RECORDING ? NULL : refuse(path, "a recording");
	if (found == FILE_ARCHIVE)
		return kind == FILE_ARCHIVE ? NULL : refuse(path, "a recording in an archive");
	if (found == FILE_PROGRAM)
		return refuse(path, "a program");
	if (found == FILE_NOTHING || !command)
		return NULL;
	/* A program need not be ELF or start with #!. */
	if (program_find(command[0], program) && are_one_file(path, program))
		return refuse(path, "the program to run");
	/* Such as an interpreter's script. */
	for (char *const *word = command + 1; *word; word++)
		if (are_one_file(path, *word))
			return refuse(path, "an argument of the command to run");
	return NULL;
}

static bool are_one_name(const char *a, const char *b)
{
	CLEANUP(buffer_free) struct buffer first = { 0 };
	CLEANUP(buffer_free) struct buffer second = { 0 };

	buffer_printf(&first, "%.*s.", (int)(path_last_part(a) - a), a);
	buffer_printf(&second, "%.*s.", (int)(path_last_part(b) - b), b);
	return !strcmp(path_last_part(a), path_last_part(b)) &&
	       are_one_file(buffer_text(&first), buffer_text(&second));
}

struct error *overwrite_check_source(const char *path, const char *recording)
{
	struct stat status;

	if (!strcmp(path, "-"))
		return NULL;
	if (stat(path, &status) ? are_one_name(path, recording)
				: S_ISREG(status.st_mode) && are_one_file(path, recording))
		return refuse(path, "the recording itself");
	return NULL;
}

struct error *overwrite_check_backup(const char *path, const char *recording)
{
	CLEANUP(buffer_free) struct buffer old = { 0 };
	struct stat status;

	buffer_printf(&old, "%s.old", recording);
	TRY_ALLOC(!old.failed);
	if (!lstat(recording, &status) && (are_one_name(path, old.bytes) || are_one_file(path, old.bytes)))
		return refuse(path, "where the earlier recording is going to be kept");
	return NULL;
}
