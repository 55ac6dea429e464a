/* Writes one window. A failure costs only that file: the history stays, and the recording goes on. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "record/binaries/copier.h"
#include "record/system/priority.h"
#include "record/window/state.h"

static void choose_span(struct excerpt *excerpt, const struct window_plan *plan, uint64_t complete_since)
{
	uint64_t until = excerpt->until, wanted = plan->time ? until - min_u64(until, plan->time) : 0;

	excerpt->from = min_u64(max_u64(wanted, complete_since), until);
	if (!plan->time || complete_since <= wanted)
		return;
	buffer_printf(
		&excerpt->warning,
		"the window holds only the last %.2f s of %g s, since more would pass its memory limit of "
		"%" PRIu64 " MB; raise --window-memory, or sample less often",
		(double)(until - excerpt->from) / SECOND, (double)plan->time / SECOND, plan->memory >> 20);
}

static struct buffer duplicate(const struct buffer *original)
{
	struct buffer copy = { 0 };

	buffer_append(&copy, original->bytes, original->size);
	return copy;
}

struct error *snapshot_create(struct window *window, uint64_t until, bool is_over, struct snapshot **result)
{
	struct stage_context *context = window->base.context;
	struct snapshot *snapshot = *result = calloc(1, sizeof(*snapshot));
	uint64_t complete_since;

	TRY_ALLOC(snapshot);
	snapshot->recorder = recorder_of(context);
	snapshot->excerpt = (struct excerpt){ &window->metadata, .until = until };
	snapshot->header = context->header;
	snapshot->header.tracing_data = duplicate(&context->header.tracing_data);
	snapshot->header.brief_tracing_data = duplicate(&context->header.brief_tracing_data);
	TRY_ALLOC(!snapshot->header.tracing_data.failed && !snapshot->header.brief_tracing_data.failed);
	TRY(history_pin(&window->history, is_over, &snapshot->excerpt.segments, &complete_since));
	choose_span(&snapshot->excerpt, &context->plan->window, complete_since);
	/* If the whole recording has none, record/stages/no_samples.c says why at its end. */
	snapshot->excerpt.lacks_reason =
		snapshot->excerpt.from && (!is_over || context->outcome->totals.samples);
	return NULL;
}

struct error *snapshot_write(struct snapshot *snapshot, const struct output *output)
{
	struct excerpt *excerpt = &snapshot->excerpt;
	struct error *error = excerpt_write(
		excerpt, (struct writer_destination){ output->fd, output->wanted_path, .hurry_fd = -1 },
		&snapshot->header);

	if (excerpt->warning.size)
		notes_add(&snapshot->notes, "%s", buffer_text(&excerpt->warning));
	vector_for_each(segment, &excerpt->segments) {
		copier_finish((*segment)->copier, &snapshot->notes);
		(*segment)->copier = NULL;
	}
	return error;
}

static struct error *write_file(struct snapshot *snapshot)
{
	struct recorder *recorder = snapshot->recorder;

	TRY(output_open_beside(&snapshot->output, recorder->context.plan->output, S_IRUSR | S_IWUSR));
	TRY(snapshot_write(snapshot, &snapshot->output));
	TRY(output_link(&snapshot->output));
	return rotation_retire(&recorder->rotation, &snapshot->output);
}

static void *run_thread(void *context)
{
	struct snapshot *snapshot = context;

	/* The recorder's priority is for emptying the ring buffers. */
	if (snapshot->recorder->has_raised_priority)
		priority_restore();
	snapshot->error = write_file(snapshot);
	snapshot->is_done = true;
	return NULL;
}

void snapshot_start(struct snapshot *snapshot)
{
	snapshot->has_thread = !thread_start_signals_blocked(&snapshot->thread, run_thread, snapshot);
	if (snapshot->has_thread)
		return;
	snapshot->error = write_file(snapshot);
	snapshot->is_done = true;
}

void snapshot_wait(struct snapshot *snapshot)
{
	if (snapshot->has_thread)
		pthread_join(snapshot->thread, NULL);
	snapshot->has_thread = false;
}

void snapshot_destroy(struct window *window, struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	snapshot_wait(snapshot);
	history_unpin(&window->history);
	excerpt_free(&snapshot->excerpt);
	buffer_free(&snapshot->header.tracing_data);
	buffer_free(&snapshot->header.brief_tracing_data);
	output_close(&snapshot->output);
	notes_free(&snapshot->notes);
	error_destroy(snapshot->error);
	free(snapshot);
}
