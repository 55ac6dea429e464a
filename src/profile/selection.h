/* A part of a profile that is chosen after it was added up: one event, perhaps one task, perhaps one mode. */
#pragma once

#include "profile/profile.h"

enum selected_tasks {
	SELECT_ALL,
	SELECT_PROCESS,
	SELECT_THREAD
};

struct selection {
	uint32_t event;
	enum selected_tasks tasks;
	int32_t id; /* the pid or tid */
	bool hide_kernel, hide_user; /* by where the sample was taken */
	uint32_t host; /* of that process or thread */
};

/*
 * Refills `part`, whose totals are then those of the selection. It starts zeroed, borrows the stacks of
 * `whole`, and is freed by profile_free().
 */
MUST_USE struct error *selection_apply(const struct selection *selection, const struct profile *whole,
				       struct profile *part);

struct task_share {
	enum selected_tasks kind;
	int32_t pid, id;
	struct weight weight, process_weight;
	uint32_t host;
};

typedef VECTOR(struct task_share) task_shares;

/*
 * What can be selected in a profile of one event: processes, heaviest first, each followed by its threads. A
 * process with one thread is listed once, and one that is alone is left out. Sets `*all` to their weight.
 */
MUST_USE struct error *selection_list_tasks(const struct profile *profile, task_shares *tasks,
					    struct weight *all);
