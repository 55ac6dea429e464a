#include "record/jit_switches/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "record/jit_switches/protocol.h"

struct attach_job {
	pid_t worker;
	struct attach_request request;
};

static const struct attach_protocol *protocol_of(struct attach_request request)
{
	return request.compiler == JIT_HOTSPOT ? &hotspot_attach_protocol : &dotnet_attach_protocol;
}

bool attach_target_has_ended(const struct attach_context *context)
{
	char byte;

	/* A zombie has no root any more. */
	return readlinkat(context->target.proc_fd, "root", &byte, 1) < 0 && errno != EACCES &&
	       jit_process_threads(&context->target) <= 1;
}

static int try_to_connect(const struct attach_context *context, const char *name)
{
	struct sockaddr_un address = { AF_UNIX };
	struct timeval timeout = { ATTACH_TIMEOUT / 1000 };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", name);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != context->request.pid)
		file_close(&fd);
	return fd;
}

int attach_connect(const struct attach_context *context, const char *name, int milliseconds)
{
	int fd = try_to_connect(context, name);

	for (; fd < 0 && milliseconds > 0 && !attach_target_has_ended(context); milliseconds -= ATTACH_STEP) {
		poll(NULL, 0, ATTACH_STEP);
		fd = try_to_connect(context, name);
	}
	return fd;
}

static bool become_its_user(const struct proc_status *status)
{
	if (status->uid == geteuid() && status->gid == getegid())
		return true;
	setgroups(0, NULL);
	return !setresgid(status->gid, status->gid, status->gid) &&
	       !setresuid(status->uid, status->uid, status->uid);
}

static enum attach_outcome run_job(const struct attach_context *context)
{
	if (!become_its_user(&context->status))
		return OUTCOME_NOT_ALLOWED;
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	enum attach_outcome outcome = protocol_of(context->request)->run(context);

	return outcome && attach_target_has_ended(context) ? OUTCOME_ENDED : outcome;
}

static void take_outcome(struct attacher *attacher, struct attach_request request,
			 enum attach_outcome outcome, struct notes *notes)
{
	const struct attach_protocol *protocol = protocol_of(request);
	const char *reason = outcome == OUTCOME_NOT_ALLOWED
				     ? "it runs as another user; run sonde as that user or as root"
			     : outcome < OUTCOME_COUNT ? protocol->reasons[outcome]
						       : NULL;

	/* Without memory for the pid, there is one warning too many. */
	if (request.stops && outcome == OUTCOME_DONE && vector_push(&attacher->stopped, request.pid))
		return;
	if (request.stops || !reason)
		return;
	attacher->has_complained[request.compiler] = true;
	notes_add(notes, "cannot attach to process %d, %s: %s", request.pid, protocol->failure, reason);
}

static struct error *fork_worker(struct attacher *attacher, const struct attach_context *context,
				 struct notes *notes)
{
	TRY_ALLOC(vector_reserve(&attacher->jobs, attacher->jobs.count + 1));

	pid_t worker = fork();

	if (!worker)
		_exit(run_job(context));
	if (worker < 0)
		notes_add_error(notes,
				error_system(errno, "cannot attach to process %d", context->request.pid));
	else
		attacher->jobs.items[attacher->jobs.count++] =
			(struct attach_job){ worker, context->request };
	return NULL;
}

struct error *attacher_start(struct attacher *attacher, struct attach_request request, struct notes *notes)
{
	const struct attach_protocol *protocol = protocol_of(request);
	struct attach_context context = { request, .agent_fd = -1 };
	struct error *error = NULL;

	launch_read(&context.launch, request.pid);
	jit_process_open(&context.target, request.pid, NULL);
	context.start_ticks = jit_process_start_ticks(&context.target);
	if (protocol->prepare && !protocol->prepare(&context, notes))
		attacher->has_complained[request.compiler] = true;
	else if (context.target.proc_fd >= 0 && proc_read_status(request.pid, &context.status))
		error = fork_worker(attacher, &context, notes);
	jit_process_close(&context.target);
	launch_free(&context.launch);
	file_close(&context.agent_fd);
	return error;
}

void attacher_collect(struct attacher *attacher, int milliseconds, struct notes *notes)
{
	for (;; milliseconds -= ATTACH_STEP) {
		for (size_t i = attacher->jobs.count; i--;) {
			struct attach_job *job = &attacher->jobs.items[i];
			int status = 0;

			if (!waitpid(job->worker, &status, WNOHANG))
				continue;
			take_outcome(attacher, job->request,
				     WIFEXITED(status) ? WEXITSTATUS(status) : OUTCOME_ENDED, notes);
			*job = attacher->jobs.items[--attacher->jobs.count];
		}
		if (!attacher->jobs.count || milliseconds <= 0)
			return;
		poll(NULL, 0, ATTACH_STEP);
	}
}

void attacher_end_jobs(struct attacher *attacher)
{
	vector_for_each(job, &attacher->jobs) {
		kill(job->worker, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(job->worker, NULL, 0));
	}
	vector_free(&attacher->jobs);
}

void attacher_free(struct attacher *attacher)
{
	attacher_end_jobs(attacher);
	vector_free(&attacher->stopped);
}
