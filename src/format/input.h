/*
 * A bounded window onto a file or pipe. Files are read rather than mapped, since mapped pages count as
 * memory and a file can shrink under a mapping.
 */
#pragma once

#include "base/error.h"

/* Room for the largest record, and small enough to stay in the CPU's cache. */
enum {
	INPUT_WINDOW_SIZE = 256 * 1024
};

struct input {
	const char *name;
	int fd; /* not owned */
	bool seekable;
	uint64_t offset; /* of `next` */
	uint64_t end; /* nothing is read from here on */
	uint8_t *window;
	const uint8_t *next;
	size_t available; /* at `next` */
};

/* Points a zeroed or used input at a range of a file. A pipe is taken to stand at `offset`. */
MUST_USE struct error *input_start(struct input *input, const char *name, int fd, uint64_t offset,
				   uint64_t end);

/* Reads until `wanted` bytes are available or the input ends. `wanted` is at most the window's size. */
MUST_USE struct error *input_fill(struct input *input, size_t wanted);

/* `size` is at most what is available. */
static inline void input_consume(struct input *input, size_t size)
{
	input->next += size;
	input->available -= size;
	input->offset += size;
}

/* Whether reading on would have to wait for a writer. */
bool input_would_wait(const struct input *input);

void input_free(struct input *input);
