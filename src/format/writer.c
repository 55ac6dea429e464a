#include "format/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/deflater.h"
#include "format/encode.h"
#include "format/writer_features.h"

enum {
	/* Copying a run of this size costs more than a system call of its own. */
	DIRECT_WRITE_SIZE = 64 << 10,
	MAX_PENDING = 1 << 20,
	/* A pipe has each event's ids in the one record that holds its attr. */
	MAX_PIPED_IDS = (PERF_MAX_RECORD_SIZE - WRITER_ATTR_SIZE) / sizeof(uint64_t) - 1,
	TIMEOUT_MILLISECONDS = 2000
};

static struct error *write_failure(struct writer *writer, int errnum)
{
	writer->broken = true;
	if (errnum == EAGAIN)
		return error_new(ERROR_UNAVAILABLE, "cannot write the end of %s: its reader takes no more",
				 writer->to.name);

	struct error *error = error_system(errnum, "cannot write %s", writer->to.name);

	if (errnum == ENOSPC || errnum == EDQUOT || errnum == EFBIG)
		return error_with_cure(
			error, "free some disk space, record onto another disk, or sample less often");
	return error;
}

static bool wait_for_room(const struct writer *writer)
{
	struct pollfd waits[] = { { writer->to.fd, POLLOUT }, { writer->to.hurry_fd, POLLIN } };

	return poll(waits, 2, -1) < 0 || poll(waits, 1, TIMEOUT_MILLISECONDS) != 0;
}

static struct error *write_at(struct writer *writer, const char *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = writer->to.is_pipe ? write(writer->to.fd, bytes + done, size - done)
						   : pwrite(writer->to.fd, bytes + done, size - done,
							    (off_t)(offset + done));

		if (count >= 0)
			done += count;
		else if (errno != EINTR && errno != EAGAIN)
			return write_failure(writer, errno);
		else if (errno == EAGAIN && !wait_for_room(writer))
			return write_failure(writer, EAGAIN);
	}
	return NULL;
}

static struct error *write_next(struct writer *writer, const void *bytes, size_t size)
{
	TRY(write_at(writer, bytes, size, writer->written));
	writer->written += size;
	return NULL;
}

static struct error *flush(struct writer *writer)
{
	size_t size = writer->pending.size;

	TRY_ALLOC(!writer->pending.failed);
	writer->pending.size = 0;
	return write_next(writer, writer->pending.bytes, size);
}

static struct error *write_file_header(struct writer *writer)
{
	return write_at(writer, (const char *)&writer->file_header, sizeof(writer->file_header), 0);
}

static void start_file(struct writer *writer)
{
	const struct writer_event *events = writer->header->events;
	size_t count = writer->header->event_count;
	struct perf_file_header *file = &writer->file_header;
	struct perf_file_section ids = { sizeof(*file), 0 };
	struct buffer *out = &writer->pending;

	*file = (struct perf_file_header){ PERF_MAGIC, sizeof(*file), WRITER_ATTR_SIZE + sizeof(ids) };
	buffer_repeat(out, 0, sizeof(*file));
	for (size_t i = 0; i < count; i++)
		buffer_append(out, events[i].ids, events[i].id_count * sizeof(uint64_t));
	file->attrs = (struct perf_file_section){ out->size, count * file->attr_size };
	for (size_t i = 0; i < count; i++) {
		ids = (struct perf_file_section){ ids.offset + ids.size,
						  events[i].id_count * sizeof(uint64_t) };
		writer_attr_encode(out, writer->header, &events[i]);
		buffer_append(out, &ids, sizeof(ids));
	}
	file->data.offset = out->size;
	/* So that the very first write leaves a recording, which readers take for an unfinished one. */
	if (!out->failed)
		memcpy(out->bytes, file, sizeof(*file));
}

static struct error *start_pipe(struct writer *writer)
{
	struct buffer *out = &writer->pending;

	encode_u64(out, PERF_MAGIC);
	encode_u64(out, PERF_PIPE_HEADER_SIZE);
	for (size_t i = 0; i < writer->header->event_count; i++) {
		const struct writer_event *event = &writer->header->events[i];
		size_t start = encode_begin(out, RECORD_HEADER_ATTR, 0);

		writer_attr_encode(out, writer->header, event);
		buffer_append(out, event->ids, min_u64(event->id_count, MAX_PIPED_IDS) * sizeof(uint64_t));
		encode_end(out, start);
		/* A recording of one event needs no ids. */
		if (event->id_count > MAX_PIPED_IDS && writer->header->event_count > 1)
			return error_with_cure(
				error_new(ERROR_UNAVAILABLE,
					  "a pipe cannot describe several events on so many threads"),
				"write to a file, or record one event");
	}
	return NULL;
}

static bool is_vital(enum perf_feature feature)
{
	return feature == FEATURE_ARCH || feature == FEATURE_OSRELEASE || feature == FEATURE_CLOCK_DATA ||
	       feature == FEATURE_COMPRESSED;
}

static void stream_feature(struct writer *writer, enum perf_feature feature)
{
	struct buffer *out = &writer->pending;
	size_t start = encode_begin(out, RECORD_HEADER_FEATURE, 0);

	encode_u64(out, feature);
	if (writer_feature_encode(out, feature, writer->header, NULL))
		encode_end(out, start);
	else
		out->size = start;
}

/* Otherwise only the trailer has them, and a name such as "offcpu-time" does not follow from the attr. */
static void stream_event_names(struct writer *writer)
{
	struct buffer *out = &writer->pending;

	for (size_t i = 0; i < writer->header->event_count; i++) {
		const struct writer_event *event = &writer->header->events[i];

		if (!event->id_count)
			continue;

		size_t start = encode_begin(out, RECORD_EVENT_UPDATE, 0);

		encode_u64(out, EVENT_UPDATE_NAME);
		encode_u64(out, event->ids[0]);
		buffer_append(out, event->name, strlen(event->name) + 1);
		encode_end(out, start);
	}
}

static void stream_tracing_data(struct writer *writer)
{
	const struct buffer *data = &writer->header->tracing_data;
	struct buffer *out = &writer->pending;
	size_t padded = align_up(data->size, sizeof(uint64_t)),
	       start = encode_begin(out, RECORD_HEADER_TRACING_DATA, 0);

	encode_u32(out, padded);
	encode_end(out, start);
	buffer_append(out, data->bytes, data->size);
	buffer_repeat(out, 0, (ptrdiff_t)(padded - data->size));
}

/* Data that is too long for a record is left to the trailer alone. */
static void keep_tracing_data(struct writer *writer)
{
	const struct buffer *data = &writer->header->brief_tracing_data;
	CLEANUP(buffer_free) struct buffer contents = { 0 };

	encode_u64(&contents, FEATURE_TRACING_DATA);
	buffer_append(&contents, data->bytes, data->size);
	if (!contents.failed)
		encode_chunk(&writer->pending, CHUNK_FEATURE, FEATURE_CHUNK_VERSION, contents.bytes,
			     contents.size);
}

struct error *writer_start(struct writer *writer, struct writer_destination to,
			   const struct writer_header *header)
{
	*writer = (struct writer){ .to = to, .header = header };
	if (to.is_pipe)
		TRY(start_pipe(writer));
	else
		start_file(writer);
	for (enum perf_feature feature = FEATURE_BUILD_ID; feature < FEATURE_KNOWN_END; feature++)
		if (to.is_pipe || is_vital(feature))
			stream_feature(writer, feature);
	stream_event_names(writer);
	if (header->tracing_data.size && to.is_pipe)
		stream_tracing_data(writer);
	else if (header->tracing_data.size)
		keep_tracing_data(writer);
	TRY_ALLOC(!writer->pending.failed);
	return header->compression_level ? deflater_create(header->compression_level, &writer->deflater)
					 : NULL;
}

/* The identifier is the first word of a sample, and the last of the kernel's other records. */
static void append_without_identifiers(struct buffer *out, const uint8_t *records, size_t size)
{
	char *start = buffer_reserve(out, size), *to = start;
	struct perf_event_header header;

	for (const uint8_t *end = records + size; start && records < end; to += header.size) {
		const uint8_t *from = records + sizeof(header);

		memcpy(&header, records, sizeof(header));
		records += header.size;
		from += header.type == PERF_RECORD_SAMPLE ? sizeof(uint64_t) : 0;
		header.size -= header.type < RECORD_HEADER_ATTR ? sizeof(uint64_t) : 0;
		memcpy(mempcpy(to, &header, sizeof(header)), from, header.size - sizeof(header));
	}
	out->size += to - start;
}

struct error *writer_append(struct writer *writer, const void *records, size_t size)
{
	if (writer->header->drops_identifier && size) {
		struct buffer *out = writer->deflater ? &writer->shortened : &writer->pending;

		writer->shortened.size = 0;
		append_without_identifiers(out, records, size);
		TRY_ALLOC(!out->failed);
		records = writer->shortened.bytes;
		size = writer->shortened.size;
	}
	if (writer->deflater) {
		TRY(deflater_take(writer->deflater, records, size, &writer->pending));
	} else if (size >= DIRECT_WRITE_SIZE) {
		TRY(flush(writer));
		return write_next(writer, records, size);
	} else {
		buffer_append(&writer->pending, records, size);
	}
	return writer->pending.size >= MAX_PENDING ? flush(writer) : NULL;
}

struct error *writer_commit(struct writer *writer)
{
	if (writer->deflater)
		TRY(deflater_flush(writer->deflater, &writer->pending));
	TRY(flush(writer));
	if (writer->to.is_pipe)
		return NULL;
	writer->file_header.data.size = writer->written - writer->file_header.data.offset;
	return write_file_header(writer);
}

static struct error *write_features(struct writer *writer, const struct writer_trailer *trailer)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	struct perf_file_section sections[FEATURE_KNOWN_END + 1];
	uint64_t bits = 0, own_bits = 0;
	size_t count = 0;

	for (enum perf_feature feature = FEATURE_TRACING_DATA; feature < FEATURE_KNOWN_END; feature++) {
		size_t start = contents.size;

		if (writer_feature_encode(&contents, feature, writer->header, trailer)) {
			sections[count++] = (struct perf_file_section){ start, contents.size - start };
			bits |= 1ULL << feature;
		}
	}
	if (trailer->chunks && trailer->chunks->size && !trailer->chunks->failed) {
		sections[count++] = (struct perf_file_section){ contents.size, trailer->chunks->size };
		buffer_append(&contents, trailer->chunks->bytes, trailer->chunks->size);
		own_bits = 1ULL << FEATURE_SONDE_CHUNKS % 64;
	}
	TRY_ALLOC(!contents.failed);
	for (size_t i = 0; i < count; i++)
		sections[i].offset += writer->written + count * sizeof(*sections);
	TRY(write_next(writer, sections, count * sizeof(*sections)));
	TRY(write_next(writer, contents.bytes, contents.size));
	writer->file_header.features[0] = bits;
	writer->file_header.features[FEATURE_SONDE_CHUNKS / 64] = own_bits;
	return write_file_header(writer);
}

/* Drops whatever lies behind the committed records. */
static struct error *cut_back(struct writer *writer)
{
	writer->written = writer->file_header.data.offset + writer->file_header.data.size;
	return ftruncate(writer->to.fd, (off_t)writer->written) ? write_failure(writer, errno) : NULL;
}

/* Commits the whole records that a failed write got onto the disk, which may be all that there are. */
static void salvage(struct writer *writer)
{
	struct perf_file_section *data = &writer->file_header.data, committed = *data;
	struct perf_event_header record;
	struct stat status;

	/* A compressed record can end in the middle of what it holds. */
	if (writer->deflater || fstat(writer->to.fd, &status))
		return;
	for (off_t at = (off_t)(data->offset + data->size);
	     pread(writer->to.fd, &record, sizeof(record), at) == sizeof(record) &&
	     record.size >= sizeof(record) && record.size <= status.st_size - at;
	     at += record.size)
		data->size += record.size;

	struct error *error = write_file_header(writer);

	if (error)
		*data = committed;
	error_destroy(error);
}

/* A network file system reports a failed write only when a descriptor is closed. */
static struct error *check_delivery(struct writer *writer)
{
	int copy = fcntl(writer->to.fd, F_DUPFD_CLOEXEC, 0);

	return copy >= 0 && close(copy) && errno != EINTR ? write_failure(writer, errno) : NULL;
}

struct error *writer_finish(struct writer *writer, const struct writer_trailer *trailer)
{
	struct error *error = writer->broken ? NULL : writer_commit(writer);

	if (writer->to.is_pipe || !writer->file_header.data.size)
		return error;
	if (error || writer->broken) {
		salvage(writer);
		error_destroy(cut_back(writer));
	}

	struct error *late = write_features(writer, trailer);

	if (!late)
		return error ? error : check_delivery(writer);
	error_destroy(cut_back(writer));
	error_destroy(error);
	return late;
}

void writer_free(struct writer *writer)
{
	deflater_destroy(writer->deflater);
	writer->deflater = NULL;
	buffer_free(&writer->pending);
	buffer_free(&writer->shortened);
}
