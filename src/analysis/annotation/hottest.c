#include "analysis/annotation/hottest.h"

#include "engine/own_code.h"

enum {
	MAX_FUNCTIONS = 10,
	MIN_PERCENT = 1
};

enum judgement {
	NOT_JUDGED,
	JUDGED_OTHER,
	JUDGED_OWN,
	JUDGED_RUNTIME
};

struct ranked {
	const struct sampled_function *function;
	struct weight weight;
};

struct ranker {
	const struct engine *engine;
	const struct profile *profile;
	struct program_names programs;
	VECTOR(uint8_t) judgements; /* by frame */
	struct interner keys; /* of the functions, in their order */
	struct buffer key;
	VECTOR(struct ranked) ranked;
};

static void ranker_free(struct ranker *ranker)
{
	program_names_free(&ranker->programs);
	vector_free(&ranker->judgements);
	interner_free(&ranker->keys);
	buffer_free(&ranker->key);
	vector_free(&ranker->ranked);
}

static void make_key(struct buffer *key, uint64_t event, const struct frame *frame)
{
	const uint64_t numbers[] = { event, frame->symbol_start, (uintptr_t)frame->key.object,
				     (uintptr_t)frame->key.jit };

	key->size = 0;
	buffer_append(key, numbers, sizeof(numbers));
	buffer_string(key, frame->kind == CODE_INTERPRETED ? frame->function : "");
}

static struct error *judge(struct ranker *ranker, const struct frame *frame, enum judgement *judgement)
{
	uint8_t *known = &ranker->judgements.items[frame->id];
	bool is_own, is_of_runtime;

	if (!*known) {
		TRY(own_code_judge(ranker->engine, &ranker->programs, frame, &frame->location, &is_own));
		TRY(frame_is_of_runtime(ranker->engine, frame, &is_of_runtime));
		*known = is_own ? JUDGED_OWN : is_of_runtime ? JUDGED_RUNTIME : JUDGED_OTHER;
	}
	*judgement = *known;
	return NULL;
}

/* Compiled code is listed with its own samples only, so it stands for none but those. */
static struct error *find_charged(struct ranker *ranker, const struct profile_entry *entry,
				  const struct frame **charged)
{
	const struct frame *sampled = profile_frame(ranker->profile, entry->frames[0]), *managed = NULL;
	enum judgement judgement;

	for (uint32_t level = 0; level < entry->depth; level++) {
		const struct frame *frame = profile_frame(ranker->profile, entry->frames[level]);

		if (level && !frame->language)
			continue;
		TRY(judge(ranker, frame, &judgement));
		if (judgement == JUDGED_OWN) {
			*charged = frame->kind == CODE_INTERPRETED || frame == sampled ? frame : NULL;
			return NULL;
		}
		managed = managed ?: frame->language ? frame : NULL;
	}
	TRY(judge(ranker, sampled, &judgement));
	*charged = managed || judgement == JUDGED_RUNTIME ? NULL : sampled;
	return NULL;
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(a->function->event_number, b->function->event_number)
		       ?: weight_compare(a->weight, b->weight) ?: COMPARE(a->function, b->function);
}

static struct error *rank_by_own_code(struct ranker *ranker, const struct where *where)
{
	const struct profile *profile = ranker->profile;
	const struct frame *frame;
	bool grew = false;

	TRY(program_names_add_profile(&ranker->programs, profile, &grew));
	TRY(program_names_update(&ranker->programs, ranker->engine, &grew));
	TRY_ALLOC(vector_resize(&ranker->judgements, profile_frame_count(profile)));
	vector_for_each(ranked, &ranker->ranked) {
		make_key(&ranker->key, ranked->function->event_number, ranked->function->frame);
		TRY_ALLOC(!ranker->key.failed &&
			  interner_add(&ranker->keys, ranker->key.bytes, ranker->key.size) != NO_ID);
	}
	vector_for_each(entry, &profile->entries) {
		TRY(find_charged(ranker, entry, &frame));
		if (!frame || !where_admits_entry(where, profile, entry))
			continue;
		make_key(&ranker->key, entry->context->event, frame);
		TRY_ALLOC(!ranker->key.failed);

		uint32_t id = interner_find(&ranker->keys, ranker->key.bytes, ranker->key.size);

		if (id != NO_ID)
			weight_add(&ranker->ranked.items[id].weight, entry->weight);
	}
	return NULL;
}

/* Where the user's code is cold, managed functions are still more use than the runtime's. */
static void rank_by_own_samples(struct ranker *ranker, uint32_t event)
{
	bool has_managed = false;

	vector_for_each(ranked, &ranker->ranked) {
		const struct sampled_function *function = ranked->function;

		if (function->event_number != event)
			continue;
		if (weight_percent(ranked->weight, ranker->profile->totals.items[event]) >= MIN_PERCENT)
			return;
		has_managed |= function->frame->language && function->share >= MIN_PERCENT;
	}
	vector_for_each(ranked, &ranker->ranked)
		if (ranked->function->event_number == event)
			ranked->weight = ranked->function->frame->language || !has_managed
						 ? ranked->function->weight
						 : (struct weight){ 0 };
}

struct error *function_choice_hottest(struct function_choice *choice, const struct engine *engine,
				      const struct profile *profile, const struct where *where,
				      const sampled_functions *functions)
{
	CLEANUP(ranker_free) struct ranker ranker = { engine, profile };
	bool has_managed = false;
	size_t rank = 0;

	vector_for_each(function, functions) {
		has_managed |= function->frame->language != NULL;
		TRY_ALLOC(vector_push(&ranker.ranked, (struct ranked){ function }));
	}
	if (has_managed && engine_filter(engine)->frames == FRAMES_ALL)
		TRY(rank_by_own_code(&ranker, where));
	for (uint32_t event = 0; event < profile_event_count(profile); event++)
		rank_by_own_samples(&ranker, event);
	vector_sort(&ranker.ranked, compare_ranked);
	vector_for_each(ranked, &ranker.ranked) {
		uint32_t event = ranked->function->event_number;

		rank = ranked > ranker.ranked.items && ranked[-1].function->event_number == event ? rank + 1
												  : 0;
		if (!rank || (rank < MAX_FUNCTIONS &&
			      weight_percent(ranked->weight, profile->totals.items[event]) >= MIN_PERCENT))
			TRY_ALLOC(vector_push(&choice->functions, ranked->function));
	}
	return NULL;
}
