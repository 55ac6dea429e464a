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

enum {
	PIPE_SIZE = 1 << 20, /* the most that any user may ask for */
	PRIVATE_MODE = S_IRUSR | S_IWUSR,
	MAX_TRIES = 100
};

#define RANDOM_PART "XXXXXX"

static struct error *cannot_create(int errnum, const char *path)
{
	return error_with_cure(error_system(errnum, "cannot create %s", path),
			       "name a file in a directory that you can write to with -o");
}

static struct error *set_path(struct output *output, const char *path)
{
	char *copy = strdup(path);

	TRY_ALLOC(copy);
	free(output->path);
	output->path = copy;
	return NULL;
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

/* Leaves `fd` negative if another recorder has the file, or has just filled it. */
static struct error *open_in_place(struct output *output, const char *path, const struct stat *seen)
{
	struct stat status;

	output->is_pipe = !S_ISREG(seen->st_mode);
	TRY(file_open_output(path, output->is_pipe ? O_WRONLY : O_RDWR, &output->fd));
	if (output->is_pipe) {
		fcntl(output->fd, F_SETFL, O_NONBLOCK);
		return NULL;
	}
	if (!backup_mark_in_use(output->fd) || fstat(output->fd, &status) || status.st_size > seen->st_size) {
		file_close(&output->fd);
		return output_names_descriptor(path) ? cannot_create(EBUSY, path) : NULL;
	}
	output->is_in_place = true;
	if (TEMP_FAILURE_RETRY(ftruncate(output->fd, 0)))
		return cannot_create(errno, path);
	fchmod(output->fd, PRIVATE_MODE);
	return NULL;
}

/* Returns -1 where the file system has no such files, or there is no /proc through which to name one. */
static int open_nameless(const char *directory, mode_t mode)
{
	int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	char path[FILE_DESCRIPTOR_PATH_SIZE];

	if (access(file_descriptor_path(fd, path), F_OK))
		file_close(&fd);
	return fd;
}

static const char *draw_name(struct output *output)
{
	snprintf(output->path + strlen(output->path) - strlen(RANDOM_PART), sizeof(RANDOM_PART), "%06x",
		 (unsigned)hash_u64(clock_now(CLOCK_REALTIME)) & 0xffffff);
	return output->path;
}

static struct error *open_temporary(struct output *output, mode_t mode)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer directory = { 0 };
	const char *path = output->wanted_path, *last = path_last_part(path);
	struct stat status;

	if (!*last)
		return cannot_create(*path ? EISDIR : ENOENT, path);
	buffer_printf(&directory, "%.*s.", (int)(last - path), path);
	buffer_printf(&name, "%.*s%.*s." RANDOM_PART, (int)(last - path), path,
		      NAME_MAX - (int)sizeof(RANDOM_PART), last);
	TRY(set_path(output, buffer_text(&name)));
	TRY_ALLOC(!name.failed && !directory.failed);
	output->fd = open_nameless(buffer_text(&directory), mode);
	output->is_nameless = output->fd >= 0;
	for (int tries = 1; output->fd < 0; tries++) {
		output->fd = open(draw_name(output), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (output->fd < 0 && (errno != EEXIST || tries == MAX_TRIES))
			return cannot_create(errno, path);
	}
	output->is_temporary = true;
	backup_mark_in_use(output->fd);
	if (!fstat(output->fd, &status))
		output->new_file.created = file_modified(&status);
	return NULL;
}

struct error *output_link(struct output *output)
{
	char source[FILE_DESCRIPTOR_PATH_SIZE];

	if (!output->is_nameless)
		return NULL;
	file_descriptor_path(output->fd, source);
	for (int tries = 1; linkat(AT_FDCWD, source, AT_FDCWD, draw_name(output), AT_SYMLINK_FOLLOW); tries++)
		if (errno != EEXIST || tries == MAX_TRIES)
			return cannot_create(errno, output->wanted_path);
	output->is_nameless = false;
	output->name_fd = open(output->path, O_PATH | O_CLOEXEC);
	return NULL;
}

bool output_names_descriptor(const char *path)
{
	return text_starts_with_any(path, "/dev/std", "/dev/fd/", "/proc/self/fd/");
}

/* Devices, FIFOs, names of descriptors, and an empty file that the user made ready are never renamed. */
static bool stays_in_place(const char *path, const struct stat *status)
{
	return !S_ISREG(status->st_mode) || output_names_descriptor(path) ||
	       (!status->st_size && status->st_uid == geteuid());
}

static struct error *open_any(struct output *output, const char *path)
{
	struct stat status;

	if (!strcmp(path, "-"))
		return open_standard_output(output);
	if (stat(path, &status))
		return errno == ENOENT ? open_temporary(output, PRIVATE_MODE) : cannot_create(errno, path);
	if (stays_in_place(path, &status))
		TRY(open_in_place(output, path, &status));
	return output->fd < 0 ? open_temporary(output, PRIVATE_MODE) : NULL;
}

static struct error *start(struct output *output, const char *path)
{
	*output = (struct output){ .fd = -1, .name_fd = -1 };
	TRY(set_path(output, path));
	output->wanted_path = strdup(path);
	TRY_ALLOC(output->wanted_path);
	return NULL;
}

struct error *output_open_beside(struct output *output, const char *path, mode_t mode)
{
	TRY(start(output, path));
	return open_temporary(output, mode);
}

struct error *output_open(struct output *output, const char *path, enum file_kind kind)
{
	TRY(start(output, path));
	output->new_file.kind = kind;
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
	return !output->is_pipe && !output_names_descriptor(output->path);
}

static struct error *move(struct output *output, const char *path)
{
	CLEANUP(free_pointer) char *copy = strdup(path);

	TRY_ALLOC(copy);

	int errnum = file_move(output->path, path);

	if (errnum)
		return error_system(errnum, "cannot create %s", path);
	free(output->path);
	output->path = copy;
	copy = NULL;
	output->is_temporary = false;
	return NULL;
}

struct error *output_rename(struct output *output, const char *path)
{
	output->is_kept = true;
	return move(output, path);
}

static struct error *move_into_place(struct output *output, struct notes *notes)
{
	struct error *error;

	while ((error = move(output, output->wanted_path)) && error->errnum == EEXIST) {
		error_destroy(error);
		TRY(backup_make_way(output->wanted_path, output->new_file, notes));
	}
	return error;
}

void output_publish(struct output *output, struct notes *notes)
{
	struct error *error = output->is_temporary ? move_into_place(output, notes) : NULL;

	output->is_kept = true;
	if (error)
		notes_add_error(notes, error_with_cure(error, "the new recording is %s", output->path));
}

void output_take_free_name(struct output *output)
{
	if (output->is_temporary)
		error_destroy(move(output, output->wanted_path));
}

static bool is_at(const struct output *output, const char *path)
{
	struct stat own, named;

	return !fstat(output->fd, &own) && !stat(path, &named) && file_is_same(&own, &named);
}

/* Appends the file's present name, if it has one. */
static bool find_name(const struct output *output, struct buffer *name)
{
	char link[FILE_DESCRIPTOR_PATH_SIZE], found[PATH_MAX];
	const char *wanted = output->wanted_path;

	/* NFS and FUSE hide a file that is removed while it is open, and delete it when it is closed. */
	if (!realpath(file_descriptor_path(output->name_fd >= 0 ? output->name_fd : output->fd, link),
		      found) ||
	    *path_last_part(found) == '.' || !is_at(output, found))
		return false;
	buffer_printf(name, "%.*s%s", (int)(path_last_part(wanted) - wanted), wanted, path_last_part(found));
	if (!is_at(output, buffer_text(name))) {
		name->size = 0;
		buffer_string(name, found);
	}
	return true;
}

/* Another recorder renames the file to PATH.old or PATH.old.N. Any other name is the user's choice. */
static bool is_recorders_name(const struct output *output, const char *name)
{
	return text_starts_with(name, output->wanted_path) &&
	       text_starts_with(name + strlen(output->wanted_path), ".old") &&
	       !strchr(name + strlen(output->wanted_path), '/');
}

static struct error *write_again(struct output *output)
{
	CLEANUP(output_close) struct output copy = { 0 };
	ssize_t count;
	off_t done = 0;

	TRY(output_open_beside(&copy, output->wanted_path, PRIVATE_MODE));
	while ((count = TEMP_FAILURE_RETRY(sendfile(copy.fd, output->fd, &done, INT_MAX))))
		if (count < 0)
			return error_system(errno, "cannot write %s", output->wanted_path);
	TRY(output_link(&copy));
	if (dup3(copy.fd, output->fd, O_CLOEXEC) < 0)
		return error_system(errno, "cannot write %s", output->wanted_path);
	TRY(set_path(output, copy.path));
	file_close(&output->name_fd);
	output->name_fd = copy.name_fd;
	copy.name_fd = -1;
	copy.is_kept = output->is_temporary = true;
	output->is_in_place = false;
	output_take_free_name(output);
	return NULL;
}

struct error *output_restore(struct output *output, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (!output_can_be_renamed(output) || output->is_nameless || is_at(output, output->path))
		return NULL;
	if (find_name(output, &name)) {
		output->is_temporary = false;
		output->is_claimed = !is_recorders_name(output, buffer_text(&name));
		output->is_kept |= output->is_claimed;
		TRY_ALLOC(!name.failed);
		notes_add(notes, "%s was renamed meanwhile, so this recording is %s", output->path,
			  buffer_text(&name));
		return set_path(output, buffer_text(&name));
	}

	struct error *error = write_again(output);

	if (error)
		return error_with_cure(error, "it was removed while recording; record into a directory that "
					      "the program leaves alone");
	notes_add(notes, "%s was removed while recording, so it was written again", output->wanted_path);
	return NULL;
}

static void discard(const struct output *output)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (output->is_in_place)
		TEMP_FAILURE_RETRY(ftruncate(output->fd, 0));
	else if (is_at(output, output->path))
		unlink(output->path);
	else if (find_name(output, &name) && is_recorders_name(output, buffer_text(&name)))
		unlink(buffer_text(&name));
}

void output_close(struct output *output)
{
	if (!output->path)
		return;
	if (output->fd >= 0 && !output->is_kept && !output->is_pipe && !output->is_nameless)
		discard(output);
	file_close(&output->fd);
	file_close(&output->name_fd);
	free(output->path);
	free(output->wanted_path);
	*output = (struct output){ 0 };
}
