/*
 * The stage that stores the jitdumps and perf maps of the recorded processes, as they are written.
 *
 *	sideband ─ follower ─────────────────────────────────── later stages
 *	              └ events ═ poller ─ processes, files ─ queue ═┘
 *
 * The follower only picks out the sideband that matters. All that can take time (opening, reading, packing)
 * is done by a thread that starts with the first process that has memory for generated code.
 */
#pragma once

#include "base/common.h"

struct jit_follower; /* the stage's state */

extern const struct stage_ops jit_stage;

/* A dump or map that was opened, and that the process wrote to. */
struct followed_source {
	int32_t pid;
	const char *path; /* as the process knows it */
	bool is_dump;
	uint64_t since; /* as in struct jit_source_chunk */
	bool stored_whole; /* its writers have ended, and the recording holds all that it does */
	uint64_t device, inode; /* as stat() gives them: the path may lead elsewhere from here, or by now */
};

/* Lists the sources of a segment, from the time that the stage is finished until it restarts. */
const struct followed_source *jit_follower_sources(const struct jit_follower *follower, size_t *count);
