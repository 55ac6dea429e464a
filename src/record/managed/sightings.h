/* What the user is told about the runtimes of a recording: which were seen, and why one was not read. */
#pragma once

#include "base/buffer.h"
#include "base/notes.h"
#include "runtime/runtime.h"

/* All processes with one version of a runtime, and the same note. */
struct sighting {
	const struct runtime *runtime;
	const char *title; /* "CPython 3.13" */
	const char *note; /* or "" */
	size_t processes;
	uint64_t samples; /* that the note is about */
	bool has_frames; /* they are read, so the note is only a caveat */
	bool is_noted; /* in this segment */
};

/* Zeroed, it is empty and ready. */
struct sightings {
	MAP(struct sighting *) all;
	struct sighting untold; /* takes the samples that no note is about */
	struct buffer summary;
};

/* `problem` and `caveat` are as in runtime/attach.h, and may be empty. Returns NULL without memory. */
MUST_USE struct sighting *sightings_add(struct sightings *sightings, const struct runtime *runtime,
					const char *version, const char *problem, const char *caveat);

struct stage;

/* Has the stage give each note that now concerns enough of the recording's samples. */
void sightings_note(struct sightings *sightings, bool is_last, struct stage *stage);

void sightings_restart(struct sightings *sightings);

/* Returns a list such as "CPython 3.13, Node.js 20 (3 processes)" with `more` after it, or NULL for none. */
const char *sightings_list(struct sightings *sightings, const char *more);

void sightings_free(struct sightings *sightings);
