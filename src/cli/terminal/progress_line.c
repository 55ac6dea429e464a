#include "cli/terminal/progress_line.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "cli/terminal/console.h"

enum {
	FIRST_DELAY = SECOND / 2,
	INTERVAL = SECOND / 10
};

struct progress_line {
	struct progress progress; /* first, so that one pointer is both */
	pthread_t thread;
	uint64_t start;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	const char *work;
	uint64_t total;
	bool shown, finished;
};

static bool is_in_foreground(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void show(struct progress_line *line)
{
	uint64_t done =
		min_u64(atomic_load_explicit(&line->progress.done, memory_order_relaxed), line->total);
	double seconds = (double)(clock_now(CLOCK_MONOTONIC) - line->start) / SECOND;
	struct winsize size = { 0 };
	char text[128], share[16] = "";

	if (line->total)
		snprintf(share, sizeof(share), " %.0f%%", percentage(done, line->total));
	snprintf(text, sizeof(text), "sonde: %s%s (%.1f s)", line->work, share, seconds);
	/* A line that wrapped could not be wiped. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	fprintf(stderr, "\r%.*s\033[K", size.ws_col ? size.ws_col - 1 : (int)sizeof(text), text);
	line->shown = true;
}

static void *keep_up_to_date(void *context)
{
	struct progress_line *line = context;

	pthread_mutex_lock(&line->lock);
	while (!line->finished) {
		uint64_t now = clock_now(CLOCK_MONOTONIC), next = now + INTERVAL;
		struct timespec limit = timespec_from(next);

		if (line->work && now - line->start >= FIRST_DELAY && is_in_foreground() &&
		    !console_is_downloading())
			show(line);
		if (line->work)
			pthread_cond_clockwait(&line->changed, &line->lock, CLOCK_MONOTONIC, &limit);
		else
			pthread_cond_wait(&line->changed, &line->lock);
	}
	pthread_mutex_unlock(&line->lock);
	return NULL;
}

static void announce(struct progress *progress, const char *work, uint64_t total)
{
	struct progress_line *line = (struct progress_line *)progress;

	pthread_mutex_lock(&line->lock);
	if (line->shown && !work) {
		fputs("\r\033[K", stderr);
		line->shown = false;
	}
	line->work = work;
	line->total = total;
	progress_set(progress, 0);
	pthread_cond_signal(&line->changed);
	pthread_mutex_unlock(&line->lock);
}

struct progress *progress_line_start(void)
{
	const char *terminal = getenv("TERM");
	bool wanted = terminal && strcmp(terminal, "dumb") != 0 && is_in_foreground();
	struct progress_line *line = wanted ? malloc(sizeof(*line)) : NULL;

	if (!line)
		return NULL;
	*line = (struct progress_line){ { announce },
					.start = clock_now(CLOCK_MONOTONIC),
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.changed = PTHREAD_COND_INITIALIZER };
	if (!thread_start_signals_blocked(&line->thread, keep_up_to_date, line))
		return &line->progress;
	free(line);
	return NULL;
}

void progress_line_finish(struct progress *progress)
{
	struct progress_line *line = (struct progress_line *)progress;

	if (!line)
		return;
	pthread_mutex_lock(&line->lock);
	line->finished = true;
	pthread_mutex_unlock(&line->lock);
	progress_end(&progress);
	pthread_join(line->thread, NULL);
	free(line);
}
