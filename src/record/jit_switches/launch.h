/* How a process was started. Scripts stand between it and the settings that sonde made. */
#pragma once

#include "timeline/jit/compilers.h"

/* Each buffer holds words that end in NUL. Both are empty for a process that is gone. */
struct launch {
	struct buffer arguments, environment;
};

void launch_read(struct launch *launch, int32_t pid);

/* Returns whether the text is anywhere in the arguments or the environment. A NUL counts as a space. */
bool launch_mentions(const struct launch *launch, const char *text);

/* The value in the environment, or NULL. */
const char *launch_variable(const struct launch *launch, const char *name);

/* Whether the process got sonde's "NAME=VALUE", perhaps before other words. True if that is unknown. */
bool launch_has_setting(const struct launch *launch, const char *setting);

/* Whether it says, either way, if that compiler is to write a dump or a map: apart from sonde's setting. */
bool launch_asks_for_files(const struct launch *launch, enum jit_compiler compiler, bool has_ours);

/* .NET then writes its map where no reader looks for one. */
static inline bool launch_moves_dotnet_map(const struct launch *launch)
{
	return launch_mentions(launch, "_PerfMapJitDumpPath=");
}

/* Whether the process has a perf map open. */
bool launch_has_map_open(int32_t pid);

void launch_free(struct launch *launch);
