/*
 * Makes the state of several segments into that of one recording. Each segment numbers its functions and JIT
 * files from 0, and dates what it found at its start to the beginning of time.
 */
#include "format/managed.h"
#include "record/window/excerpt.h"

enum {
	PAYLOAD_AT = RECORD_HEADER_SIZE + sizeof(struct chunk_header)
};

/* The recorder made these records, so they are whole, and aligned for their fields. */
#define FIELDS(type, record) (*(const struct type *)((record)->bytes + PAYLOAD_AT))

int32_t restate_pid_of(const struct record *record)
{
	uint32_t type = record->type;
	bool starts_with_pid = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 ||
			       type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
			       type == PERF_RECORD_EXIT;

	return starts_with_pid ? (int32_t)load_u32(record->bytes + RECORD_HEADER_SIZE, false) : 0;
}

static void copy_if(struct excerpt *excerpt, const struct record *record, bool is_needed)
{
	if (is_needed)
		buffer_append(&excerpt->out, record->bytes, record->size);
}

/* Copies a chunk with other fields at the start of its payload. */
static void copy_with(struct excerpt *excerpt, const struct record *record, const void *fields, size_t size)
{
	buffer_append(&excerpt->out, record->bytes, PAYLOAD_AT);
	buffer_append(&excerpt->out, fields, size);
	buffer_append(&excerpt->out, record->bytes + PAYLOAD_AT + size, record->size - PAYLOAD_AT - size);
}

static bool is_in_first_segment(const struct excerpt *excerpt)
{
	return excerpt->segment == excerpt->segments.items[0];
}

/* What a later segment found at its start must not rewrite the time before it. */
static uint64_t redate(const struct excerpt *excerpt, uint64_t time)
{
	return time > 1 || is_in_first_segment(excerpt) ? time : excerpt->segment->start;
}

struct error *restate_function(struct excerpt *excerpt, uint32_t *number)
{
	if (*number >= excerpt->segment_functions.count)
		return error_new(ERROR_FORMAT,
				 "a sample in the window has a function that was not described");

	struct excerpt_function *function = &excerpt->segment_functions.items[*number];

	if (!function->number) {
		struct record record = record_at(function->record, false);
		size_t rest_at = PAYLOAD_AT + sizeof(*number);
		uint32_t count = interner_count(&excerpt->functions);
		uint32_t id =
			interner_add(&excerpt->functions, record.bytes + rest_at, record.size - rest_at);

		TRY_ALLOC(id != NO_ID);
		if (id == count)
			copy_with(excerpt, &record, &id, sizeof(id));
		function->number = id + 1;
	}
	*number = function->number - 1;
	return NULL;
}

static struct error *restate_source(struct excerpt *excerpt, const struct record *record)
{
	struct jit_source_chunk source = FIELDS(jit_source_chunk, record);

	source.number = excerpt_has_process(excerpt, source.pid) ? excerpt->source_count++ : NO_ID;
	source.since = redate(excerpt, source.since);
	/* The next segment goes on with the file, so a reader must not take the rest of it from disk. */
	if (excerpt->segment != *vector_last(&excerpt->segments))
		source.inode = 0;
	TRY_ALLOC(vector_push(&excerpt->segment_sources, source.number));
	if (source.number != NO_ID)
		copy_with(excerpt, record, &source, sizeof(source));
	return NULL;
}

static void restate_piece(struct excerpt *excerpt, const struct record *record)
{
	uint32_t source = excerpt->segment_sources.items[FIELDS(jit_piece_chunk, record).source];

	if (source != NO_ID)
		copy_with(excerpt, record, &source, sizeof(source));
}

static void restate_jit_process(struct excerpt *excerpt, const struct record *record)
{
	struct jit_process_chunk process = FIELDS(jit_process_chunk, record);

	process.time = redate(excerpt, process.time);
	if (excerpt_has_process(excerpt, process.pid))
		copy_with(excerpt, record, &process, sizeof(process));
}

static void restate_identity(struct excerpt *excerpt, const struct record *record)
{
	struct file_identity_chunk identity = FIELDS(file_identity_chunk, record);

	identity.since = redate(excerpt, identity.since);
	copy_with(excerpt, record, &identity, sizeof(identity));
}

static struct error *restate_chunk(struct excerpt *excerpt, const struct record *record, uint16_t kind)
{
	switch (kind) {
	case CHUNK_MANAGED_FUNCTION:
		TRY_ALLOC(
			vector_push(&excerpt->segment_functions, (struct excerpt_function){ record->bytes }));
		break;
	case CHUNK_JIT_SOURCE:
		return restate_source(excerpt, record);
	case CHUNK_JIT_PIECE:
		restate_piece(excerpt, record);
		break;
	case CHUNK_JIT_PROCESS:
		restate_jit_process(excerpt, record);
		break;
	case CHUNK_FILE_IDENTITY:
	case CHUNK_MEMBER_IDENTITY:
		restate_identity(excerpt, record);
		break;
	case CHUNK_OBSERVED_CODE:
		copy_if(excerpt, record,
			excerpt_has_process(excerpt, (int32_t)FIELDS(jit_piece_chunk, record).source));
		break;
	case CHUNK_MAPS_SNAPSHOT:
		copy_if(excerpt, record,
			excerpt_has_process(excerpt, FIELDS(maps_snapshot_chunk, record).pid));
		break;
	case CHUNK_COMMAND_LINE:
		copy_if(excerpt, record,
			excerpt_has_process(excerpt, FIELDS(command_line_chunk, record).pid) &&
				(FIELDS(command_line_chunk, record).since || is_in_first_segment(excerpt)));
		break;
	default:
		copy_if(excerpt, record, true);
		if (kind == CHUNK_KERNEL_SYMBOLS)
			buffer_append(&excerpt->trailer_chunks, record->bytes, record->size);
	}
	return NULL;
}

static struct error *restate_build_id(struct excerpt *excerpt, const struct record *record)
{
	struct build_id_record entry;

	if (!record_read_build_id(record, true, &entry))
		return NULL;

	struct buffer *last = map_put_bytes(&excerpt->build_ids, entry.path, strlen(entry.path));

	TRY_ALLOC(last);
	copy_if(excerpt, record,
		last->size != record->size || memcmp(last->bytes, record->bytes, record->size) != 0);
	last->size = 0;
	buffer_append(last, record->bytes, record->size);
	TRY_ALLOC(!last->failed);
	return NULL;
}

struct error *restate_record(struct excerpt *excerpt, const struct record *record)
{
	struct chunk chunk;

	if (record->type == RECORD_HEADER_BUILD_ID)
		return restate_build_id(excerpt, record);
	if (chunk_read(record, &chunk))
		return restate_chunk(excerpt, record, chunk.kind);
	copy_if(excerpt, record, excerpt_has_process(excerpt, restate_pid_of(record)));
	return NULL;
}
