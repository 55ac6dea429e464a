/* sonde values: histograms of function arguments. */
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/input.h"
#include "cli/options/scope.h"
#include "cli/terminal/console.h"
#include "cli/terminal/pager.h"
#include "record/breakpoints/breakpoints.h"
#include "view/values/json.h"
#include "view/values/text.h"

enum {
	DEFAULT_TOP = 10,
	DEFAULT_LISTED = 5,
	MIN_HOT_PERCENT = 1
};

struct settings {
	struct input_settings input;
	struct call_settings calls;
	const char *format, *percent_limit, *slower, *caller_depth;
	struct option_number top;
	bool every_call, registers, by_caller, quiet;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_spec values_options[] = {
	{ 0, "function", OPTION_LIST, AT(calls.functions), "NAME",
	  "Show this function's arguments as they are passed, from a breakpoint. May be repeated. Default: "
	  "sample the current values in all hot functions." },
	{ 0, "every-call", OPTION_FLAG, AT(every_call), NULL,
	  "With up to four --function: count every call, at some microseconds each." },
	{ 0, "returns", OPTION_FLAG, AT(calls.returns), NULL,
	  "With --function: also show results, and how long the calls take." },
	{ 0, "slower", OPTION_TEXT, AT(slower), "TIME",
	  "Only calls that took longer, as in 5ms or 200us: what sets them apart, and where they ran and "
	  "waited. Implies --returns." },
	{ 0, "registers", OPTION_FLAG, AT(registers), NULL,
	  "Show the integer argument registers in place of parameters. Needs no DWARF." },
	{ 0, "by-caller", OPTION_FLAG, AT(by_caller), NULL, "Show each caller's values separately." },
	{ 0, "caller-depth", OPTION_TEXT, AT(caller_depth), "N|all",
	  "The same for each chain of so many callers." },
	{ 0, "top", OPTION_NUMBER, AT(top), "N",
	  "In the text, the maximum number of values in one chart. Default: 10. Also how many of the slowest "
	  "calls are listed. Default: 5." },
	{ 0, "percent-limit", OPTION_TEXT, AT(percent_limit), "PERCENT",
	  "Leave out functions with less than this share of the samples. Default: 1 in sampled mode's "
	  "text." },
	{ 'q', "quiet", OPTION_FLAG, AT(quiet), NULL, "Print no warnings about the results." },
	{ 0, "stdio", OPTION_IGNORED, 0, NULL, "Print text, which is the default." },
	{ 0, "format", OPTION_TEXT, AT(format), "text|json", "Default: text." },
	FULL_NAMES_OPTION(input),
	{ 0 },
};

static struct error *check(const struct settings *settings, const struct operands *operands)
{
	if (settings->every_call && !settings->calls.functions.count)
		return error_with_cure(error_new(ERROR_USAGE, "--every-call needs --function"),
				       "name up to four functions, each with --function NAME");
	if ((settings->calls.returns || settings->slower) && !settings->calls.functions.count &&
	    input_records(&settings->input, operands))
		return error_with_cure(error_new(ERROR_USAGE, "%s needs --function",
						 settings->slower ? "--slower" : "--returns"),
				       "name the function whose calls are to be timed");
	if (settings->calls.functions.count && !input_records(&settings->input, operands))
		return error_with_cure(
			error_new(ERROR_USAGE, "--function sets breakpoints, so it needs a command or -p"),
			"add `-- COMMAND`; to choose functions in a recording, use -S NAME");
	if (settings->calls.functions.count && (settings->input.event || settings->input.frequency))
		return error_new(ERROR_USAGE,
				 "--event and --freq are for sampled mode, and do not go with --function");
	if (input_filters_frames(&settings->input) && !settings->by_caller && !settings->caller_depth)
		return error_with_cure(
			error_new(ERROR_USAGE, "here --frames chooses among a function's callers"),
			"add --by-caller, or choose functions with --dsos or --symbols");
	if (settings->top.given && !settings->top.value)
		return error_new(ERROR_USAGE, "--top takes a number of values, at least 1");
	if (settings->calls.expressions.count && settings->registers)
		return error_with_cure(error_new(ERROR_USAGE, "--show does not go with --registers"),
				       "leave one of them out");
	return NULL;
}

static struct error *parse_depth(const char *text, uint32_t *depth)
{
	uint64_t number = text && !strcmp(text, "all") ? UINT32_MAX : 1;

	if (text && number == 1 && (!text_to_u64(text, &number) || !number))
		return error_with_cure(error_new(ERROR_USAGE, "--caller-depth cannot use '%s'", text),
				       "give a number of callers, or all");
	*depth = min_u64(number, UINT32_MAX);
	return NULL;
}

static struct error *show(const struct settings *settings, const struct values *values,
			  enum output_format format, double percent_limit)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	if (format == FORMAT_JSON) {
		values_json_append(&out, values, percent_limit);
		return buffer_flush(&out, STDOUT_FILENO);
	}
	if (!settings->percent_limit && values->source != SOURCE_BREAKPOINT && !settings->input.symbols.count)
		percent_limit = MIN_HOT_PERCENT;
	TRY(values_text_append(
		&out, values,
		&(struct values_style){ console_has_colour(), percent_limit,
					settings->top.given ? settings->top.value : DEFAULT_TOP,
					settings->input.full_names }));

	CLEANUP(pager_finish) struct pager pager = pager_start();

	return buffer_flush(&out, pager.fd);
}

static struct error *run(void *parsed, const struct operands *operands, int *status)
{
	const struct settings *settings = parsed;
	struct capture_request capture;
	struct breakpoint_request breakpoints;
	bool watches = settings->calls.functions.count;
	CLEANUP(filter_free) struct filter symbols = { 0 };
	struct input_settings input = settings->input;
	struct values_options options = { &symbols, settings->registers, settings->by_caller,
					  settings->input.inlines == CHOICE_NO };
	CLEANUP(session_free)
	struct session session = { .merges_hybrid = true,
				   .keeps_calls = true,
				   .request = { .call_graph = watches ? "auto" : "dwarf,4096",
						.for_values = !watches,
						.breakpoints = watches ? &breakpoints : NULL } };
	CLEANUP(values_free) struct values values = { 0 };
	enum output_format format;
	double percent_limit = 0;

	(void)status;
	TRY(check(settings, operands));
	TRY(call_settings_plan(
		&settings->calls,
		(struct call_wishes){ settings->every_call, settings->slower, !settings->registers },
		&breakpoints, &capture));
	capture.with_members = breakpoints.seeks_slow_calls = breakpoints.with_samples = settings->slower;
	TRY(input_parse_format(settings->format, TEXT_OR_JSON, &format));
	if (settings->percent_limit)
		TRY(input_parse_percent(settings->percent_limit, &percent_limit));
	if (settings->slower)
		TRY(call_time_parse("--slower", settings->slower, &options.slower));
	TRY(parse_depth(settings->caller_depth, &options.caller_depth));
	options.by_caller |= settings->caller_depth != NULL;
	breakpoints.wants_stacks = options.caller_depth > 1 || input_filters_frames(&input);
	if (breakpoints.wants_stacks && !watches)
		session.request.call_graph = "dwarf";
	breakpoints.slower = options.slower;
	options.max_listed = settings->top.given ? settings->top.value : DEFAULT_LISTED;
	input.wall |= settings->slower && watches;
	/* The engine would go by the outermost function alone. */
	vector_for_each(list, &input.symbols)
		TRY(filter_add_names(&symbols, FILTER_SYMBOLS, *list));
	input.symbols.count = 0;
	TRY(input_prepare(&input, operands, format, &session));
	TRY(input_open(&input, &session));
	if ((settings->calls.returns || settings->slower) &&
	    !calls_are_timed(timeline_calls(engine_timeline(session.engine))))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "%s has no returns of calls", session.path),
			"run `sonde values --function NAME --returns -- COMMAND`");
	TRY(values_choose_event(session.engine, input_notes(&session), &values));
	TRY(values_collect(session.engine, &options, &values));
	TRY(input_keep(&session));
	return input_finish(&session, settings->quiet, show(settings, &values, format, percent_limit));
}

static const struct option_group groups[] = {
	{ "Values", values_options, 0 },
	{ "Memory behind arguments", capture_options, AT(calls) },
	INPUT_OPTION_GROUPS(struct settings, input),
	{ 0 },
};

const struct command values_command = {
	.name = "values",
	.summary = "Show histograms of the arguments that functions get",
	.about = "Without --function it samples the parameters of all hot functions, weighted by time. With "
		 "--function it sets a hardware breakpoint at the entry and counts the arguments as they are "
		 "passed. Names and types come from debug information, so compile with -g.",
	.manual = "reference/values.md",
	.usage = "[OPTIONS] [-p PID,... | -- COMMAND]",
	.examples = "  sonde values -- ./app                                 the parameters of all hot "
		    "functions\n"
		    "  sonde values --function malloc --by-caller -- ./app   who asks for which sizes\n"
		    "  sonde values --function Cache::find --every-call -- ./app\n"
		    "  sonde values --function handle --slower 5ms -- ./server  why some calls are slow\n"
		    "  sonde values --function serve --show 'r->path' -- ./app\n"
		    "  sonde values --function memcpy -p 1234 --duration 5\n",
	.groups = groups,
	.perf_only = "",
	.settings_size = sizeof(struct settings),
	.run = run,
};
