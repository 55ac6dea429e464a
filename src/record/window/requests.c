/* The stage that takes requests for windows, and has them written one after the other. */
#include <errno.h>
#include <malloc.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/window/state.h"

enum {
	BUSY_TIMEOUT = 5000000 /* nanoseconds between passes while a request is open */
};

static struct error *prepare(void *state)
{
	struct window *window = state;
	struct stage_context *context = window->base.context;
	sigset_t set;

	window->base.is_unneeded = !context->plan->window.memory;
	if (window->base.is_unneeded)
		return NULL;
	context->window = window;
	window->history = (struct history){ &context->plan->window, &window->metadata,
					    context->sampling.clock, PTHREAD_MUTEX_INITIALIZER };
	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	context->wake_fds[WAKE_FOR_SIGNAL] = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return context->wake_fds[WAKE_FOR_SIGNAL] < 0 ? error_system(errno, "cannot catch SIGUSR2") : NULL;
}

static uint64_t end_of(const struct window *window, uint64_t request)
{
	return window->ends[request % MAX_WINDOW_REQUESTS];
}

static bool has_requests(const struct window *window)
{
	return window->written < window->requested;
}

static void await_oldest(struct window *window)
{
	history_await(&window->history, has_requests(window) ? end_of(window, window->written) : 0);
}

uint64_t window_request(struct window *window, uint64_t until)
{
	window->requested += window->requested - window->written < MAX_WINDOW_REQUESTS;
	window->ends[(window->requested - 1) % MAX_WINDOW_REQUESTS] = until;
	await_oldest(window);
	return window->requested - 1;
}

bool window_is_written(const struct window *window, uint64_t request)
{
	return request < window->written;
}

/* A pass that starts after the end of a window brings the last of its records. */
bool window_ends_segment(struct window *window)
{
	uint64_t pass = window->base.context->pass_started, end = end_of(window, window->written);
	bool has_outgrown = window->history.has_outgrown ||
			    (!window->snapshot && memory_has_outgrown(&window->growth, window->history.size));

	if (!has_outgrown && (!has_requests(window) || end < window->closed || end >= pass))
		return false;
	window->closing = pass;
	return true;
}

struct error *window_start_segment(struct window *window, const struct buffer *opening)
{
	const struct stage_context *context = window->base.context;

	window->closed = window->closing;
	window->growth = (struct memory_growth){ 0 };
	return history_start_segment(&window->history, opening,
				     context->synthesized ?: clock_now(context->sampling.clock));
}

void window_keep_copier(struct window *window, struct copier *copier)
{
	history_keep_copier(&window->history, copier);
}

static struct error *start_oldest(struct window *window, bool is_over)
{
	struct snapshot *snapshot;
	struct error *error = snapshot_create(window, end_of(window, window->written), is_over, &snapshot);

	if (error) {
		snapshot_destroy(window, snapshot);
		return error;
	}
	window->snapshot = snapshot;
	snapshot_start(snapshot);
	return NULL;
}

static void end_oldest(struct window *window)
{
	const struct window_plan *plan = &window->base.context->plan->window;
	struct snapshot *snapshot = window->snapshot;

	snapshot_wait(snapshot);
	if (plan->announce)
		plan->announce(&(struct window_report){
			snapshot->output.is_kept ? snapshot->output.path : NULL, snapshot->error,
			snapshot->excerpt.totals.samples, snapshot->excerpt.size, &snapshot->notes });
	window->written++;
	await_oldest(window);
	snapshot_destroy(window, snapshot);
	window->snapshot = NULL;
	malloc_trim(0);
}

static struct error *end_pass(void *state)
{
	struct window *window = state;
	struct stage_context *context = window->base.context;

	if (rotation_is_due(&recorder_of(context)->rotation, 0))
		window_request(window, clock_now(context->sampling.clock));
	if (window->snapshot && window->snapshot->is_done)
		end_oldest(window);
	if (!window->snapshot && has_requests(window) && end_of(window, window->written) < window->closed)
		return start_oldest(window, false);
	return NULL;
}

static uint64_t timeout(void *state)
{
	return has_requests(state) ? BUSY_TIMEOUT : UINT64_MAX;
}

static struct error *write_last(struct window *window)
{
	struct stage_context *context = window->base.context;
	struct recorder *recorder = recorder_of(context);

	TRY(snapshot_create(window, context->stopped, true, &window->snapshot));

	struct snapshot *snapshot = window->snapshot;
	struct error *error = snapshot_write(snapshot, &recorder->output);

	notes_copy(context->notes, &snapshot->notes);
	context->outcome->totals = snapshot->excerpt.totals;
	context->outcome->overloaded = 0;
	context->outcome->size = snapshot->excerpt.size;
	return error;
}

struct error *window_finish(struct window *window)
{
	struct stage_context *context = window->base.context;

	TRY(history_end_segment(&window->history));
	if (rotation_is_due(&recorder_of(context)->rotation, 0))
		window_request(window, context->stopped);
	while (has_requests(window)) {
		TRY(window->snapshot ? NULL : start_oldest(window, true));
		end_oldest(window);
	}
	return write_last(window);
}

static void destroy(void *state)
{
	struct window *window = state;

	if (window->base.context->window != window)
		return;
	snapshot_destroy(window, window->snapshot);
	history_free(&window->history);
	metadata_free(&window->metadata);
	file_close(&window->base.context->wake_fds[WAKE_FOR_SIGNAL]);
}

const struct stage_ops window_stage = { sizeof(struct window), .prepare = prepare, .end_pass = end_pass,
					.timeout = timeout, .destroy = destroy };
