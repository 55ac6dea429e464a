/*
 * One record of a recording, still in the writer's byte order, and decoders for the sideband records, which
 * describe tasks and mappings. A decoder returns false if the record is too short for its kind. Strings point
 * into the record.
 */
#pragma once

#include "base/build_id.h"
#include "format/event.h"

enum {
	RECORD_HEADER_SIZE = sizeof(struct perf_event_header)
};

struct record {
	const uint8_t *bytes; /* from the header on */
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	bool swapped;
};

/* `bytes` holds at least a header. */
static inline struct record record_at(const uint8_t *bytes, bool swapped)
{
	return (struct record){ bytes, load_u32(bytes, swapped), load_u16(bytes + 4, swapped),
				load_u16(bytes + 6, swapped), swapped };
}

/* Steps `*record`, which starts zeroed, to the next of the whole records in `bytes`. */
static inline bool records_next(const void *bytes, size_t size, struct record *record)
{
	const uint8_t *next = record->bytes ? record->bytes + record->size : bytes;

	if (next >= (const uint8_t *)bytes + size)
		return false;
	*record = record_at(next, false);
	return true;
}

/* Takes the next record from untrusted bytes. False at their end; a damaged one also fails the cursor. */
MUST_USE bool cursor_record(struct cursor *cursor, struct record *record);

static inline struct cursor record_body(const struct record *record)
{
	return cursor_over(record->bytes + RECORD_HEADER_SIZE, record->size - RECORD_HEADER_SIZE,
			   record->swapped);
}

/* PERF_RECORD_MISC_KERNEL, _USER and so on. */
static inline uint8_t record_mode(const struct record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* perf's name, such as "MMAP2", or NULL for a type that this build does not know. */
const char *record_type_name(uint32_t type);

/* Who, when and where: the sample_id that ends the kernel's records other than samples. */
struct sample_id {
	/* the PERF_SAMPLE_ bits of what is there; the rest is 0, or -1 for pid, tid and cpu */
	uint64_t fields;
	int32_t pid, tid, cpu;
	uint64_t time, id, stream_id;
};

/* `event` may be NULL. */
struct sample_id record_read_stamp(const struct record *record, const struct event *event);

/* MMAP and MMAP2. */
/* What the kernel's name for a mapping says of it. */
enum mapping_kind {
	MAPPING_OTHER, /* a file, or the kernel's own, such as the vdso */
	MAPPING_ANONYMOUS,
	MAPPING_HEAP,
	MAPPING_STACK,
	MAPPING_SHARED_ANONYMOUS,
	MAPPING_SEGMENT /* System V */
};

enum mapping_kind mapping_kind_of(const char *path);

struct mmap_record {
	int32_t pid, tid;
	uint64_t address, length, offset;
	const char *path;
	bool executable;
	bool has_protection; /* MMAP2 */
	uint32_t protection, flags;
	bool has_inode; /* MMAP2 without a build-id */
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id;
};

struct comm_record {
	int32_t pid, tid;
	const char *comm;
	bool exec;
};

/* FORK and EXIT. */
struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

struct ksymbol_record {
	uint64_t address;
	uint32_t length;
	uint16_t kind, flags;
	const char *name;
};

/* LOST and LOST_SAMPLES; only the first has an id. */
struct lost_record {
	uint64_t id, count;
};

/* A HEADER_BUILD_ID record, or an entry of the build-id feature. */
struct build_id_record {
	int32_t pid;
	struct build_id id;
	const char *path;
};

MUST_USE bool record_read_mmap(const struct record *record, struct mmap_record *mmap);
MUST_USE bool record_read_comm(const struct record *record, struct comm_record *comm);
MUST_USE bool record_read_task(const struct record *record, struct task_record *task);
MUST_USE bool record_read_ksymbol(const struct record *record, struct ksymbol_record *ksymbol);
MUST_USE bool record_read_lost(const struct record *record, struct lost_record *lost);
/* `has_pid` is false in the oldest files. */
MUST_USE bool record_read_build_id(const struct record *record, bool has_pid, struct build_id_record *entry);
