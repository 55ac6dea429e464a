#include "analysis/waits/longest.h"

#include "format/wall.h"
#include "query/columns/wall.h"

struct column_list longest_waits_columns(void)
{
	return (struct column_list){ { &single_wait_column, WAIT_KIND_COLUMN, WAIT_OBJECT_COLUMN,
				       STACK_ORIGIN_COLUMN, WAKER_COLUMN, WAKER_TID_COLUMN },
				     6 };
}

struct cell longest_waits_cell(const struct longest_waits *longest, const struct profile_entry *entry,
			       const struct column *column)
{
	return column_extract(column,
			      &(struct cell_source){ longest->admitted->grouping.profile, .entry = entry });
}

static int compare_identities(const void *left, const void *right)
{
	const struct single_wait *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->entry->context->tid, b->entry->context->tid);
}

/* Of a wait's parts, the longest that has its own stack comes first. */
static int compare_parts(const void *left, const void *right)
{
	const struct single_wait *a = left, *b = right;

	return compare_identities(a, b) ?: COMPARE(b->has_stack, a->has_stack) ?: COMPARE(b->duration, a->duration);
}

static int compare_durations(const void *left, const void *right)
{
	const struct single_wait *a = left, *b = right;

	return COMPARE(b->duration, a->duration) ?: compare_identities(a, b);
}

static struct error *list_parts(struct longest_waits *longest)
{
	const struct profile *profile = longest->admitted->grouping.profile;

	vector_for_each(entry, &profile->entries) {
		struct cell wait = longest_waits_cell(longest, entry, &single_wait_column);

		if (!wait.is_known || !admitted_has(longest->admitted, entry - profile->entries.items))
			continue;

		const char *origin = longest_waits_cell(longest, entry, STACK_ORIGIN_COLUMN).text;

		TRY_ALLOC(vector_push(&longest->waits,
				      (struct single_wait){ wait.number, wait.detail, entry->weight.period,
							    entry,
							    !strcmp(origin, stack_origin_name(STACK_OWN)) }));
	}
	return NULL;
}

struct error *longest_waits_find(struct longest_waits *longest, const struct admitted *admitted,
				 size_t max_count)
{
	size_t count = 0;

	longest->admitted = admitted;
	TRY(list_parts(longest));
	if (!longest->waits.count)
		return NULL;

	struct single_wait *waits = longest->waits.items;

	qsort(waits, longest->waits.count, sizeof(*waits), compare_parts);
	vector_for_each(part, &longest->waits) {
		if (count && !compare_identities(&waits[count - 1], part))
			waits[count - 1].duration += part->duration;
		else
			waits[count++] = *part;
	}
	qsort(waits, count, sizeof(*waits), compare_durations);
	longest->waits.count = min_u64(count, max_count);
	return NULL;
}
