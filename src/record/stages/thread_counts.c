/*
 * For -s: makes the kernel's counts by thread right and complete.
 *
 * The kernel writes a READ record when a thread ends that inherited the event. But it saves time at a switch
 * by swapping the events of a parent and its child, after which either may be the one without a record, and
 * may have another event's value. It does that only if all events are inherited, so each thread that sonde
 * opens its events on gets one that is not.
 *
 * Those threads have no record from the kernel. Their descriptors hold the sum with all descendants, so their
 * own count is what the records leave of it. That is known only if every descendant has ended and no record
 * was lost.
 */
#include "base/file.h"
#include "format/sample.h"
#include "record/counters/open.h"
#include "record/stages/stage.h"
#include "record/system/proc.h"

struct first_thread {
	int32_t pid;
	int fd; /* of the event that is not inherited, or negative */
};

struct thread_counts_stage {
	struct stage base;
	MAP(struct first_thread) threads; /* by tid */
	MAP(uint64_t) reported; /* by the id of a descriptor */
	int64_t descendants; /* that still run */
	bool has_lost;
};

static struct error *open_stage(void *state)
{
	static const struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
						      .size = PERF_ATTR_SIZE_VER0,
						      .config = PERF_COUNT_SW_DUMMY,
						      .disabled = true,
						      .exclude_kernel = true,
						      .exclude_hv = true };
	struct thread_counts_stage *stage = state;
	const struct stage_context *context = stage->base.context;
	struct proc_status status;

	stage->base.is_unneeded = true;
	vector_for_each(counter, &context->counters.events)
		if (counter->attr.inherit_stat && context->plan->scope.kind != SCOPE_CPUS)
			stage->base.is_unneeded = false;
	if (stage->base.is_unneeded && context->sampling.thread_counts)
		notes_add(context->notes, "-s counts nothing here: it needs a command or -p, and an event "
					  "such as -e cpu-clock");
	vector_for_each(descriptor, &counters_tracking(&context->counters)->descriptors) {
		if (stage->base.is_unneeded || map_get(&stage->threads, &descriptor->tid) ||
		    !proc_read_status(descriptor->tid, &status))
			continue;

		struct first_thread *thread = map_put(&stage->threads, &descriptor->tid);

		TRY_ALLOC(thread);
		*thread = (struct first_thread){
			(int32_t)status.pid,
			counter_open_attr(&dummy, (struct open_args){ descriptor->tid, -1, -1, -1 })
		};
	}
	return NULL;
}

static struct error *take_reading(struct thread_counts_stage *stage, const struct record *record)
{
	const struct event *event = metadata_event_of(&stage->base.context->metadata, record);
	struct cursor body = record_body(record);
	struct sample_counters counters;

	cursor_u64(&body); /* the pid and the tid */
	sample_read_counters(&body, event->attr.read_format, &counters);
	for (size_t i = 0; i < counters.count; i++) {
		struct sample_counter counter = sample_counter(&counters, i);
		uint64_t *sum = map_put(&stage->reported, &counter.id);

		TRY_ALLOC(sum);
		*sum += counter.value;
	}
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct thread_counts_stage *stage = state;
	enum sideband_kind kind = sideband->kind;

	stage->has_lost |= kind == SIDEBAND_LOST;
	if ((kind == SIDEBAND_FORK || kind == SIDEBAND_NEW_THREAD) && !sideband->is_synthesized &&
	    !stage->base.context->sampling.no_inherit)
		stage->descendants++;
	if ((kind == SIDEBAND_EXIT || kind == SIDEBAND_THREAD_EXIT) &&
	    !map_get(&stage->threads, &sideband->tid))
		stage->descendants--;
	return sideband->record->type == PERF_RECORD_READ ? take_reading(stage, sideband->record) : NULL;
}

static void report_rest(struct thread_counts_stage *stage, const struct counter *counter, size_t position)
{
	const struct stage_context *context = stage->base.context;
	const struct descriptor *descriptor = &counter->descriptors.items[position];
	const struct first_thread *thread = map_get(&stage->threads, &descriptor->tid);
	const uint64_t *reported = map_get(&stage->reported, &counter->ids.items[position]);
	struct reading all = counters_read(&context->counters, counter, position);

	if (thread)
		encode_read(&stage->base.out, counter->attr.read_format,
			    all.value - min_u64(all.value, reported ? *reported : 0),
			    &(struct record_stamp){ counter->attr.sample_type, thread->pid, descriptor->tid,
						    context->stopped, counter->ids.items[position],
						    descriptor->cpu });
}

static struct error *finish(void *state)
{
	struct thread_counts_stage *stage = state;

	if (stage->descendants || stage->has_lost) {
		notes_add(stage->base.context->notes,
			  "-s has counts only for the new threads that have ended, since %s",
			  stage->has_lost ? "records were lost" : "others still run");
		return NULL;
	}
	vector_for_each(counter, &stage->base.context->counters.events)
		for (size_t i = 0; counter->attr.inherit_stat && i < counter->ids.count; i++)
			report_rest(stage, counter, i);
	return NULL;
}

static void destroy(void *state)
{
	struct thread_counts_stage *stage = state;

	vector_for_each(thread, &stage->threads.values)
		file_close(&thread->fd);
	map_free(&stage->threads);
	map_free(&stage->reported);
}

const struct stage_ops thread_counts_stage = {
	sizeof(struct thread_counts_stage),
	.open = open_stage,
	.observe = observe,
	.finish = finish,
	.destroy = destroy,
};
