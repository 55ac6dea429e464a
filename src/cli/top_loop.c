#include "cli/top_loop.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/live_recorder.h"
#include "cli/terminal/screen.h"
#include "engine/live_profile.h"
#include "query/columns/task.h"
#include "view/report/top_text.h"

enum {
	/* In nanoseconds. A TUI is refreshed sooner at first, so that it does not stay empty. */
	FIRST_DELAY = 400 * MILLISECOND,
	/* A recorder that has samples ends a round several times in this. */
	SILENCE = 600 * MILLISECOND,
	/* By then a segment has loaded what it usually needs. */
	REFRESHES_TO_WARM_UP = 3
};

enum {
	WAIT_KEYBOARD,
	WAIT_STOP,
	WAIT_STREAM,
	WAIT_OUTPUT,
	WAIT_COUNT
};

struct segment {
	struct session session;
	struct live_profile live;
	unsigned refreshes;
	uint64_t usual_memory;
};

struct top {
	const struct top_plan *plan;
	struct live_recorder recorder;
	struct signals signals;
	struct tui_screen screen;
	struct segment *current, *shown; /* the same, but until a refresh in a new segment */
	int next_stream; /* while the next segment is being started; else -1 */
	uint64_t slice_start, delay;
	uint64_t last_heard; /* of a later time; 0 once all that was heard is taken in */
	bool ended, was_paused;
};

static void segment_destroy(struct segment *segment)
{
	if (!segment)
		return;
	live_profile_free(&segment->live);
	session_free(&segment->session);
	free(segment);
	malloc_trim(0);
}

/* The recorder's stream is on standard input, but to the user it is nothing of the kind. */
static struct error *name_stream(struct session *session)
{
	int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (fd < 0)
		return error_system(errno, "cannot read from the recorder");
	session->fd = fd;
	free(session->path);
	TRY_ALLOC(session->path = strdup("the live recording"));
	return NULL;
}

static struct error *segment_open(struct segment *segment, const struct top_plan *plan)
{
	struct input_settings input = *plan->input;

	input.path = "-";
	segment->session.live = segment->session.merges_hybrid = true;
	TRY(input_prepare(&input, &(struct operands){ 0 }, FORMAT_TEXT, &segment->session));
	if (plan->uses_tui)
		input_defer_frames(&input, &segment->session);
	TRY(name_stream(&segment->session));
	TRY(input_open(&input, &segment->session));

	struct collect_options options = {
		.stacks = plan->uses_tui || plan->view.style.children ||
			  plan->view.style.graph.form != GRAPH_NONE,
		.threads = true,
		.labels = { { &CPU_COLUMN->label }, plan->uses_tui },
		.inlines = input.inlines == CHOICE_YES,
	};

	TRY(input_plan(&input, &segment->session, &plan->view.style.sort, &options));
	return live_profile_start(&segment->live, segment->session.engine, &options);
}

/* Leaves the current segment in place if the stream on standard input is empty. */
static struct error *begin_segment(struct top *top, bool *begun)
{
	struct pollfd stream = { STDIN_FILENO, POLLIN };

	TEMP_FAILURE_RETRY(poll(&stream, 1, -1));
	*begun = stream.revents & POLLIN;
	if (!*begun)
		return NULL;
	if (top->current != top->shown)
		segment_destroy(top->current);
	top->current = calloc(1, sizeof(*top->current));
	TRY_ALLOC(top->current);
	top->slice_start = top->last_heard = clock_now(CLOCK_MONOTONIC);
	return segment_open(top->current, top->plan);
}

static struct error *show(struct top *top)
{
	const struct top_plan *plan = top->plan;
	struct live_profile *live = &top->shown->live;
	const struct session *session = &top->shown->session;
	double seconds = (double)live->window.duration / 1e9;

	if (!plan->uses_tui)
		return top_text_write(&(struct top_text){ &session->where, &live->window.profile,
							  &plan->view.style, plan->view.subject, seconds,
							  plan->max_rows },
				      STDOUT_FILENO);
	return tui_show(top->screen.tui, &(struct tui_data){ session->recordings, &session->where,
							     &live->window.profile, seconds, top->ended,
							     &top->recorder.notes, &top->recorder.output });
}

static struct error *check_memory(struct top *top)
{
	struct segment *segment = top->current;

	if (top->ended || top->next_stream >= 0 || ++segment->refreshes < REFRESHES_TO_WARM_UP)
		return NULL;

	uint64_t memory = live_recorder_memory(&top->recorder);

	if (segment->refreshes == REFRESHES_TO_WARM_UP)
		segment->usual_memory = memory;
	if (memory - min_u64(memory, segment->usual_memory) < top->plan->max_growth)
		return NULL;
	return live_recorder_next_segment(&top->recorder, &top->next_stream);
}

static struct error *advance(struct top *top, bool forget)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	struct segment *earlier = top->shown != top->current ? top->shown : NULL;

	TRY(live_profile_advance(&top->current->live, now - top->slice_start,
				 forget ? 0 : top->plan->window));
	top->slice_start = now;
	top->shown = top->current;

	struct error *error = show(top);

	segment_destroy(earlier);
	return error;
}

static bool is_paused(const struct top *top)
{
	return top->plan->uses_tui && tui_wishes(top->screen.tui)->pause;
}

static struct error *refresh(struct top *top)
{
	top->delay = min_u64(2 * top->delay, top->plan->delay);
	if (is_paused(top)) {
		collector_discard(top->current->live.collector);
		top->slice_start = clock_now(CLOCK_MONOTONIC);
		TRY(top->ended ? show(top) : NULL);
	} else {
		TRY(advance(top, false));
	}
	return check_memory(top);
}

/* A window that went on after a pause would mix the present with the past. */
static struct error *obey_wishes(struct top *top, bool *changed)
{
	struct tui_wishes *wishes = tui_wishes(top->screen.tui);

	*changed = !top->ended && (wishes->forget || (top->was_paused && !wishes->pause));
	top->was_paused = wishes->pause;
	wishes->forget = false;
	if (!*changed)
		return NULL;
	top->delay = min_u64(FIRST_DELAY, top->plan->delay);
	return advance(top, true);
}

static struct error *end_segment(struct top *top)
{
	bool begun = false;

	if (top->next_stream >= 0) {
		if (dup2(top->next_stream, STDIN_FILENO) < 0)
			return error_system(errno, "cannot read from the recorder");
		file_close(&top->next_stream);
		/* Tables miss no sample, and a TUI keeps its pace. */
		TRY(top->plan->uses_tui ? NULL : advance(top, false));
		TRY(begin_segment(top, &begun));
	}
	if (begun)
		return NULL;
	live_recorder_stop(&top->recorder, false);
	top->ended = true;
	return refresh(top);
}

/* Sets `*refreshed` if there is something new to draw. */
static struct error *take_in(struct top *top, bool *refreshed)
{
	struct live_profile *live = &top->current->live;
	uint64_t now = clock_now(CLOCK_MONOTONIC), latest = live_profile_latest_time(live);

	TRY(live_profile_read(live));
	if (live_profile_latest_time(live) != latest) {
		top->last_heard = now;
	} else if (top->last_heard && now - top->last_heard >= SILENCE) {
		TRY(live_profile_settle(live));
		top->last_heard = 0;
	}
	*refreshed = live_profile_has_ended(live) || now - top->slice_start >= top->delay;
	if (live_profile_has_ended(live))
		return end_segment(top);
	return *refreshed ? refresh(top) : NULL;
}

/* In milliseconds. */
static int time_to_wait(const struct top *top)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC), due = top->slice_start + top->delay;

	if (top->ended)
		return -1;
	if (!live_profile_would_wait(&top->current->live))
		return 0;
	due = top->last_heard ? min_u64(due, top->last_heard + SILENCE) : due;
	return (int)min_u64((due - min_u64(due, now)) / MILLISECOND + 1, INT32_MAX);
}

static struct error *respond(struct top *top)
{
	for (bool changed = true; changed;) {
		TRY(tui_respond(top->screen.tui));
		TRY(obey_wishes(top, &changed));
	}
	return NULL;
}

static struct error *loop(struct top *top)
{
	bool uses_tui = top->plan->uses_tui;

	while (uses_tui ? !tui_wishes(top->screen.tui)->quit : !top->ended) {
		struct pollfd waits[WAIT_COUNT] = { { -1 },
						    { top->signals.stop_fd, POLLIN },
						    { top->ended ? -1 : STDIN_FILENO, POLLIN },
						    { top->recorder.output_fd, POLLIN } };
		bool refreshed = false;

		if (uses_tui)
			terminal_wait(top->screen.terminal, waits, WAIT_COUNT, time_to_wait(top));
		else
			poll(waits, WAIT_COUNT, time_to_wait(top));
		if (waits[WAIT_STOP].revents)
			return NULL;
		if (waits[WAIT_OUTPUT].revents)
			TRY(live_recorder_collect_output(&top->recorder));
		if (!top->ended)
			TRY(take_in(top, &refreshed));
		if (uses_tui && (refreshed || waits[WAIT_KEYBOARD].revents ||
				 !(waits[WAIT_STREAM].revents || waits[WAIT_OUTPUT].revents)))
			TRY(respond(top));
	}
	return NULL;
}

static struct error *run(struct top *top)
{
	const struct top_plan *plan = top->plan;
	bool begun;

	TRY(live_recorder_start(&top->recorder, plan->record, plan->command, plan->uses_tui));
	TRY(signals_catch(&top->signals));
	TRY(begin_segment(top, &begun));
	if (!begun) {
		live_recorder_stop(&top->recorder, false);
		return NULL;
	}
	top->delay = plan->uses_tui ? min_u64(FIRST_DELAY, plan->delay) : plan->delay;
	if (plan->uses_tui) {
		TRY(screen_open(&top->screen, &plan->view));
		TRY(advance(top, true));
		TRY(respond(top));
	}
	return loop(top);
}

struct error *top_loop_run(const struct top_plan *plan, int *status)
{
	struct top top = { plan, .next_stream = -1 };
	struct error *error = run(&top);
	/* Ctrl-C has reached the recorder too, and a second signal would cut the command's grace short. */
	bool interrupted = top.signals.caught && signals_take_stop(&top.signals).from_terminal;

	screen_close(&top.screen);
	file_close(&top.next_stream);
	live_recorder_stop(&top.recorder, !interrupted);
	signals_release(&top.signals);
	live_recorder_finish(&top.recorder);
	if (top.shown && (!error || error->errnum == EPIPE))
		error_destroy(input_warn(&top.shown->session));
	if (top.shown != top.current)
		segment_destroy(top.shown);
	segment_destroy(top.current);
	*status = top.recorder.failed && !error;
	return error;
}
