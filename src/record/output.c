#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "record/system/machine.h"

enum {
	PIPE_SIZE = 1 << 20, /* the most that any user may ask for */
	DESCRIPTOR_PATH_SIZE = 32,
	MOST_TRIES = 100
};

#define RANDOM_PART "XXXXXX"

static struct error *cannot_create(int errnum, const char *path)
{
	return error_with_cure(error_system(errnum, "cannot create %s", path),
			       "name a file in a folder that you can write to with -o");
}

static struct error *open_standard_output(struct output *output)
{
	struct stat status;

	if (isatty(STDOUT_FILENO))
		return error_with_cure(error_new(ERROR_USAGE, "will not write a recording to the terminal"),
				       "pipe it into a reader, or name a file with -o");
	/* Opened anew, a pipe can be non-blocking without changing it for those who share it. */
	if (!fstat(STDOUT_FILENO, &status) && S_ISFIFO(status.st_mode))
		output->fd = open("/proc/self/fd/1", O_WRONLY | O_CLOEXEC | O_NONBLOCK);
	if (output->fd < 0)
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	output->is_pipe = true;
	return output->fd < 0 ? error_system(errno, "cannot write to the standard output") : NULL;
}

static struct error *open_in_place(struct output *output, const char *path, const struct stat *status)
{
	output->is_pipe = !S_ISREG(status->st_mode);
	TRY(file_open_output(path, output->is_pipe ? O_WRONLY : O_RDWR | O_TRUNC, &output->fd));
	output->is_emptied = !output->is_pipe;
	if (output->is_pipe)
		fcntl(output->fd, F_SETFL, O_NONBLOCK);
	else
		fchmod(output->fd, S_IRUSR | S_IWUSR);
	return NULL;
}

static void descriptor_path(int fd, char path[DESCRIPTOR_PATH_SIZE])
{
	snprintf(path, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", fd);
}

/* Returns -1 where the file system has no such files, or there is no /proc through which to name one. */
static int open_nameless(const char *folder)
{
	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
	char path[DESCRIPTOR_PATH_SIZE];

	descriptor_path(fd, path);
	if (access(path, F_OK))
		file_close(&fd);
	return fd;
}

static struct error *open_temporary(struct output *output, const char *path)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer folder = { 0 };
	const char *last = path_last_part(path);

	if (!*last)
		return cannot_create(*path ? EISDIR : ENOENT, path);
	buffer_printf(&folder, "%.*s.", (int)(last - path), path);
	buffer_printf(&name, "%.*s%.*s." RANDOM_PART, (int)(last - path), path,
		      NAME_MAX - (int)sizeof(RANDOM_PART), last);
	free(output->path);
	output->path = strdup(buffer_text(&name));
	TRY_ALLOC(output->path && !name.failed && !folder.failed);
	output->fd = open_nameless(buffer_text(&folder));
	output->is_nameless = output->fd >= 0;
	if (!output->is_nameless)
		output->fd = mkostemp(output->path, O_CLOEXEC);
	if (output->fd < 0)
		return cannot_create(errno, path);
	output->wanted_path = path;
	return NULL;
}

struct error *output_link(struct output *output)
{
	char source[DESCRIPTOR_PATH_SIZE];

	descriptor_path(output->fd, source);
	for (int tries = 1; output->is_nameless; tries++) {
		snprintf(output->path + strlen(output->path) - strlen(RANDOM_PART), sizeof(RANDOM_PART),
			 "%06x", (unsigned)hash_u64(clock_now(CLOCK_REALTIME)) & 0xffffff);
		if (!linkat(AT_FDCWD, source, AT_FDCWD, output->path, AT_SYMLINK_FOLLOW))
			output->is_nameless = false;
		else if (errno != EEXIST || tries == MOST_TRIES)
			return cannot_create(errno, output->wanted_path);
	}
	return NULL;
}

static bool names_descriptor(const char *path)
{
	return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/") ||
	       text_starts_with(path, "/proc/self/fd/");
}

/* Devices, FIFOs, names of descriptors, and an empty file that the user made ready are never renamed. */
static bool stays_in_place(const char *path, const struct stat *status)
{
	return !S_ISREG(status->st_mode) || names_descriptor(path) ||
	       (!status->st_size && status->st_uid == geteuid());
}

static struct error *open_any(struct output *output, const char *path)
{
	struct stat status;

	if (!strcmp(path, "-"))
		return open_standard_output(output);
	if (stat(path, &status))
		return errno == ENOENT ? open_temporary(output, path) : cannot_create(errno, path);
	return stays_in_place(path, &status) ? open_in_place(output, path, &status)
					     : open_temporary(output, path);
}

struct error *output_open(struct output *output, const char *path)
{
	*output = (struct output){ .fd = -1, .path = strdup(path) };
	TRY_ALLOC(output->path);
	TRY(open_any(output, path));
	/* If sonde was started without a stderr, its messages must not land in the recording. */
	if (output->fd <= STDERR_FILENO) {
		CLEANUP(file_close) int low = output->fd;

		output->fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (output->fd < 0)
			return cannot_create(errno, path);
	}
	if (output->is_pipe)
		fcntl(output->fd, F_SETPIPE_SZ, PIPE_SIZE);
	return NULL;
}

bool output_is_stdout(const struct output *output)
{
	struct stat own, standard;

	return !fstat(output->fd, &own) && !fstat(STDOUT_FILENO, &standard) && !S_ISCHR(own.st_mode) &&
	       file_is_same(&own, &standard);
}

bool output_can_be_renamed(const struct output *output)
{
	return !output->is_pipe && !names_descriptor(output->path);
}

struct error *output_rename(struct output *output, const char *path)
{
	CLEANUP(free_pointer) char *copy = strdup(path);

	TRY_ALLOC(copy);
	if (rename(output->path, path))
		return error_system(errno, "cannot create %s", path);
	free(output->path);
	output->path = copy;
	copy = NULL;
	return NULL;
}

static struct error *move_into_place(struct output *output, const char *path)
{
	CLEANUP(buffer_free) struct buffer old = { 0 };

	buffer_printf(&old, "%s.old", path);
	TRY_ALLOC(!old.failed);
	if (!access(path, F_OK) && rename(path, buffer_text(&old)))
		return error_system(errno, "cannot rename %s to %s", path, buffer_text(&old));
	return output_rename(output, path);
}

void output_publish(struct output *output, struct notes *notes)
{
	struct error *error = output->wanted_path ? move_into_place(output, output->wanted_path) : NULL;

	output->wanted_path = NULL;
	output->is_emptied = false;
	if (error)
		notes_add_error(notes, error_with_cure(error, "the new recording is %s", output->path));
}

static struct error *copy_into_place(const struct output *output, off_t size, struct notes *notes)
{
	CLEANUP(output_close) struct output copy = { .fd = -1 };

	TRY(open_temporary(&copy, output->path));
	for (off_t done = 0; done < size;) {
		ssize_t count = TEMP_FAILURE_RETRY(sendfile(copy.fd, output->fd, &done, size - done));

		if (count <= 0)
			return error_system(count ? errno : EIO, "cannot write %s", output->path);
	}
	TRY(output_link(&copy));
	output_publish(&copy, notes);
	return NULL;
}

struct error *output_restore(struct output *output, struct notes *notes)
{
	struct stat status;

	/* The second look is for file systems that count no links. */
	if (!output_can_be_renamed(output) || fstat(output->fd, &status) || status.st_nlink ||
	    !access(output->path, F_OK))
		return NULL;

	struct error *error = copy_into_place(output, status.st_size, notes);

	if (error)
		return error_with_cure(error, "it was removed while recording; name a safer place with -o");
	notes_add(notes, "%s was removed while recording, so it was written again", output->path);
	return NULL;
}

void output_close(struct output *output)
{
	if (!output->path)
		return;
	if (output->wanted_path && !output->is_nameless)
		unlink(output->path);
	if (output->is_emptied)
		TEMP_FAILURE_RETRY(ftruncate(output->fd, 0));
	file_close(&output->fd);
	free(output->path);
	*output = (struct output){ 0 };
}
