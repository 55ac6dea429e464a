/*
 * Every record of a recording, in the order in which it was written: from a file, a pipe, an archive, or
 * the directory that `perf record --threads` makes. A compressed record is followed by the records inside it.
 *
 * Only a missing or damaged header is an error. Damage further on ends the records, with a note that
 * gives its offset and cause.
 */
#pragma once

#include "format/metadata.h"

struct reader;

/* Where a record came from. */
struct record_origin {
	uint64_t offset; /* in its file; for a record that was compressed, that of the record around it */
	uint32_t part; /* which file of a directory; 0 otherwise */
	bool was_compressed;
	bool rereadable; /* the record's bytes lie at `offset` in reader_part_fd() */
};

/* `path` may be "-" for standard input. `notes` must outlive the reader. */
MUST_USE struct error *reader_open(const char *path, struct notes *notes, struct reader **reader);

struct reader_source {
	const char *path; /* with a descriptor, only for messages */
	int fd; /* if above 0, the file to read, whatever `path` leads to by now; it stays open */
};

MUST_USE struct error *reader_open_source(struct reader_source source, struct notes *notes,
					  struct reader **reader);

/* Accepts NULL. */
void reader_close(struct reader *reader);

/* For CLEANUP. */
static inline void reader_cleanup(struct reader **reader)
{
	reader_close(*reader);
}

/* Takes in each record that describes the recording as reader_next() passes it. */
const struct metadata *reader_metadata(const struct reader *reader);

/* The record lasts until the next call. At the end its `bytes` are NULL. */
MUST_USE struct error *reader_next(struct reader *reader, struct record *record,
				   struct record_origin *origin);

/*
 * A fast path that avoids a call for each record: the bytes that follow the last one, as far as they are in
 * memory. The caller may take whole records of the kernel's from their start, and must then pass them.
 */
const uint8_t *reader_bytes_at_hand(const struct reader *reader, size_t *size);
void reader_pass(struct reader *reader, size_t size);

/* Whether the recording comes through a pipe, so that its processes may still be running. */
bool reader_is_live(const struct reader *reader);

/* Whether reader_next() would have to wait for the recorder. */
bool reader_would_wait(const struct reader *reader);

/* Whether it has several files. Each is then in an order of its own, and round marks mean nothing. */
bool reader_has_parts(const struct reader *reader);

uint32_t reader_part_count(const struct reader *reader);
int reader_part_fd(const struct reader *reader, uint32_t part);
const char *reader_part_name(const struct reader *reader, uint32_t part);
