#include "cli/output.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

static struct error *check_output(const char *path, const char *recording)
{
	struct stat output, input;

	if (stat(path, &output) || stat(recording, &input) || !file_is_same(&output, &input) ||
	    !S_ISREG(input.st_mode))
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "-o names %s, which is the recording itself", path),
			       "write to another file");
}

struct error *output_check(const char *path, const struct session *session)
{
	vector_for_each(recording, &session->paths)
		TRY(check_output(path, *recording));
	return check_output(path, session->path);
}

struct error *output_save(const char *path, struct buffer *contents)
{
	TRY_ALLOC(!contents->failed);
	if (!strcmp(path, "-"))
		return buffer_flush(contents, STDOUT_FILENO);

	CLEANUP(file_close) int fd = -1;

	TRY(file_open_output(path, O_WRONLY | O_CREAT | O_TRUNC, &fd));
	return file_write(fd, path, contents->bytes, contents->size);
}
