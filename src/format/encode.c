#include "format/encode.h"

#include <sys/mman.h>

enum {
	HOST_PID = -1 /* the kernel's records belong to no process, and to no guest */
};

void encode_attr(struct buffer *out, const struct perf_event_attr *attr)
{
	struct perf_event_attr sized = *attr;
	size_t known = min_u64(sizeof(sized), WRITER_ATTR_SIZE);

	sized.size = WRITER_ATTR_SIZE;
	buffer_append(out, &sized, known);
	buffer_repeat(out, 0, (ptrdiff_t)(WRITER_ATTR_SIZE - known));
}

size_t encode_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { type, misc, 0 };
	size_t start = out->size;

	buffer_append(out, &header, sizeof(header));
	return start;
}

void encode_end(struct buffer *out, size_t start)
{
	size_t used = out->size - start;
	uint16_t size = align_up(used, 8);

	if (size < used) {
		out->size = start;
		return;
	}
	buffer_repeat(out, 0, (ptrdiff_t)(size - used));
	if (!out->failed)
		memcpy(out->bytes + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static void put_name(struct buffer *out, const char *name)
{
	size_t length = strlen(name);

	buffer_append(out, name, length);
	buffer_repeat(out, 0, (ptrdiff_t)(align_up(length + 1, 8) - length));
}

static void end_with_stamp(struct buffer *out, size_t start, const struct record_stamp *stamp)
{
	if (stamp->sample_type & PERF_SAMPLE_TID) {
		encode_u32(out, stamp->pid);
		encode_u32(out, stamp->tid);
	}
	if (stamp->sample_type & PERF_SAMPLE_TIME)
		encode_u64(out, stamp->time);
	if (stamp->sample_type & PERF_SAMPLE_ID)
		encode_u64(out, stamp->id);
	if (stamp->sample_type & PERF_SAMPLE_STREAM_ID)
		encode_u64(out, stamp->id);
	if (stamp->sample_type & PERF_SAMPLE_CPU) {
		encode_u32(out, stamp->cpu);
		encode_u32(out, 0);
	}
	if (stamp->sample_type & PERF_SAMPLE_IDENTIFIER)
		encode_u64(out, stamp->id);
	encode_end(out, start);
}

void encode_comm(struct buffer *out, const char *name, const struct record_stamp *stamp)
{
	size_t start = encode_begin(out, PERF_RECORD_COMM, 0);

	encode_u32(out, stamp->pid);
	encode_u32(out, stamp->tid);
	put_name(out, name);
	end_with_stamp(out, start, stamp);
}

void encode_kernel_mmap(struct buffer *out, const char *name, uint64_t start, uint64_t size, uint64_t offset,
			const struct record_stamp *stamp)
{
	size_t record = encode_begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	encode_u32(out, HOST_PID);
	encode_u32(out, 0);
	encode_u64(out, start);
	encode_u64(out, size);
	encode_u64(out, offset);
	put_name(out, name);
	end_with_stamp(out, record, stamp);
}

void encode_user_mmap(struct buffer *out, const struct user_mapping *mapping,
		      const struct record_stamp *stamp)
{
	uint16_t kind = mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA;
	size_t record = encode_begin(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | kind);

	encode_u32(out, stamp->pid);
	encode_u32(out, stamp->tid);
	encode_u64(out, mapping->start);
	encode_u64(out, mapping->size);
	encode_u64(out, mapping->offset);
	encode_u32(out, mapping->major);
	encode_u32(out, mapping->minor);
	encode_u64(out, mapping->inode);
	encode_u64(out, mapping->generation);
	encode_u32(out, mapping->protection);
	encode_u32(out, mapping->flags);
	put_name(out, mapping->path);
	end_with_stamp(out, record, stamp);
}

void encode_existing_task(struct buffer *out, uint32_t parent_pid, const struct record_stamp *stamp)
{
	size_t start = encode_begin(out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);

	encode_u32(out, stamp->pid);
	encode_u32(out, parent_pid);
	encode_u32(out, stamp->tid);
	encode_u32(out, parent_pid);
	encode_u64(out, stamp->time);
	end_with_stamp(out, start, stamp);
}

void encode_namespaces(struct buffer *out, const struct perf_ns_link_info links[NR_NAMESPACES],
		       const struct record_stamp *stamp)
{
	size_t start = encode_begin(out, PERF_RECORD_NAMESPACES, 0);

	encode_u32(out, stamp->pid);
	encode_u32(out, stamp->tid);
	encode_u64(out, NR_NAMESPACES);
	buffer_append(out, links, NR_NAMESPACES * sizeof(*links));
	end_with_stamp(out, start, stamp);
}

void encode_cgroup(struct buffer *out, uint64_t id, const char *path, const struct record_stamp *stamp)
{
	size_t start = encode_begin(out, PERF_RECORD_CGROUP, 0);

	encode_u64(out, id);
	put_name(out, path);
	end_with_stamp(out, start, stamp);
}

void encode_module_mmap(struct buffer *out, const char *name, uint64_t start, uint64_t size,
			const struct build_id *id, const struct record_stamp *stamp)
{
	size_t record = encode_begin(out, PERF_RECORD_MMAP2,
				     PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_MMAP_BUILD_ID);
	const uint8_t id_size[4] = { id->size };

	encode_u32(out, HOST_PID);
	encode_u32(out, 0);
	encode_u64(out, start);
	encode_u64(out, size);
	encode_u64(out, 0);
	buffer_append(out, id_size, sizeof(id_size));
	buffer_append(out, id->bytes, BUILD_ID_MAX);
	encode_u32(out, PROT_READ | PROT_EXEC);
	encode_u32(out, 0);
	put_name(out, name);
	end_with_stamp(out, record, stamp);
}

void encode_ksymbol(struct buffer *out, const struct kernel_symbol *symbol, const struct record_stamp *stamp)
{
	size_t record = encode_begin(out, PERF_RECORD_KSYMBOL, 0);
	const uint16_t kind_and_flags[] = { symbol->is_gone ? PERF_RECORD_KSYMBOL_TYPE_UNKNOWN
							    : PERF_RECORD_KSYMBOL_TYPE_BPF,
					    symbol->is_gone ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0 };

	encode_u64(out, symbol->start);
	encode_u32(out, symbol->size);
	buffer_append(out, kind_and_flags, sizeof(kind_and_flags));
	put_name(out, symbol->name);
	end_with_stamp(out, record, stamp);
}

void encode_read(struct buffer *out, uint64_t read_format, uint64_t value, const struct record_stamp *stamp)
{
	size_t start = encode_begin(out, PERF_RECORD_READ, 0);

	encode_u32(out, stamp->pid);
	encode_u32(out, stamp->tid);
	encode_u64(out, value);
	for (uint64_t field = PERF_FORMAT_TOTAL_TIME_ENABLED; field <= FORMAT_LOST; field <<= 1)
		if (read_format & field)
			encode_u64(out, field == PERF_FORMAT_ID ? stamp->id : 0);
	end_with_stamp(out, start, stamp);
}

void encode_lost_samples(struct buffer *out, uint64_t count, const struct record_stamp *stamp)
{
	size_t start = encode_begin(out, PERF_RECORD_LOST_SAMPLES, 0);

	encode_u64(out, count);
	end_with_stamp(out, start, stamp);
}

void encode_build_id(struct buffer *out, const char *path, const struct build_id *id, bool is_kernel)
{
	uint16_t mode = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start = encode_begin(out, RECORD_HEADER_BUILD_ID, mode | RECORD_MISC_BUILD_ID_SIZE);
	const uint8_t size[4] = { id->size };

	encode_u32(out, HOST_PID);
	buffer_append(out, id->bytes, BUILD_ID_MAX);
	buffer_append(out, size, sizeof(size));
	buffer_append(out, path, strlen(path) + 1);
	encode_end(out, start);
}

size_t encode_chunk_begin(struct buffer *out, enum chunk_kind kind, uint16_t version, uint32_t size)
{
	struct chunk_header header = { CHUNK_MAGIC, kind, version, size };
	size_t start = encode_begin(out, RECORD_FINISHED_INIT, 0);

	buffer_append(out, &header, sizeof(header));
	return start;
}

void encode_chunk(struct buffer *out, enum chunk_kind kind, uint16_t version, const void *contents,
		  uint32_t size)
{
	size_t start = encode_chunk_begin(out, kind, version, size);

	buffer_append(out, contents, size);
	encode_end(out, start);
}

void encode_feature_text(struct buffer *out, const char *text)
{
	enum {
		TEXT_ALIGNMENT = 64
	};

	if (!text)
		return;

	size_t length = strlen(text), padded = align_up(length + 1, TEXT_ALIGNMENT);

	encode_u32(out, padded);
	buffer_append(out, text, length);
	buffer_repeat(out, 0, (ptrdiff_t)(padded - length));
}
