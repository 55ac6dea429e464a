/*
 * A label is something that a profile keeps about each sample besides its event, thread and stack: its CPU, a
 * field of its tracepoint, the recording that it is from. Only the labels that were asked for are read.
 */
#pragma once

#include "base/buffer.h"
#include "format/metadata.h"
#include "format/sample.h"
#include "profile/data.h"

struct engine;
struct tracepoints;
struct kernel_namer;
struct timeline;
struct wall_piece;

/* Has no padding, so that it can be interned. */
struct label_value {
	uint64_t is_known;
	uint64_t number;
	const char *text; /* or NULL */
	uint64_t detail;
	const char *scope; /* only for a label about accesses; see query/columns/memory.h */
};

struct label_input {
	const struct metadata *metadata;
	const struct sample *sample;
	const struct sample_branch *branch; /* NULL unless the profile counts branches */
	uint32_t recording; /* its place among those that are added up */
	uint64_t time_quantum;
	struct tracepoints *tracepoints; /* NULL unless a label `reads_tracepoints` */
	const struct kernel_namer *namer;
	bool raw_trace; /* fields as they are, and not as the kernel prints them */
	struct buffer *scratch; /* empty; may hold the value's text */
	const struct data_access *access; /* in place of `sample`, for a label that has `identify` */
	const struct engine *engine; /* that reads `sample`, or NULL */
	const struct timeline *timeline;
	uint64_t moment; /* the sample's */
	const struct wall_piece *piece; /* that `sample` was cut down to, or NULL; see engine/wall_pieces.h */
};

/* How finely a sample that stands for several waits is cut. */
enum wait_cut {
	CUT_NO_WAITS,
	CUT_BY_WAKER,
	CUT_EACH_WAIT
};

/* Has no padding. */
struct label_key {
	uint64_t owner, place;
};

struct label {
	/* Runs on several threads at once. */
	struct label_value (*read)(const struct label *label, const struct label_input *input);
	/* May be NULL. Refuses a recording in whose tracepoints there is nothing to read. */
	struct error *(*check)(const struct label *label, const struct metadata *metadata,
			       const struct tracepoints *tracepoints);
	bool reads_tracepoints;
	enum wait_cut cuts_waits;

	/*
	 * Only for a label about the sample's access to data, which is known once the recording has ended. It
	 * tells values apart without the access's names, and `read` then runs once for each key.
	 */
	struct label_key (*identify)(const struct label *label, const struct label_input *input);
	bool needs_origins; /* which only a recording of --heap has */
	bool is_by_address; /* its keys tell apart more than areas, variables, fields and pages of files */
};

enum {
	MAX_LABELS = 48
};

struct label_list {
	const struct label *items[MAX_LABELS];
	size_t count;
};

static inline struct label_value label_number(uint64_t number)
{
	return (struct label_value){ true, number };
}

/* Returns the label's place in the list, or NO_ID. */
static inline uint32_t label_list_find(const struct label_list *labels, const struct label *label)
{
	for (size_t i = 0; i < labels->count; i++)
		if (labels->items[i] == label)
			return i;
	return NO_ID;
}
