/* The identity of a binary: its GNU build-id note, cut to the 20 bytes that perf.data has room for. */
#pragma once

#include "base/common.h"

enum {
	BUILD_ID_MAX = 20,
	BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1
};

struct build_id {
	uint8_t bytes[BUILD_ID_MAX]; /* zero after `size` */
	uint8_t size; /* 0 if there is none */
};

struct build_id build_id_from(const void *bytes, size_t size);

/* False if either is missing. Old recordings pad short ids with zeros, so padding does not count. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Writes lower-case hex and returns `text`. */
char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);

/* Reads a whole string of hex digits, two for each byte. */
MUST_USE bool build_id_parse(const char *text, struct build_id *id);

/* Looks through a run of ELF notes, as in a PT_NOTE segment or /sys/kernel/notes. */
struct build_id build_id_in_notes(const void *notes, size_t size, bool swapped);
