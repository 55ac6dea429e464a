/*
 * libsonde's side of sonde/sonde.h. The public structs are copies of the engine's, made as they are handed
 * out, so that the engine's own can change freely.
 */
#pragma once

#include "engine/sequence.h"
#include "sonde/sonde.h"

struct api_registers {
	struct sonde_registers shown;
	uint64_t values[64];
	const char *names[64];
};

/* The sample that was handed out last, and all that it points to. Zeroed, it is ready. */
struct api_sample {
	struct sonde_sample shown;
	struct sonde_frame frame;
	struct api_registers user_registers, interrupt_registers;
	VECTOR(struct sonde_frame) frames, branch_ends;
	VECTOR(struct sonde_branch) branches;
	VECTOR(struct sonde_counter) counters;
	VECTOR(const struct sonde_frame *) frame_list;
	VECTOR(const struct sonde_branch *) branch_list;
	VECTOR(const struct sonde_counter *) counter_list;
};

struct sonde_recording {
	const struct metadata *metadata;

	/* With SONDE_RAW there is a reader, and otherwise an engine with its sequence. */
	struct reader *reader;
	struct notes reader_notes;
	struct engine *engine;
	struct sequence *sequence;
	struct window window; /* the items that are not handed out yet */
	uint64_t moment; /* of the last one that was */
	bool ended, failed;

	struct sonde_metadata shown_metadata;
	VECTOR(struct sonde_event *) events;
	MAP(struct sonde_mapping *) mappings; /* by the address of the timeline's */
	struct sonde_record record;
	struct api_sample sample;
	struct arena arena;
};

static inline struct sonde_error *api_error(struct error *error)
{
	return (struct sonde_error *)error;
}

/* Makes room for the events that have become known. Due after anything was read. */
MUST_USE struct error *api_add_events(struct sonde_recording *recording);

/* NULL for NULL. */
const struct sonde_event *api_event(struct sonde_recording *recording, const struct event *event);

/* Looks in `space`, which may be NULL, and then in the kernel. */
MUST_USE struct error *api_mapping(struct sonde_recording *recording, const struct space *space,
				   uint64_t moment, struct runtime_address at,
				   const struct sonde_mapping **mapping);

/* Fills `recording->sample`. */
MUST_USE struct error *api_sample_fill(struct sonde_recording *recording, const struct item *item);

void api_sample_free(struct api_sample *sample);
