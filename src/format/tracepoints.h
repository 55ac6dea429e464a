/*
 * The payloads of tracepoint samples, as named values and as the kernel would print them.
 *
 * libtraceevent parses the descriptions and prints the text. It trusts both the description and the payload,
 * and a recording deserves no such trust. So descriptions are parsed in a child process first, values are
 * read here through a cursor, and the library prints only formats that were checked to be safe.
 */
#pragma once

#include "base/buffer.h"
#include "format/metadata.h"
#include "format/sample.h"

struct tracepoint_field {
	const char *name;
	uint32_t offset, size;
	uint8_t item_size; /* 1, 2, 4 or 8 */
	bool is_signed, is_pointer, is_text, is_array;
	bool is_dynamic, is_relative; /* the field only says where its bytes are */
	bool is_common; /* all tracepoints have it */
};

struct tracepoint {
	VECTOR(struct tracepoint_field) fields;
	bool swapped;
	struct tep_event *printable; /* or NULL */
	u32_vector counts; /* the fields that printing takes for the length of something */
};

struct tracepoints;

/* Takes in the tracepoints among the recording's events. No other thread may be running. */
MUST_USE struct error *tracepoints_create(const struct metadata *metadata, struct notes *notes,
					  struct tracepoints **tracepoints);

/* Accepts NULL. */
void tracepoints_destroy(struct tracepoints *tracepoints);

/* NULL for an event that is no tracepoint, or that the recording does not describe. */
const struct tracepoint *tracepoints_find(const struct tracepoints *tracepoints, const struct event *event);

/* The bytes of a field, without the NUL of a text. Has `overrun` set if the payload lacks them. */
struct cursor tracepoint_bytes(const struct tracepoint *tracepoint, const struct tracepoint_field *field,
			       struct sample_bytes payload);

/* Takes the next item from those bytes, sign-extended if the field is signed. */
uint64_t tracepoint_number(const struct tracepoint_field *field, struct cursor *bytes);

/* Appends those bytes as harmless text, or as numbers with commas between them. */
void tracepoint_plain_value(const struct tracepoint_field *field, struct cursor bytes, struct buffer *out);

/* Appends "name=value" for each field. */
void tracepoint_plain_text(const struct tracepoint *tracepoint, struct sample_bytes payload,
			   struct buffer *out);

/* Names the kernel function at `*address` and sets that to its start, or returns NULL. */
struct kernel_namer {
	const char *(*name)(void *context, uint64_t *address);
	void *context;
};

/* Appends one line's worth of harmless text. Safe from any thread, but calls take turns. */
void tracepoint_text(struct tracepoints *tracepoints, const struct tracepoint *tracepoint,
		     struct sample_bytes payload, struct kernel_namer namer, struct buffer *out);
