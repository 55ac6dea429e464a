#include "record/rotation.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"

static sigset_t switch_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	return set;
}

static bool take_signal(const struct rotation *rotation)
{
	sigset_t set = switch_signal();

	return rotation->takes_signal && sigtimedwait(&set, NULL, &(struct timespec){ 0 }) > 0;
}

void rotation_start(struct rotation *rotation, const struct rotation_plan *plan, bool has_window)
{
	sigset_t set = switch_signal();

	*rotation = (struct rotation){ plan, plan->on_signal || has_window };
	if (rotation->takes_signal)
		pthread_sigmask(SIG_BLOCK, &set, NULL);
}

bool rotation_is_due(struct rotation *rotation, uint64_t file_size)
{
	const struct rotation_plan *plan = rotation->plan;
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (!rotation->next_time)
		rotation->next_time = now + plan->period;
	if (plan->period && now >= rotation->next_time) {
		rotation->next_time += ((now - rotation->next_time) / plan->period + 1) * plan->period;
		return true;
	}
	return take_signal(rotation) || (plan->size && file_size >= plan->size);
}

/* The name has perf's form: the local time down to hundredths of a second. Later files sort later. */
static void choose_name(struct rotation *rotation, const char *path, struct buffer *name)
{
	rotation->last_stamp = max_u64(clock_now(CLOCK_REALTIME) / 10000000, rotation->last_stamp + 1);

	time_t seconds = (time_t)(rotation->last_stamp / 100);
	struct tm local = { 0 };
	char text[32];

	localtime_r(&seconds, &local);
	strftime(text, sizeof(text), "%Y%m%d%H%M%S", &local);
	name->size = 0;
	buffer_printf(name, "%s.%s%02u", path, text, (unsigned)(rotation->last_stamp % 100));
}

struct error *rotation_retire(struct rotation *rotation, struct output *output)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct error *error = NULL;

	if (output->is_claimed)
		return NULL;
	do {
		error_destroy(error);
		choose_name(rotation, output->wanted_path, &name);
		TRY_ALLOC(!name.failed);
		error = output_rename(output, buffer_text(&name));
	} while (error && error->errnum == EEXIST);
	TRY(error);
	if (!rotation->plan->max_files)
		return NULL;
	TRY_ALLOC(vector_push(&rotation->paths, name.bytes));
	name = (struct buffer){ 0 };
	if (rotation->paths.count > rotation->plan->max_files) {
		unlink(rotation->paths.items[0]);
		free(rotation->paths.items[0]);
		vector_drop_first(&rotation->paths, 1);
	}
	return NULL;
}

void rotation_free(struct rotation *rotation)
{
	take_signal(rotation); /* which would kill once it is unblocked */
	vector_for_each(path, &rotation->paths)
		free(*path);
	vector_free(&rotation->paths);
}
