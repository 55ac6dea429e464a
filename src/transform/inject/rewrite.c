#include "transform/inject/rewrite.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/engine.h"
#include "format/jit_mapping.h"
#include "transform/inject/records.h"

enum {
	WRITE_SIZE = 256 << 10
};

struct rewriter {
	const struct timeline *timeline;
	const struct inject_plan *plan;
	struct inject_destination to;
	struct notes repeated_notes; /* the engine has the same */
	struct reader *reader;
	const struct metadata *metadata;
	VECTOR(const struct inject_place *) by_time;
	size_t placed;
	struct buffer out;
	uint64_t written;
};

struct error *inject_check_recording(const struct engine *engine)
{
	const struct metadata *metadata = engine_metadata(engine);
	const char *cure = "`sonde report` and `sonde script` name its JIT code as it is";

	if (metadata->swapped || metadata->old_magic)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "cannot rewrite %s: it is in %s",
						 metadata->path,
						 metadata->swapped ? "another machine's byte order"
								   : "the format from before 2012"),
				       "%s", cure);
	if (!metadata_is_timed(metadata))
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "cannot rewrite %s: its records have no times",
						 metadata->path),
				       "record with -T; %s", cure);
	return NULL;
}

static struct error *flush(struct rewriter *rewriter)
{
	size_t size = rewriter->out.size;

	TRY_ALLOC(!rewriter->out.failed);
	rewriter->written += size;
	rewriter->out.size = 0;
	return file_write(rewriter->to.fd, rewriter->to.name, rewriter->out.bytes, size);
}

/* Stops early where the input does. */
static struct error *copy_bytes(struct rewriter *rewriter, uint32_t part, uint64_t offset, uint64_t size)
{
	int fd = reader_part_fd(rewriter->reader, part);

	for (size_t got = 1; size && got; offset += got, size -= got) {
		char *destination = buffer_reserve(&rewriter->out, WRITE_SIZE);

		TRY_ALLOC(destination);
		TRY(file_read_at(fd, rewriter->metadata->path, destination, min_u64(size, WRITE_SIZE), offset,
				 &got));
		rewriter->out.size += got;
		TRY(flush(rewriter));
	}
	return NULL;
}

/* The others describe how the input was laid out. */
static bool keeps_feature(const struct metadata *metadata, unsigned feature)
{
	return metadata->features[feature].bytes && feature != FEATURE_COMPRESSED &&
	       feature != FEATURE_DIR_FORMAT && feature != FEATURE_AUXTRACE;
}

static void start_pipe_from_file(struct rewriter *rewriter)
{
	const struct metadata *metadata = rewriter->metadata;
	const uint64_t header[] = { PERF_MAGIC, PERF_PIPE_HEADER_SIZE };

	buffer_append(&rewriter->out, header, sizeof(header));
	vector_for_each(event, &metadata->events)
		inject_encode_event(&rewriter->out, *event);
	/* perf 6 complains of later ones in a pipe. */
	for (unsigned feature = 0; feature < FEATURE_CPU_DOMAIN_INFO; feature++)
		if (keeps_feature(metadata, feature))
			inject_encode_feature(&rewriter->out, feature, metadata->features[feature].bytes,
					      metadata->features[feature].size);
}

static bool writes_pipe_form(const struct rewriter *rewriter)
{
	return rewriter->to.is_pipe || rewriter->metadata->pipe_mode;
}

static void place_until(struct rewriter *rewriter, uint64_t time)
{
	for (; rewriter->placed < rewriter->by_time.count; rewriter->placed++) {
		const struct inject_place *place = rewriter->by_time.items[rewriter->placed];

		if (place->time > time)
			return;
		if (!rewriter->placed && writes_pipe_form(rewriter))
			inject_encode_build_ids(&rewriter->out, rewriter->plan);
		inject_encode_mapping(&rewriter->out, rewriter->plan, place,
				      rewriter->metadata->events.items[0]);
	}
}

static bool keeps_mapping(const struct rewriter *rewriter, const struct record *record, uint64_t time)
{
	struct mmap_record mmap;

	if (record_mode(record) != PERF_RECORD_MISC_USER || !record_read_mmap(record, &mmap))
		return true;

	const struct space *space = timeline_task(rewriter->timeline, mmap.pid, mmap.tid, time).space;
	struct runtime_address start = RUNTIME_ADDRESS(mmap.address);

	if (jit_marker_path_length(mmap.path))
		return !space || !space->jit.functions.count;

	const struct mapping *mapping = space_place(space, start, time).mapping;

	return !mapping || !mapping->may_hold_jit ||
	       !inject_plan_is_covered_by(rewriter->plan, space, start, mmap.length, time);
}

static bool keeps(const struct rewriter *rewriter, const struct record *record, uint64_t time)
{
	struct cursor body = record_body(record);

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return keeps_mapping(rewriter, record, time);
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return false;
	case RECORD_FINISHED_ROUND:
		return !reader_has_parts(rewriter->reader);
	case RECORD_HEADER_FEATURE:
		return cursor_u64(&body) != FEATURE_COMPRESSED;
	default:
		return true;
	}
}

/* The bytes that follow a record, and that its size leaves out. */
static uint64_t payload_size(const struct record *record)
{
	struct cursor body = record_body(record);

	if (record->type == RECORD_HEADER_TRACING_DATA)
		return cursor_u32(&body);
	return record->type == RECORD_AUXTRACE ? cursor_u64(&body) : 0;
}

static struct error *copy_records(struct rewriter *rewriter)
{
	struct record_origin origin;

	for (struct record record;;) {
		uint64_t time = 0;

		TRY(reader_next(rewriter->reader, &record, &origin));
		if (!record.bytes)
			break;
		if (record_time(&record, metadata_event_of(rewriter->metadata, &record), &time))
			place_until(rewriter, time);
		if (keeps(rewriter, &record, time))
			buffer_append(&rewriter->out, record.bytes, record.size);
		if (record.type >= RECORD_FIRST_USER_TYPE && !origin.was_compressed)
			TRY(copy_bytes(rewriter, origin.part, origin.offset + record.size,
				       payload_size(&record)));
		if (rewriter->out.size >= WRITE_SIZE)
			TRY(flush(rewriter));
	}
	place_until(rewriter, UINT64_MAX);
	return flush(rewriter);
}

static struct error *finish_file(struct rewriter *rewriter)
{
	const struct metadata *metadata = rewriter->metadata;
	struct perf_file_section sections[PERF_FEATURE_BITS];
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	struct perf_file_header header = { 0 };
	size_t count = 0, got;

	TRY(file_read_at(reader_part_fd(rewriter->reader, 0), metadata->path, &header,
			 offsetof(struct perf_file_header, features), 0, &got));
	header.data.size = rewriter->written - header.data.offset;
	for (unsigned feature = 0; feature < PERF_FEATURE_BITS; feature++) {
		size_t start = contents.size;

		if (!keeps_feature(metadata, feature) && feature != FEATURE_BUILD_ID)
			continue;
		buffer_append(&contents, metadata->features[feature].bytes, metadata->features[feature].size);
		if (feature == FEATURE_BUILD_ID)
			inject_encode_build_ids(&contents, rewriter->plan);
		sections[count++] = (struct perf_file_section){ start, contents.size - start };
		header.features[feature / 64] |= 1ULL << feature % 64;
	}
	TRY_ALLOC(!contents.failed);
	for (size_t i = 0; i < count; i++)
		sections[i].offset += rewriter->written + count * sizeof(*sections);
	TRY(file_write(rewriter->to.fd, rewriter->to.name, sections, count * sizeof(*sections)));
	TRY(file_write(rewriter->to.fd, rewriter->to.name, contents.bytes, contents.size));
	if (lseek(rewriter->to.fd, 0, SEEK_SET))
		return error_system(errno, "cannot write %s", rewriter->to.name);
	return file_write(rewriter->to.fd, rewriter->to.name, &header, min_u64(header.size, sizeof(header)));
}

static int compare_times(const void *left, const void *right)
{
	const struct inject_place *a = *(const struct inject_place *const *)left,
				  *b = *(const struct inject_place *const *)right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

static struct error *rewrite(struct rewriter *rewriter, struct reader_source source)
{
	vector_for_each(place, &rewriter->plan->places)
		TRY_ALLOC(vector_push(&rewriter->by_time, place));
	vector_sort(&rewriter->by_time, compare_times);
	TRY(reader_open_source(source, &rewriter->repeated_notes, &rewriter->reader));
	rewriter->metadata = reader_metadata(rewriter->reader);
	if (rewriter->metadata->pipe_mode)
		TRY(copy_bytes(rewriter, 0, 0, PERF_PIPE_HEADER_SIZE));
	else if (rewriter->to.is_pipe)
		start_pipe_from_file(rewriter);
	else
		TRY(copy_bytes(rewriter, 0, 0, rewriter->metadata->data.offset));
	TRY(copy_records(rewriter));
	return writes_pipe_form(rewriter) ? NULL : finish_file(rewriter);
}

struct error *inject_rewrite(const struct engine *engine, struct reader_source source,
			     const struct inject_plan *plan, struct inject_destination to)
{
	struct rewriter rewriter = { engine_timeline(engine), plan, to };
	struct error *error = rewrite(&rewriter, source);

	reader_close(rewriter.reader);
	notes_free(&rewriter.repeated_notes);
	vector_free(&rewriter.by_time);
	buffer_free(&rewriter.out);
	return error;
}
