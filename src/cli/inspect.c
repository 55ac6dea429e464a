#include "cli/inspect.h"

#include <unistd.h>

#include "cli/terminal/console.h"
#include "view/inspect/dump.h"
#include "view/inspect/header.h"
#include "view/inspect/stats.h"
#include "view/inspect/thread_counts.h"

/* A pipe has described itself by its first sample. So has a file that was left without its trailer. */
struct error *inspect_read_header(struct reader *reader)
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
	return metadata_check_events(metadata);
}

static struct error *show_header(struct reader *reader, struct buffer *out, bool with_topology)
{
	TRY(inspect_read_header(reader));
	return header_print(out, reader_metadata(reader), with_topology);
}

static struct error *show_records(struct reader *reader, struct buffer *out, enum inspection what,
				  struct notes *notes)
{
	CLEANUP(thread_counts_free) struct thread_counts counts = { 0 };
	CLEANUP(stats_free) struct stats stats = { 0 };
	const struct metadata *metadata = reader_metadata(reader);
	struct record_origin origin;
	struct record record;

	for (;;) {
		TRY(reader_next(reader, &record, &origin));
		if (!record.bytes)
			break;
		TRY(what == INSPECT_THREADS ? thread_counts_add(&counts, metadata, &record)
					    : stats_add(&stats, metadata, &record));
		if (what == INSPECT_STATS || what == INSPECT_THREADS)
			continue;
		dump_record(out, metadata, &record, &origin, reader_part_name(reader, origin.part));
		TRY(reader_would_wait(reader) ? buffer_flush(out, STDOUT_FILENO)
					      : buffer_spill(out, STDOUT_FILENO));
	}
	TRY(metadata_check_events(metadata));
	if (what == INSPECT_THREADS)
		thread_counts_print(out, &counts, metadata);
	else if (what != INSPECT_RECORDS)
		stats_print(out, &stats, metadata);
	if (what == INSPECT_THREADS && !counts.rows.values.count)
		notes_add(notes, "%s has no counts by thread; record it with -s", metadata->path);
	return NULL;
}

struct error *inspect_recording(struct reader_source source, enum inspection what)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(reader_cleanup) struct reader *reader = NULL;
	CLEANUP(buffer_free) struct buffer out = { 0 };

	TRY(reader_open_source(source, &notes, &reader));

	/* What was shown before an error is still worth having. */
	struct error *error = what <= INSPECT_HEADER_AND_TOPOLOGY
				      ? show_header(reader, &out, what != INSPECT_HEADER)
				      : show_records(reader, &out, what, &notes);
	struct error *unwritten = buffer_flush(&out, STDOUT_FILENO);

	console_warn(&notes);
	if (!error)
		return unwritten;
	error_destroy(unwritten);
	return error;
}
