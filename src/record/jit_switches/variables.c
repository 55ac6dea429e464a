#include "record/jit_switches/variables.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/jit_switches/command.h"
#include "record/system/program.h"

enum {
	FIRST_ERLANG_WITH_JIT = 24,
	FIRST_ERLANG_WITH_FRAME_POINTERS = 25,
	MAX_ERLANG_RELEASE = 35,
	SEARCH_STEP = 64 << 10
};

static const char *value_of(const struct jit_variables *variables, const char *name)
{
	return launch_variable(&variables->given, name) ?: "";
}

/* Puts `words` before what the variable holds. The first variable of a compiler is its `setting`. */
static struct error *prepend(struct jit_variables *variables, enum jit_compiler compiler, const char *name,
			     const char *words)
{
	const char *old = value_of(variables, name);
	char *setting = arena_printf(&variables->arena, "%s=%s%s%s", name, words, *old ? " " : "", old);

	TRY_ALLOC(setting);
	if (!variables->of[compiler].setting)
		variables->of[compiler].setting = setting;
	vector_for_each(known, &variables->environment)
		if (!strncmp(*known, setting, strlen(name) + 1)) {
			*known = setting;
			return NULL;
		}
	TRY_ALLOC(vector_push(&variables->environment, setting));
	return NULL;
}

/* .NET 10 breaks off its dump at the first block of stubs, unless it lists them one by one. */
static struct error *switch_dotnet(struct jit_variables *variables)
{
	TRY(prepend(variables, JIT_DOTNET, "DOTNET_PerfMapEnabled",
		    launch_moves_dotnet_map(&variables->given) ? "2" : "1"));
	if (launch_mentions(&variables->given, "_PerfMapStubGranularity="))
		return NULL;
	return prepend(variables, JIT_DOTNET, "DOTNET_PerfMapStubGranularity", "2");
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

/*
 * An emulator without a JIT refuses the flag. Each release has a variable of its own, so older ones see none.
 * Frame pointers take room on a process's stack, which counts towards the max_heap_size that kills it.
 */
static struct error *switch_erlang(struct jit_variables *variables, const char *program)
{
	char name[32], on_path[PATH_MAX];

	if (launch_mentions(&variables->given, "-emu_flavor") || erlang_lacks_jit(program) ||
	    (program_find("erl", on_path) && erlang_lacks_jit(on_path))) {
		variables->of[JIT_ERLANG].obstacle =
			"it seems to have no JIT, and would then refuse to start if asked";
		return NULL;
	}
	for (int release = FIRST_ERLANG_WITH_JIT; release <= MAX_ERLANG_RELEASE; release++) {
		snprintf(name, sizeof(name), "ERL_OTP%d_FLAGS", release);
		TRY(prepend(variables, JIT_ERLANG, name,
			    release < FIRST_ERLANG_WITH_FRAME_POINTERS ? "+JPperf true"
								       : "+JPperf true +JPperf no_fp"));
	}
	return NULL;
}

/* LLVM complains on the standard error if it cannot make a directory in BASE/.debug/jit. */
static bool llvm_can_write(const struct jit_variables *variables)
{
	static const char *const tails[] = { "/.debug/jit", "/.debug", "" };
	const char *base = launch_variable(&variables->given, "JITDUMPDIR")
				   ?: launch_variable(&variables->given, "HOME");
	char path[PATH_MAX];

	for (size_t i = 0; base && i < ARRAY_SIZE(tails); i++) {
		snprintf(path, sizeof(path), "%s%s/.sonde-XXXXXX", base, tails[i]);
		if (mkdtemp(path))
			return !rmdir(path);
		if (errno != ENOENT)
			break;
	}
	return false;
}

static struct error *switch_julia(struct jit_variables *variables)
{
	if (llvm_can_write(variables))
		return prepend(variables, JIT_JULIA, "ENABLE_JITPROFILING", "1");
	variables->of[JIT_JULIA].obstacle =
		"it has no place for them; set JITDUMPDIR to a directory that it can write";
	return NULL;
}

static struct error *switch_on(struct jit_variables *variables, const struct command_guess *guess)
{
	if (variables->of[guess->compiler].is_users)
		return NULL;
	if (guess->compiler == JIT_ERLANG)
		return switch_erlang(variables, guess->program);
	if (guess->compiler == JIT_DOTNET)
		return switch_dotnet(variables);
	return guess->compiler == JIT_JULIA ? switch_julia(variables) : NULL;
}

struct error *jit_variables_make(struct jit_variables *variables, char *const *command,
				 char *const *environment)
{
	struct launch *given = &variables->given;
	struct command_guess guess;

	for (char *const *word = command; *word; word++)
		buffer_append(&given->arguments, *word, strlen(*word) + 1);
	for (; *environment; environment++) {
		buffer_append(&given->environment, *environment, strlen(*environment) + 1);
		TRY_ALLOC(vector_push(&variables->environment, *environment));
	}
	TRY_ALLOC(!given->arguments.failed && !given->environment.failed);
	for (enum jit_compiler compiler = 0; compiler < JIT_COMPILER_COUNT; compiler++)
		variables->of[compiler].is_users = launch_asks_for_files(given, compiler, false);
	TRY(command_guess(command, &guess));
	TRY(switch_on(variables, &guess));
	TRY_ALLOC(vector_push(&variables->environment, NULL));
	return NULL;
}

void jit_variables_free(struct jit_variables *variables)
{
	vector_free(&variables->environment);
	launch_free(&variables->given);
	arena_free(&variables->arena);
}
