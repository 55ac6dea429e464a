#include "analysis/summary/ranking.h"

#include "analysis/stacks/admitted.h"
#include "base/text.h"
#include "profile/namesakes.h"

/* These two have no padding. */
struct line_key {
	uint32_t function, file, line;
};

struct spending_key {
	uint32_t function, name;
};

/* A managed function is the same in every process. */
static const char *object_of(const struct frame *frame)
{
	return !frame || frame->language || frame->kind != CODE_NATIVE ? "" : frame_object_path(frame);
}

static struct error *add_named(struct name_table *names, struct named named, uint32_t *number)
{
	struct buffer *key = &names->key;

	key->size = 0;
	buffer_append(key, named.name, strlen(named.name) + 1);
	buffer_string(key, object_of(named.frame));
	buffer_append(key, &named.start, sizeof(named.start));

	struct named *kept = key->failed ? NULL : map_put_bytes(&names->all, key->bytes, key->size);

	TRY_ALLOC(kept);
	*number = kept - names->all.values.items;
	named.name = interner_get(&names->all.keys, *number).bytes;
	*kept = kept->name ? *kept : named;
	return NULL;
}

struct error *name_table_add_text(struct name_table *names, const char *text, uint32_t *number)
{
	return add_named(names, (struct named){ text }, number);
}

struct error *name_table_add_frame(struct name_table *names, const struct frame *frame, uint32_t *number)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	if (frame->id >= names->by_frame.count)
		TRY_ALLOC(vector_resize(&names->by_frame, frame->id + 1));
	*number = names->by_frame.items[frame->id] - 1;
	if (*number != NO_ID)
		return NULL;

	struct named named = { function_name(frame->function, frame_object_name(frame), frame->kind,
					     &scratch),
			       frame->function ? frame : NULL };

	named.start = namesake_start(frame);
	TRY_ALLOC(!scratch.failed);
	TRY(add_named(names, named, number));
	names->by_frame.items[frame->id] = *number + 1;
	return NULL;
}

int name_table_compare(const struct name_table *names, uint32_t a, uint32_t b)
{
	if (a == NO_ID || b == NO_ID)
		return COMPARE(b == NO_ID, a == NO_ID);

	const struct named *first = name_table_get(names, a), *second = name_table_get(names, b);

	return strcmp(first->name, second->name)			     ?:
	       strcmp(object_of(first->frame), object_of(second->frame)) ?:
									   COMPARE(first->start, second->start);
}

void name_table_free(struct name_table *names)
{
	map_free(&names->all);
	vector_free(&names->by_frame);
	buffer_free(&names->key);
}

struct error *ranking_add(struct ranking *ranking, const struct charge *charge, uint32_t name,
			  struct spending spending)
{
	struct ranked *function = map_put(&ranking->functions, &(uint64_t){ 2ULL * name + charge->is_kept });
	uint64_t *sum;

	TRY_ALLOC(function);

	uint32_t number = function - ranking->functions.values.items;
	const struct source_location *line = charge->charged ? &charge->charged->location : NULL;

	function->name = name;
	function->is_kept = charge->is_kept;
	function->period += spending.period;
	ranking->period += spending.period;
	ranking->kept_period += charge->is_kept ? spending.period : 0;
	TRY_ALLOC(sum = map_put(&ranking->spendings, (&(struct spending_key){ number, spending.name })));
	*sum += spending.period;
	if (!line || !line->file || !line->line)
		return NULL;

	struct line_key key = { number, interner_add(&ranking->files, line->file, strlen(line->file)),
				line->line };

	TRY_ALLOC(key.file != NO_ID && (sum = map_put(&ranking->lines, &key)));
	*sum += spending.period;
	return NULL;
}

static void offer_line(struct ranked *function, struct source_location line, uint64_t period)
{
	if ((COMPARE(function->line_period, period) ?:
	     text_compare(line.file, function->line.file) ?:
							    COMPARE(line.line, function->line.line)) < 0) {
		function->line = line;
		function->line_period = period;
	}
}

static void offer_spending(struct ranked *function, struct spending offer, const struct name_table *names)
{
	for (struct spending *at = function->spendings; at < function->spendings + MAX_SPENDINGS; at++) {
		struct spending displaced = *at;

		if (offer.period && (COMPARE(at->period, offer.period)
					     ?: name_table_compare(names, offer.name, at->name)) < 0) {
			*at = offer;
			offer = displaced;
		}
	}
}

static int compare_ranked(const void *left, const void *right, void *names)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->period, a->period) ?:
	       name_table_compare(names, a->name, b->name) ?:
							COMPARE(b->is_kept, a->is_kept);
}

void ranking_finish(struct ranking *ranking, const struct name_table *names)
{
	struct ranked *functions = ranking->functions.values.items;

	for (uint32_t id = 0; id < ranking->lines.values.count; id++) {
		const struct line_key *key = interner_get(&ranking->lines.keys, id).bytes;

		offer_line(&functions[key->function],
			   (struct source_location){ NULL, interner_get(&ranking->files, key->file).bytes,
						     key->line },
			   ranking->lines.values.items[id]);
	}
	for (uint32_t id = 0; id < ranking->spendings.values.count; id++) {
		const struct spending_key *key = interner_get(&ranking->spendings.keys, id).bytes;

		offer_spending(&functions[key->function],
			       (struct spending){ key->name, ranking->spendings.values.items[id] }, names);
	}
	if (functions)
		qsort_r(functions, ranking->functions.values.count, sizeof(*functions), compare_ranked,
			(void *)names);
}

const struct ranked *ranking_first_kept(const struct ranking *ranking)
{
	vector_for_each(function, &ranking->functions.values)
		if (function->is_kept)
			return function;
	return NULL;
}

void ranking_free(struct ranking *ranking)
{
	map_free(&ranking->functions);
	map_free(&ranking->lines);
	map_free(&ranking->spendings);
	interner_free(&ranking->files);
}
