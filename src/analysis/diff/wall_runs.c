#include "analysis/diff/wall_runs.h"

#include "analysis/memory/labelled_pass.h"
#include "analysis/waits/wall_times.h"
#include "engine/native_libraries.h"
#include "profile/slices.h"

/*
 * Which of several threads' equal sleeps lie on the path is chance. So they count in full if this part of
 * them does, which is more than a timer's thread has when it is joined.
 */
#define MIN_SLEEP_ON_PATH 0.05

struct sleep_time {
	double all, on_path;
};

struct trimmer {
	const struct wall_runs *runs;
	struct wall_run *run;
	struct profile *profile;
	struct wall_times times;
	struct interner locking,
		final; /* the stacks that wait for a held lock, and those in which a thread ended */
	MAP(struct sleep_time) sleeps; /* by stack */
	u32_vector numbers; /* by entry */
};

static void trimmer_free(struct trimmer *trimmer)
{
	wall_times_free(&trimmer->times);
	interner_free(&trimmer->locking);
	interner_free(&trimmer->final);
	map_free(&trimmer->sleeps);
	vector_free(&trimmer->numbers);
}

enum time_part time_part_of(const struct profile *profile, const struct profile_entry *entry)
{
	struct wall_class class = wall_class_of(profile, entry);

	return class.state == THREAD_BLOCKED && class.wait_kind == WAIT_SLEEP ? PART_SLEEPING
									      : time_part_in(class.state);
}

static struct error *add_stack(struct trimmer *trimmer, struct interner *stacks,
			       const struct thread_life *life, const struct stretch *wait)
{
	uint32_t number = wall_times_entry_of(&trimmer->times, life, wait);
	const struct profile_entry *entry = number == NO_ID ? NULL : &trimmer->profile->entries.items[number];

	TRY_ALLOC(!entry || interner_add(stacks, entry->frames, entry->depth * sizeof(uint32_t)) != NO_ID);
	return NULL;
}

static bool has_stack(const struct interner *stacks, const struct profile_entry *entry)
{
	return interner_find(stacks, entry->frames, entry->depth * sizeof(uint32_t)) != NO_ID;
}

static struct error *sort_stacks(struct trimmer *trimmer, const struct thread_life *life)
{
	const struct stretch *last = NULL;

	vector_for_each(wait, &life->stretches) {
		if (wait->state != THREAD_BLOCKED || !(wait->flags & STRETCH_CAUGHT))
			continue;
		if (wait->flags & STRETCH_EXCLUSIVE)
			TRY(add_stack(trimmer, &trimmer->locking, life, wait));
		else
			last = wait;
	}
	return last ? add_stack(trimmer, &trimmer->final, life, last) : NULL;
}

static struct error *add_up_sleeps(struct trimmer *trimmer)
{
	const struct profile *profile = trimmer->profile;

	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[profile->samples.items[i].entry];

		if (time_part_of(profile, entry) != PART_SLEEPING)
			continue;

		struct sleep_time *time =
			map_put_bytes(&trimmer->sleeps, entry->frames, entry->depth * sizeof(uint32_t));

		TRY_ALLOC(time);
		time->all += (double)profile->samples.items[i].period;
		time->on_path += (double)trimmer->times.windows.items[i].on_path;
		trimmer->run->path[PART_SLEEPING] += (double)trimmer->times.windows.items[i].on_path;
	}
	return NULL;
}

static bool is_sleep_on_path(const struct trimmer *trimmer, const struct profile_entry *entry)
{
	uint32_t id = interner_find(&trimmer->sleeps.keys, entry->frames, entry->depth * sizeof(uint32_t));
	const struct sleep_time *time = id == NO_ID ? NULL : &trimmer->sleeps.values.items[id];

	return time && time->on_path >= MIN_SLEEP_ON_PATH * time->all;
}

/* The runnable time after a wait has that wait's stack too. */
static bool is_of_wait(struct wall_class class)
{
	return class.state == THREAD_BLOCKED ||
	       (class.state == THREAD_RUNNABLE && !(class.flags & STRETCH_PREEMPTED));
}

static bool always_counts(const struct trimmer *trimmer, const struct profile_entry *entry)
{
	struct wall_class class = wall_class_of(trimmer->profile, entry);

	if (trimmer->runs->counts_idle ||
	    !(trimmer->run->has_ended ? is_of_wait(class) : class.state == THREAD_BLOCKED) ||
	    class.wait_kind == WAIT_GIL || class.wait_kind == WAIT_DISK ||
	    class.wait_kind == WAIT_PAGE_FAULT || has_stack(&trimmer->locking, entry))
		return true;
	return trimmer->run->has_ended && class.origin != STACK_NONE &&
	       (is_sleep_on_path(trimmer, entry) ||
		(!trimmer->run->has_wakers && !has_stack(&trimmer->final, entry)));
}

static bool is_system_frame(const struct frame *frame)
{
	return frame->kind == CODE_KERNEL ||
	       (frame->kind == CODE_NATIVE && (native_is_system_binary(frame_object_name(frame)) ||
					       native_is_standard(&frame->location, LANG_C)));
}

static void name_caller(const struct profile *profile, struct profile_entry *entry)
{
	uint32_t level = 0;

	if (!is_of_wait(wall_class_of(profile, entry)))
		return;
	while (level < entry->depth && is_system_frame(profile_frame(profile, entry->frames[level])))
		level++;
	/* A stripped library has names at its entrances. */
	for (uint32_t above = level; above < entry->depth; above++) {
		const struct frame *frame = profile_frame(profile, entry->frames[above]);

		if (frame->key.object != profile_frame(profile, entry->frames[level])->key.object)
			break;
		if (frame->location.symbol) {
			level = above;
			break;
		}
	}
	if (level < entry->depth) {
		entry->frames += level;
		entry->depth -= level;
	}
}

/* Cuts each sample down to what counts. `numbers` says for each entry whether all of it does. */
static void drop_idle_time(struct trimmer *trimmer)
{
	struct profile *profile = trimmer->profile;
	size_t kept = 0;

	for (size_t i = 0; i < profile->samples.count; i++) {
		struct profile_sample sample = profile->samples.items[i];
		struct profile_entry *entry = &profile->entries.items[sample.entry];
		uint64_t on_path = trimmer->times.windows.items[i].on_path;
		uint64_t idle = trimmer->numbers.items[sample.entry]
					? 0
					: sample.period - (trimmer->run->has_ended ? on_path : 0);
		struct weight dropped = { idle && idle == sample.period, idle };

		trimmer->run->idle += (double)idle;
		entry->weight = weight_less(entry->weight, dropped);
		profile->totals.items[entry->context->event] =
			weight_less(profile->totals.items[entry->context->event], dropped);
		if (!dropped.samples)
			profile->samples.items[kept++] =
				(struct profile_sample){ sample.time, sample.period - idle, sample.entry };
	}
	profile->samples.count = kept;
	profile->wants_slicing = kept > MAX_UNSLICED_SAMPLES;
}

/* Only the samples know all the waits for timers, so those have been added already. */
static void add_up_path(struct wall_run *run, const struct critical_path *path)
{
	vector_for_each(span, &path->spans)
		for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
			run->path[time_part_in(state)] +=
				(double)thread_life_time_in(span->life, state, span->start, span->end);
	run->path[PART_BLOCKED] -= run->path[PART_SLEEPING];
}

static void drop_empty_entries(struct trimmer *trimmer)
{
	struct profile *profile = trimmer->profile;
	size_t kept = 0;

	vector_for_each(entry, &profile->entries) {
		trimmer->numbers.items[entry - profile->entries.items] = kept;
		if (trimmer->runs->names_callers)
			name_caller(profile, entry);
		if (entry->weight.samples)
			profile->entries.items[kept++] = *entry;
	}
	profile->entries.count = kept;
	vector_for_each(sample, &profile->samples)
		sample->entry = trimmer->numbers.items[sample->entry];
}

struct error *wall_runs_collect(void *context, struct engine *engine, const struct collect_options *options,
				struct profile *profile)
{
	struct wall_runs *runs = context;
	struct collect_options collect = *options;

	if (options->recording ? !runs->all.count : !wall_event_of(engine))
		return labelled_pass_run(engine, options, profile);
	if (collect.labels.count == MAX_LABELS)
		return error_new(ERROR_USAGE, "at most %d keys can be used with --wall", MAX_LABELS - 1);
	collect.labels.items[collect.labels.count++] = &wall_class_label;
	collect.stacks = true;
	collect.slices = false;
	TRY(labelled_pass_run(engine, &collect, profile));
	TRY_ALLOC(vector_push(&runs->all, (struct wall_run){ 0 }));

	CLEANUP(trimmer_free) struct trimmer trimmer = { runs, vector_last(&runs->all), profile };
	const struct wall_times *times = &trimmer.times;

	TRY(wall_times_build(&trimmer.times, engine, profile));
	trimmer.run->has_ended = times->path->life && times->path->life->has_exited;
	trimmer.run->has_wakers = times->states->has_wakers;
	vector_for_each(life, &times->states->lives)
		TRY(sort_stacks(&trimmer, life));
	TRY(add_up_sleeps(&trimmer));
	vector_for_each(entry, &profile->entries)
		TRY_ALLOC(vector_push(&trimmer.numbers, always_counts(&trimmer, entry)));
	drop_idle_time(&trimmer);
	add_up_path(trimmer.run, times->path);
	drop_empty_entries(&trimmer);
	return NULL;
}
