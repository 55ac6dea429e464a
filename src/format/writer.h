/*
 * Writes perf.data from plain data, in this machine's byte order.
 *
 * A file is valid after every writer_commit(): its header then counts all records so far and promises no
 * features, which only writer_finish() adds behind the data. What a reader cannot do without (the clock, the
 * architecture, the kernel's release) therefore opens the stream as well. A pipe gets everything that way.
 */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "format/perf_abi.h"

/*
 * Attrs are written at this size whatever the system's headers say, since perf refuses larger than its own.
 */
#define WRITER_ATTR_SIZE 128

struct writer_event {
	const char *name;
	struct perf_event_attr attr;
	const uint64_t *ids;
	size_t id_count;
	bool is_member; /* of the group that the nearest earlier non-member leads */
};

/* Texts that are NULL are left out. */
struct writer_machine {
	const char *hostname, *os_release, *arch, *cpu_description;
	uint32_t cpus_available, cpus_online;
	uint64_t memory_kilobytes;
};

struct writer_clock {
	int32_t id;
	uint64_t resolution; /* all in nanoseconds */
	uint64_t time, wall_time; /* of one instant */
};

/* What is known when a recording starts. */
struct writer_header {
	const struct writer_event *events;
	size_t event_count;
	struct writer_machine machine;
	struct writer_clock clock;
	const char *version;
	const char *const *command_line; /* ends in NULL */
	/* Empty without tracepoints. The brief form, which may lack the kernel's strings, opens a file's
	 * stream. */
	struct buffer tracing_data, brief_tracing_data;
	const struct buffer *topology; /* the sections on nodes and PMUs, by feature; or NULL */
	int compression_level; /* zstd's, or 0 */
	bool drops_identifier; /* the one event's records come with PERF_SAMPLE_IDENTIFIER, and are stored
				  without */
};

/* What is known only at its end. */
struct writer_trailer {
	uint64_t first_sample_time, last_sample_time;
	const struct buffer *build_ids; /* records from encode_build_id() */
	const struct buffer *chunks; /* or NULL; see FEATURE_SONDE_CHUNKS */
};

struct writer_destination {
	int fd;
	const char *name; /* for messages */
	bool is_pipe; /* write the form that needs no seeking */
	/*
	 * Once this is readable, a non-blocking `fd` that accepts no data for two seconds times out. Or -1.
	 */
	int hurry_fd;
};

struct writer {
	struct writer_destination to;
	const struct writer_header *header;
	struct perf_file_header file_header; /* as of the last commit */
	struct buffer pending;
	struct buffer shortened; /* records without their identifiers, on their way to the deflater */
	struct deflater *deflater; /* or NULL */
	uint64_t written;
	bool broken;
};

/* Writes nothing yet. `header` must outlive the writer, which needs writer_free() even after an error. */
MUST_USE struct error *writer_start(struct writer *writer, struct writer_destination to,
				    const struct writer_header *header);

/* Takes whole records. */
MUST_USE struct error *writer_append(struct writer *writer, const void *records, size_t size);

MUST_USE struct error *writer_commit(struct writer *writer);

/* After a failed write this still leaves a valid file, with the whole records that were written. */
MUST_USE struct error *writer_finish(struct writer *writer, const struct writer_trailer *trailer);

void writer_free(struct writer *writer);
