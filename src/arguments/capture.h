/*
 * The memory and vector registers behind one hit. The recorder reads a value from the stopped thread, and
 * each byte that it needs is logged. The analysis reads the same value with the same code, from that log. So
 * a recording has no more of the target's memory than is shown.
 */
#pragma once

#include "base/buffer.h"
#include "base/remote_memory.h"
#include "format/capture.h"

struct capture_source {
	struct remote_memory memory;
	bool (*vector)(void *context, uint32_t number, uint64_t *value);
	void *context;
};

/* Zeroed, it stands for a thread that was not stopped. */
struct capture {
	const uint8_t *bytes; /* as in format/capture.h; or NULL */
	size_t size;

	/* Only while recording. */
	const struct capture_source *source;
	struct buffer *log;
	size_t room;
};

struct capture capture_of_sample(const struct sample *sample);

/* Starts `log` anew. It will hold at most `room` bytes. */
struct capture capture_begin(const struct capture_source *source, struct buffer *log, size_t room);

/* Returns so many bytes, which last until the next call; or NULL. `size` is at most CAPTURE_MAX_STRING. */
const uint8_t *capture_bytes(struct capture *capture, uint64_t address, size_t size);

/* Likewise up to a NUL. Sets `*length`, to `max` + 1 if the string is longer than `max`. */
const uint8_t *capture_string(struct capture *capture, uint64_t address, size_t max, size_t *length);

/* Suits struct location_frame. */
bool capture_vector(void *capture, uint32_t number, uint64_t *value);
