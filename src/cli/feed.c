#include "cli/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands/record.h"
#include "cli/terminal/console.h"
#include "record/fd_passing.h"

enum {
	OUTPUT_KEPT = 64 << 10,
	MAX_NOTES = 32,
	EXIT_CHECK_MILLISECONDS = 20
};

/* The reader's end comes first in each. */
struct channels {
	int stream[2], output[2], control[2];
};

static void channels_close(struct channels *channels)
{
	for (int end = 0; end < 2; end++) {
		file_close(&channels->stream[end]);
		file_close(&channels->output[end]);
		file_close(&channels->control[end]);
	}
}

static void keep_from_terminal(int output_fd)
{
	CLEANUP(file_close) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (isatty(STDERR_FILENO))
		dup2(output_fd, STDERR_FILENO);
	if (isatty(STDIN_FILENO) && nothing >= 0)
		dup2(nothing, STDIN_FILENO);
}

static _Noreturn void be_recorder(struct channels *channels, const struct record_settings *settings,
				  char **command, pid_t reader)
{
	int control_fd = channels->control[1];

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != reader || dup2(channels->stream[1], STDOUT_FILENO) < 0)
		_exit(EXIT_FAILURE);
	if (channels->output[1] >= 0)
		keep_from_terminal(channels->output[1]);
	channels->control[1] = -1;
	channels_close(channels);

	struct error *error = record_live(settings, command, control_fd);

	if (!error || error->errnum == EPIPE)
		_exit(EXIT_SUCCESS);
	console_error(error);
	_exit(EXIT_FAILURE);
}

struct error *feed_start(struct feed *feed, const struct record_settings *settings, char **command,
			 bool owns_terminal)
{
	CLEANUP(channels_close) struct channels channels = { { -1, -1 }, { -1, -1 }, { -1, -1 } };
	pid_t reader = getpid();

	/* Neither may be taken for one of the channels. */
	if ((fcntl(STDIN_FILENO, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != STDIN_FILENO) ||
	    fcntl(STDOUT_FILENO, F_GETFD) < 0)
		return error_system(errno, "cannot use the standard input and output");
	if (pipe2(channels.stream, O_CLOEXEC) || (owns_terminal && pipe2(channels.output, O_CLOEXEC)) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channels.control))
		return error_system(errno, "cannot start the recorder");

	pid_t recorder = fork();

	if (!recorder)
		be_recorder(&channels, settings, command, reader);
	if (recorder < 0 || dup2(channels.stream[0], STDIN_FILENO) < 0)
		return error_system(errno, "cannot start the recorder");
	*feed = (struct feed){ recorder, .control_fd = channels.control[0], .output_fd = channels.output[0] };
	channels.control[0] = channels.output[0] = -1;
	if (owns_terminal)
		fcntl(feed->output_fd, F_SETFL, O_NONBLOCK);
	return NULL;
}

static void note_own_lines(struct feed *feed)
{
	static const char own[] = "sonde: ", warning[] = "warning: ";
	const char *bytes = buffer_text(&feed->output), *end;

	while ((end = memchr(bytes + feed->scanned, '\n', feed->output.size - feed->scanned))) {
		const char *line = bytes + feed->scanned;

		feed->scanned = end + 1 - bytes;
		if (!text_starts_with(line, own) || notes_count(&feed->notes) == MAX_NOTES)
			continue;
		line += strlen(own);
		line += text_starts_with(line, warning) ? strlen(warning) : 0;
		notes_add(&feed->notes, "%.*s", (int)(end - line), line);
	}
}

static void drop_old_output(struct feed *feed)
{
	struct buffer *output = &feed->output;
	size_t dropped = output->size - OUTPUT_KEPT;
	const char *line_end = memchr(output->bytes + dropped, '\n', OUTPUT_KEPT / 2);

	dropped = line_end ? (size_t)(line_end + 1 - output->bytes) : dropped;
	output->size -= dropped;
	memmove(output->bytes, output->bytes + dropped, output->size);
	feed->scanned -= min_u64(feed->scanned, dropped);
	feed->output_is_cut = true;
}

struct error *feed_collect_output(struct feed *feed)
{
	if (feed->output_fd < 0)
		return NULL;

	char *destination = buffer_reserve(&feed->output, OUTPUT_KEPT);

	TRY_ALLOC(destination);

	ssize_t count = read(feed->output_fd, destination, OUTPUT_KEPT);

	if (!count || (count < 0 && errno != EAGAIN && errno != EINTR))
		file_close(&feed->output_fd);
	feed->output.size += count > 0 ? count : 0;
	note_own_lines(feed);
	if (feed->output.size > 2 * (size_t)OUTPUT_KEPT)
		drop_old_output(feed);
	return NULL;
}

struct error *feed_next_segment(struct feed *feed, int *next_fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot make a pipe for the recorder");
	if (!fd_passing_send(feed->control_fd, ends[1]))
		file_close(&ends[0]);
	close(ends[1]);
	*next_fd = ends[0];
	return NULL;
}

static uint64_t memory_of(pid_t pid)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char path[32], *next;

	snprintf(path, sizeof(path), "/proc/%d/statm", pid);
	error_destroy(file_read_all(path, &text));
	/* In pages: all that is mapped, the resident part, and the part of that which files hold. */
	strtoull(buffer_text(&text), &next, 10);

	uint64_t resident = strtoull(next, &next, 10);

	return (resident - min_u64(resident, strtoull(next, NULL, 10))) * sysconf(_SC_PAGESIZE);
}

uint64_t feed_memory(const struct feed *feed)
{
	return memory_of(getpid()) + memory_of(feed->recorder);
}

void feed_stop(struct feed *feed, bool ask)
{
	struct pollfd waits[] = { { STDIN_FILENO, POLLIN },
				  { feed->output_fd, POLLIN },
				  { feed->control_fd } };
	char dropped[16 << 10];
	int status = 0;

	if (!feed->recorder)
		return;
	if (ask)
		kill(feed->recorder, SIGTERM);
	/* The control socket hangs up as the recorder exits. */
	while (!waitpid(feed->recorder, &status, waits[2].revents ? 0 : WNOHANG)) {
		waits[1].fd = feed->output_fd;
		poll(waits, ARRAY_SIZE(waits), EXIT_CHECK_MILLISECONDS);
		if (waits[0].revents && read(STDIN_FILENO, dropped, sizeof(dropped)) <= 0)
			waits[0].fd = -1;
		error_destroy(feed_collect_output(feed));
	}
	error_destroy(feed_collect_output(feed));
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM && WTERMSIG(status) != SIGINT) {
		buffer_printf(&feed->output, "sonde: error: the recorder was ended by signal %d\n",
			      WTERMSIG(status));
		note_own_lines(feed);
		feed->failed = true;
	}
	feed->failed |= WIFEXITED(status) && WEXITSTATUS(status);
	feed->recorder = 0;
	file_close(&feed->control_fd);
	file_close(&feed->output_fd);
}

void feed_finish(struct feed *feed)
{
	feed_stop(feed, true);
	if (feed->output_is_cut)
		console_say("this is only the end of the command's output; redirect it to keep all");
	error_destroy(buffer_flush(&feed->output, STDERR_FILENO));
	buffer_free(&feed->output);
	notes_free(&feed->notes);
	*feed = (struct feed){ .failed = feed->failed };
}
