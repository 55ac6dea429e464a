/* One jitdump or perf map, on disk or stored in the recording, and the changes that its records make. */
#pragma once

#include "format/perf_map.h"
#include "timeline/jit/line_tables.h"
#include "timeline/jit/sources.h"

struct jit_source {
	struct jit_sources *owner;
	uint32_t number;
	bool is_dump;
	bool is_observed; /* the recorder made this dump, which is stored and has no file */
	bool finished;
	int32_t pid;
	const char *recorded_path;
	const char *disk_path; /* the file that was read, if any */
	bool is_archived; /* that file is in the archive instead */
	const struct object *object; /* once the file is found */
	uint64_t born, since, inode, left_out; /* as in struct jit_source_chunk */

	/* A file on disk is of one space. A stored one goes by the times of its records. */
	struct space *space;

	struct jitdump_progress dump;
	enum dump_clock clock;
	uint64_t first_stamp, last_stamp;
	bool has_children; /* that write into it */
	struct jit_function announced; /* holds the unwind tables that the next load will take */
	struct jit_line_tables line_tables;
	struct perf_map_progress map;

	/* Of a stored source. */
	struct buffer unparsed;
	uint64_t written_by; /* the time of its latest piece */
	uint64_t last_due;
};

enum jit_change_kind {
	JIT_CHANGE_LOAD,
	JIT_CHANGE_MOVE, /* of the function at `old_address` */
	JIT_CHANGE_LINE, /* of a stored map; `function` is followed by its ambiguous copy */
	JIT_CHANGE_FOUND /* of a stored source; it has no function */
};

struct jit_change {
	struct jit_source *source;
	struct jit_function *function;
	uint64_t due;
	uint64_t order; /* in which they were read */
	uint64_t stamp, code_index, old_address;
	int32_t pid; /* of a forked child that wrote into its parent's dump, as it knows itself; or 0 */
	uint8_t kind;
	bool timed;
};

static inline bool jit_source_is_stored(const struct jit_source *source)
{
	return !source->space;
}

/* Adds a copy of `model` to its owner's list, and numbers it. */
MUST_USE struct error *jit_source_create(const struct jit_source *model, struct jit_source **source);

/* Queues the change. It sets `source` and `order`. */
MUST_USE struct error *jit_source_change(struct jit_source *source, struct jit_change change);

/* A jitdump_visitor. */
struct error *jit_source_take_record(void *source, const struct jitdump_record *record);

/* Takes an entry of a stored map. */
MUST_USE struct error *jit_source_take_line(struct jit_source *source, const struct jit_map_entry *entry,
					    const uint8_t *name, const uint8_t *code);

/* A perf_map_visitor, for a map on disk. */
struct error *jit_source_take_untimed_line(void *source, const struct perf_map_entry *entry);

void jit_source_free(struct jit_source *source);
