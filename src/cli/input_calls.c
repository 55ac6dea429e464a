#include "cli/input_calls.h"

#include "base/text.h"
#include "cli/options/scope.h"

#define AT(member) offsetof(struct input_settings, member)

const struct option_spec within_options[] = {
	{ 0, "within", OPTION_TEXT, AT(within), "NAME",
	  "Only what threads did inside calls of this function. With a command or -p, breakpoints time "
	  "them." },
	{ 0, "slower", OPTION_TEXT, AT(slower), "TIME",
	  "With --within or --function: only calls that took longer, as in 5ms or 200us." },
	{ 0, "every-call", OPTION_FLAG, AT(every_call), NULL,
	  "With --within or --function: see every call, however many come, at some microseconds each." },
	{ 0 },
};

static struct error *check(const struct input_settings *settings, bool records)
{
	bool has_functions = settings->calls.functions.count;

	if (settings->within && !*settings->within)
		return error_new(ERROR_USAGE, "--within takes a function's name, and this one is empty");
	if (settings->within && has_functions)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--within shows samples inside calls, and --function the calls themselves"),
			"leave out one of them");
	if ((settings->every_call || (settings->slower && records)) && !settings->within && !has_functions)
		return error_with_cure(error_new(ERROR_USAGE,
						 "%s is about the calls of a function, but none is named",
						 settings->slower ? "--slower" : "--every-call"),
				       "add --within NAME, or --function NAME");
	TRY(has_functions ? NULL : call_settings_refuse_alone(&settings->calls));
	if (settings->weight && records && !has_functions)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--weight '%s' is about the calls of a function, but none is named",
				  settings->weight),
			"add --function NAME");
	if (has_functions && !records)
		return error_with_cure(
			error_new(ERROR_USAGE, "--function sets breakpoints, so it needs a command or -p"),
			"add `-- COMMAND`; to choose functions in a recording, use -S NAME");
	if (has_functions && (settings->event || settings->frequency || settings->wall ||
			      settings->critical_path || settings->latency))
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--function records calls in place of samples, so it does not go with "
				  "--event, --freq, --wall, --critical-path or --latency"),
			"for the samples inside its calls, use --within NAME");
	if (settings->weight && !*settings->weight)
		return error_new(ERROR_USAGE, "--weight takes a name, and this one is empty");
	return NULL;
}

/* Where there are no types, these are what a function shows. */
static bool is_register(const char *name)
{
	return text_is_any(name, "rdi", "rsi", "rdx", "rcx", "r8", "r9", "x0", "x1", "x2", "x3", "x4", "x5",
			   "x6", "x7");
}

/* A weight is recorded as an expression of --show is, and so is checked before the program runs. */
static struct error *plan_functions(const struct input_settings *settings, struct session *session)
{
	struct call_settings calls = settings->calls;
	const char *weight = calls.functions.count ? settings->weight : NULL;
	bool needs_returns = settings->slower || (weight && text_is_any(weight, CALL_RESULT, CALL_DURATION));
	bool is_new = weight && !text_is_any(weight, CALL_RESULT, CALL_DURATION) && !is_register(weight);
	struct expression parsed;

	vector_for_each(text, &calls.expressions) {
		is_new = is_new && strcmp(*text, weight) != 0;
		TRY_ALLOC(vector_push(&session->expressions, *text));
	}
	if (is_new) {
		TRY(expression_parse(weight, &parsed));
		needs_returns |= expression_starts_from(&parsed, CALL_RESULT);
		TRY_ALLOC((calls.no_stops && !parsed.count) || vector_push(&session->expressions, weight));
	}
	calls.expressions = session->expressions;
	return call_settings_plan(
		&calls, (struct call_wishes){ settings->every_call, needs_returns, session->shows_values },
		&session->breakpoints, &session->capture);
}

struct error *input_prepare_calls(const struct input_settings *settings, bool records,
				  struct session *session)
{
	struct breakpoint_request *request = &session->breakpoints;

	TRY(check(settings, records));
	if (settings->slower)
		TRY(call_time_parse("--slower", settings->slower, &session->slower));
	session->weights =
		(struct weight_options){ settings->weight, settings->within ? 0 : session->slower };
	TRY(plan_functions(settings, session));
	request->seeks_slow_calls = settings->slower;
	if (settings->within)
		*request = (struct breakpoint_request){ &settings->within,	  1,
							settings->every_call,	  .returns = true,
							.seeks_slow_calls = true, .with_samples = true,
							.only_times = true };
	if (request->count)
		session->request.breakpoints = request;
	return NULL;
}
