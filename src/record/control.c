#include "record/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* Open for both, it neither waits for the other end nor ends with it. */
static struct error *open_fifo(const char *path, int *fd)
{
	struct stat status;

	if (stat(path, &status))
		return error_with_cure(error_system(errno, "cannot open %s for --control", path),
				       "make it with mkfifo");
	if (!S_ISFIFO(status.st_mode))
		return error_with_cure(error_new(ERROR_USAGE, "%s is no FIFO, which --control needs", path),
				       "make one with mkfifo");
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return *fd < 0 ? error_system(errno, "cannot open %s for --control", path) : NULL;
}

/*
 * sonde's own descriptors are closed on exec, so one that is not was inherited. The command inherits it too.
 */
static struct error *take_descriptor(const char *text, bool reads, int *fd)
{
	uint64_t number;

	if (!text_to_u64(text, &number) || number > INT_MAX || fcntl((int)number, F_GETFD) ||
	    (fcntl((int)number, F_GETFL) & O_ACCMODE) == (reads ? O_WRONLY : O_RDONLY))
		return error_with_cure(error_new(ERROR_USAGE,
						 "--control: '%s' is no descriptor that is open for %s", text,
						 reads ? "reading" : "writing"),
				       "open it first, as with `exec 8<>FIFO`, or use fifo:PATH");
	*fd = (int)number;
	return NULL;
}

static struct error *open_end(const struct control *control, const char *text, bool reads, int *fd)
{
	return control->owns_fds ? open_fifo(text, fd) : take_descriptor(text, reads, fd);
}

struct error *control_open(struct control *control, const char *description)
{
	*control = (struct control){ -1, -1, text_starts_with(description, "fifo:") };
	if (!control->owns_fds && !text_starts_with(description, "fd:"))
		return error_with_cure(error_new(ERROR_USAGE, "bad value '%s' for --control", description),
				       "give fifo:PATH[,ACK_PATH] or fd:NUMBER[,ACK_NUMBER]");

	CLEANUP(free_pointer) char *first = strdup(strchr(description, ':') + 1);

	TRY_ALLOC(first);

	char *comma = strchr(first, ',');

	if (comma)
		*comma = '\0';
	TRY(open_end(control, first, true, &control->fd));
	return comma && comma[1] ? open_end(control, comma + 1, false, &control->ack_fd) : NULL;
}

/* An inherited descriptor is shared with others, so it is not made non-blocking. */
static bool is_ready(int fd, short event)
{
	return poll(&(struct pollfd){ fd, event }, 1, 0) > 0;
}

static void fill(struct control *control)
{
	if (control->has_ended || control->size == sizeof(control->text) || !is_ready(control->fd, POLLIN))
		return;

	ssize_t count =
		read(control->fd, control->text + control->size, sizeof(control->text) - control->size);

	control->size += count > 0 ? count : 0;
	control->has_ended = !count || (count < 0 && errno != EAGAIN && errno != EINTR);
}

/* As in perf, a command ends at a newline, at a NUL, or with what has come. */
bool control_next(struct control *control, char command[CONTROL_MAX_LINE + 1])
{
	size_t length = 0;

	for (fill(control); !length && control->size;) {
		while (length < control->size && control->text[length] && control->text[length] != '\n')
			length++;
		memcpy(command, control->text, length);
		command[length] = '\0';

		size_t taken = min_u64(length + 1, control->size);

		control->size -= taken;
		memmove(control->text, control->text + taken, control->size);
	}
	return length;
}

/* perf sends the NUL too, and programs read all five bytes. */
void control_acknowledge(const struct control *control)
{
	static const char ack[] = "ack\n";

	if (control->ack_fd >= 0 && is_ready(control->ack_fd, POLLOUT))
		error_destroy(file_write(control->ack_fd, "the answer", ack, sizeof(ack)));
}

void control_close(struct control *control)
{
	if (!control->owns_fds)
		return;
	file_close(&control->fd);
	file_close(&control->ack_fd);
}
