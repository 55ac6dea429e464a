/*
 * A thread that is born while sonde attaches may or may not have inherited its parent's events, and nothing
 * tells which. It gets events of its own in any case, so it and its descendants may have each event twice.
 * For each thread, event and CPU, this stage keeps only the samples of the first descriptor that has any.
 */
#include "record/stages/dedup.h"

#include "record/stages/stage.h"

struct dedup {
	struct stage base;
	MAP(uint64_t) slots; /* by descriptor id: its event and CPU */
};

struct source {
	uint64_t slot, descriptor_id;
};

struct thread_sources {
	VECTOR(struct source) list; /* comes first, for vector_cleanup() */
	int32_t parent_tid;
};

static const struct task_data_type sources_type = { sizeof(struct thread_sources), vector_cleanup };

static struct error *open_stage(void *state)
{
	struct dedup *dedup = state;
	const struct counters *counters = &dedup->base.context->counters;

	dedup->base.is_unneeded = !counters->late_threads;
	vector_for_each(counter, &counters->events) {
		for (size_t i = 0; counters->late_threads && i < counter->ids.count; i++) {
			uint64_t *slot = map_put(&dedup->slots, &counter->ids.items[i]);

			TRY_ALLOC(slot);
			*slot = (uint64_t)(counter - counters->events.items) << 32 |
				(uint32_t)counter->descriptors.items[i].cpu;
		}
	}
	return NULL;
}

struct error *dedup_check(struct processes *processes, const struct sample *sample, uint64_t slot,
			  bool *is_second)
{
	struct thread_sources *sources = task_data_put(processes, sample->tid, &sources_type);

	*is_second = false;
	TRY_ALLOC(sources);

	/* A reused thread id may descend from other descriptors. Duplicates share their parent. */
	int32_t parent_tid = processes_find(processes, sample->tid)->parent_tid;

	if (sources->parent_tid != parent_tid)
		sources->list.count = 0;
	sources->parent_tid = parent_tid;
	vector_for_each(source, &sources->list) {
		if (source->slot == slot) {
			*is_second = source->descriptor_id != sample->id;
			return NULL;
		}
	}
	TRY_ALLOC(vector_push(&sources->list, (struct source){ slot, sample->id }));
	return NULL;
}

static struct error *check_record(void *state, const struct record *record, bool *passes)
{
	struct dedup *dedup = state;
	struct stage_context *context = dedup->base.context;
	struct sample sample;
	const uint64_t *slot =
		record->type == PERF_RECORD_SAMPLE && stage_decode_sample(&dedup->base, record, &sample)
			? map_get(&dedup->slots, &sample.id)
			: NULL;
	bool is_second = false;

	TRY(slot ? dedup_check(&context->processes, &sample, *slot, &is_second) : NULL);
	context->outcome->totals.samples -= is_second;
	*passes = !is_second;
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, check_record);
}

static void destroy(void *state)
{
	map_free(&((struct dedup *)state)->slots);
}

const struct stage_ops dedup_stage = { sizeof(struct dedup), .open = open_stage, .take = take,
				       .destroy = destroy };
