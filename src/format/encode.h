/* The records that a recorder synthesizes, appended to a buffer in this machine's byte order. */
#pragma once

#include "format/chunk.h"
#include "format/writer.h"

/* What ends each record of a kernel type. `sample_type` says which of the fields are written. */
struct record_stamp {
	uint64_t sample_type;
	int32_t pid, tid;
	uint64_t time, id;
	uint32_t cpu;
};

static inline void encode_u32(struct buffer *out, uint32_t value)
{
	buffer_append(out, &value, sizeof(value));
}

static inline void encode_u64(struct buffer *out, uint64_t value)
{
	buffer_append(out, &value, sizeof(value));
}

void encode_attr(struct buffer *out, const struct perf_event_attr *attr);

/* Opens a record and returns where it starts. */
size_t encode_begin(struct buffer *out, uint32_t type, uint16_t misc);

/* Pads the record and fills in its size. One that the 16-bit size cannot describe is removed again. */
void encode_end(struct buffer *out, size_t start);

void encode_comm(struct buffer *out, const char *name, const struct record_stamp *stamp);
void encode_kernel_mmap(struct buffer *out, const char *name, uint64_t start, uint64_t size, uint64_t offset,
			const struct record_stamp *stamp);

/* An MMAP2 record that carries the build-id. */
void encode_module_mmap(struct buffer *out, const char *name, uint64_t start, uint64_t size,
			const struct build_id *id, const struct record_stamp *stamp);

/* A BPF function that is there; or any kernel code that has gone. */
struct kernel_symbol {
	const char *name;
	uint64_t start;
	uint32_t size;
	bool is_gone;
};

void encode_ksymbol(struct buffer *out, const struct kernel_symbol *symbol, const struct record_stamp *stamp);

struct user_mapping {
	uint64_t start, size, offset, inode;
	uint32_t major, minor, protection, flags;
	const char *path;
	uint64_t generation; /* of the inode; 0 if it is not known, as from /proc */
};

void encode_user_mmap(struct buffer *out, const struct user_mapping *mapping,
		      const struct record_stamp *stamp);

/* A FORK record for the stamp's thread, marked so that readers do not copy the parent's mappings. */
void encode_existing_task(struct buffer *out, uint32_t parent_pid, const struct record_stamp *stamp);

void encode_namespaces(struct buffer *out, const struct perf_ns_link_info links[NR_NAMESPACES],
		       const struct record_stamp *stamp);
void encode_cgroup(struct buffer *out, uint64_t id, const char *path, const struct record_stamp *stamp);

/* The count of the stamp's thread and descriptor, for an event outside a group's format. Its times are 0. */
void encode_read(struct buffer *out, uint64_t read_format, uint64_t value, const struct record_stamp *stamp);

void encode_lost_samples(struct buffer *out, uint64_t count, const struct record_stamp *stamp);

/* Serves both in the stream and as an entry of the build-id feature. */
void encode_build_id(struct buffer *out, const char *path, const struct build_id *id, bool is_kernel);

/* Opens a chunk whose `size` bytes of contents the caller appends, before encode_end(). */
size_t encode_chunk_begin(struct buffer *out, enum chunk_kind kind, uint16_t version, uint32_t size);

void encode_chunk(struct buffer *out, enum chunk_kind kind, uint16_t version, const void *contents,
		  uint32_t size);

/* A string as feature sections hold it. Appends nothing for NULL. */
void encode_feature_text(struct buffer *out, const char *text);
