#include "cli/options/scope.h"

#include "base/text.h"
#include "record/events/sampling.h"

#define AT(member) offsetof(struct scope_settings, member)
#define MAX_TIME 1e18 /* nanoseconds */

const struct option_spec scope_options[] = {
	{ 'p', "pid", OPTION_TEXT, AT(pids), "PID,...",
	  "Running processes and their descendants; a command then only says for how long." },
	{ 't', "tid", OPTION_TEXT, AT(tids), "TID,...", "Running threads." },
	{ 'u', "uid", OPTION_TEXT, AT(user), "USER", "The running processes of a user." },
	{ 'a', "all-cpus", OPTION_FLAG, AT(all_cpus), NULL, "The whole machine." },
	{ 'C', "cpu", OPTION_TEXT, AT(cpus), "CPU,...", "All that runs on these CPUs, such as 0,2-3." },
	{ 'G', "cgroup", OPTION_LIST, AT(cgroups), "NAME,...",
	  "All that runs in a cgroup; several are assigned to the events in order." },
	{ 'D', "delay", OPTION_TEXT, AT(delay), "MS", "Start after this many milliseconds." },
	{ 0, "duration", OPTION_TEXT, AT(duration), "TIME",
	  "Stop after this many seconds, or a time in ms, m or h." },
	{ 0 },
};

struct error *duration_parse(const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *suffix;
		double nanoseconds;
	} units[] = { { "", 1e9 },   { "ms", 1e6 },   { "s", 1e9 },
		      { "m", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };
	char *suffix;
	double count = strtod(text, &suffix);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		double time = count * units[i].nanoseconds;

		if (!strcmp(suffix, units[i].suffix) && time >= 1e6 && time <= MAX_TIME) {
			*nanoseconds = (uint64_t)time;
			return NULL;
		}
	}
	return error_with_cure(error_new(ERROR_USAGE, "bad time '%s'", text),
			       "give seconds, or a time of at least 1ms such as 500ms, 2m or 1h");
}

struct error *call_time_parse(const char *option, const char *text, uint64_t *nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	char *unit;
	double time = strtod(text, &unit);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (unit > text && !strcmp(unit, units[i]) && time >= 0 && time <= MAX_TIME) {
			*nanoseconds = max_u64((uint64_t)(time + 0.5), 1);
			return NULL;
		}
		time *= 1000;
	}
	return error_with_cure(error_new(ERROR_USAGE, "%s cannot use the time '%s'", option, text),
			       "give it a unit, as in 200us, 5ms or 1.5s");
}

struct error *scope_settings_times(const struct scope_settings *settings, bool has_control, uint64_t *delay,
				   uint64_t *duration)
{
	bool awaits_enable = settings->delay && !strcmp(settings->delay, "-1");
	uint64_t milliseconds = 0;

	if (awaits_enable && !has_control)
		return error_with_cure(error_new(ERROR_USAGE, "--delay -1 waits for a command to start"),
				       "send that through --control, or give milliseconds");
	if (settings->delay && !awaits_enable && !text_to_u64(settings->delay, &milliseconds))
		return error_new(ERROR_USAGE, "--delay takes a whole number, not '%s'", settings->delay);
	if (milliseconds > (uint64_t)(MAX_TIME / 1e6))
		return error_new(ERROR_USAGE, "--delay is too long; it takes milliseconds");
	*delay = awaits_enable ? DELAY_UNTIL_ENABLED : milliseconds * 1000000;
	*duration = 0;
	return settings->duration ? duration_parse(settings->duration, duration) : NULL;
}

/* As in perf, the narrower target wins. */
struct error *scope_settings_plan(const struct scope_settings *settings, bool inherits, struct scope *scope,
				  struct notes *notes)
{
	bool names_tasks = settings->pids || settings->tids,
	     names_cpus = settings->cpus || settings->all_cpus;

	if (settings->cgroups.count && (names_tasks || settings->user))
		return error_with_cure(error_new(ERROR_USAGE, "-G does not go with -p, -t or -u"),
				       "give only one target");
	if (names_tasks && (names_cpus || settings->user))
		notes_add(notes, "-p and -t override -a, -C and -u");
	else if (settings->user && names_cpus)
		notes_add(notes, "-u overrides -a and -C");
	if (names_tasks) {
		TRY(scope_parse_tasks(scope, settings->pids, settings->tids, notes));
		return inherits && scope->pids.count ? scope_add_descendants(scope, notes) : NULL;
	}
	if (settings->user)
		return scope_parse_user(scope, settings->user);
	if (settings->all_cpus || settings->cgroups.count)
		scope->kind = SCOPE_CPUS;
	return settings->cpus ? scope_parse_cpus(scope, settings->cpus) : NULL;
}
