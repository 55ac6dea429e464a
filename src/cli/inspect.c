#include "cli/inspect.h"

#include <unistd.h>

#include "cli/terminal/console.h"
#include "view/inspect/dump.h"
#include "view/inspect/header.h"
#include "view/inspect/stats.h"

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
	TRY(metadata_check_events(metadata));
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
		TRY(reader_would_wait(reader) ? buffer_flush(out, STDOUT_FILENO)
					      : buffer_spill(out, STDOUT_FILENO));
	}
	TRY(metadata_check_events(metadata));
	stats_print(out, &stats, metadata);
	return NULL;
}

struct error *inspect_recording(struct reader_source source, enum inspection what)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(reader_cleanup) struct reader *reader = NULL;
	CLEANUP(buffer_free) struct buffer out = { 0 };

	TRY(reader_open_source(source, &notes, &reader));

	/* What was shown before an error is still worth having. */
	struct error *error = what == INSPECT_HEADER ? show_header(reader, &out)
						     : show_records(reader, &out, what == INSPECT_DUMP);
	struct error *unwritten = buffer_flush(&out, STDOUT_FILENO);

	console_warn(&notes);
	if (!error)
		return unwritten;
	error_destroy(unwritten);
	return error;
}
