/* What stage.c learns while recording, and ending.c acts on afterwards. */
#pragma once

#include "record/jit_switches/attach.h"
#include "record/jit_switches/cleanup.h"
#include "record/jit_switches/variables.h"
#include "record/stages/stage.h"

enum {
	WAIT_FOR_ATTACH = 5000 /* milliseconds */
};

/* A JIT compiler in a process. Times are on the recording's clock. */
struct switched_jit {
	enum jit_compiler compiler;
	int32_t pid, inner_pid;
	uint32_t earlier; /* the one before it with that pid, counted from 1; or 0 */
	uint64_t began, replaced; /* by a fork or an exec; the second is UINT64_MAX until then */
	uint64_t last_mapped;
	bool is_ours; /* it writes its files because of sonde */
	bool is_users; /* or because the user asked for them */
	bool is_attached, was_named; /* the second by -p or -t */
	bool outlives; /* the recording */
	bool has_names; /* some file of it was stored */
};

struct jit_switches {
	struct stage base;
	struct jit_variables variables;
	struct attacher attacher;
	struct cleanup cleanup;
	struct jit_follower *follower;
	VECTOR(struct switched_jit) jits;
	MAP(uint32_t) latest; /* of those by pid, counted from 1 */
	MAP(unsigned) attached; /* before the start: by pid, a bit for each enum jit_compiler */
	uint64_t segment_start; /* 0 for the first */
	struct buffer seen; /* a list such as ".NET (3 processes), Julia" */
};

/* Gives the processes a moment to end, and switches off those that run on, where that can be done. */
stage_op jit_switches_release;

/* Removes the files that an ended segment holds whole. */
stage_op jit_switches_clean_up;

/* Once the recording is safe, removes the files and explains which code has no names. */
stage_op jit_switches_conclude;
