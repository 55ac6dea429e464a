/*
 * Writes out a recording record by record. Threads format the slices of a window side by side, and each
 * writes its own when the one before it is out, so that writing overlaps formatting.
 */
#pragma once

#include "analysis/annotation/source_files.h"
#include "engine/engine.h"
#include "view/script/fields.h"

enum time_base {
	TIME_AS_RECORDED,
	TIME_SINCE_START,
	TIME_SINCE_PREVIOUS
};

/* The records other than samples that the text shows. */
struct shown_records {
	bool mmaps, tasks, switches, lost, namespaces, cgroups, rounds, bpf, text_pokes;
};

struct script_options {
	bool jsonl;
	bool inlines;
	bool hide_stacks;
	uint32_t max_depth; /* or 0 */

	/* For text only. */
	struct script_fields fields;
	struct shown_records shown;
	enum time_base time_base;
	bool nanoseconds;
	bool full_paths;
	struct source_paths sources;
};

/* Makes the engine's one pass. */
MUST_USE struct error *script_write(struct engine *engine, const struct script_options *options, int fd);
