#include "query/where.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "query/columns/task.h"

#define BEYOND_ANY_NUMBER ((__int128)1 << 64)

/* Decimal, or hexadecimal after 0x. */
static bool read_number(const char **text, __int128 *number)
{
	bool is_negative = **text == '-';
	const char *digits = *text + is_negative;
	char *end;

	if (!isdigit((unsigned char)*digits))
		return false;
	errno = 0;
	*number = strtoull(digits, &end, tolower((unsigned char)digits[1]) == 'x' ? 16 : 10);
	*number = is_negative ? -*number : *number;
	*text = end;
	return !errno;
}

/* "5" or "5-8". */
static void read_range(struct condition_value *value)
{
	const char *at = value->text;

	value->is_range = read_number(&at, &value->first);
	value->last = value->first;
	if (value->is_range && *at == '-') {
		at++;
		value->is_range = read_number(&at, &value->last) && value->first <= value->last;
	}
	value->is_range &= !*at;
}

static struct error *add_values(struct where *where, struct condition *condition, const char *list)
{
	for (size_t length; *list; list += length + !!list[length]) {
		length = filter_name_length(list);

		struct condition_value value = { arena_copy(&where->arena, list, length) };

		TRY_ALLOC(value.text);
		read_range(&value);
		TRY_ALLOC(vector_push(&condition->values, value));
	}
	return NULL;
}

/* `text` starts with < or >. Adds nothing unless a number follows. */
static struct error *add_bound(struct condition *condition, const char *text)
{
	bool is_strict = text[1] != '=';
	const char *at = text + 2 - is_strict;
	__int128 bound;

	at += strspn(at, " ");
	if (read_number(&at, &bound) && !*at)
		TRY_ALLOC(vector_push(
			&condition->values,
			(struct condition_value){ NULL, true,
						  *text == '>' ? bound + is_strict : -BEYOND_ANY_NUMBER,
						  *text == '<' ? bound - is_strict : BEYOND_ANY_NUMBER }));
	return NULL;
}

/* Whether any cell of the column could match. A tracepoint's field has no type until it is read. */
static bool can_match(const struct column *column, const struct condition_value *value)
{
	if (column->type == COLUMN_TEXT)
		return value->text || column->is_sparse;
	if (column->type == COLUMN_BOOLEAN)
		return value->is_range || text_is_any(value->text, "true", "false");
	/* An address may have a name. */
	return value->is_range || column->type == COLUMN_ADDRESS;
}

static struct error *check_values(const struct condition *condition, const char *text)
{
	const struct column *column = condition->column;
	bool is_usable = condition->values.count;

	vector_for_each(value, &condition->values)
		is_usable &= can_match(column, value);
	if (is_usable)
		return NULL;

	struct error *error = error_new(ERROR_USAGE, "--where cannot use '%s'", text);

	if (column == TIME_COLUMN)
		return error_with_cure(
			error, "time is in whole nanoseconds here; for seconds, use --time START,END");
	if (!condition->values.count)
		return error_with_cure(
			error,
			"write KEY=VALUE,..., KEY!=VALUE,... or KEY>NUMBER, as in cpu=0-3 or 'sym=parse_*'");
	return error_with_cure(error, "%s takes %s; give each condition a --where of its own", column->name,
			       column->type == COLUMN_TEXT	? "names, after = or !="
			       : column->type == COLUMN_BOOLEAN ? "true or false"
								: "whole numbers, or ranges such as 0-3");
}

struct error *where_add(struct where *where, struct column_registry *registry, const char *text)
{
	const char *name = text + strspn(text, " ");
	size_t length = strcspn(name, " =!<>");
	const char *at = name + length + strspn(name + length, " ");

	TRY_ALLOC(vector_push(&where->conditions, (struct condition){ .is_negated = *at == '!' }));

	struct condition *condition = vector_last(&where->conditions);

	TRY(column_registry_find(registry, name, length, "--where", &condition->column));
	if (condition->column->is_figure)
		return error_with_cure(error_new(ERROR_USAGE,
						 "--where chooses samples, and '%s' is a sum of them",
						 condition->column->name),
				       "use --percent-limit to leave out small rows");
	TRY(column_list_add(&where->columns, condition->column));
	at += condition->is_negated;
	if (*at == '=') {
		at += strspn(at, "=");
		TRY(add_values(where, condition, at + strspn(at, " ")));
	} else if (!condition->is_negated && (*at == '<' || *at == '>')) {
		TRY(add_bound(condition, at));
	}
	return check_values(condition, text);
}

bool where_narrows(const struct where *where)
{
	const struct filter *filter = &where->filter;
	size_t count = where->conditions.count + filter->numbers[FILTER_PIDS].count +
		       filter->numbers[FILTER_TIDS].count;

	for (int kind = 0; kind < FILTER_NAME_KINDS; kind++)
		count += interner_count(&filter->names[kind]);
	return count;
}

/* Only * is special, since names are full of brackets: "[JIT] tid 7", "table[].hits". */
static bool is_like(const char *pattern, const char *text)
{
	if (!pattern || !text)
		return false;

	size_t length = strcspn(pattern, "*");

	if (!pattern[length])
		return !strcmp(pattern, text);
	if (strncmp(pattern, text, length) != 0)
		return false;
	for (;;) {
		pattern += length + 1;
		text += length;
		length = strcspn(pattern, "*");
		if (!pattern[length])
			return text_ends_with(text, pattern);
		text = memmem(text, strlen(text), pattern, length);
		if (!text)
			return false;
	}
}

static bool matches_field(const struct condition_value *value, const struct field *field)
{
	__int128 number = field->type == COLUMN_NUMBER ? (__int128)(int64_t)field->number : field->number;

	if (field->type == COLUMN_TEXT)
		return is_like(value->text, field->text);
	if (field->type == COLUMN_BOOLEAN && is_like(value->text, number ? "true" : "false"))
		return true;
	return value->is_range && value->first <= number && number <= value->last;
}

/* A value matches what JSON shows, or the cell's whole text, such as a source file's path. */
static bool matches(const struct condition *condition, struct cell_source *source)
{
	struct cell cell = column_extract(condition->column, source);
	struct fields fields;

	column_describe(condition->column, &cell, &fields);
	vector_for_each(value, &condition->values)
		if (fields.count &&
		    (matches_field(value, &fields.items[0]) || is_like(value->text, cell.text)))
			return true;
	return false;
}

bool where_admits_entry(const struct where *where, const struct profile *profile,
			const struct profile_entry *entry)
{
	const struct profile_context *context = entry->context;

	vector_for_each(condition, &where->conditions)
		if (!condition->column->of_code &&
		    matches(condition, &(struct cell_source){ profile, .by_name = true, entry }) ==
			    condition->is_negated)
			return false;
	return filter_admits_task(&where->filter, context->pid, context->tid,
				  profile_comm(profile, context->comm));
}

enum function_match where_match_function(const struct where *where, const struct profile *profile,
					 struct frame_function function)
{
	const char *symbol = function.function->symbol;
	bool is_matched = filter_admits_frame(&where->filter, function.frame, symbol ? symbol : UNKNOWN_NAME);

	vector_for_each(condition, &where->conditions) {
		if (!condition->column->of_code)
			continue;

		bool found = matches(condition,
				     &(struct cell_source){ profile, .by_name = true, .code = function });

		if (found && condition->is_negated)
			return FUNCTION_EXCLUDED;
		is_matched &= found || condition->is_negated;
	}
	return is_matched ? FUNCTION_MATCHED : FUNCTION_UNMATCHED;
}

void where_free(struct where *where)
{
	vector_for_each(condition, &where->conditions)
		vector_free(&condition->values);
	vector_free(&where->conditions);
	filter_free(&where->filter);
	arena_free(&where->arena);
}
