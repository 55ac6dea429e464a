/* The commands, each defined in the file of its name. */
#pragma once

#include "cli/options/options.h"

extern const struct command annotate_command;
extern const struct command archive_command;
extern const struct command buildid_cache_command;
extern const struct command buildid_list_command;
extern const struct command data_command;
extern const struct command diff_command;
extern const struct command doctor_command;
extern const struct command evlist_command;
extern const struct command export_command;
extern const struct command inject_command;
extern const struct command list_command;
extern const struct command mem_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command script_command;
extern const struct command sharing_command;
extern const struct command stat_command;
extern const struct command top_command;
extern const struct command values_command;

/* What `sharing` refuses, and the letters that mean something else to perf's c2c. */
extern const char c2c_report_perf_only[];
