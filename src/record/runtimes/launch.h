/* How a runtime's process was started. Scripts stand between it and the settings that sonde made. */
#pragma once

#include "base/buffer.h"

/* Words that end in NUL. Both are empty for a process that is gone. */
struct launch {
	struct buffer arguments, environment;
};

void launch_read(struct launch *launch, int32_t pid);

/* Whether the text is anywhere in the arguments or the environment. */
bool launch_mentions(const struct launch *launch, const char *text);

/* Whether sonde's "NAME=VALUE" has reached it, perhaps with words around it. True if that cannot be told. */
bool launch_has_setting(const struct launch *launch, const char *setting);

bool launch_asks_for_v8_log(const struct launch *launch);

/* Such a JVM would answer the signal to listen with a dump of its threads on the standard output. */
bool launch_disables_attach(const struct launch *launch);

void launch_free(struct launch *launch);
