/*
 * Loads the Java agent into a JVM, through the attach socket in its /tmp. An -agentpath that a JVM cannot
 * reach would stop it from starting, and a variable that held one would show on its standard error.
 *
 * A JVM without -XX:+StartAttachListener is woken by SIGQUIT. No signal is sent where the command line or the
 * environment disables attaching. An options file that does so is not seen, and that JVM prints its threads
 * once. If the JVM cannot reach the agent's file, a copy goes into its /tmp.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "record/jit_switches/protocol.h"

#define AGENT_NAME "libsonde-jvmti.so"

enum {
	/* These times are in milliseconds. */
	SIGNAL_TIMEOUT = 5000,
	/* A JVM catches the signal a little before it knows what to do with it. */
	SETTLING = 500,
	/*
	 * This is CPU time. A JVM frees no code so early, so what it reports has been there from the start.
	 */
	YOUNG_JVM_NANOSECONDS = 1000000000
};

#if SONDE_IS_STATIC
/* The single file carries the agent. It has no path then, so every JVM gets a copy. */
int attach_open_agent(char path[PATH_MAX])
{
	static const uint8_t bytes[] = {
#include "agent_library.h"
	};
	int fd = memfd_create(AGENT_NAME, MFD_CLOEXEC);

	*path = '\0';
	if (fd >= 0 && pwrite(fd, bytes, sizeof(bytes), 0) != sizeof(bytes))
		file_close(&fd);
	return fd;
}
#else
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
#endif

static int connect_within(const struct attach_context *context, int milliseconds)
{
	char name[32];

	snprintf(name, sizeof(name), ".java_pid%d", context->target.inner_pid);
	return attach_connect(context, name, milliseconds);
}

/* SIGQUIT ends a process that does not catch it, and a JVM has a thread for it only once it is ready. */
static bool takes_signal(const struct attach_context *context)
{
	CLEANUP(file_close) int fd = openat(context->target.proc_fd, "status", O_RDONLY);
	char text[4096] = "";
	const char *caught = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "\nSigCgt:") : NULL;

	return caught && (strtoull(caught + strlen("\nSigCgt:"), NULL, 16) >> (SIGQUIT - 1) & 1) &&
	       jit_process_threads(&context->target) > 1;
}

/* With the trigger file in its /tmp, a JVM takes SIGQUIT as a call to listen, and prints no thread dump. */
static int wake_and_connect(const struct attach_context *context)
{
	char trigger[32];
	int fd = connect_within(context, context->request.is_starting ? SETTLING : 0);

	for (int left = context->request.is_starting ? ATTACH_TIMEOUT : 0; fd < 0 && !takes_signal(context);
	     left -= SETTLING) {
		if (left <= 0 || attach_target_has_ended(context))
			return -1;
		fd = connect_within(context, SETTLING);
	}
	if (fd >= 0)
		return fd;
	snprintf(trigger, sizeof(trigger), ".attach_pid%d", context->target.inner_pid);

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
	CLEANUP(file_close) int fd = openat(context->target.root_fd, context->agent + 1, O_PATH);
	struct stat own, seen;

	return !fstat(fd, &seen) && !fstat(context->agent_fd, &own) && file_is_same(&own, &seen) &&
	       !faccessat(context->target.root_fd, context->agent + 1, R_OK, 0);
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
static enum attach_outcome load(const struct attach_context *context, int fd, const char *path)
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
		return OUTCOME_ENDED;
	return !strcmp(answer, "0\n0\n") || !strcmp(answer, "0\nreturn code: 0\n") ? OUTCOME_DONE
										   : OUTCOME_REFUSED;
}

static int reach_listener(const struct attach_context *context)
{
	if (fchdir(context->target.tmp_fd))
		return -1;
	if (context->request.stops)
		return connect_within(context, 0);
	if (context->request.is_starting && launch_mentions(&context->launch, "-XX:+StartAttachListener"))
		return connect_within(context, ATTACH_TIMEOUT);
	return wake_and_connect(context);
}

static enum attach_outcome run(const struct attach_context *context)
{
	int fd = reach_listener(context);
	char copy[64];

	if (fd < 0)
		return OUTCOME_NO_LISTENER;
	if (*context->agent && reaches_agent(context))
		return load(context, fd, context->agent);
	/* By this name a later attach finds the copy that is loaded already. */
	snprintf(copy, sizeof(copy), "/tmp/.%d-" AGENT_NAME, context->target.inner_pid);
	unlink(path_last_part(copy));
	if (!copy_agent(context, path_last_part(copy)))
		return OUTCOME_NO_PLACE;

	enum attach_outcome outcome = load(context, fd, copy);

	unlink(path_last_part(copy));
	return outcome;
}

/* A JVM that must not be attached to would answer the signal with a dump of its threads. */
static bool prepare(struct attach_context *context, struct notes *notes)
{
	context->agent_fd = attach_open_agent(context->agent);
	if (context->agent_fd < 0) {
		notes_add(notes,
			  "there is no Java agent, since " AGENT_NAME " is neither beside sonde nor in its "
			  "directory for libraries; build and install sonde with a JDK present");
		return false;
	}
	if (!launch_mentions(&context->launch, "-XX:+DisableAttachMechanism") ||
	    launch_mentions(&context->launch, "-XX:-DisableAttachMechanism"))
		return true;
	notes_add(
		notes,
		"the JVM %d has -XX:+DisableAttachMechanism, so it gets no agent; start it without that%s%s",
		context->request.pid, *context->agent ? ", or with -agentpath:" : "", context->agent);
	return false;
}

const struct attach_protocol hotspot_attach_protocol = {
	"so that JVM gets no agent",
	{
		[OUTCOME_NO_LISTENER] = "it does not listen; give it a /tmp that it can write, and no "
					"-XX:+DisableAttachMechanism",
		[OUTCOME_NO_PLACE] =
			"it cannot reach the agent, and its /tmp takes no copy; free some space there",
		[OUTCOME_REFUSED] =
			"it refused the agent; it needs sonde's architecture and C library, a /tmp "
			"without noexec, and no -XX:-EnableDynamicAgentLoading",
	},
	prepare,
	run,
};
