/* What attach.c needs from each runtime's protocol, and gives to it. */
#pragma once

#include "record/jit/process.h"
#include "record/jit_switches/attach.h"
#include "record/jit_switches/launch.h"
#include "record/system/proc.h"

/* These times are in milliseconds. */
enum {
	ATTACH_STEP = 2,
	ATTACH_TIMEOUT = 30000
};

/* The exit status of a job. */
enum attach_outcome {
	OUTCOME_DONE,
	OUTCOME_ENDED,
	OUTCOME_NOT_ALLOWED,
	OUTCOME_NO_LISTENER,
	OUTCOME_NO_PLACE,
	OUTCOME_REFUSED,
	OUTCOME_COUNT
};

/* All that a job needs. It is made before the fork, after which nothing is allocated. */
struct attach_context {
	struct attach_request request;
	struct jit_process target;
	struct proc_status status;
	uint64_t start_ticks;
	struct launch launch;
	char agent[PATH_MAX];
	int agent_fd; /* or -1 */
};

struct attach_protocol {
	const char *failure; /* completes "cannot attach to process PID, " */
	const char *reasons[OUTCOME_COUNT]; /* each with its cure */
	/* Before the fork. Returns false after a note. It may be NULL. */
	bool (*prepare)(struct attach_context *context, struct notes *notes);
	enum attach_outcome (*run)(const struct attach_context *context);
};

extern const struct attach_protocol hotspot_attach_protocol, dotnet_attach_protocol;

bool attach_target_has_ended(const struct attach_context *context);

/*
 * Tries for so long to connect to a socket in the working directory, and returns -1 if it cannot. A socket
 * that another process owns is refused.
 */
int attach_connect(const struct attach_context *context, const char *name, int milliseconds);
