/* How a runtime's process was started. Scripts stand between it and the settings that sonde made. */
#pragma once

#include "base/buffer.h"

/* Each buffer holds words that end in NUL. Both are empty for a process that is gone. */
struct launch {
	struct buffer arguments, environment;
};

void launch_read(struct launch *launch, int32_t pid);

/* Returns whether the text is anywhere in the arguments or the environment. */
bool launch_mentions(const struct launch *launch, const char *text);

/*
 * Returns whether the process got sonde's "NAME=VALUE", perhaps among other words. True if that is unknown.
 */
bool launch_has_setting(const struct launch *launch, const char *setting);

bool launch_asks_for_v8_log(const struct launch *launch);

/* Such a JVM would answer the signal to listen with a dump of its threads on the standard output. */
bool launch_disables_attach(const struct launch *launch);

void launch_free(struct launch *launch);
