/* The columns about who ran, where and when. */
#pragma once

#include "query/column.h"

/* Ends with an entry that has no name. */
extern const struct column task_columns[];

/* Those that other code names. */
#define HOST_COLUMN (&task_columns[0])
#define COMM_COLUMN (&task_columns[1])
#define PID_COLUMN (&task_columns[2])
#define TID_COLUMN (&task_columns[3])
#define CPU_COLUMN (&task_columns[4])
#define RECORDING_COLUMN (&task_columns[5])
#define TIME_COLUMN (&task_columns[6])
#define CMDLINE_COLUMN (&task_columns[7])
#define EVENT_NAME_COLUMN (&task_columns[9])

/* An id means something only with its host. */
static inline bool columns_have_ids(const struct column_list *list)
{
	return column_list_has(list, PID_COLUMN) || column_list_has(list, TID_COLUMN);
}

/* Whether the host goes first: if there are several, and the keys are the usual ones or have ids. */
static inline bool columns_need_host(const struct column_list *keys, bool are_usual,
				     const struct profile *profile)
{
	return profile_host_count(profile) > 1 && (are_usual || columns_have_ids(keys));
}

/* The place of the entry's recording among those that are added up; 0 unless the profile has that label. */
static inline uint32_t entry_recording(const struct profile *profile, const struct profile_entry *entry)
{
	uint32_t label = label_list_find(&profile->labels, &RECORDING_COLUMN->label);

	return label == NO_ID ? 0 : profile_labels(profile, entry->context)[label].number;
}
