/*
 * Has .NET 8 or later start or stop its map and dump, through its diagnostics socket. On starting, it lists
 * the methods that it already has. A connection carries one message and its answer, in little-endian order:
 *
 *	"DOTNET_IPC_V1" and a NUL | size of all (16 bits) | command set | command | 0 (16 bits) | payload
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/jit_switches/protocol.h"

enum {
	SET_PROCESS = 4,
	ENABLE_PERF_MAP = 5,
	DISABLE_PERF_MAP = 6,
	SET_SERVER = 0xff,
	SERVER_OK = 0,
	MAP_AND_DUMP = 1,
	DUMP_ONLY = 2,
	MAP_ONLY = 3,
	MAX_OLD_DUMPS = 32,
	STARTUP_STEP = 10 /* milliseconds */
};

struct message {
	char magic[14];
	uint16_t size;
	uint8_t set, command;
	uint16_t reserved;
	uint32_t payload; /* in the answer, an HRESULT */
};

/* What /proc/PID/maps shows. */
struct mapped {
	bool has_program; /* an assembly other than the runtime's first */
	size_t old_dumps;
};

static struct mapped read_maps(const struct attach_context *context)
{
	CLEANUP(file_close) int fd = openat(context->target.proc_fd, "maps", O_RDONLY);
	struct mapped mapped = { 0 };
	char text[2 * PATH_MAX];
	size_t kept = 0;

	for (ssize_t got; (got = read(fd, text + kept, sizeof(text) - 1 - kept)) > 0;) {
		char *rest = text, *line;

		text[kept + got] = '\0';
		for (line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n")) {
			line[path_length_undeleted(line)] = '\0';
			mapped.old_dumps += text_ends_with(line, ".dump");
			mapped.has_program |=
				(text_ends_with(line, ".dll") || text_ends_with(line, ".exe")) &&
				!text_ends_with(line, "/System.Private.CoreLib.dll");
		}
		kept = strlen(line);
		memmove(text, line, kept);
	}
	return mapped;
}

/* Only the dump names precompiled code. But .NET 8 never closes one, and must not run out of descriptors. */
static uint32_t files_to_ask_for(const struct attach_context *context, struct mapped mapped)
{
	if (mapped.old_dumps >= MAX_OLD_DUMPS)
		return MAP_ONLY;
	return launch_moves_dotnet_map(&context->launch) ? DUMP_ONLY : MAP_AND_DUMP;
}

static bool enter_its_temporary_directory(const struct attach_context *context)
{
	const char *path = launch_variable(&context->launch, "TMPDIR");

	if (!path || !*path)
		return !fchdir(context->target.tmp_fd);
	return !fchdir(context->target.proc_fd) && !chdir(*path == '/' ? "root" : "cwd") &&
	       (!path[strspn(path, "/")] || !chdir(path + strspn(path, "/")));
}

static int connect_to(const struct attach_context *context)
{
	char name[80];

	if (!enter_its_temporary_directory(context))
		return -1;
	snprintf(name, sizeof(name), "dotnet-diagnostic-%d-%llu-socket", context->target.inner_pid,
		 (unsigned long long)context->start_ticks);
	return attach_connect(context, name, 0);
}

static enum attach_outcome run(const struct attach_context *context)
{
	bool stops = context->request.stops;
	struct mapped mapped;

	/* The socket opens early, and a runtime that is asked before it has started up can crash. */
	for (int left = stops ? 0 : ATTACH_TIMEOUT; !(mapped = read_maps(context)).has_program;
	     left -= STARTUP_STEP) {
		if (left <= 0 || attach_target_has_ended(context))
			return OUTCOME_NO_LISTENER;
		poll(NULL, 0, STARTUP_STEP);
	}

	size_t size = stops ? offsetof(struct message, payload) : sizeof(struct message);
	struct message answer, message = { "DOTNET_IPC_V1", htole16(size), SET_PROCESS,
					   stops ? DISABLE_PERF_MAP : ENABLE_PERF_MAP,
					   .payload = htole32(files_to_ask_for(context, mapped)) };
	CLEANUP(file_close) int fd = connect_to(context);

	if (fd < 0 || send(fd, &message, size, MSG_NOSIGNAL) != (ssize_t)size ||
	    recv(fd, &answer, sizeof(answer), MSG_WAITALL) != sizeof(answer))
		return OUTCOME_NO_LISTENER;
	return answer.set == SET_SERVER && answer.command == SERVER_OK && !answer.payload ? OUTCOME_DONE
											  : OUTCOME_REFUSED;
}

const struct attach_protocol dotnet_attach_protocol = {
	"so its .NET methods have no names",
	{
		[OUTCOME_NO_LISTENER] =
			"its diagnostics socket is off; start it with DOTNET_PerfMapEnabled=1",
		[OUTCOME_REFUSED] =
			"it refused, as .NET 7 and earlier do; start it with DOTNET_PerfMapEnabled=1",
	},
	.run = run,
};
