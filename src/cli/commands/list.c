#include <fnmatch.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/input.h"
#include "cli/terminal/console.h"
#include "cli/terminal/pager.h"
#include "record/events/catalogue.h"
#include "record/system/tracefs.h"
#include "view/json.h"

struct list_settings {
	const char *format;
	bool details, only_names;
};

static const struct {
	const char *word, *other_word, *label;
} kinds[KIND_END] = {
	[KIND_HARDWARE] = { "hardware", "hw", "Hardware event" },
	[KIND_SOFTWARE] = { "software", "sw", "Software event" },
	[KIND_TOOL] = { "tool", "sw", "Tool event" },
	[KIND_CACHE] = { "cache", "hwcache", "Hardware cache event" },
	[KIND_PMU] = { "pmu", "pmu", "Kernel PMU event" },
	[KIND_VENDOR] = { "vendor", "pfm", "Vendor event" },
	[KIND_FORM] = { "form", "forms", "Form of event" },
	[KIND_TRACEPOINT] = { "tracepoint", "tracepoints", "Tracepoint event" },
};

static bool names_kind(const char *word, enum event_kind kind)
{
	return !strcmp(word, kinds[kind].word) || !strcmp(word, kinds[kind].other_word);
}

static bool is_pattern(const char *word)
{
	for (enum event_kind kind = 0; kind < KIND_END; kind++)
		if (names_kind(word, kind))
			return false;
	return true;
}

static bool matches(const char *pattern, const char *name)
{
	return name && (!fnmatch(pattern, name, FNM_CASEFOLD) || strcasestr(name, pattern));
}

/* Without an `event`: whether some event of the kind could be wanted. */
static bool is_wanted(const text_list *words, enum event_kind kind, const struct listed_event *event)
{
	vector_for_each(word, words)
		if (is_pattern(*word) ? !event || matches(*word, event->name) || matches(*word, event->alias)
				      : names_kind(*word, kind))
			return true;
	return !words->count;
}

/* A PMU event's terms, or a tracepoint's fields. */
static struct error *read_details(const struct listed_event *event, struct buffer *details)
{
	buffer_string(details, event->terms ? event->terms : "");
	return event->kind == KIND_TRACEPOINT ? tracefs_append_fields(event->name, details) : NULL;
}

static void print_text(struct buffer *out, const struct listed_event *event, const char *details)
{
	buffer_string(out, "  ");

	size_t width = text_append(out, event->name);

	if (event->alias) {
		buffer_string(out, " OR ");
		width += strlen(" OR ") + text_append(out, event->alias);
	}
	buffer_repeat(out, ' ', 50 - (ptrdiff_t)width);
	buffer_printf(out, " [%s]\n", kinds[event->kind].label);
	if (!*details)
		return;
	buffer_string(out, "       ");
	text_append(out, details);
	buffer_char(out, '\n');
}

static void print_json(struct json *json, const struct listed_event *event, const char *details)
{
	json_row(json);
	json_text(json, "kind", kinds[event->kind].word);
	json_text(json, "name", event->name);
	json_text(json, "alias", event->alias);
	json_text(json, "unit", event->unit);
	json_text(json, "details", *details ? details : NULL);
	json_end(json);
}

static struct error *print(struct buffer *out, const struct list_settings *settings, bool is_json,
			   const struct catalogue *catalogue)
{
	struct json json = is_json ? json_document(out, "events") : (struct json){ 0 };

	vector_for_each(event, &catalogue->events) {
		CLEANUP(buffer_free) struct buffer details = { 0 };

		if (settings->details)
			TRY(read_details(event, &details));
		if (is_json) {
			print_json(&json, event, buffer_text(&details));
		} else if (!settings->only_names) {
			print_text(out, event, buffer_text(&details));
		} else if (event->kind != KIND_FORM) {
			text_append(out, event->name);
			buffer_char(out, '\n');
		}
	}
	if (is_json)
		json_finish(&json);
	return NULL;
}

static struct error *gather(struct catalogue *catalogue, const text_list *words, struct notes *notes)
{
	size_t kept = 0;

	for (enum event_kind kind = 0; kind < KIND_END; kind++)
		if (is_wanted(words, kind, NULL))
			TRY(catalogue_add(catalogue, kind, notes));
	vector_for_each(event, &catalogue->events)
		if (is_wanted(words, event->kind, event))
			catalogue->events.items[kept++] = *event;
	catalogue->events.count = kept;
	if (!kept)
		notes_add(notes, "this machine has no such event; `sonde list` shows all that it has");
	return NULL;
}

static struct error *run_list(void *settings, const struct operands *operands, int *status)
{
	CLEANUP(catalogue_free) struct catalogue catalogue = { 0 };
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };
	enum output_format format;

	(void)status;
	if (operands->command)
		return error_new(ERROR_USAGE, "sonde list runs no command");
	TRY(input_parse_format(((const struct list_settings *)settings)->format, TEXT_OR_JSON, &format));
	TRY(gather(&catalogue, &operands->words, &notes));
	TRY(print(&out, settings, format == FORMAT_JSON, &catalogue));
	console_warn(&notes);

	CLEANUP(pager_finish) struct pager pager = pager_start();

	return buffer_flush(&out, pager.fd);
}

static const struct option_spec list_options[] = {
	{ 0, "details", OPTION_FLAG, offsetof(struct list_settings, details), NULL,
	  "Show the terms of a PMU's events, what a vendor's count, and the fields of tracepoints." },
	{ 'v', "long-desc", OPTION_FLAG, offsetof(struct list_settings, details), NULL, "The same." },
	{ 0, "raw-dump", OPTION_FLAG, offsetof(struct list_settings, only_names), NULL,
	  "Print only the names." },
	{ 0, "format", OPTION_TEXT, offsetof(struct list_settings, format), "text|json", "How to print." },
	{ 'd', "desc", OPTION_IGNORED, 0, NULL, "Accepted as in perf." },
	{ 0 },
};

static const struct option_group list_groups[] = { { "Options", list_options }, { 0 } };

const struct command list_command = {
	.name = "list",
	.summary = "Show the events that this machine has",
	.about = "The names are those that -e takes in `sonde record`, `sonde stat` and `sonde top`.",
	.manual = "reference/events.md",
	.usage = "[OPTIONS] [hw|sw|cache|pmu|vendor|tracepoint|PATTERN]...",
	.examples = "  sonde list hw cache\n"
		    "  sonde list --details 'sched:*'\n",
	.groups = list_groups,
	.perf_only = "-j --json -o --output --unit --deprecated --debug --cputype",
	.max_words = SIZE_MAX,
	.settings_size = sizeof(struct list_settings),
	.run = run_list,
};
