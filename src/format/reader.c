#include "format/reader.h"

#include <inttypes.h>

#include "base/file.h"
#include "format/archive.h"
#include "format/header.h"
#include "format/inflater.h"
#include "format/input.h"
#include "format/parts.h"

enum {
	MAX_TRACING_DATA_SIZE = 256 << 20
};

struct reader {
	struct input input;
	struct inflater inflater;
	bool inflating;
	bool part_ended;
	struct record_origin origin; /* of the last record from the input */
	uint64_t payload; /* bytes that follow that record, and that its size leaves out */
	bool payload_is_tracing_data;
	struct parts parts;
	struct notes *notes;
	struct metadata metadata;
};

/* A recording in file mode has its build-ids at the end, so one that is piped in must be stored first. */
static struct error *spool(struct reader *reader)
{
	CLEANUP(file_close) int fd = -1;
	struct input *input = &reader->input;

	TRY(file_open_temporary(&fd));
	while (input->available) {
		TRY(file_write(fd, "a temporary file", input->next, input->available));
		input_consume(input, input->available);
		TRY(input_fill(input, 1));
	}

	int pipe_fd = reader->parts.files.items[0].fd;

	reader->parts.files.items[0].fd = fd;
	fd = pipe_fd;
	return NULL;
}

static struct error *look_at_start(struct reader *reader)
{
	const struct part *first = &reader->parts.files.items[0];

	TRY(input_start(&reader->input, first->name, first->fd, 0, UINT64_MAX));
	TRY(input_fill(&reader->input, PERF_PIPE_HEADER_SIZE));
	if (reader->input.available && reader->input.next[0] != 'P')
		return input_fill(&reader->input, ARCHIVE_FRAME_HEADER_SIZE + sizeof(ARCHIVE_SIGNATURE_NAME));
	return NULL;
}

static struct error *enter_archive(struct reader *reader)
{
	struct parts *parts = &reader->parts;

	if (!reader->input.seekable)
		TRY(spool(reader));
	TRY(archive_open(parts->files.items[0].fd, parts->name, &reader->metadata.archive));
	TRY(parts_unpack(parts, reader->metadata.archive));
	return look_at_start(reader);
}

static struct error *start(struct reader *reader, struct reader_source source)
{
	struct metadata *metadata = &reader->metadata;
	struct input *input = &reader->input;
	struct stat status;
	uint64_t data_end;

	TRY(parts_open(&reader->parts, source.path, source.fd, reader->notes));
	metadata->path = reader->parts.name;
	TRY(look_at_start(reader));
	if (archive_has_signature(input->next, input->available))
		TRY(enter_archive(reader));

	const struct part *first = &reader->parts.files.items[0];

	if (input->seekable && !fstat(first->fd, &status))
		metadata->modified = file_modified(&status);
	TRY(header_identify(metadata, input->next, input->available));
	if (metadata->pipe_mode) {
		input_consume(input, PERF_PIPE_HEADER_SIZE);
		return NULL;
	}
	if (!input->seekable)
		TRY(spool(reader));
	TRY(header_read(metadata, first->fd, reader->notes, &data_end));
	if (metadata->features[FEATURE_DIR_FORMAT].bytes && reader->parts.files.count == 1)
		notes_add(reader->notes,
			  "%s is only the header of a `perf record --threads` recording; give -i its "
			  "directory, with the data.N files in it",
			  first->name);
	return input_start(input, first->name, first->fd, metadata->data.offset, data_end);
}

struct error *reader_open(const char *path, struct notes *notes, struct reader **reader)
{
	return reader_open_source((struct reader_source){ path }, notes, reader);
}

struct error *reader_open_source(struct reader_source source, struct notes *notes, struct reader **reader)
{
	*reader = calloc(1, sizeof(**reader));
	TRY_ALLOC(*reader);
	(*reader)->notes = notes;

	struct error *error = start(*reader, source);

	if (error) {
		reader_close(*reader);
		*reader = NULL;
	}
	return error;
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	parts_close(&reader->parts);
	input_free(&reader->input);
	inflater_free(&reader->inflater);
	archive_close(reader->metadata.archive);
	metadata_free(&reader->metadata);
	free(reader);
}

static void end_at_damage(struct reader *reader, uint64_t offset, const char *cause)
{
	notes_add(reader->notes,
		  "%s: at offset %#" PRIx64 " (%" PRIu64 "): %s; everything before it was read",
		  reader->input.name, offset, offset, cause);
	reader->part_ended = true;
}

static struct error *pass_payload(struct reader *reader)
{
	CLEANUP(buffer_free) struct buffer kept = { 0 };
	bool keep = reader->payload_is_tracing_data && reader->payload <= MAX_TRACING_DATA_SIZE;
	struct input *input = &reader->input;

	while (reader->payload) {
		TRY(input_fill(input, 1));

		size_t size = min_u64(input->available, reader->payload);

		if (!size) {
			end_at_damage(reader, reader->origin.offset,
				      "the data ends inside a record's payload");
			reader->payload = 0;
			return NULL;
		}
		if (keep)
			buffer_append(&kept, input->next, size);
		input_consume(input, size);
		reader->payload -= size;
	}
	TRY_ALLOC(!kept.failed);
	if (!keep)
		return NULL;
	return metadata_add_feature(&reader->metadata, FEATURE_TRACING_DATA,
				    cursor_over(kept.bytes, kept.size, reader->metadata.swapped),
				    reader->notes);
}

static bool may_describe_recording(const struct record *record)
{
	return record->type >= RECORD_FIRST_USER_TYPE || record->type == PERF_RECORD_CGROUP;
}

/* An event that cannot be taken in ends the reading, or its samples would pass for another's. */
static struct error *take_metadata(struct reader *reader, const struct record *record)
{
	struct error *error = metadata_add_record(&reader->metadata, record, reader->notes);

	if (!error || error->kind != ERROR_FORMAT || !reader->metadata.events.count)
		return error;
	error_destroy(error);
	end_at_damage(reader, reader->origin.offset, "an event's description is damaged, or one too many");
	reader->inflating = false;
	return NULL;
}

static struct error *take_tool_record(struct reader *reader, const struct record *record)
{
	struct cursor body = record_body(record);

	switch (record->type) {
	case RECORD_HEADER_TRACING_DATA:
	case RECORD_AUXTRACE:
		reader->payload_is_tracing_data = record->type == RECORD_HEADER_TRACING_DATA;
		reader->payload = reader->payload_is_tracing_data ? cursor_u32(&body) : cursor_u64(&body);
		return NULL;
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		reader->inflating = true;
		return inflater_feed(&reader->inflater, record);
	case RECORD_HEADER_FEATURE:
		/* Only sonde puts these into a file, and it ends every file with a trailer. */
		if (!reader->metadata.pipe_mode && !reader->metadata.has_trailer)
			header_note_unfinished(&reader->metadata, reader->notes);
		return take_metadata(reader, record);
	default:
		return take_metadata(reader, record);
	}
}

static void end_of_input(struct reader *reader)
{
	const struct input *input = &reader->input;

	if (input->available)
		end_at_damage(reader, input->offset,
			      "the data ends in the middle of a record, so it is cut short or damaged");
	else if (input->end != UINT64_MAX && input->offset < input->end)
		end_at_damage(reader, input->offset,
			      "the file is cut short: it ends before its header says it does");
	else if (inflater_holds_part_of_a_record(&reader->inflater))
		end_at_damage(reader, reader->origin.offset,
			      "the compressed data ends in the middle of a record");
	reader->part_ended = true;
}

/* Leaves `record` without bytes if the part has ended. */
static struct error *next_from_input(struct reader *reader, struct record *record)
{
	struct input *input = &reader->input;
	bool swapped = reader->metadata.swapped;

	record->bytes = NULL;
	TRY(input_fill(input, RECORD_HEADER_SIZE));

	size_t size = RECORD_HEADER_SIZE;

	if (input->available >= size) {
		size = record_at(input->next, swapped).size;
		if (size < RECORD_HEADER_SIZE) {
			end_at_damage(reader, input->offset,
				      "a record is damaged: it is smaller than its own header");
			return NULL;
		}
		TRY(input_fill(input, size));
	}
	if (input->available < size) {
		end_of_input(reader);
		return NULL;
	}
	*record = record_at(input->next, swapped);
	reader->origin.offset = input->offset;
	reader->origin.rereadable = input->seekable;
	reader->origin.was_compressed = false;
	input_consume(input, size);
	return may_describe_recording(record) ? take_tool_record(reader, record) : NULL;
}

static struct error *next_from_inflater(struct reader *reader, struct record *record)
{
	struct error *error = inflater_next(&reader->inflater, record);

	if (error && error->kind != ERROR_FORMAT)
		return error;
	if (error) {
		end_at_damage(reader, reader->origin.offset, error->message);
		error_destroy(error);
		record->bytes = NULL;
	}
	reader->origin.rereadable = false;
	reader->origin.was_compressed = true;
	reader->inflating = record->bytes;
	if (record->bytes && may_describe_recording(record))
		return take_metadata(reader, record);
	return NULL;
}

static struct error *next_part(struct reader *reader)
{
	const struct part *part = &reader->parts.files.items[++reader->origin.part];

	inflater_free(&reader->inflater);
	reader->part_ended = false;
	return input_start(&reader->input, part->name, part->fd, 0, UINT64_MAX);
}

struct error *reader_next(struct reader *reader, struct record *record, struct record_origin *origin)
{
	for (record->bytes = NULL; !record->bytes;) {
		if (reader->inflating)
			TRY(next_from_inflater(reader, record));
		else if (reader->payload)
			TRY(pass_payload(reader));
		else if (!reader->part_ended)
			TRY(next_from_input(reader, record));
		else if (reader->origin.part + 1 < reader->parts.files.count)
			TRY(next_part(reader));
		else
			break;
	}
	*origin = reader->origin;
	return NULL;
}

const uint8_t *reader_bytes_at_hand(const struct reader *reader, size_t *size)
{
	*size = reader->inflating || reader->payload || reader->part_ended ? 0 : reader->input.available;
	return reader->input.next;
}

void reader_pass(struct reader *reader, size_t size)
{
	input_consume(&reader->input, size);
}

const struct metadata *reader_metadata(const struct reader *reader)
{
	return &reader->metadata;
}

bool reader_is_live(const struct reader *reader)
{
	return !reader->input.seekable;
}

bool reader_would_wait(const struct reader *reader)
{
	return !reader->inflating && input_would_wait(&reader->input);
}

bool reader_has_parts(const struct reader *reader)
{
	return reader->parts.files.count > 1;
}

uint32_t reader_part_count(const struct reader *reader)
{
	return reader->parts.files.count;
}

int reader_part_fd(const struct reader *reader, uint32_t part)
{
	return reader->parts.files.items[part].fd;
}

const char *reader_part_name(const struct reader *reader, uint32_t part)
{
	return reader->parts.files.items[part].name;
}
