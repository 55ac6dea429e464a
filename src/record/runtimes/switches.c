#include "record/runtimes/switches.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
	FIRST_ERLANG_WITH_JIT = 24,
	MAX_ERLANG_RELEASE = 35,
	SEARCH_STEP = 64 << 10
};

static char **find(const struct runtime_switches *switches, const char *name)
{
	size_t length = strlen(name);

	vector_for_each(setting, &switches->environment)
		if (!strncmp(*setting, name, length) && (*setting)[length] == '=')
			return setting;
	return NULL;
}

static const char *value_of(const struct runtime_switches *switches, const char *name)
{
	char **setting = find(switches, name);

	return setting ? *setting + strlen(name) + 1 : "";
}

/* Puts `words` before what the variable holds. The first variable of a runtime is its `setting`. */
static struct error *prepend(struct runtime_switches *switches, enum runtime_kind kind, const char *name,
			     const char *words)
{
	const char *old = value_of(switches, name);
	char *setting = arena_printf(&switches->arena, "%s=%s%s%s", name, words, *old ? " " : "", old);
	char **place = find(switches, name);

	TRY_ALLOC(setting && (place || vector_push(&switches->environment, setting)));
	if (place)
		*place = setting;
	if (!switches->of[kind].setting)
		switches->of[kind].setting = setting;
	return NULL;
}

static unsigned files_asked_for_in(const struct runtime_switches *switches, enum runtime_kind kind,
				   const char *name)
{
	const char *value = value_of(switches, name);

	return runtime_files_asked_for(kind, value, strlen(value));
}

static bool can_write_in(const char *directory)
{
	return !access(directory, W_OK | X_OK);
}

/*
 * V8 aborts if it cannot make its map in /tmp. It logs to the standard output if it cannot make its log in
 * the working directory, and only the map of functions comes without a log.
 */
static struct error *switch_node(struct runtime_switches *switches)
{
	struct runtime_switch *node = &switches->of[RUNTIME_NODE];
	const char *words = runtime_traits(RUNTIME_NODE)->by_hand;

	node->users_own |= files_asked_for_in(switches, RUNTIME_NODE, "NODE_OPTIONS");
	if (!can_write_in(".") && !can_write_in("/tmp")) {
		node->obstacle =
			"it can write neither in the working directory nor in /tmp; run it from another";
		return NULL;
	}
	node->lacks_dump = !can_write_in(".") ||
			   strstr(value_of(switches, "NODE_OPTIONS"), "--perf-basic-prof-only-functions");
	if (node->lacks_dump)
		words = "--perf-basic-prof-only-functions --interpreted-frames-native-stack";
	else if (!can_write_in("/tmp"))
		words = "--perf-prof --interpreted-frames-native-stack";
	return prepend(switches, RUNTIME_NODE, "NODE_OPTIONS", words);
}

static bool dotnet_has(const struct runtime_switches *switches, const char *knob)
{
	char name[64], old_name[64];

	snprintf(name, sizeof(name), "DOTNET_%s", knob);
	snprintf(old_name, sizeof(old_name), "COMPlus_%s", knob);
	return *value_of(switches, name) || *value_of(switches, old_name);
}

/* .NET 10 breaks off its dump at the first block of stubs, unless it lists them one by one. */
static struct error *switch_dotnet(struct runtime_switches *switches)
{
	if (dotnet_has(switches, "PerfMapEnabled"))
		switches->of[RUNTIME_DOTNET].users_own = RUNTIME_BOTH;
	else
		TRY(prepend(switches, RUNTIME_DOTNET, "DOTNET_PerfMapEnabled", "1"));
	if (dotnet_has(switches, "PerfMapStubGranularity"))
		return NULL;
	return prepend(switches, RUNTIME_DOTNET, "DOTNET_PerfMapStubGranularity", "2");
}

/* The search ends at the first sign of a JIT, which spares most of the debug information. */
static bool emulator_lacks_jit(const char *path)
{
	static const char refusal[] = "JIT is not supported", jit[] = "beamasm_";
	CLEANUP(file_close) int fd = -1;
	char bytes[SEARCH_STEP];
	ssize_t got;

	error_destroy(file_open_regular(path, &fd, NULL));
	for (off_t at = 0; (got = pread(fd, bytes, sizeof(bytes), at)) > 0;
	     at += sizeof(bytes) - sizeof(refusal)) {
		if (memmem(bytes, got, refusal, strlen(refusal)))
			return true;
		if (memmem(bytes, got, jit, strlen(jit)))
			break;
	}
	return false;
}

/* `program` lies in ROOT/bin, and the emulator in ROOT/erts-VERSION/bin. */
static bool erlang_lacks_jit(const char *program)
{
	char resolved[PATH_MAX], pattern[PATH_MAX + 32];
	bool lacks = false;
	glob_t found;

	if (!realpath(program, resolved))
		return false;
	snprintf(pattern, sizeof(pattern), "%.*s../erts-*/bin/beam.smp",
		 (int)(path_last_part(resolved) - resolved), resolved);
	if (glob(pattern, 0, NULL, &found))
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++)
		lacks |= emulator_lacks_jit(found.gl_pathv[i]);
	globfree(&found);
	return lacks;
}

/* Checks the Erlang of the command, or else the first on the PATH. */
static bool likely_erlang_lacks_jit(const struct runtime_switches *switches)
{
	const char *program = switches->command[0];
	char path[PATH_MAX];

	if (strchr(program, '/') && erlang_lacks_jit(program))
		return true;
	for (const char *at = value_of(switches, "PATH"), *end; *at; at = end + (*end == ':')) {
		end = strchrnul(at, ':');
		memcpy(mempcpy(path, at, min_u64(end - at, sizeof(path) - sizeof("/erl"))), "/erl",
		       sizeof("/erl"));
		if (!access(path, X_OK))
			return erlang_lacks_jit(path);
	}
	return false;
}

/*
 * An emulator without a JIT refuses the flag. Each release has a variable of its own, so older ones see none.
 */
static struct error *switch_erlang(struct runtime_switches *switches)
{
	static const char *const lists[] = { "ERL_FLAGS", "ERL_AFLAGS", "ERL_ZFLAGS", "ELIXIR_ERL_OPTIONS" };
	struct runtime_switch *erlang = &switches->of[RUNTIME_ERLANG];
	bool interprets = false;
	char name[32];

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		erlang->users_own |= files_asked_for_in(switches, RUNTIME_ERLANG, lists[i]);
		interprets |= strstr(value_of(switches, lists[i]), "-emu_flavor") != NULL;
	}
	for (char *const *word = switches->command; *word; word++)
		interprets |= strstr(*word, "-emu_flavor") != NULL;
	if (erlang->users_own)
		return NULL;
	if (interprets || likely_erlang_lacks_jit(switches)) {
		erlang->obstacle = "it seems to have no JIT, and would then refuse to start if asked";
		return NULL;
	}
	for (int release = FIRST_ERLANG_WITH_JIT; release <= MAX_ERLANG_RELEASE; release++) {
		snprintf(name, sizeof(name), "ERL_OTP%d_FLAGS", release);
		erlang->users_own |= files_asked_for_in(switches, RUNTIME_ERLANG, name);
		TRY(prepend(switches, RUNTIME_ERLANG, name, "+JPperf true"));
	}
	return NULL;
}

static struct error *switch_julia(struct runtime_switches *switches)
{
	if (!*value_of(switches, "ENABLE_JITPROFILING"))
		return prepend(switches, RUNTIME_JULIA, "ENABLE_JITPROFILING", "1");
	switches->of[RUNTIME_JULIA].users_own = RUNTIME_BOTH;
	return NULL;
}

static struct error *read_command(struct runtime_switches *switches)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	for (char *const *word = switches->command; *word; word++)
		buffer_append(&line, *word, strlen(*word) + 1);
	TRY_ALLOC(!line.failed);
	for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++)
		switches->of[kind].users_own = runtime_files_asked_for(kind, line.bytes, line.size);
	return NULL;
}

struct error *runtime_switches_make(struct runtime_switches *switches, char *const *command,
				    char *const *environment)
{
	switches->command = command;
	TRY(read_command(switches));
	for (; *environment; environment++)
		TRY_ALLOC(vector_push(&switches->environment, *environment));
	TRY(switch_node(switches));
	TRY(switch_dotnet(switches));
	TRY(switch_erlang(switches));
	TRY(switch_julia(switches));
	TRY_ALLOC(vector_push(&switches->environment, NULL));
	return NULL;
}

void runtime_switches_free(struct runtime_switches *switches)
{
	vector_free(&switches->environment);
	arena_free(&switches->arena);
}
