#include "record/stages/chain.h"

#include "format/sample.h"

struct error *chain_create(struct stage *from, const struct stage_ops *const *table)
{
	for (; *table; table++, from = from->next) {
		TRY_ALLOC(from->next = calloc(1, max_u64((*table)->size, sizeof(struct stage))));
		*from->next = (struct stage){ *table, from->context };
	}
	return NULL;
}

static void destroy_state(struct stage *stage)
{
	if (stage->ops->destroy)
		stage->ops->destroy(stage);
	buffer_free(&stage->out);
}

static void remove_next(struct stage *from)
{
	struct stage *stage = from->next;

	from->next = stage->next;
	destroy_state(stage);
	free(stage);
}

void chain_destroy(struct stage *from)
{
	while (from->next)
		remove_next(from);
}

struct error *stage_reset(void *state)
{
	struct stage *stage = state;

	destroy_state(stage);
	memset(stage + 1, 0, stage->ops->size - sizeof(*stage));
	return NULL;
}

static stage_op *function_of(const struct stage *stage, size_t op)
{
	return *(stage_op *const *)((const char *)stage->ops + op);
}

static struct error *call(struct stage *stage, size_t op)
{
	return function_of(stage, op) ? function_of(stage, op)(stage) : NULL;
}

struct error *chain_call(struct stage *from, size_t op)
{
	while (from->next) {
		TRY(call(from->next, op));
		if (from->next->is_unneeded)
			remove_next(from);
		else
			from = from->next;
	}
	return NULL;
}

struct error *chain_call_all(struct stage *from, size_t op, struct error *error)
{
	for (struct stage *stage = from->next; stage; stage = stage->next) {
		/* The stages behind the unwinder belong to its thread until it is finished. */
		if (!function_of(stage, op))
			continue;
		stage->context->has_failed = error != NULL;
		error = first_error(error, call(stage, op));
		if (!error)
			error = stage_flush(stage);
	}
	return error;
}

uint64_t chain_timeout(const struct stage *from)
{
	uint64_t timeout = UINT64_MAX;

	for (struct stage *stage = from->next; stage; stage = stage->next)
		if (stage->ops->timeout)
			timeout = min_u64(timeout, stage->ops->timeout(stage));
	return timeout;
}

/* All events share one layout, in which the pid and the tid precede the time. */
struct sample_head stage_sample_head(const struct stage_context *context, const struct record *record)
{
	const uint8_t *time = record->bytes + RECORD_HEADER_SIZE +
			      sizeof(uint64_t) * context->metadata.events.items[0]->sample_time_word;

	return (struct sample_head){ record, (int32_t)load_u32(time - 8, false),
				     (int32_t)load_u32(time - 4, false), load_u64(time, false) };
}

static struct error *show_sample(struct stage *sampler, struct sample_head head)
{
	for (; sampler; sampler = sampler->next_sampler)
		TRY(sampler->ops->observe_sample(sampler, &head));
	return NULL;
}

static struct error *show_other(struct stage *first, const struct stage *end, const struct record *record)
{
	struct sideband sideband = sideband_decode(&first->context->metadata, record);

	for (struct stage *stage = first; stage != end; stage = stage->next)
		if (stage->ops->observe)
			TRY(stage->ops->observe(stage, &sideband));
	return NULL;
}

/* The observers up to the next stage that takes records share one walk over them. */
struct error *stage_send(struct stage *from, const void *records, size_t size)
{
	struct stage *first = from->next, *taker = first, *sampler = NULL, **link = &sampler;

	if (!size)
		return NULL;
	for (; !taker->ops->take; taker = taker->next) {
		TRY(stage_flush(taker));
		if (taker->ops->observe_sample) {
			*link = taker;
			link = &taker->next_sampler;
		}
	}
	*link = NULL;
	for (struct record record = { 0 }; taker != first && records_next(records, size, &record);)
		TRY(record.type == PERF_RECORD_SAMPLE
			    ? show_sample(sampler, stage_sample_head(from->context, &record))
			    : show_other(first, taker, &record));
	TRY(taker->ops->take(taker, records, size));
	return stage_flush(taker);
}

struct error *stage_sift(struct stage *stage, const void *records, size_t size,
			 struct error *(*take)(void *state, const struct record *record, bool *passes))
{
	const uint8_t *kept = records;
	bool passes;

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		TRY(take(stage, &record, &passes));
		if (passes)
			continue;
		TRY(stage_send(stage, kept, record.bytes - kept));
		kept = record.bytes + record.size;
	}
	return stage_send(stage, kept, (const uint8_t *)records + size - kept);
}

struct error *stage_flush(struct stage *stage)
{
	size_t size = stage->out.size;

	TRY_ALLOC(!stage->out.failed);
	if (!size)
		return NULL;
	stage->out.size = 0;
	return stage_send(stage, stage->out.bytes, size);
}

struct error *stage_end_pass(struct stage *from, bool ends_round)
{
	for (struct stage *stage = from->next; stage; stage = stage->next) {
		TRY(call(stage,
			 ends_round && stage->ops->end_round ? STAGE_OP(end_round) : STAGE_OP(end_pass)));
		if (stage->ops->forwards_passes)
			break;
		TRY(stage_flush(stage));
	}
	return NULL;
}

void *stage_find(const struct stage *from, const struct stage_ops *ops)
{
	struct stage *stage = from->next;

	while (stage && stage->ops != ops)
		stage = stage->next;
	return stage;
}

struct error *stage_describe_stored_events(const struct stage *stage, struct metadata *metadata)
{
	metadata->path = "the recording";
	vector_for_each(event, &stage->context->events)
		TRY(metadata_add_event(metadata, cursor_over(&event->attr, event->attr.size, false),
				       cursor_over(event->ids, event->id_count * sizeof(uint64_t), false)));
	return NULL;
}

bool stage_decode_sample(const struct stage *stage, const struct record *record, struct sample *sample)
{
	const struct event *event = metadata_event_of(&stage->context->metadata, record);

	return event && sample_decode(record, event, sample);
}
