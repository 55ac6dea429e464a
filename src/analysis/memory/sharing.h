/*
 * Cache lines that tasks fight over, as plain data for any view.
 *
 * A line counts if two tasks use it in overlapping time and one of them writes; analysis/memory/overlap.h
 * says what that means for samples. Only the accesses of those times are listed, so the writes that filled a
 * table do not make its later readers contend. An access is truly shared if it has a byte in common with one
 * that it conflicts with, unless those are rare beside the rivals' work on bytes of their own. A line's
 * verdict is that of most of its accesses.
 *
 * Where the instruction is not known, an access counts as one byte. Lines with too few samples are judged
 * together with the others of their object.
 */
#pragma once

#include "analysis/memory/access_frames.h"
#include "analysis/memory/overlap.h"

enum {
	MIN_LINE_SIZE = 32,
	MAX_LINE_SIZE = 128
};

static inline bool is_line_size(uint64_t size)
{
	return size >= MIN_LINE_SIZE && size <= MAX_LINE_SIZE && !(size & (size - 1));
}

struct sharing_options {
	unsigned line_size; /* see is_line_size(); or 0 for what the recording says, else the usual */
	bool by_physical; /* shared memory goes by its physical address, where that is known */
};

struct sharing_counts {
	uint64_t samples;
	uint64_t truly_shared;
	uint64_t hitm, remote_hitm; /* the first includes the second */
	struct latency latency;
};

/* One thread on some bytes of a line, from one place in the source. */
struct line_access {
	int32_t pid, tid;
	const char *comm; /* or NULL */
	const struct frame *frame; /* with lines; see frame_own_location() */
	uint64_t address, physical; /* in that process; `physical` may be 0 */
	uint8_t offset; /* in the line */
	uint8_t size; /* 0 if it is not known; it may reach into the next line */
	uint8_t flags; /* enum access_flags */
	const char *field, *type; /* or NULL */
	const struct allocation *allocation; /* or NULL */
	const struct accessor *accessor; /* one of those that it stands for */
	struct sharing_counts counts;
};

/* The part of a variable or field that lies in a line. */
struct line_field {
	const char *name, *type; /* `type` may be NULL */
	uint8_t offset, size;
};

struct contended_line {
	bool is_true_sharing;
	struct sharing_counts counts;
	const struct data_area *area; /* as the first of its users saw it */
	uint64_t address, physical; /* likewise; `physical` may be 0 */
	uint64_t offset; /* in the area's object */
	int32_t node; /* or -1 */
	const char *variable; /* the one with the most samples, or NULL */
	const char *data_type; /* outside the globals, the struct with the most; or NULL */
	const struct allocation *allocation; /* of the busiest access that has one; or NULL */
	const struct line_access *untyped; /* the busiest that lacks a field for a known reason, or NULL */
	uint32_t threads, processes;
	const char *advice; /* a sentence or two */
	struct nearness nearness;

	const struct line_access *accesses; /* by offset, then by thread */
	size_t access_count;
	const struct line_field *fields; /* by offset */
	size_t field_count;
};

struct sharing {
	unsigned line_size;
	VECTOR(struct contended_line) lines; /* by HITMs and then by samples, worst first */
	size_t undecided; /* other lines, whose samples are too few to tell contention from taking turns */
	size_t on_one_cpu; /* and those whose tasks took turns on one CPU */
	struct arena arena;
};

/* `sharing` starts zeroed, is to be freed also after an error, and points into `accesses`. */
MUST_USE struct error *sharing_find(struct accesses *accesses, const struct sharing_options *options,
				    struct sharing *sharing);

/* Suits CLEANUP. */
void sharing_free(struct sharing *sharing);
