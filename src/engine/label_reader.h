/* Reads the labels of a worker's samples, and numbers each distinct set of values without taking a lock. */
#pragma once

#include "engine/engine.h"

/* Zeroed, it is ready. */
struct label_reader {
	struct dictionary own; /* only its label sets and texts are used */
	VECTOR(struct label_value) values;
	uint32_t last; /* the number of `values`, if there are any */
	struct buffer scratch;
};

/*
 * Returns the reader's own number for the values, or NO_ID without memory. The labels about accesses stay
 * unknown.
 */
MUST_USE uint32_t label_reader_read(struct label_reader *reader, const struct label_list *labels,
				    struct label_input input);

/* Adds the sets, of `count` values each, to `dictionary`. `numbers` gets those that they have there. */
MUST_USE struct error *label_reader_publish(struct label_reader *reader, size_t count,
					    struct dictionary *dictionary, u32_vector *numbers);

/* Leaves it ready. */
void label_reader_free(struct label_reader *reader);

/* The recording's tracepoints, for the labels that read them. Zeroed, it is ready. */
struct label_tracepoints {
	struct tracepoints *all; /* the owner destroys it */
	const uint8_t *description;
	size_t event_count;
	bool is_checked;
};

/* Takes in what the recording has described by now. With `checks`, runs the labels' checks, once. */
MUST_USE struct error *label_tracepoints_update(struct label_tracepoints *tracepoints,
						const struct label_list *labels, struct engine *engine,
						bool checks);
