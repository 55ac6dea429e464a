/* What runtimes.c learns while recording, and ending.c acts on afterwards. */
#pragma once

#include "record/runtimes/attach.h"
#include "record/runtimes/cleanup.h"
#include "record/runtimes/switches.h"
#include "record/stages/stage.h"

enum {
	WAIT_FOR_ATTACH = 5000 /* milliseconds */
};

/* A runtime in a process. */
struct instance {
	enum runtime_kind kind;
	int32_t pid, inner_pid;
	uint64_t time;
	bool is_switched; /* by sonde */
	bool has_our_logs; /* V8's */
	bool owes_dump; /* a V8 that was asked for one */
	bool outlives; /* the recording */
	unsigned ours, found; /* the files that are sonde's doing, and those that were stored */
};

struct runtimes {
	struct stage base;
	const struct scope *scope;
	struct notes *notes;
	struct runtime_switches switches;
	struct attacher attacher;
	struct cleanup cleanup;
	struct processes *processes;
	struct jit_follower *follower;
	VECTOR(struct instance) instances;
	MAP(bool) attached; /* the pids of the JVMs that were attached to before the start */
	struct buffer seen; /* a list such as "Node.js (3 processes), Julia" */
};

static inline unsigned runtime_file_of(const struct followed_source *source)
{
	return source->is_dump ? RUNTIME_DUMP : RUNTIME_MAP;
}

/*
 * Returns the runtime that wrote a file, in the file's process or in one that it was forked from. A dump that
 * follows an exec is the new program's, and a runtime that writes no dump may host another JIT.
 */
struct instance *runtimes_writer_of(const struct runtimes *runtimes, const struct followed_source *source);

/* Gives the runtimes a moment to end, and stops the agent in the JVMs that run on. */
stage_op runtimes_release;

/* Removes the files that an ended segment holds whole. */
stage_op runtimes_clean_up;

/* Once the recording is safe, removes the runtimes' files and explains which code has no names. */
stage_op runtimes_conclude;
