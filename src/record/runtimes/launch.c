#include "record/runtimes/launch.h"

#include "record/system/proc.h"

static const char *find(const struct buffer *contents, const char *bytes, size_t size)
{
	return contents->size ? memmem(contents->bytes, contents->size, bytes, size) : NULL;
}

static bool holds(const struct buffer *contents, const char *text)
{
	return find(contents, text, strlen(text));
}

void launch_read(struct launch *launch, int32_t pid)
{
	*launch = (struct launch){ 0 };
	proc_read_file(pid, "cmdline", &launch->arguments);
	proc_read_file(pid, "environ", &launch->environment);
}

bool launch_mentions(const struct launch *launch, const char *text)
{
	return holds(&launch->arguments, text) || holds(&launch->environment, text);
}

bool launch_has_setting(const struct launch *launch, const char *setting)
{
	return !launch->environment.size ||
	       holds(&launch->environment, strchr(setting, ' ') ? strchr(setting, '=') + 1 : setting);
}

/* Whole flags are matched, since scripts take "--profile" and "--log-level" themselves. */
bool launch_asks_for_v8_log(const struct launch *launch)
{
	static const char *const flags[] = { "--prof",
					     "--log",
					     "--log-all",
					     "--log-code",
					     "--log-deopt",
					     "--log-ic",
					     "--log-maps",
					     "--log-function-events",
					     "--log-source-code",
					     "--log-timer-events" };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (find(&launch->arguments, flags[i], strlen(flags[i]) + 1))
			return true;
	return false;
}

bool launch_disables_attach(const struct launch *launch)
{
	return launch_mentions(launch, "-XX:+DisableAttachMechanism") &&
	       !launch_mentions(launch, "-XX:-DisableAttachMechanism");
}

void launch_free(struct launch *launch)
{
	buffer_free(&launch->arguments);
	buffer_free(&launch->environment);
}
