/*
 * The jitdump format: a header, then records in which a runtime announces the code that it makes.
 * A dump may still be growing, so reading stops at the last whole record and can go on from there later.
 */
#pragma once

#include "base/cursor.h"
#include "base/notes.h"
#include "jit/dump_format.h"

struct jitdump_header {
	uint32_t version, elf_machine;
	int32_t pid;
	uint64_t time, flags;
	bool swapped;
};

/* What a record's type lacks is 0. Pointers last until the next record. */
struct jitdump_record {
	uint32_t type;
	uint64_t time;
	uint64_t offset; /* in the file */
	uint32_t record_size;

	/* LOAD and MOVE; DEBUG_INFO has the address too. */
	int32_t pid, tid;
	uint64_t address, size, code_index;
	uint64_t old_address;
	const char *name;

	/* LOAD: the code. DEBUG_INFO: the entries. UNWIND_INFO: the tables. */
	struct cursor payload;
	uint64_t payload_offset; /* in the file */
	uint64_t line_count;
	uint64_t eh_frame_header_size, mapped_size;
};

struct jitdump_line {
	uint64_t address;
	uint32_t line, discriminator;
	const char *file;
};

/* How far a dump has been read. Zeroed, it stands at the start. */
struct jitdump_progress {
	uint64_t offset;
	struct jitdump_header header; /* valid once `offset` is not 0 */
	bool torn; /* the file ends in part of a header or record */
	bool broken; /* it is no jitdump of a known version, and a note says so */
	bool in_junk; /* `offset` is not known to be the start of a record */
	bool reported_damage;
	uint64_t last_time;
};

typedef struct error *jitdump_visitor(void *context, const struct jitdump_record *record);

bool jitdump_has_magic(const void *bytes, size_t size);

/*
 * Calls `visit` for each whole record in `bytes`, which stand at `progress->offset`, and moves that on.
 * Damage is skipped up to the next valid load record: a forked child can flush its parent's buffer into the
 * file.
 */
MUST_USE struct error *jitdump_parse(struct cursor bytes, const char *path, struct jitdump_progress *progress,
				     struct notes *notes, jitdump_visitor *visit, void *context);

/* The same for the rest of a file. */
MUST_USE struct error *jitdump_read(int fd, const char *path, struct jitdump_progress *progress,
				    struct notes *notes, jitdump_visitor *visit, void *context);

/* Takes the next entry from a DEBUG_INFO record's payload; false if there is no whole one. */
MUST_USE bool jitdump_next_line(struct cursor *payload, struct jitdump_line *line);

/* Whether a function's code is all zeros, which stand for code that the writer did not have. */
static inline bool jitdump_is_blank(const void *code, size_t size)
{
	return size && !*(const char *)code && !memcmp(code, (const char *)code + 1, size - 1);
}
