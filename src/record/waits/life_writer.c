/* Writes a thread's stretches, and matches them with its samples. */
#include "engine/waits.h"
#include "format/encode.h"
#include "record/waits/blocked_thread.h"
#include "record/waits/life.h"

/* A walk along the stretches and the samples of one life, both in order of time. */
struct pass {
	struct life_writer *writer;
	struct life *life;
	size_t next_sample;
};

void held_sample_set(struct held_sample **slot, struct held_sample *sample)
{
	if (sample)
		sample->users++;
	if (*slot && !--(*slot)->users)
		free(*slot);
	*slot = sample;
}

void life_forget_stacks(struct life *life)
{
	held_sample_set(&life->running.last, NULL);
	held_sample_set(&life->running.last_call, NULL);
	held_sample_set(&life->blocked.current, NULL);
	vector_for_each(donor, &life->blocked.donors)
		held_sample_set(&donor->sample, NULL);
	life->blocked.donors.count = 0;
}

void life_writer_add(struct life_writer *writer, const struct life *life, const struct held_sample *held,
		     struct wall_sample wall, uint64_t time, uint64_t period)
{
	struct buffer *out = &writer->samples;
	size_t start = out->size;

	if (!period)
		return;
	if (held) {
		struct record record = record_at(held->bytes, false);

		encode_begin(out, record.type, record.misc);
		buffer_append(out, held->bytes + RECORD_HEADER_SIZE, held->raw_at - RECORD_HEADER_SIZE);
		wall_sample_encode(out, &wall);
		buffer_append(out, held->bytes + held->raw_end, record.size - held->raw_end);
		encode_end(out, start);
	}
	/* The deepest of stacks leaves no room in its record. */
	if (out->size == start) {
		wall.origin = STACK_NONE;
		blocked_thread_encode(
			out, &writer->event->attr, writer->event->ids.items[0],
			&(struct blocked_thread){ life->head.pid, life->head.tid, .cpu = life->cpu }, &wall);
	}
	if (out->failed)
		return;
	wait_store((uint8_t *)out->bytes + start,
		   &(struct sample){ writer->event, .time = time, .period = period });
	writer->count++;
	writer->first_time = min_u64(writer->first_time ?: UINT64_MAX, wall.start);
	writer->last_time = max_u64(writer->last_time, time);
}

static struct held_sample *next_sample_before(struct pass *pass, uint64_t time)
{
	const struct life *life = pass->life;

	return pass->next_sample < life->samples.count && life->samples.items[pass->next_sample]->time < time
		       ? life->samples.items[pass->next_sample++]
		       : NULL;
}

static void write_running(struct pass *pass, struct stretch stretch)
{
	for (struct held_sample *sample; (sample = next_sample_before(pass, stretch.end + 1));) {
		if (!sample->period || sample->time <= stretch.start)
			continue;
		running_add(pass->life,
			    &(struct stretch){ stretch.start, sample->time, .state = THREAD_RUNNING });
		running_take_sample(pass->writer, pass->life, sample);
		stretch.start = sample->time;
	}
	running_add(pass->life, &stretch);
}

/* A reading counts only if the thread did not run until it was over. The latest knows most. */
static struct held_sample *find_catch(struct pass *pass, const struct stretch *wait)
{
	const struct stretch *next = wait < vector_last(&pass->life->stretches) ? wait + 1 : NULL;
	uint64_t resumed = next && next->state == THREAD_RUNNABLE ? next->end : wait->end;
	struct held_sample *caught = NULL;

	for (struct held_sample *sample; (sample = next_sample_before(pass, resumed));)
		if (!sample->period && sample->time >= wait->start && sample->wait.start <= resumed)
			caught = sample;
	return caught;
}

/* `part` is the start of `whole`, or all of it. */
static struct error *write_stretch(struct pass *pass, const struct stretch *whole, struct stretch part)
{
	struct life_writer *writer = pass->writer;
	struct life *life = pass->life;
	struct stretch *last = writer->done.count ? vector_last(&writer->done) : NULL;

	part.flags &= ~STRETCH_PRIVATE;
	if (part.state == THREAD_RUNNING)
		write_running(pass, part);
	else if (part.flags & STRETCH_PREEMPTED)
		running_add(life, &part);
	else if (part.state != THREAD_UNKNOWN)
		TRY(blocked_add(writer, life, &part,
				part.state == THREAD_BLOCKED ? find_catch(pass, whole) : NULL));
	else
		life_writer_add(writer, life, NULL, (struct wall_sample){ part.start }, part.end,
				part.end - part.start);
	life->blocked.goes_on &= part.state == THREAD_BLOCKED;
	if (part.start == part.end && !part.waker)
		return NULL;
	if (last && last->state == THREAD_RUNNING && part.state == THREAD_RUNNING) {
		part.start = last->start;
		writer->done.count--;
	}
	TRY_ALLOC(vector_push(&writer->done, part));
	return NULL;
}

/* Stops before an exec, and sets `*until` to the end of the last stretch that it has come to. */
static struct error *write_stretches(struct pass *pass, uint64_t *until, bool closes)
{
	struct life *life = pass->life;
	struct stretch *first = life->stretches.items, *stretch = first, *end = first + life->stretches.count;
	uint64_t limit = *until;

	for (; stretch < end && stretch->start <= limit && !(stretch->flags & STRETCH_AFTER_EXEC);
	     stretch++) {
		struct stretch part = *stretch;

		*until = min_u64(stretch->end, limit);
		if (stretch->end <= limit && (stretch + 1 < end || life_has_exited(life))) {
			TRY(write_stretch(pass, stretch, part));
			continue;
		}
		if (stretch->start == limit || (stretch->state == THREAD_BLOCKED && !closes &&
						limit - stretch->start < pass->writer->piece))
			break;
		part = (struct stretch){ part.start, limit, 0, part.state,
					 .flags = (part.flags & STRETCH_CLASS) | STRETCH_CONTINUES };
		TRY(write_stretch(pass, stretch, part));
		stretch->start = limit;
		break;
	}
	vector_drop_first(&life->stretches, (size_t)(stretch - first));
	return NULL;
}

static struct error *write_part(struct life_writer *writer, struct life *life, uint64_t until, bool closes,
				bool *has_more)
{
	struct pass pass = { writer, life };
	struct thread_states_chunk head = life->head;
	uint64_t reached = until;

	writer->done.count = writer->samples.size = 0;

	struct error *error = write_stretches(&pass, &reached, closes);

	for (size_t i = 0; i < pass.next_sample; i++)
		held_sample_set(&life->samples.items[i], NULL);
	vector_drop_first(&life->samples, pass.next_sample);
	TRY(error);
	*has_more = life->stretches.count && life->stretches.items->flags & STRETCH_AFTER_EXEC &&
		    life->stretches.items->start <= until;
	/* A sample at the very time of an exec would belong to the new program. */
	running_flush(writer, life, *has_more ? life->stretches.items->start - 1 : reached,
		      closes || *has_more || !life->stretches.count);
	TRY(writer->done.count ? blocked_flush(writer, life, until) : NULL);
	if (life->stretches.count)
		head.flags &= ~STATES_TO_EXIT;
	if (writer->done.count)
		life->head.flags &= ~STATES_FROM_BIRTH;
	thread_states_chunk_encode(writer->out, head, writer->done.items, writer->done.count);
	buffer_append(writer->out, writer->samples.bytes, writer->samples.size);
	TRY_ALLOC(!writer->samples.failed);
	if (*has_more) {
		life->stretches.items->flags &= ~STRETCH_AFTER_EXEC;
		life_forget_stacks(life);
	}
	return NULL;
}

static int compare_samples(const void *left, const void *right)
{
	return COMPARE((*(struct held_sample *const *)left)->time,
		       (*(struct held_sample *const *)right)->time);
}

struct error *life_write(struct life_writer *writer, struct life *life, uint64_t until, uint64_t applied,
			 bool closes)
{
	if (!life_has_exited(life))
		vector_last(&life->stretches)->end = applied;
	vector_sort(&life->samples, compare_samples);
	for (bool has_more = true; has_more;)
		TRY(write_part(writer, life, until, closes, &has_more));
	return NULL;
}
