#include "cli/fresh_recording.h"

#include "cli/commands/record.h"
#include "cli/terminal/console.h"

static struct error *announce(struct fresh_recording *fresh, bool publishes)
{
	CLEANUP(notes_free) struct notes notes = { 0 };

	fresh->is_announced = true;
	TRY(output_restore(&fresh->output, &notes));
	if (publishes)
		output_publish(&fresh->output, &notes);
	if (fresh->quiet)
		return NULL;
	console_warn(&notes);
	record_summarize(&fresh->outcome, fresh->output.path, fresh->rate);
	return NULL;
}

struct error *fresh_recording_keep(struct fresh_recording *fresh)
{
	return fresh->output.path && !fresh->is_announced ? announce(fresh, true) : NULL;
}

void fresh_recording_close(struct fresh_recording *fresh)
{
	if (fresh->output.is_kept && !fresh->is_announced)
		error_destroy(announce(fresh, false));
	output_close(&fresh->output);
}
