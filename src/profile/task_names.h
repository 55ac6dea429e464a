/* One name to show beside a pid or tid, which may have had several: the one under which it ran the most. */
#pragma once

#include "profile/profile.h"

struct ranked_name {
	const char *comm;
	bool of_main_thread;
	uint64_t samples;
};

struct task_names {
	MAP(struct ranked_name) processes, threads;
};

/* `names` starts zeroed, and is to be freed also after an error. The profile must have kept threads apart. */
MUST_USE struct error *task_names_build(struct task_names *names, const struct profile *profile);

/* NULL if the recording gives none. */
const char *task_names_process(const struct task_names *names, uint32_t host, int32_t pid);
const char *task_names_thread(const struct task_names *names, uint32_t host, int32_t tid);

void task_names_free(struct task_names *names);
