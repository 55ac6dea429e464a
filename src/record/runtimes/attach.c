#include "record/runtimes/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/jit/process.h"
#include "record/runtimes/launch.h"
#include "record/system/proc.h"

#define AGENT_NAME "libsonde-jvmti.so"

enum {
	/* These times are in milliseconds. */
	STEP = 2,
	ATTACH_TIMEOUT = 30000,
	SIGNAL_TIMEOUT = 5000,
	/* A JVM catches the signal a little before it knows what to do with it. */
	SETTLING = 500,
	/*
	 * This is CPU time. A JVM frees no code so early, so what it reports has been there from the start.
	 */
	YOUNG_JVM_NANOSECONDS = 1000000000
};

/* The exit status of a job. */
enum outcome {
	ATTACHED,
	JVM_ENDED,
	NOT_ALLOWED,
	NO_LISTENER,
	NO_PLACE_FOR_AGENT,
	REFUSED,
	OUTCOME_COUNT
};

struct attach_job {
	pid_t worker;
	struct attach_request request;
};

/* All that a job needs. It is made before the fork, after which nothing is allocated. */
struct attach_context {
	struct attach_request request;
	struct jit_process jvm;
	struct proc_status status;
	char agent[PATH_MAX];
	int agent_fd;
};

/* The agent lies beside the program in the build tree, and in the library directory once installed. */
int attach_open_agent(char path[PATH_MAX])
{
	static const char *const places[] = { ".", SONDE_LIBRARIES_FROM_PROGRAMS };
	char program[PATH_MAX], candidate[2 * PATH_MAX];

	if (!realpath("/proc/self/exe", program))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(candidate, sizeof(candidate), "%.*s%s/" AGENT_NAME,
			 (int)(path_last_part(program) - program), program, places[i]);
		if (realpath(candidate, path))
			return open(path, O_RDONLY | O_CLOEXEC);
	}
	return -1;
}

static bool has_ended(const struct attach_context *context)
{
	char byte;

	/* A zombie has no root any more. */
	return readlinkat(context->jvm.proc_fd, "root", &byte, 1) < 0 && errno != EACCES &&
	       jit_process_threads(&context->jvm) <= 1;
}

/* The working directory is the JVM's /tmp. A socket there that another process owns is refused. */
static int try_to_connect(const struct attach_context *context)
{
	struct sockaddr_un address = { AF_UNIX };
	struct timeval timeout = { ATTACH_TIMEOUT / 1000 };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), ".java_pid%d", context->jvm.inner_pid);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != context->request.pid)
		file_close(&fd);
	return fd;
}

static int connect_within(const struct attach_context *context, int milliseconds)
{
	int fd = try_to_connect(context);

	for (; fd < 0 && milliseconds > 0 && !has_ended(context); milliseconds -= STEP) {
		poll(NULL, 0, STEP);
		fd = try_to_connect(context);
	}
	return fd;
}

/* SIGQUIT ends a process that does not catch it, and a JVM has a thread for it only once it is ready. */
static bool takes_signal(const struct attach_context *context)
{
	char text[4096] = "";
	CLEANUP(file_close) int fd = openat(context->jvm.proc_fd, "status", O_RDONLY);
	const char *caught = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "\nSigCgt:") : NULL;

	return caught && (strtoull(caught + strlen("\nSigCgt:"), NULL, 16) >> (SIGQUIT - 1) & 1) &&
	       jit_process_threads(&context->jvm) > 1;
}

/* With the trigger file in its /tmp, a JVM takes SIGQUIT as a call to listen, and prints no thread dump. */
static int wake_and_connect(const struct attach_context *context)
{
	char trigger[32];
	int fd = connect_within(context, context->request.started ? SETTLING : 0);

	for (int left = context->request.started ? ATTACH_TIMEOUT : 0; fd < 0 && !takes_signal(context);
	     left -= SETTLING) {
		if (left <= 0 || has_ended(context))
			return -1;
		fd = connect_within(context, SETTLING);
	}
	if (fd >= 0)
		return fd;
	snprintf(trigger, sizeof(trigger), ".attach_pid%d", context->jvm.inner_pid);

	CLEANUP(file_close) int made = open(trigger, O_WRONLY | O_CREAT | O_EXCL, 0600);

	if (made < 0)
		return -1;
	if (!kill(context->request.pid, SIGQUIT))
		fd = connect_within(context, SIGNAL_TIMEOUT);
	unlink(trigger);
	return fd;
}

static bool reaches_agent(const struct attach_context *context)
{
	CLEANUP(file_close) int fd = openat(context->jvm.root_fd, context->agent + 1, O_PATH);
	struct stat own, seen;

	return !fstat(fd, &seen) && !fstat(context->agent_fd, &own) && file_is_same(&own, &seen) &&
	       !faccessat(context->jvm.root_fd, context->agent + 1, R_OK, 0);
}

static bool copy_agent(const struct attach_context *context, const char *name)
{
	CLEANUP(file_close) int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0500);
	ssize_t sent = -1;

	while (fd >= 0 && (sent = sendfile(fd, context->agent_fd, NULL, INT_MAX)) > 0)
		;
	if (sent && fd >= 0)
		unlink(name);
	return !sent;
}

static bool is_young(const struct attach_context *context)
{
	clockid_t clock;

	return context->request.started && !clock_getcpuclockid(context->request.pid, &clock) &&
	       clock_now(clock) < YOUNG_JVM_NANOSECONDS;
}

/* The answer is the command's result on a line, and then the agent's: "0" or "return code: 0". */
static enum outcome load(const struct attach_context *context, int fd, const char *path)
{
	char options[32] = "", message[PATH_MAX + 64], answer[256] = "";
	size_t got = 0;

	if (context->request.stops)
		strcpy(options, "stop");
	else if (is_young(context))
		snprintf(options, sizeof(options), "since=%" PRIu64, context->request.started);

	int size = snprintf(message, sizeof(message), "1%cload%c%s%ctrue%c%s", 0, 0, path, 0, 0, options) + 1;

	if (send(fd, message, size, MSG_NOSIGNAL) == size)
		for (ssize_t more; (more = read(fd, answer + got, sizeof(answer) - 1 - got)) > 0;)
			got += more;
	if (!got)
		return JVM_ENDED;
	return !strcmp(answer, "0\n0\n") || !strcmp(answer, "0\nreturn code: 0\n") ? ATTACHED : REFUSED;
}

static bool become_its_user(const struct proc_status *status)
{
	if (status->uid == geteuid() && status->gid == getegid())
		return true;
	setgroups(0, NULL);
	return !setresgid(status->gid, status->gid, status->gid) &&
	       !setresuid(status->uid, status->uid, status->uid);
}

static enum outcome run_attach(const struct attach_context *context)
{
	char copy[64];

	if (!become_its_user(&context->status))
		return NOT_ALLOWED;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (fchdir(context->jvm.tmp_fd))
		return has_ended(context) ? JVM_ENDED : NO_LISTENER;

	int fd = context->request.listens
			 ? connect_within(context, context->request.stops ? 0 : ATTACH_TIMEOUT)
			 : wake_and_connect(context);

	if (fd < 0)
		return has_ended(context) ? JVM_ENDED : NO_LISTENER;
	if (reaches_agent(context))
		return load(context, fd, context->agent);
	/* By this name a later attach finds the copy that is loaded already. */
	snprintf(copy, sizeof(copy), "/tmp/.%d-" AGENT_NAME, context->jvm.inner_pid);
	unlink(path_last_part(copy));
	if (!copy_agent(context, path_last_part(copy)))
		return NO_PLACE_FOR_AGENT;

	enum outcome outcome = load(context, fd, copy);

	unlink(path_last_part(copy));
	return outcome;
}

/* Returns whether it added a note. */
static bool note_outcome(int32_t pid, enum outcome outcome, struct notes *notes)
{
	static const char *const reasons[OUTCOME_COUNT] = {
		[NOT_ALLOWED] = "it runs as another user; run sonde as that user or as root",
		[NO_LISTENER] = "it does not listen; give it a /tmp that it can write, and no "
				"-XX:+DisableAttachMechanism",
		[NO_PLACE_FOR_AGENT] =
			"it cannot reach the agent, and its /tmp takes no copy; free some space there",
		[REFUSED] = "it refused the agent; it needs sonde's architecture and C library, a /tmp "
			    "without noexec, and no -XX:-EnableDynamicAgentLoading",
	};

	if (outcome >= OUTCOME_COUNT || !reasons[outcome])
		return false;
	notes_add(notes, "cannot attach to the JVM %d, so its methods have no names: %s", pid,
		  reasons[outcome]);
	return true;
}

static struct error *fork_worker(struct attacher *attacher, const struct attach_context *context,
				 struct notes *notes)
{
	TRY_ALLOC(vector_reserve(&attacher->jobs, attacher->jobs.count + 1));

	pid_t worker = fork();

	if (!worker)
		_exit(run_attach(context));
	if (worker < 0)
		notes_add_error(notes,
				error_system(errno, "cannot attach to the JVM %d", context->request.pid));
	else
		attacher->jobs.items[attacher->jobs.count++] =
			(struct attach_job){ worker, context->request };
	return NULL;
}

static bool forbids_attaching(int32_t pid)
{
	CLEANUP(launch_free) struct launch launch;

	launch_read(&launch, pid);
	return launch_disables_attach(&launch);
}

struct error *attacher_start(struct attacher *attacher, struct attach_request request, struct notes *notes)
{
	struct attach_context context = { request };
	struct error *error = NULL;

	context.agent_fd = attach_open_agent(context.agent);
	if (context.agent_fd < 0) {
		attacher->has_complained = true;
		notes_add(notes, "Java methods have no names, since " AGENT_NAME
				 " is neither beside sonde nor in its "
				 "directory for libraries; build and install sonde with a JDK present");
		return NULL;
	}
	jit_process_open(&context.jvm, request.pid, NULL);
	if (forbids_attaching(request.pid)) {
		attacher->has_complained = true;
		notes_add(notes,
			  "the JVM %d has -XX:+DisableAttachMechanism, so its methods have no names; "
			  "start it without that, or with -agentpath:%s",
			  request.pid, context.agent);
	} else if (context.jvm.proc_fd >= 0 && proc_read_status(request.pid, &context.status)) {
		error = fork_worker(attacher, &context, notes);
	}
	jit_process_close(&context.jvm);
	file_close(&context.agent_fd);
	return error;
}

void attacher_collect(struct attacher *attacher, int milliseconds, struct notes *notes)
{
	for (;; milliseconds -= STEP) {
		for (size_t i = attacher->jobs.count; i--;) {
			struct attach_job *job = &attacher->jobs.items[i];
			int status = 0;

			if (!waitpid(job->worker, &status, WNOHANG))
				continue;
			if (!job->request.stops)
				attacher->has_complained |= note_outcome(
					job->request.pid, WIFEXITED(status) ? WEXITSTATUS(status) : JVM_ENDED,
					notes);
			*job = attacher->jobs.items[--attacher->jobs.count];
		}
		if (!attacher->jobs.count || milliseconds <= 0)
			return;
		poll(NULL, 0, STEP);
	}
}

void attacher_free(struct attacher *attacher)
{
	vector_for_each(job, &attacher->jobs) {
		kill(job->worker, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(job->worker, NULL, 0));
	}
	vector_free(&attacher->jobs);
}
