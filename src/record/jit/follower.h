/*
 * Stores the jitdumps and perf maps of the recorded processes in the recording, as they are written.
 *
 *	drain ─ follower ─────────────────────────────────── next sink
 *	           └ news ═ poller ─ processes, files ─ queue ═┘
 *
 * The follower is a sink that passes everything on, and only picks out the records that matter. All that can
 * take time (opening, reading, packing) is done by a thread that starts with the first process that has
 * memory for generated code. Records that are made up for running processes must pass through it too.
 */
#pragma once

#include "base/notes.h"
#include "format/perf_abi.h"
#include "record/sink.h"

struct jit_follower;

/* A dump or map that was opened, and that the process wrote to. */
struct followed_source {
	int32_t pid;
	const char *path; /* as the process knows it */
	bool is_dump;
	bool stored_whole; /* its writers have ended, and the recording holds all that it does */
	uint64_t device, inode; /* as stat() gives them: the path may lead elsewhere from here, or by now */
};

/* `attr` is any of the events'. `command` is the process that was let run at the time `started`, or 0. */
MUST_USE struct error *jit_follower_create(const struct perf_event_attr *attr, int32_t command,
					   uint64_t started, struct record_sink next,
					   struct jit_follower **follower);

struct record_sink jit_follower_sink(struct jit_follower *follower);

/* Hands out each file once, when it is held open and needs its name no more. False if there is none. */
bool jit_follower_next_opened(struct jit_follower *follower, struct followed_source *source);

/* Stores the rest of every source. Runtimes write some of it only as they exit, so call it after that. */
MUST_USE struct error *jit_follower_finish(struct jit_follower *follower, struct notes *notes);

/* After jit_follower_finish(). The list lasts as long as the follower. */
const struct followed_source *jit_follower_sources(const struct jit_follower *follower, size_t *count);

/* Accepts NULL. */
void jit_follower_destroy(struct jit_follower *follower);
