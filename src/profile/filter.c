#include "profile/filter.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "timeline/tasks.h"

static struct error *add_name(struct interner *names, const char *name, size_t length)
{
	TRY_ALLOC(!length || interner_add(names, name, length) != NO_ID);
	return NULL;
}

static struct error *add_names_from_file(struct interner *names, const char *path_start, size_t path_length)
{
	CLEANUP(free_pointer) char *path = strndup(path_start, path_length);
	CLEANUP(buffer_free) struct buffer contents = { 0 };

	TRY_ALLOC(path);
	TRY(file_read_all(path, &contents));

	struct lines lines = lines_over(buffer_text(&contents), contents.failed ? 0 : contents.size);
	size_t length;

	for (const char *line; (line = lines_next(&lines, &length));) {
		while (length && isblank((unsigned char)line[length - 1]))
			length--;
		TRY(add_name(names, line, length));
	}
	return NULL;
}

size_t filter_name_length(const char *list)
{
	size_t length = 0;
	int depth = 0;

	for (; list[length] && (list[length] != ',' || depth > 0); length++)
		depth += !!strchr("<([", list[length]) - !!strchr(">)]", list[length]);
	return depth > 0 ? strcspn(list, ",") : length;
}

static struct error *add_list(struct interner *names, const char *list)
{
	static const char scheme[] = "file://";

	for (size_t length; *list; list += length + !!list[length]) {
		length = filter_name_length(list);
		if (text_starts_with(list, scheme))
			TRY(add_names_from_file(names, list + strlen(scheme), length - strlen(scheme)));
		else
			TRY(add_name(names, list, length));
	}
	return interner_count(names) ? NULL : error_new(ERROR_USAGE, "a list of names to filter by is empty");
}

struct error *filter_add_names(struct filter *filter, enum filter_names kind, const char *list)
{
	return add_list(&filter->names[kind], list);
}

struct error *filter_add_own(struct filter *filter, const char *list)
{
	return add_list(&filter->own, list);
}

static bool read_number(const char **text, uint64_t *value)
{
	const char *start = *text;

	for (*value = 0; isdigit((unsigned char)**text); ++*text)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			return false;
	return *text > start;
}

static bool skip(const char **text, char character)
{
	return **text == character && ++*text;
}

struct error *filter_add_numbers(struct filter *filter, enum filter_numbers kind, const char *list,
				 const char *flag)
{
	const char *at = list;

	for (struct span span; read_number(&at, &span.first);) {
		span.last = span.first;
		if (skip(&at, '-') && (!read_number(&at, &span.last) || span.last < span.first))
			break;
		TRY_ALLOC(vector_push(&filter->numbers[kind], span));
		if (!*at)
			return NULL;
		if (!skip(&at, ','))
			break;
	}
	return error_with_cure(error_new(ERROR_USAGE, "%s takes numbers, not '%s'", flag, list),
			       "write them as in %s 12,20-23", flag);
}

/* A decimal number, in billionths. Leaves `*value` as it is if there is none. */
static bool read_decimal(const char **text, uint64_t *value)
{
	uint64_t whole;

	if (!isdigit((unsigned char)**text))
		return true;
	if (!read_number(text, &whole) || __builtin_mul_overflow(whole, SECOND, value))
		return false;
	if (skip(text, '.'))
		for (uint64_t unit = SECOND / 10; isdigit((unsigned char)**text); ++*text, unit /= 10)
			*value = saturating_add(*value, (**text - '0') * unit);
	return true;
}

static bool read_percent(const char **text, double *share)
{
	uint64_t billionths = UINT64_MAX;

	if (!read_decimal(text, &billionths) || !skip(text, '%'))
		return false;
	*share = (double)billionths / (100.0 * SECOND);
	return true;
}

/* "A%-B%", "A%/N" for the Nth slice of that length, or "A%" for the first. */
static bool read_share_span(const char **text, struct share_span *span)
{
	uint64_t slice = 1;
	double share;

	if (!read_percent(text, &share))
		return false;
	if (skip(text, '-')) {
		span->first = share;
		return read_percent(text, &span->last) && span->first <= span->last && span->last <= 1;
	}
	if (skip(text, '/') && (!read_number(text, &slice) || !slice))
		return false;
	*span = (struct share_span){ share * (double)(slice - 1), share * (double)slice };
	return span->last <= 1.000001;
}

static bool read_time_span(const char **text, struct span *span)
{
	const char *start = *text;

	*span = (struct span){ 0, UINT64_MAX };
	if (!read_decimal(text, &span->first) || (skip(text, ',') && !read_decimal(text, &span->last)))
		return false;
	span->last = span->last ? span->last : UINT64_MAX;
	return *text > start && span->first <= span->last;
}

struct error *filter_add_times(struct filter *filter, const char *text)
{
	bool shares = strchr(text, '%');

	for (const char *at = text + strspn(text, " ");;) {
		struct share_span share;
		struct span span;

		if (shares ? !read_share_span(&at, &share) : !read_time_span(&at, &span))
			break;
		TRY_ALLOC(shares ? vector_push(&filter->time_shares, share)
				 : vector_push(&filter->times, span));

		size_t gap = strspn(at, shares ? ", " : " ");

		at += gap;
		if (!*at)
			return NULL;
		if (!gap)
			break;
	}
	return error_with_cure(error_new(ERROR_USAGE, "--time cannot use '%s'", text),
			       "write START,STOP in seconds as `sonde script` shows them (either may be left "
			       "out), or shares such as 0%%-10%% or 10%%/2");
}

static int compare_spans(const void *left, const void *right)
{
	return COMPARE(((const struct span *)left)->first, ((const struct span *)right)->first);
}

static void join_overlapping(spans *list)
{
	size_t kept = 0;

	vector_sort(list, compare_spans);
	vector_for_each(span, list)
		if (kept && span->first <= list->items[kept - 1].last)
			list->items[kept - 1].last = max_u64(list->items[kept - 1].last, span->last);
		else
			list->items[kept++] = *span;
	list->count = kept;
}

struct error *filter_set_duration(struct filter *filter, struct span samples)
{
	double length = (double)(samples.last - samples.first);

	vector_for_each(share, &filter->time_shares) {
		struct span span = { samples.first + (uint64_t)(length * share->first), UINT64_MAX };

		/* A slice ends just before the next one starts, so that no sample is in both. */
		if (share->last < 0.999999)
			span.last = samples.first + (uint64_t)(length * share->last) - 1;
		TRY_ALLOC(vector_push(&filter->times, span));
	}
	filter->time_shares.count = 0;
	join_overlapping(&filter->times);
	return NULL;
}

void filter_free(struct filter *filter)
{
	for (int kind = 0; kind < FILTER_NAME_KINDS; kind++)
		interner_free(&filter->names[kind]);
	for (int kind = 0; kind < FILTER_NUMBER_KINDS; kind++)
		vector_free(&filter->numbers[kind]);
	interner_free(&filter->own);
	vector_free(&filter->times);
	vector_free(&filter->time_shares);
}

static bool admits_name(const struct filter *filter, enum filter_names kind, const char *name)
{
	const struct interner *names = &filter->names[kind];

	return !interner_count(names) || interner_find(names, name, strlen(name)) != NO_ID;
}

bool filter_admits_task(const struct filter *filter, int32_t pid, int32_t tid, const char *comm)
{
	char scratch[TASK_NAME_SIZE];

	return spans_admit(&filter->numbers[FILTER_PIDS], (uint64_t)pid) &&
	       spans_admit(&filter->numbers[FILTER_TIDS], (uint64_t)tid) &&
	       (!interner_count(&filter->names[FILTER_COMMS]) ||
		admits_name(filter, FILTER_COMMS, task_name(comm, tid, scratch)));
}

bool filter_admits_frame(const struct filter *filter, const struct frame *frame, const char *symbol)
{
	return (admits_name(filter, FILTER_OBJECTS, frame_object_name(frame)) ||
		admits_name(filter, FILTER_OBJECTS, frame_object_path(frame))) &&
	       (admits_name(filter, FILTER_SYMBOLS, symbol) ||
		(((frame->tier && symbol == frame->location.symbol) || frame_is_nameless(frame)) &&
		 admits_name(filter, FILTER_SYMBOLS, frame->function)));
}

const char *filter_only_name(const struct filter *filter, enum filter_names kind)
{
	return interner_count(&filter->names[kind]) == 1 ? interner_get(&filter->names[kind], 0).bytes : NULL;
}
