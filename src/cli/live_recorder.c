#include "cli/live_recorder.h"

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

struct error *live_recorder_start(struct live_recorder *recorder, const struct record_settings *settings,
				  char **command, bool owns_terminal)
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

	pid_t pid = fork();

	if (!pid)
		be_recorder(&channels, settings, command, reader);
	if (pid < 0 || dup2(channels.stream[0], STDIN_FILENO) < 0)
		return error_system(errno, "cannot start the recorder");
	*recorder = (struct live_recorder){ pid, .control_fd = channels.control[0],
					    .output_fd = channels.output[0] };
	channels.control[0] = channels.output[0] = -1;
	if (owns_terminal)
		fcntl(recorder->output_fd, F_SETFL, O_NONBLOCK);
	return NULL;
}

static void note_own_lines(struct live_recorder *recorder)
{
	static const char own[] = "sonde: ", warning[] = "warning: ";
	const char *bytes = buffer_text(&recorder->output), *end;

	while ((end = memchr(bytes + recorder->scanned, '\n', recorder->output.size - recorder->scanned))) {
		const char *line = bytes + recorder->scanned;

		recorder->scanned = end + 1 - bytes;
		if (!text_starts_with(line, own) || notes_count(&recorder->notes) == MAX_NOTES)
			continue;
		line += strlen(own);
		line += text_starts_with(line, warning) ? strlen(warning) : 0;
		notes_add(&recorder->notes, "%.*s", (int)(end - line), line);
	}
}

static void drop_old_output(struct live_recorder *recorder)
{
	struct buffer *output = &recorder->output;
	size_t dropped = output->size - OUTPUT_KEPT;
	const char *line_end = memchr(output->bytes + dropped, '\n', OUTPUT_KEPT / 2);

	dropped = line_end ? (size_t)(line_end + 1 - output->bytes) : dropped;
	output->size -= dropped;
	memmove(output->bytes, output->bytes + dropped, output->size);
	recorder->scanned -= min_u64(recorder->scanned, dropped);
	recorder->output_is_cut = true;
}

struct error *live_recorder_collect_output(struct live_recorder *recorder)
{
	if (recorder->output_fd < 0)
		return NULL;

	char *destination = buffer_reserve(&recorder->output, OUTPUT_KEPT);

	TRY_ALLOC(destination);

	ssize_t count = read(recorder->output_fd, destination, OUTPUT_KEPT);

	if (!count || (count < 0 && errno != EAGAIN && errno != EINTR))
		file_close(&recorder->output_fd);
	recorder->output.size += count > 0 ? count : 0;
	note_own_lines(recorder);
	if (recorder->output.size > 2 * (size_t)OUTPUT_KEPT)
		drop_old_output(recorder);
	return NULL;
}

struct error *live_recorder_next_segment(struct live_recorder *recorder, int *next_fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot make a pipe for the recorder");
	if (!fd_passing_send(recorder->control_fd, ends[1]))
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

uint64_t live_recorder_memory(const struct live_recorder *recorder)
{
	return memory_of(getpid()) + memory_of(recorder->pid);
}

void live_recorder_stop(struct live_recorder *recorder, bool ask)
{
	struct pollfd waits[] = { { STDIN_FILENO, POLLIN },
				  { recorder->output_fd, POLLIN },
				  { recorder->control_fd } };
	char dropped[16 << 10];
	int status = 0;

	if (!recorder->pid)
		return;
	if (ask)
		kill(recorder->pid, SIGTERM);
	/* The control socket hangs up as the recorder exits. */
	while (!waitpid(recorder->pid, &status, waits[2].revents ? 0 : WNOHANG)) {
		waits[1].fd = recorder->output_fd;
		poll(waits, ARRAY_SIZE(waits), EXIT_CHECK_MILLISECONDS);
		if (waits[0].revents && read(STDIN_FILENO, dropped, sizeof(dropped)) <= 0)
			waits[0].fd = -1;
		error_destroy(live_recorder_collect_output(recorder));
	}
	error_destroy(live_recorder_collect_output(recorder));
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM && WTERMSIG(status) != SIGINT) {
		buffer_printf(&recorder->output, "sonde: error: the recorder was ended by signal %d\n",
			      WTERMSIG(status));
		note_own_lines(recorder);
		recorder->failed = true;
	}
	recorder->failed |= WIFEXITED(status) && WEXITSTATUS(status);
	recorder->pid = 0;
	file_close(&recorder->control_fd);
	file_close(&recorder->output_fd);
}

void live_recorder_finish(struct live_recorder *recorder)
{
	live_recorder_stop(recorder, true);
	if (recorder->output_is_cut)
		console_say("this is only the end of the command's output; redirect it to keep all");
	error_destroy(buffer_flush(&recorder->output, STDERR_FILENO));
	buffer_free(&recorder->output);
	notes_free(&recorder->notes);
	*recorder = (struct live_recorder){ .failed = recorder->failed };
}
