/*
 * What the numbers in a profile stand for: events, frames, thread names, hosts and label values. Several
 * profiles can share one dictionary, as the slices of a live view do. It only grows.
 */
#pragma once

#include "profile/frame.h"
#include "profile/label.h"
#include "unwind/end.h"

/* What the recordings say about themselves. Where they disagree or are silent, a text is NULL. */
struct recording_info {
	const char *path; /* for messages */
	const char *os_release, *cpu_description, *arch_name;
	const char *const *command_line; /* the recorder's */
	size_t command_line_count;
	uint64_t samples; /* before any filter */
	uint64_t wall_offset; /* added to a sample's time, it gives nanoseconds since 1970 */
	bool has_wall_clock; /* otherwise the offset is a guess from the file's time */
};

/* Zeroed, it is empty and ready. */
struct dictionary {
	struct recording_info info;
	VECTOR(const char *) recordings; /* their paths */
	VECTOR(struct event *) events;
	u64_vector lost; /* samples, by event */
	VECTOR(struct frame *) frames;
	struct interner comms;
	struct interner hosts; /* in the order of their first recordings */
	struct interner label_sets; /* arrays of struct label_value, in the order of a profile's `labels` */
	uint64_t stack_ends[UNWIND_END_COUNT]; /* samples by why their stack ends */
	struct interner areas; /* struct data_area, and the allocations that those point to */
	struct interner texts;
	struct arena arena;
};

/* Each of these copies its argument, and returns NULL or NO_ID without memory. */

/* Equal texts get equal pointers. */
MUST_USE const char *dictionary_add_text(struct dictionary *dictionary, const char *text);

/* Replaces `*text`, unless it is NULL, by the dictionary's own. Returns false without memory. */
MUST_USE bool dictionary_keep_text(struct dictionary *dictionary, const char **text);

/* With its area and its names. The copy's area has no `image`. */
MUST_USE const struct data_access *dictionary_add_access(struct dictionary *dictionary,
							 const struct data_access *access);

MUST_USE struct event *dictionary_add_event(struct dictionary *dictionary, const char *name,
					    const struct perf_event_attr *attr);

/* Sets the copy's id. What the frame points to is not copied. */
MUST_USE struct frame *dictionary_add_frame(struct dictionary *dictionary, const struct frame *frame);

/* Also replaces the texts of `values` by the dictionary's own. */
MUST_USE uint32_t dictionary_add_labels(struct dictionary *dictionary, struct label_value *values,
					size_t count);

void dictionary_free(struct dictionary *dictionary);
