#include "record/target/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
	/* A command gets this many milliseconds to act on a signal. */
	GRACE = 2000,
	GRACE_IF_PERHAPS_SIGNALLED = 100,
	CHECK_NANOSECONDS = 50000000,
	STATUS_NOT_RUN = 127
};

static _Noreturn void wait_and_exec(const struct target *target, int gate, bool stdout_to_stderr)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
		_exit(STATUS_NOT_RUN);
	if (stdout_to_stderr && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		close(STDOUT_FILENO);
	signals_restore(target->signals);
	execvpe(target->command[0], target->command, target->environment ? target->environment : environ);

	int errnum = errno;

	send(gate, &errnum, sizeof(errnum), MSG_NOSIGNAL);
	_exit(STATUS_NOT_RUN);
}

struct error *target_prepare(struct target *target, char *const *command, const struct scope *scope,
			     bool stdout_to_stderr, const struct signals *signals)
{
	int ends[2];

	*target = (struct target){
		.environment = target->environment, .command = command, .scope = scope, .signals = signals
	};
	if (!command)
		return NULL;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot start %s", command[0]);

	pid_t pid = fork();
	int errnum = errno;

	if (!pid) {
		close(ends[0]);
		wait_and_exec(target, ends[1], stdout_to_stderr);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return error_system(errnum, "cannot start %s", command[0]);
	}
	target->pid = pid;
	target->gate = ends[0];
	target->waiting = true;
	return NULL;
}

static const char *why_not_executable(const char *path)
{
	struct statvfs mount;
	struct stat status;

	if (!strchr(path, '/'))
		return "a directory in PATH is closed to you, or the file there is not executable; give its "
		       "full path";
	if (stat(path, &status))
		return "a directory on the way to it is closed to you; copy it elsewhere, or run sonde as "
		       "its owner";
	if (!S_ISREG(status.st_mode))
		return "it is not a regular file; name the program itself";
	if (!statvfs(path, &mount) && mount.f_flag & ST_NOEXEC)
		return "its file system is mounted with noexec; copy it to another";
	return "it must be a file that you may execute; try `chmod +x` on it";
}

static struct error *explain_exec(int errnum, const char *name)
{
	bool is_path = strchr(name, '/'), exists = !access(name, F_OK);

	if (errnum == ENOENT && !is_path) {
		struct error *error = error_new(ERROR_UNAVAILABLE, "cannot run %s: command not found", name);

		return exists ? error_with_cure(error, "for the file in this directory, write ./%s", name)
			      : error_with_cure(error, "check its spelling and PATH, or give its full path");
	}

	struct error *error = error_system(errnum, "cannot run %s", name);

	if (errnum == ENOENT && exists)
		return error_with_cure(error,
				       "the file is there, but its #! interpreter or its loader is not");
	if (errnum == ENOENT)
		return error_with_cure(error, "check the path, and that the program has been built");
	if (errnum == EACCES)
		return error_with_cure(error, "%s", why_not_executable(name));
	return error;
}

/* Closing the gate makes a process that has not called exec exit at once. */
static void dismiss(struct target *target)
{
	file_close(&target->gate);
	TEMP_FAILURE_RETRY(waitpid(target->pid, &target->wait_status, 0));
	target->waiting = false;
	target->ended = true;
}

struct error *target_start(struct target *target)
{
	int errnum;

	if (!target->command)
		return NULL;
	if (send(target->gate, "", 1, MSG_NOSIGNAL) != 1)
		return error_new(ERROR_UNAVAILABLE, "%s was killed before it could start",
				 target->command[0]);
	/* A successful exec closes the other end. */
	if (TEMP_FAILURE_RETRY(read(target->gate, &errnum, sizeof(errnum))) == sizeof(errnum))
		return explain_exec(errnum, target->command[0]);
	file_close(&target->gate);
	target->waiting = false;
	return NULL;
}

static uint64_t nanoseconds_of(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

static void collect(struct target *target)
{
	struct rusage usage = { 0 };

	target->ended = wait4(target->pid, &target->wait_status, WNOHANG, &usage) != 0;
	target->user_time = nanoseconds_of(usage.ru_utime);
	target->system_time = nanoseconds_of(usage.ru_stime);
}

bool target_has_ended(struct target *target)
{
	signals_take_child(target->signals);
	if (target->reap)
		target->reap(target->reap_context);
	else if (target->pid && !target->ended)
		collect(target);
	return target->ended;
}

bool target_is_over(struct target *target)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (target->deadline && now >= target->deadline)
		return true;
	if (now < target->next_check)
		return false;
	target->next_check = now + CHECK_NANOSECONDS;
	return scope_has_ended(target->scope);
}

int target_limit_wait(const struct target *target, int wait)
{
	if (target->scope->kind == SCOPE_TASKS)
		wait = clock_limit_wait(wait, target->next_check);
	return target->deadline ? clock_limit_wait(wait, target->deadline) : wait;
}

void target_wait(struct target *target)
{
	struct pollfd waits[] = { { target->signals->stop_fd, POLLIN },
				  { target->signals->child_fd, POLLIN } };

	while (!waits[0].revents && !target_has_ended(target) && !target_is_over(target))
		poll(waits, ARRAY_SIZE(waits), target_limit_wait(target, -1));
}

/* Another stop signal cuts the wait short. */
static bool ends_within(struct target *target, int64_t milliseconds)
{
	struct pollfd waits[] = { { target->signals->stop_fd, POLLIN },
				  { target->signals->child_fd, POLLIN } };
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	while (!target_has_ended(target)) {
		int64_t left = milliseconds - (int64_t)((clock_now(CLOCK_MONOTONIC) - start) / 1000000);

		if (left <= 0 || signals_take_stop(target->signals).signal)
			return false;
		poll(waits, ARRAY_SIZE(waits), (int)left);
	}
	return true;
}

void target_end(struct target *target, struct stop_request request)
{
	if (target->waiting)
		dismiss(target);
	if (!target->pid || target_has_ended(target))
		return;
	target->outlasted = !request.signal;
	/*
	 * A signal that went to the whole group may have begun a clean exit, which SIGTERM would cut short.
	 */
	if (request.signal && ends_within(target, request.from_terminal ? GRACE : GRACE_IF_PERHAPS_SIGNALLED))
		return;
	kill(target->pid, SIGTERM);
	kill(target->pid, SIGCONT);
	ends_within(target, GRACE);
}

struct target_ending target_ending(const struct target *target, struct stop_request request)
{
	if (target->pid && !target->ended)
		return (struct target_ending){ .left_running = target->pid, .signal = request.signal };
	if (!target->pid || target->outlasted)
		return (struct target_ending){ 0 };
	if (WIFSIGNALED(target->wait_status))
		return (struct target_ending){ .signal = WTERMSIG(target->wait_status) };
	return (struct target_ending){ .exit_code = WEXITSTATUS(target->wait_status) };
}
