#include "engine/call_weights.h"

#include "base/search.h"
#include "base/sort.h"
#include "engine/internal.h"

struct error *engine_weigh_calls(struct engine *engine, call_weights *list, const char *name)
{
	vector_free(&engine->call_weights);
	engine->call_weights = *list;
	engine->weighs_calls = true;
	*list = (call_weights){ 0 };
	TRY_ALLOC(vector_sort_by_key(&engine->call_weights));
	if (!name)
		return NULL;
	name = arena_printf(&engine->arena, WEIGHED_CALL_EVENT "%s", name);
	TRY_ALLOC(name);
	vector_for_each(event, &engine->metadata->events)
		if ((*event)->meaning == SAMPLE_IS_CALL)
			event_set_name(*event, name);
	return NULL;
}

bool engine_weighs_calls(const struct engine *engine)
{
	return engine->weighs_calls;
}

bool call_weights_apply(const call_weights *list, uint64_t position, struct sample *sample)
{
	size_t at = search_boundary(i, 0, list->count, list->items[i].position < position);

	if (at == list->count || list->items[at].position != position)
		return false;
	sample->period = list->items[at].weight;
	return true;
}
