/* sonde evlist: the events of a recording. */
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/inspect.h"
#include "cli/terminal/console.h"
#include "view/inspect/event_list.h"

struct settings {
	struct input_settings input;
	struct event_list_style style;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec options[] = {
	{ 'i', "input", OPTION_TEXT, AT(input.path), "FILE",
	  "The recording, or - for standard input. Default: perf.data." },
	{ 'F', "freq", OPTION_FLAG, AT(style.rates), NULL, "Show each event's frequency or period." },
	{ 'v', "verbose", OPTION_FLAG, AT(style.attrs), NULL, "Show each event's whole attr." },
	{ 'g', "group", OPTION_FLAG, AT(style.groups), NULL, "Show the events of a group on one line." },
	{ 0, "trace-fields", OPTION_FLAG, AT(style.trace_fields), NULL, "Show the fields of tracepoints." },
	{ 'f', "force", OPTION_IGNORED, 0, NULL,
	  "Read the recording whoever owns it, as sonde always does." },
	{ 0 },
};

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	const struct event_list_style *style = &settings->style;
	CLEANUP(session_free) struct session session = { 0 };
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(reader_cleanup) struct reader *reader = NULL;
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct tracepoints *tracepoints = NULL;

	(void)status;
	if (operands->command)
		return error_new(ERROR_USAGE, "sonde evlist runs no command");
	if (style->groups && (style->rates || style->attrs || style->trace_fields))
		return error_with_cure(error_new(ERROR_USAGE, "-g shows only the names of events"),
				       "leave out -F, -v and --trace-fields");
	TRY(input_prepare(&settings->input, operands, FORMAT_TEXT, &session));
	TRY(reader_open_source(input_source(&session), &notes, &reader));
	TRY(inspect_read_header(reader));
	if (style->trace_fields)
		TRY(tracepoints_create(reader_metadata(reader), &notes, &tracepoints));
	event_list_print(&out, reader_metadata(reader), tracepoints, style);
	tracepoints_destroy(tracepoints);
	console_warn(&notes);
	return buffer_flush(&out, STDOUT_FILENO);
}

static const struct option_group groups[] = { { "Options", options }, { 0 } };

const struct command evlist_command = {
	.name = "evlist",
	.summary = "List the events of a recording",
	.about = "The layout is perf's. `sonde report --header-only` shows all else that a recording says "
		 "about itself.",
	.manual = "perf-users.md",
	.usage = "[OPTIONS]",
	.examples = "  sonde evlist\n"
		    "  sonde evlist -v -i app.data\n",
	.groups = groups,
	.settings_size = sizeof(struct settings),
	.run = run,
};
