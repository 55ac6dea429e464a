/* Chooses the functions whose code a page has. A function is ranked with all its compilations together. */
#include "view/html/listing.h"

enum {
	MAX_FUNCTIONS = 40, /* of one event */
	MAX_CALLERS = 60, /* further interpreted functions, whose samples are mostly their callees' */
	MAX_DECODED = 200000 /* once an event's functions have so many instructions, no more are added */
};

#define MIN_PERCENT 0.2
#define MIN_CALLER_PERCENT 2.0

/* A run of the sampled functions. */
struct compilations {
	const struct sampled_function *first, *end;
	double share, total_share;
};

typedef VECTOR(struct compilations) compilations_vector;

static int compare_names(const struct sampled_function *a, const struct sampled_function *b)
{
	int order = COMPARE(a->event_number, b->event_number);

	order = order ?: strcmp(a->frame->function, b->frame->function);
	order = order ?: strcmp(frame_object_name(a->frame), frame_object_name(b->frame));
	return order ?: COMPARE(a->frame->symbol_start, b->frame->symbol_start);
}

static int compare_compilations(const void *left, const void *right)
{
	const struct sampled_function *a = left, *b = right;
	int order = compare_names(a, b) ?: weight_compare(a->weight, b->weight);

	order = order ?: COMPARE(a->frame->key.object->id, b->frame->key.object->id);
	if (!order && a->frame->key.jit && b->frame->key.jit)
		order = COMPARE(a->frame->key.jit->range.born, b->frame->key.jit->range.born);
	return order ?: COMPARE(sampled_function_start(a), sampled_function_start(b));
}

static int compare_shares(const void *left, const void *right)
{
	const struct compilations *a = left, *b = right;
	int order = COMPARE(a->first->event_number, b->first->event_number);

	return order ?: COMPARE(b->share, a->share) ?: COMPARE(b->total_share, a->total_share) ?: COMPARE(a->first, b->first);
}

static struct error *rank_functions(sampled_functions *functions, compilations_vector *ranked)
{
	vector_sort(functions, compare_compilations);
	vector_for_each(function, functions) {
		if (function == functions->items || compare_names(function - 1, function))
			TRY_ALLOC(vector_push(ranked, (struct compilations){ function }));
		vector_last(ranked)->end = function + 1;
		vector_last(ranked)->share += function->share;
		vector_last(ranked)->total_share += function->total_share;
	}
	vector_sort(ranked, compare_shares);
	return NULL;
}

/* A condition can drop a stack for one of its callers. Shares are still of all samples. */
static struct error *collect_functions(const struct export_input *input, const struct admitted *admitted,
				       sampled_functions *functions)
{
	const struct profile *whole = admitted->grouping.profile;
	CLEANUP(profile_free) struct profile part = { 0 };

	if (!input->where->conditions.count)
		return sampled_functions_collect(input->recordings, whole, input->where, functions);
	TRY(profile_reset_like(&part, whole));
	for (size_t i = 0; i < whole->entries.count; i++)
		if (admitted_has(admitted, i))
			TRY(profile_borrow(&part, &whole->entries.items[i]));
	for (size_t event = 0; event < whole->totals.count; event++)
		part.totals.items[event] = whole->totals.items[event];
	return sampled_functions_collect(input->recordings, &part, input->where, functions);
}

struct error *html_code(const struct export_input *input, const struct page_tree *tree, struct buffer *out)
{
	CLEANUP(sampled_functions_free) sampled_functions functions = { 0 };
	CLEANUP(vector_cleanup) compilations_vector ranked = { 0 };
	CLEANUP(listing_writer_free)
	struct listing_writer writer = { input, &tree->functions, { out, JSON_COMPACT } };
	size_t rank = 0, callers = 0;

	TRY(collect_functions(input, tree->admitted, &functions));
	TRY(rank_functions(&functions, &ranked));
	json_array(&writer.json, NULL);
	vector_for_each(each, &ranked) {
		if (each == ranked.items || each[-1].first->event != each->first->event)
			rank = callers = writer.decoded = writer.written = 0;
		else if ((++rank >= MAX_FUNCTIONS || writer.decoded >= MAX_DECODED ||
			  each->share < MIN_PERCENT) &&
			 (each->total_share < MIN_CALLER_PERCENT || callers++ >= MAX_CALLERS))
			continue;
		for (const struct sampled_function *function = each->first; function < each->end; function++)
			TRY(listing_put(&writer, function));
	}
	json_end(&writer.json);
	return NULL;
}
