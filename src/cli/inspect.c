#include "cli/inspect.h"

#include <unistd.h>

#include "cli/terminal/console.h"
#include "view/inspect/dump.h"
#include "view/inspect/header.h"
#include "view/inspect/stats.h"

enum {
	FLUSH_SIZE = 64 * 1024
};

typedef struct error *inspection(struct reader *reader, struct buffer *out);

/* The events of a pipe are records like any other, so the reader cannot miss them by itself. */
static struct error *check_events(const struct metadata *metadata)
{
	if (metadata->events.count)
		return NULL;
	return error_with_cure(
		error_new(ERROR_FORMAT, "%s ends before it describes any event", metadata->path),
		"the recorder failed or the data was cut short; record it again");
}

/* A pipe has described itself by its first sample. So has a file that was left without its trailer. */
static struct error *show_header(struct reader *reader, struct buffer *out)
{
	const struct metadata *metadata = reader_metadata(reader);
	struct record_origin origin;
	struct record record;

	if (!metadata->has_trailer) {
		do
			TRY(reader_next(reader, &record, &origin));
		while (record.bytes && record.type != PERF_RECORD_SAMPLE &&
		       record.type != RECORD_FINISHED_ROUND);
	}
	TRY(check_events(metadata));
	return header_print(out, metadata);
}

static struct error *show_records(struct reader *reader, struct buffer *out, bool each)
{
	CLEANUP(stats_free) struct stats stats = { 0 };
	const struct metadata *metadata = reader_metadata(reader);
	struct record_origin origin;
	struct record record;

	for (;;) {
		TRY(reader_next(reader, &record, &origin));
		if (!record.bytes)
			break;
		TRY(stats_add(&stats, metadata, &record));
		if (!each)
			continue;
		dump_record(out, metadata, &record, &origin, reader_part_name(reader, origin.part));
		if (out->size >= FLUSH_SIZE || reader_would_wait(reader))
			TRY(buffer_flush(out, STDOUT_FILENO));
	}
	TRY(check_events(metadata));
	stats_print(out, &stats, metadata);
	return NULL;
}

static struct error *show_stats(struct reader *reader, struct buffer *out)
{
	return show_records(reader, out, false);
}

static struct error *show_dump(struct reader *reader, struct buffer *out)
{
	return show_records(reader, out, true);
}

static struct error *inspect(struct reader_source source, inspection *show)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(reader_cleanup) struct reader *reader = NULL;
	CLEANUP(buffer_free) struct buffer out = { 0 };

	TRY(reader_open_source(source, &notes, &reader));

	/* What was shown before an error is still worth having. */
	struct error *error = show(reader, &out);
	struct error *unwritten = buffer_flush(&out, STDOUT_FILENO);

	console_warn(&notes);
	if (!error)
		return unwritten;
	error_destroy(unwritten);
	return error;
}

struct error *inspect_header(struct reader_source source)
{
	return inspect(source, show_header);
}

struct error *inspect_stats(struct reader_source source)
{
	return inspect(source, show_stats);
}

struct error *inspect_dump(struct reader_source source)
{
	return inspect(source, show_dump);
}
