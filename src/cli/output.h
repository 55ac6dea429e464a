/*
 * A report that goes to the file named with -o, or for "-" to standard output. A regular file is replaced in
 * one step, so that it is the earlier report or the new one, whatever fails.
 */
#pragma once

#include "base/stream.h"

/* Before the work: refuses what output_save() would. `command` is as for overwrite_check(). */
MUST_USE struct error *output_check(const char *path, char *const *command);

/* Whether the path is free, or a regular file under a name of its own. Anything else is written as it is. */
bool output_is_replaceable(const char *path);

/* `write` may be called a second time, if the file turns out not to be replaceable. */
struct output_source {
	struct error *(*write)(void *context, struct stream *stream);
	void *context;
	stream_packer *pack; /* or NULL */
};

MUST_USE struct error *output_stream(const char *path, const struct output_source *source);

/* The same for contents that are at hand. */
MUST_USE struct error *output_save(const char *path, struct buffer *contents);
