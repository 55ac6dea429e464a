/*
 * What a recording says about itself: its events, the machine, the clock and the binaries' identities.
 * A file has most of it in its header and trailer; a pipe sends it as records, so it grows while reading.
 * Whatever the recording does not say is 0 or NULL. Pointers last as long as the metadata.
 */
#pragma once

#include "arch/arch.h"
#include "base/interner.h"
#include "base/notes.h"
#include "format/chunk.h"
#include "format/kept_kernel.h"
#include "format/physical.h"
#include "format/record.h"

struct feature_section {
	const uint8_t *bytes; /* NULL if the recording lacks the feature */
	size_t size;
};

struct path_build_id {
	struct build_id id;
	bool conflicting; /* the recording gives this path several ids */
};

/* Has no padding, so it can be a key. */
struct inode_key {
	uint32_t major, minor;
	uint64_t inode, generation;
};

typedef VECTOR(struct file_identity_chunk) file_identities;

struct metadata {
	const char *path; /* for messages */
	bool swapped;
	bool pipe_mode;
	bool old_magic;
	bool has_trailer; /* the header promises feature sections behind the data */
	uint32_t unwound_copy_size; /* 0 unless the recorder unwound stacks; see CHUNK_UNWOUND_STACKS */
	struct copy_limit_chunk copy_limit;
	struct run_times_chunk run_times;
	bool has_unsampled_time; /* and a CHUNK_WARNING says why */
	struct perf_file_section data;
	uint64_t modified; /* the file's mtime in nanoseconds */

	VECTOR(struct event *) events;
	MAP(uint32_t) event_of_id;

	struct feature_section features[PERF_FEATURE_BITS];
	uint32_t unknown_features;
	const char *hostname, *os_release, *tool_version, *arch_name, *cpu_description, *cpu_id;
	enum arch arch;
	uint32_t cpus_available, cpus_online;
	uint64_t memory_kb;
	VECTOR(const char *) command_line;
	uint64_t first_sample_time, last_sample_time;
	uint64_t reference_wall_time, reference_clock_time; /* one instant on both clocks, in nanoseconds */

	MAP(struct path_build_id) build_ids; /* by path, without its NUL */
	MAP(file_identities) identities; /* by struct inode_key */
	MAP(const char *) cgroup_paths; /* by id */
	struct kept_kernel kernel;
	struct physical_pages physical_pages;
	struct archive *archive; /* that the recording came in, or NULL; the reader owns it */
	struct arena arena;
};

/* Adds an event whose ids are the 64-bit numbers in `ids`. */
MUST_USE struct error *metadata_add_event(struct metadata *metadata, struct cursor attr, struct cursor ids);

/* Keeps a copy of a feature section and takes from it what it knows. A damaged one is a note. */
MUST_USE struct error *metadata_add_feature(struct metadata *metadata, uint64_t feature,
					    struct cursor section, struct notes *notes);

/* Updates the metadata from a record that a tool wrote or that names a cgroup, if that record describes the
 * recording. */
MUST_USE struct error *metadata_add_record(struct metadata *metadata, const struct record *record,
					   struct notes *notes);

/* A build-id record, from the stream or the feature. `has_pid` is false in the oldest files. */
MUST_USE struct error *metadata_add_build_id(struct metadata *metadata, const struct record *record,
					     bool has_pid);

void metadata_free(struct metadata *metadata);

static inline struct cursor metadata_feature(const struct metadata *metadata, enum perf_feature feature)
{
	return cursor_over(metadata->features[feature].bytes, metadata->features[feature].size,
			   metadata->swapped);
}

/* Fails if there are none. Those of a pipe are records like any other, so the reader cannot miss them. */
MUST_USE struct error *metadata_check_events(const struct metadata *metadata);

/* Hygon's CPUs are of AMD's design. */
static inline bool metadata_has_amd_cpu(const struct metadata *metadata)
{
	const char *vendor = metadata->cpu_id ? metadata->cpu_id : metadata->cpu_description;

	return vendor && (strstr(vendor, "AMD") || strstr(vendor, "Hygon"));
}

/* In bytes, or 0. */
static inline uint32_t metadata_cache_line_size(const struct metadata *metadata)
{
	struct cursor section = metadata_feature(metadata, FEATURE_CLN_SIZE);

	return cursor_u32(&section);
}

/* Reads a feature's string: a 32-bit size, then text padded with NULs. */
const char *feature_string(struct cursor *section);

/*
 * NULL for an id that no event has. Records that a tool synthesized have id 0, which means the first event.
 */
struct event *metadata_event_of_id(const struct metadata *metadata, uint64_t id);

/* NULL if the recording has no id for that path. */
const struct path_build_id *metadata_build_id(const struct metadata *metadata, const char *path);

/* NULL if the recording does not name the cgroup. */
const char *metadata_cgroup_path(const struct metadata *metadata, uint64_t id);

/* What sonde's recorder saw at that offset of that inode at that time, or NULL. */
const struct file_identity_chunk *
metadata_file_identity(const struct metadata *metadata, struct inode_key key, uint64_t offset, uint64_t time);

/* The time on the recording's clock as wall-clock nanoseconds, or 0 if the recording does not relate them. */
uint64_t metadata_wall_time(const struct metadata *metadata, uint64_t time);

/* Whether any event samples these fields. */
static inline bool metadata_samples(const struct metadata *metadata, uint64_t fields)
{
	vector_for_each(event, &metadata->events)
		if (event_samples(*event, fields))
			return true;
	return false;
}

/* Whether all records carry a time. If not, only their order in the file is known. */
static inline bool metadata_is_timed(const struct metadata *metadata)
{
	return metadata->events.count && metadata->events.items[0]->stamp_time_word > 0;
}

/* The word of a record that a `struct event` points to, if the record is long enough to have it. */
static inline bool record_peek(const struct record *record, int sample_word, int stamp_word, uint64_t *value)
{
	int word = record->type == PERF_RECORD_SAMPLE ? sample_word : stamp_word;
	int at = record->type == PERF_RECORD_SAMPLE ? RECORD_HEADER_SIZE + 8 * word : record->size - 8 * word;

	if (word < 0 || at < RECORD_HEADER_SIZE || at + 8 > record->size)
		return false;
	*value = load_u64(record->bytes + at, record->swapped);
	return true;
}

/* The event that a record belongs to. NULL for a tool's record, and for a sample with an unknown id. */
static inline const struct event *metadata_event_of(const struct metadata *metadata,
						    const struct record *record)
{
	if (UNLIKELY(record->type >= RECORD_FIRST_USER_TYPE || !metadata->events.count))
		return NULL;

	const struct event *first = metadata->events.items[0];
	uint64_t id;

	/* Events with different layouts all keep their id in the same place. */
	if (metadata->events.count == 1 ||
	    !record_peek(record, first->sample_id_word, first->stamp_id_word, &id))
		return first;

	const struct event *event = metadata_event_of_id(metadata, id);

	return event || record->type == PERF_RECORD_SAMPLE ? event : first;
}

/* Sets `*time` and returns true if the record has one. `event` is from metadata_event_of(). */
static inline bool record_time(const struct record *record, const struct event *event, uint64_t *time)
{
	return event && record_peek(record, event->sample_time_word, event->stamp_time_word, time);
}
