#include "engine/label_reader.h"

#include "engine/internal.h"
#include "format/tracepoints.h"

uint32_t label_reader_read(struct label_reader *reader, const struct label_list *labels,
			   struct label_input input)
{
	bool is_new = !reader->values.count;

	if (is_new && !vector_resize(&reader->values, labels->count))
		return NO_ID;
	input.scratch = &reader->scratch;
	for (size_t i = 0; i < labels->count; i++) {
		struct label_value *last = &reader->values.items[i], value;

		reader->scratch.size = 0;
		value = labels->items[i]->identify ? (struct label_value){ 0 }
						   : labels->items[i]->read(labels->items[i], &input);
		if (reader->scratch.failed ||
		    (value.text && !(value.text = dictionary_add_text(&reader->own, value.text))))
			return NO_ID;
		is_new |= value.is_known != last->is_known || value.number != last->number ||
			  value.text != last->text || value.detail != last->detail;
		*last = value;
	}
	if (is_new)
		reader->last = interner_add(&reader->own.label_sets, reader->values.items,
					    labels->count * sizeof(struct label_value));
	return reader->last;
}

struct error *label_reader_publish(struct label_reader *reader, size_t count, struct dictionary *dictionary,
				   u32_vector *numbers)
{
	vector_for_each(set, &reader->own.label_sets.entries) {
		memcpy(reader->values.items, set->bytes, set->size);

		uint32_t number = dictionary_add_labels(dictionary, reader->values.items, count);

		TRY_ALLOC(number != NO_ID && vector_push(numbers, number));
	}
	return NULL;
}

void label_reader_free(struct label_reader *reader)
{
	dictionary_free(&reader->own);
	vector_free(&reader->values);
	buffer_free(&reader->scratch);
}

struct error *label_tracepoints_update(struct label_tracepoints *tracepoints, const struct label_list *labels,
				       struct engine *engine, bool checks)
{
	const struct metadata *metadata = engine->metadata;
	const uint8_t *description = metadata->features[FEATURE_TRACING_DATA].bytes;
	bool is_wanted = false;

	for (size_t i = 0; i < labels->count; i++)
		is_wanted |= labels->items[i]->reads_tracepoints;
	if (is_wanted &&
	    (tracepoints->event_count != metadata->events.count || tracepoints->description != description)) {
		tracepoints_destroy(tracepoints->all);
		*tracepoints = (struct label_tracepoints){ NULL, description, metadata->events.count,
							   tracepoints->is_checked };
		TRY(tracepoints_create(metadata, &engine->notes, &tracepoints->all));
	}
	/* A stream describes its tracepoints before its first sample. */
	if (!checks || tracepoints->is_checked ||
	    !(engine->scanner.ended || engine_record_count(engine, PERF_RECORD_SAMPLE)))
		return NULL;
	tracepoints->is_checked = true;
	for (size_t i = 0; i < labels->count; i++)
		if (labels->items[i]->check)
			TRY(labels->items[i]->check(labels->items[i], metadata, tracepoints->all));
	return NULL;
}
