#include "record/jit_switches/launch.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/system/proc.h"

static bool starts_with_words(const char *text, size_t size, const char *words)
{
	for (; *words; words++, text++, size--)
		if (!size || (*text ? *text : ' ') != *words)
			return false;
	return true;
}

static size_t count_in(const struct buffer *contents, const char *text)
{
	size_t count = 0;

	for (size_t at = 0; at < contents->size; at++)
		count += starts_with_words(contents->bytes + at, contents->size - at, text);
	return count;
}

void launch_read(struct launch *launch, int32_t pid)
{
	*launch = (struct launch){ 0 };
	proc_read_file(pid, "cmdline", &launch->arguments);
	proc_read_file(pid, "environ", &launch->environment);
	/* A process can overwrite the last NUL. */
	if (launch->environment.size)
		launch->environment.bytes[launch->environment.size - 1] = '\0';
}

bool launch_mentions(const struct launch *launch, const char *text)
{
	return count_in(&launch->arguments, text) || count_in(&launch->environment, text);
}

const char *launch_variable(const struct launch *launch, const char *name)
{
	const struct buffer *all = &launch->environment;

	for (size_t at = 0; at < all->size; at += strlen(all->bytes + at) + 1)
		if (text_starts_with(all->bytes + at, name) && all->bytes[at + strlen(name)] == '=')
			return all->bytes + at + strlen(name) + 1;
	return NULL;
}

bool launch_has_setting(const struct launch *launch, const char *setting)
{
	return !launch->environment.size || count_in(&launch->environment, setting);
}

/* A wrapper such as `env` has the setting among its arguments. */
static bool sets(const struct launch *launch, const char *name)
{
	const char *value = launch_variable(launch, name);

	return (value && *value) || count_in(&launch->arguments, name);
}

/* The emulator has the flags of all variables and files among its arguments, with a minus for the plus. */
static bool asks_erlang(const struct launch *launch, bool has_ours)
{
	static const char *const flags[] = { "JPperf true", "JPperf false", "JPperf dump", "JPperf map" };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		count += count_in(&launch->arguments, flags[i]) +
			 (has_ours ? 0 : count_in(&launch->environment, flags[i]));
	return count > has_ours;
}

bool launch_asks_for_files(const struct launch *launch, enum jit_compiler compiler, bool has_ours)
{
	if (compiler == JIT_ERLANG)
		return asks_erlang(launch, has_ours);
	switch (has_ours ? JIT_UNKNOWN : compiler) {
	case JIT_HOTSPOT:
		return launch_mentions(launch, "libsonde-jvmti");
	case JIT_DOTNET:
		return sets(launch, "DOTNET_PerfMapEnabled") || sets(launch, "COMPlus_PerfMapEnabled");
	case JIT_JULIA:
		return sets(launch, "ENABLE_JITPROFILING");
	default:
		return false;
	}
}

bool launch_has_map_open(int32_t pid)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	CLEANUP(file_close_directory) DIR *directory = file_list_directory(AT_FDCWD, path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		ssize_t length = readlinkat(dirfd(directory), entry->d_name, path, sizeof(path) - 1);

		path[length > 0 ? length : 0] = '\0';
		if (!fnmatch("perf-[0-9]*.map", path_last_part(path), 0))
			return true;
	}
	return false;
}

void launch_free(struct launch *launch)
{
	buffer_free(&launch->arguments);
	buffer_free(&launch->environment);
}
