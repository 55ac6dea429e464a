/* The start and the trailer of a perf.data file: magic, byte order, attrs and feature sections. */
#pragma once

#include "format/metadata.h"

/*
 * Looks at the first bytes of a recording, of which `size` are there, and sets the byte order and mode.
 * For anything else the error says what the file seems to be.
 */
MUST_USE struct error *header_identify(struct metadata *metadata, const uint8_t *bytes, size_t size);

/*
 * Reads the header, events and features of a recording in file mode. `*data_end` is where its records
 * should end, which lies beyond the end of a file that was cut.
 */
MUST_USE struct error *header_read(struct metadata *metadata, int fd, struct notes *notes,
				   uint64_t *data_end);

void header_note_unfinished(const struct metadata *metadata, struct notes *notes);
