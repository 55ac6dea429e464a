#include "runtime/runtime.h"

#include "base/text.h"
#include "image/elf_lookup.h"
#include "runtime/library.h"

static bool is_in(const struct runtime *runtime, struct elf_file *file, const char *path)
{
	if (!runtime->symbols)
		return patterns_match(runtime->programs, path_last_part(path));
	for (const char *const *symbol = runtime->symbols; *symbol; symbol++)
		if (elf_exported_value(file, *symbol))
			return true;
	return false;
}

const struct runtime *runtime_in_binary(struct elf_file *file, const char *path)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		if (is_in(*runtime, file, path))
			return *runtime;
	return NULL;
}

const struct runtime *runtime_by_program(const char *name)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		if (patterns_match((*runtime)->programs, name))
			return *runtime;
	return NULL;
}

static enum native_role role_in(const char *const *const patterns[ROLE_COUNT], const char *text)
{
	for (enum native_role role = ROLE_LOOP; role < ROLE_COUNT; role++)
		if (patterns_match(patterns[role], text))
			return role;
	return ROLE_OTHER;
}

enum native_role runtime_role_of_function(const struct runtime *runtime, const char *symbol)
{
	return role_in(runtime->functions, symbol);
}

enum native_role runtime_role_of_thread(const char *name)
{
	enum native_role role = ROLE_OTHER;

	for (const struct runtime *const *runtime = runtime_table; *runtime && !role; runtime++)
		role = role_in((*runtime)->threads, name);
	return role;
}

bool runtime_is_trampoline(const char *jit_name)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		if (patterns_match((*runtime)->trampolines, jit_name))
			return true;
	return false;
}
