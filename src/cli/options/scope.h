/* The options that say what to watch and for how long, shared by the commands that open events. */
#pragma once

#include "base/notes.h"
#include "cli/options/options.h"
#include "record/target/scope.h"

struct scope_settings {
	const char *pids, *tids, *user, *cpus, *delay, *duration;
	text_list cgroups;
	bool all_cpus;
};

extern const struct option_spec scope_options[];

static inline bool scope_settings_given(const struct scope_settings *settings)
{
	return settings->pids || settings->tids || settings->user || settings->cpus || settings->all_cpus ||
	       settings->cgroups.count;
}

/* The caller frees `scope`, also after an error. */
MUST_USE struct error *scope_settings_plan(const struct scope_settings *settings, bool inherits,
					   struct scope *scope, struct notes *notes);

/* In nanoseconds; 0 where the option was not given. */
MUST_USE struct error *scope_settings_times(const struct scope_settings *settings, bool has_control,
					    uint64_t *delay, uint64_t *duration);

/* "1.5" is seconds, and so is "1.5s"; also ms, m, h and d. */
MUST_USE struct error *duration_parse(const char *text, uint64_t *nanoseconds);

/* How long a call takes. The unit is required, and the result is at least 1. */
MUST_USE struct error *call_time_parse(const char *option, const char *text, uint64_t *nanoseconds);
