#include "cli/options/table.h"

#include <ctype.h>

#include "cli/input.h"
#include "query/columns/code.h"
#include "query/columns/figure.h"

enum {
	MAX_WIDTH = 10000
};

#define AT(member) offsetof(struct table_settings, member)

const struct option_spec table_options[] = {
	{ 's', "sort", OPTION_TEXT, AT(sort), "KEY,...",
	  "What makes a row, such as comm, pid, tid, cpu, dso, sym, srcline, time, trace or a tracepoint's "
	  "field. "
	  "An unknown key gets the whole list. +KEY adds to the default." },
	{ 'H', "hierarchy", OPTION_FLAG, AT(hierarchy), NULL,
	  "Nest the rows: split each by the next sort key. Keys in braces share a level." },
	{ 0, "group", OPTION_FLAG, AT(group), NULL,
	  "Show the events of a group side by side, or all events if they form no groups." },
	{ 0, "group-sort-idx", OPTION_NUMBER, AT(leading), "N",
	  "The same, ordered by the group's event number N, counted from 0." },
	{ 'w', "column-widths", OPTION_TEXT, AT(widths), "N,...",
	  "Pad or cut the columns to these widths; 0 leaves one as it is." },
	{ 'n', "show-nr-samples", OPTION_FLAG, AT(sample_counts), NULL,
	  "Add a column with the number of samples." },
	{ 0, "show-total-period", OPTION_FLAG, AT(periods), NULL, "Add a column with the number of events." },
	{ 0, "show-cpu-utilization", OPTION_FLAG, AT(by_mode), NULL,
	  "Add columns with the shares in the kernel and in user space." },
	{ 'v', "verbose", OPTION_FLAG, AT(verbose), NULL,
	  "Show each object's whole path, and each function's address." },
	{ 0, "percent-limit", OPTION_TEXT, AT(percent_limit), "PERCENT",
	  "Leave out rows and branches below this share. JSON keeps every row." },
	{ 0 },
};

static struct error *parse_widths(const char *text, size_t widths[MAX_COLUMNS])
{
	char *end = NULL;

	for (size_t i = 0; i < MAX_COLUMNS && isdigit((unsigned char)*(end ? end : text)); i++, end++) {
		widths[i] = strtoul(end ? end : text, &end, 10);
		if (widths[i] > MAX_WIDTH || (*end && *end != ','))
			break;
		if (!*end)
			return NULL;
	}
	return error_with_cure(error_new(ERROR_USAGE, "-w cannot use '%s'", text),
			       "give widths of up to %d, as in -w 8,0,20", MAX_WIDTH);
}

static struct error *add_all(struct column_list *list, const struct column_list *more)
{
	for (size_t i = 0; i < more->count; i++)
		TRY(column_list_add(list, more->items[i]));
	return NULL;
}

static struct error *make_verbose(struct column_list *list)
{
	uint32_t object = column_list_find(list, DSO_COLUMN), symbol = column_list_find(list, SYMBOL_COLUMN);

	if (object != NO_ID && !column_list_has(list, DSO_PATH_COLUMN))
		list->items[object] = DSO_PATH_COLUMN;
	return symbol == NO_ID ? NULL : column_list_insert(list, symbol, SYMBOL_START_COLUMN);
}

/*
 * As in perf, -F takes the place of the usual shares and keys, and the rows are then ordered by the sort keys
 * and the fields in turn. So they are if --sort gives a share a place of its own.
 */
static struct error *parse_columns(const struct table_settings *settings, const char *usual_keys,
				   struct column_registry *registry, struct report_style *style)
{
	const char *sort = settings->sort, *fields = settings->fields;
	struct column_list sorted = { 0 };

	if (fields && (isdigit((unsigned char)*fields) || !strcmp(fields, "max")))
		return error_with_cure(
			error_new(ERROR_USAGE, "here -F names the columns, and '%s' is none", fields),
			"if it was meant for recording, write --freq HZ");
	style->only_listed = fields && *fields != '+';
	if (style->latency)
		TRY(column_registry_add(registry, latency_columns));
	TRY(column_registry_add(registry, figure_columns));
	if (settings->by_mode && !style->only_listed)
		TRY(column_registry_parse(registry, "overhead_sys,overhead_us", "--fields", &style->listed,
					  NULL));
	if (fields)
		TRY(column_registry_parse(registry, fields + !style->only_listed, "--fields", &style->listed,
					  NULL));
	if (sort || !style->only_listed)
		TRY(input_parse_sort(registry, sort, usual_keys, &sorted, &style->joined));
	if (style->only_listed || column_list_has(&sorted, OVERHEAD_COLUMN) ||
	    column_list_has(&sorted, CHILDREN_COLUMN) || column_list_has(&sorted, LATENCY_COLUMN) ||
	    column_list_has(&sorted, PLAIN_OVERHEAD_COLUMN)) {
		style->order = sorted;
		TRY(add_all(&style->order, &style->listed));
	}
	TRY(add_all(&style->listed, &sorted));
	if (settings->verbose && !style->hierarchy)
		TRY(make_verbose(&style->listed));
	report_style_update_sort(style);
	return NULL;
}

struct error *table_settings_parse(const struct table_settings *settings, const char *usual_keys,
				   struct column_registry *registry, struct report_style *style)
{
	style->hierarchy = settings->hierarchy;
	style->group = settings->group || settings->leading.given;
	style->leading = settings->leading.value;
	style->sample_counts = settings->sample_counts;
	style->periods = settings->periods;
	TRY(parse_columns(settings, usual_keys, registry, style));
	if (style->hierarchy && (!style->sort.count || column_list_has(&style->listed, CHILDREN_COLUMN)))
		return error_with_cure(
			error_new(ERROR_USAGE, "--hierarchy splits each row's own cost by its keys"),
			"name at least one key, and leave out overhead_children");
	if (settings->widths)
		TRY(parse_widths(settings->widths, style->widths));
	return settings->percent_limit ? input_parse_percent(settings->percent_limit, &style->percent_limit)
				       : NULL;
}

struct error *table_settings_refuse_tui(void)
{
	return error_with_cure(
		error_new(ERROR_USAGE,
			  "--fields, --hierarchy, --group, -v and -w shape the text, and not the TUI"),
		"leave out --tui; in the TUI, s chooses the rows and Tab the event");
}
