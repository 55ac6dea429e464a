#include "cli/options/calls.h"

#include "format/capture.h"

#define AT(member) offsetof(struct call_settings, member)

const struct option_spec call_options[] = {
	{ 0, "function", OPTION_LIST, AT(functions), "NAME",
	  "Record this function's calls with their arguments and stacks, from a breakpoint, in place of "
	  "samples. May be repeated." },
	{ 0, "returns", OPTION_FLAG, AT(returns), NULL,
	  "With --function: also results, and how long the calls take." },
	{ 0 },
};

const struct option_spec capture_options[] = {
	{ 0, "show", OPTION_LIST, AT(expressions), "EXPR",
	  "With --function: also show what is behind a parameter or the result, as in r->len, *p or v[2].x. "
	  "May be repeated." },
	{ 0, "max-string", OPTION_NUMBER, AT(max_string), "BYTES",
	  "How much of each string is read, and kept in the recording. Default: 256." },
	{ 0, "no-stops", OPTION_FLAG, AT(no_stops), NULL,
	  "Never stop a thread at a call. No strings, no memory and no floating-point registers are then "
	  "read." },
	{ 0 },
};

static struct error *check_capture(const struct call_settings *settings)
{
	struct expression parsed;

	if (settings->expressions.count && !settings->functions.count)
		return error_with_cure(
			error_new(ERROR_USAGE, "--show reads memory at a call, so it needs --function"),
			"add --function NAME and a command; a recording shows the expressions that it was "
			"made with");
	if (settings->expressions.count && settings->no_stops)
		return error_with_cure(error_new(ERROR_USAGE, "--show does not go with --no-stops"),
				       "leave one of them out");
	if (settings->expressions.count > MAX_EXPRESSIONS)
		return error_with_cure(
			error_new(ERROR_USAGE, "--show takes at most %d expressions", MAX_EXPRESSIONS),
			"show a whole struct, as in --show '*p'");
	if (settings->max_string.given &&
	    (!settings->max_string.value || settings->max_string.value > CAPTURE_MAX_STRING))
		return error_with_cure(error_new(ERROR_USAGE,
						 "--max-string takes a number of bytes from 1 to %d",
						 CAPTURE_MAX_STRING),
				       "to read no strings at all, use --no-stops");
	vector_for_each(text, &settings->expressions)
		TRY(expression_parse(*text, &parsed));
	return NULL;
}

static struct error *check_names(const struct breakpoint_request *request)
{
	if (request->every_call && request->returns && request->count >= BREAKPOINT_SLOTS)
		return error_with_cure(error_new(ERROR_USAGE, "--every-call takes at most three functions if "
							      "their returns are watched too"),
				       "name fewer, or leave out --every-call");
	if (request->every_call && request->count > BREAKPOINT_SLOTS)
		return error_with_cure(
			error_new(ERROR_USAGE, "--every-call takes at most four functions, "
					       "one for each of the CPU's breakpoints"),
			"name fewer, or leave out --every-call and the breakpoints will be multiplexed");
	for (size_t i = 0; i < request->count; i++)
		if (!*request->names[i])
			return error_new(ERROR_USAGE, "--function takes a name, and this one is empty");
	return NULL;
}

struct error *call_settings_refuse_alone(const struct call_settings *settings)
{
	if (settings->returns)
		return error_with_cure(error_new(ERROR_USAGE, "--returns needs --function"),
				       "name the function whose calls are to be timed");
	return check_capture(settings);
}

struct error *call_settings_plan(const struct call_settings *settings, struct call_wishes wishes,
				 struct breakpoint_request *request, struct capture_request *capture)
{
	bool captures = !settings->no_stops && (wishes.shows_values || settings->expressions.count);

	*capture = (struct capture_request){ settings->expressions.items, settings->expressions.count,
					     settings->max_string.given ? settings->max_string.value
									: CAPTURE_DEFAULT_STRING };
	*request = (struct breakpoint_request){
		settings->functions.items, settings->functions.count,
		wishes.every_call,	   settings->returns || wishes.needs_returns,
		.wants_stacks = true,	   .capture = captures ? capture : NULL
	};
	TRY(check_names(request));
	return check_capture(settings);
}
