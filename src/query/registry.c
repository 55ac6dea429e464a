#include "query/registry.h"

#include <strings.h>

#include "base/text.h"
#include "query/columns/branch.h"
#include "query/columns/code.h"
#include "query/columns/hardware.h"
#include "query/columns/memory.h"
#include "query/columns/task.h"
#include "query/columns/tracepoint.h"
#include "query/columns/wall.h"

/* An abbreviation means the first name that it fits. */
static const struct column *const built_in[] = { task_columns,	     code_columns,   branch_columns,
						 tracepoint_columns, memory_columns, hardware_columns,
						 wall_columns };

struct error *column_registry_add(struct column_registry *registry, const struct column *columns)
{
	TRY_ALLOC(vector_push(&registry->added, columns));
	return NULL;
}

/* NULL after the last. */
static const struct column *table_at(const struct column_registry *registry, size_t index)
{
	if (index < ARRAY_SIZE(built_in))
		return built_in[index];
	index -= ARRAY_SIZE(built_in);
	return index < registry->added.count ? registry->added.items[index] : NULL;
}

static bool fits(const char *known, const char *name, size_t length, bool whole)
{
	return known && !strncasecmp(known, name, length) && (!whole || !known[length]);
}

static const struct column *look_up(const struct column_registry *registry, const char *name, size_t length,
				    bool whole)
{
	for (size_t i = 0; length && table_at(registry, i); i++)
		for (const struct column *column = table_at(registry, i); column->name; column++)
			if (fits(column->name, name, length, whole || column->needs_whole_name) ||
			    fits(column->alias, name, length, true))
				return column;
	return NULL;
}

struct error *column_registry_find(struct column_registry *registry, const char *name, size_t length,
				   const char *flag, const struct column **column)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	*column = look_up(registry, name, length, true) ?: look_up(registry, name, length, false);
	for (size_t i = 0; !*column && i < registry->fields.count; i++)
		if (text_is_word(name, length, registry->fields.items[i]->name))
			*column = registry->fields.items[i];
	if (*column) {
		registry->needs |= (*column)->needs;
		if ((*column)->label.reads_tracepoints)
			registry->of_tracepoints = *column;
		return NULL;
	}
	buffer_printf(&names, "%s takes ", flag);
	for (size_t i = 0; table_at(registry, i); i++)
		for (const struct column *known = table_at(registry, i); known->name; known++)
			buffer_printf(&names, "%s, ", known->name);
	buffer_string(&names, "or a field of a recorded tracepoint");
	TRY_ALLOC(!names.failed);
	TRY(tracepoint_column_create(name, length, buffer_text(&names), &registry->arena, column));
	if (*column)
		return column_list_add(&registry->fields, *column);
	return error_with_cure(error_new(ERROR_USAGE, "sonde has no sort key '%.*s'", (int)length, name),
			       "%s", buffer_text(&names));
}

struct error *column_registry_parse(struct column_registry *registry, const char *names, const char *flag,
				    struct column_list *list, struct column_list *joined)
{
	for (bool in_braces = false, is_first = true; *names;) {
		size_t length = strcspn(names, joined ? ", {}" : ", ");
		const struct column *column;

		if (!length) {
			in_braces = *names == '{' || (in_braces && *names != '}');
			is_first |= *names++ == '{';
			continue;
		}
		TRY(column_registry_find(registry, names, length, flag, &column));
		if (joined && in_braces && !is_first && !column_list_has(list, column))
			TRY(column_list_add(joined, column));
		TRY(column_list_add(list, column));
		is_first &= column->is_figure;
		names += length;
	}
	return list->count ? NULL : error_new(ERROR_USAGE, "%s needs at least one key, such as sym", flag);
}

struct error *column_registry_refuse_tracepoints(const struct column_registry *registry)
{
	TRY(column_list_check(&registry->fields, NULL, 0, NULL));
	if (!registry->of_tracepoints)
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE,
					 "the key '%s' is about tracepoints, and none would be recorded",
					 registry->of_tracepoints->name),
			       "add --event and a tracepoint that `sonde list` shows");
}

void column_registry_free(struct column_registry *registry)
{
	vector_free(&registry->added);
	arena_free(&registry->arena);
}
