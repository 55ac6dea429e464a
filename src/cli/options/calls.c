#include "cli/options/calls.h"

#include "analysis/values/weights.h"
#include "base/text.h"

#define AT(member) offsetof(struct call_settings, member)

const struct option_spec call_options[] = {
	{ 0, "function", OPTION_LIST, AT(functions), "NAME",
	  "Record this function's calls with their arguments and stacks, from a breakpoint, in place of "
	  "samples. May be repeated." },
	{ 0, "returns", OPTION_FLAG, AT(returns), NULL,
	  "With --function: also results, and how long the calls take." },
	{ 0 },
};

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
	return settings->returns ? error_with_cure(error_new(ERROR_USAGE, "--returns needs --function"),
						   "name the function whose calls are to be timed")
				 : NULL;
}

struct error *call_settings_plan(const struct call_settings *settings, struct call_wishes wishes,
				 struct breakpoint_request *request)
{
	bool weighs_returns = wishes.weight && text_is_any(wishes.weight, CALL_RESULT, CALL_DURATION);

	*request = (struct breakpoint_request){ settings->functions.items, settings->functions.count,
						wishes.every_call,
						settings->returns || wishes.needs_returns || weighs_returns,
						.wants_stacks = true };
	return check_names(request);
}
