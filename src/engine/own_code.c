#include "engine/own_code.h"

#include <strings.h>

#include "base/text.h"
#include "engine/cures.h"
#include "engine/direct_calls.h"
#include "engine/native_libraries.h"
#include "engine/native_role.h"
#include "runtime/library.h"

/* A path or a symbol, as judged by itself. */
struct origin {
	const char *text;
	const char *library; /* where in `text` the name of its library starts; NULL if it is in none */
	bool is_own;
};

static struct origin origin_in(const struct runtime_library *library, const struct program_names *programs,
			       const char *text)
{
	const char *package = patterns_find_directory(library->package_directories, text);
	const char *module = patterns_find_directory(library->standard_directories, text);

	if (patterns_match(library->standard, text))
		return (struct origin){ text, text };
	if (package || module)
		return (struct origin){ text, package ?: module,
					program_names_have(programs, package ?: module, !package) };
	return (struct origin){ text, NULL, true };
}

static struct origin origin_of_binary(const struct program_names *programs, const struct object *object)
{
	const char *name = path_last_part(object->path);

	if (native_is_system_binary(name))
		return (struct origin){ object->path, name };
	if (object->is_program)
		return (struct origin){ object->path, NULL, true };
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++) {
		struct origin origin = (*runtime)->library
					       ? origin_in((*runtime)->library, programs, object->path)
					       : (struct origin){ 0 };

		if (origin.library)
			return origin;
	}
	if (!native_is_installed(object->path))
		return (struct origin){ object->path, NULL, true };
	return (struct origin){ object->path, name,
				text_starts_with(name, "lib") &&
					program_names_have(programs, name + strlen("lib"), false) };
}

/* Naming a directory does not take in the libraries under it: a name must reach into the library's own. */
static bool is_named(const struct interner *names, struct origin origin)
{
	for (uint32_t id = 0; origin.text && id < interner_count(names); id++) {
		struct interned name = interner_get(names, id);

		for (const char *at = origin.text; (at = strstr(at, name.bytes)); at++)
			if (!origin.library || at + name.size > origin.library)
				return true;
	}
	return false;
}

static struct error *find_runtime(const struct engine *engine, const struct frame *frame,
				  struct native_function *function)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct object *object = frame->key.object;

	*function = (struct native_function){ 0 };
	if (frame->kind != CODE_NATIVE || !object || object->kind != OBJECT_BINARY)
		return NULL;
	TRY(binaries_acquire(engine_binaries(engine), object, &binary));
	return native_function_at(binary, object, FILE_OFFSET(frame->key.offset - frame->key.is_return),
				  function);
}

struct error *frame_native_role(const struct engine *engine, const struct frame *frame,
				enum native_role *role)
{
	struct native_function function;

	TRY(find_runtime(engine, frame, &function));
	*role = frame->function && native_is_collector(frame->function) ? ROLE_COLLECTOR : function.role;
	return NULL;
}

static bool is_generated(const struct frame *frame)
{
	return frame->kind == CODE_JIT || (frame->key.object && object_is_injected(frame->key.object));
}

/* The name also finds the launchers of runtimes that live in a library. */
struct error *binary_is_runtime(const struct engine *engine, const struct object *object, bool *is_runtime)
{
	CLEANUP(binary_release) struct binary *binary = NULL;

	*is_runtime = object->kind == OBJECT_BINARY && runtime_by_program(object->name);
	if (*is_runtime || object->kind != OBJECT_BINARY)
		return NULL;
	TRY(binaries_acquire(engine_binaries(engine), object, &binary));

	const struct runtime *runtime = binary_runtime(binary, object);

	*is_runtime = runtime && (!object->is_program ||
				  !strncasecmp(object->name, runtime->name, strlen(runtime->name)));
	return NULL;
}

struct error *frame_is_of_runtime(const struct engine *engine, const struct frame *frame, bool *is_of_runtime)
{
	const struct object *object = frame->key.object;
	struct native_function function;

	if (is_generated(frame)) {
		/* HotSpot's stubs have no mark, but then its methods are all that has a language. */
		*is_of_runtime =
			!frame->language && frame->function &&
			(native_is_runtime_code(frame->function) || engine_naming(engine)->mapped_runtimes);
		return NULL;
	}
	*is_of_runtime = false;
	if (frame->kind == CODE_NATIVE && object)
		TRY(binary_is_runtime(engine, object, is_of_runtime));
	if (*is_of_runtime)
		return NULL;
	TRY(find_runtime(engine, frame, &function));
	*is_of_runtime = function.role != ROLE_OTHER;
	return NULL;
}

static bool judge_managed(const struct interner *names, const struct program_names *programs,
			  const struct frame *frame, const struct source_location *function)
{
	const struct runtime_library *library = runtime_library_of(frame->language);
	struct origin origin = library ? origin_in(library, programs, function->symbol)
				       : (struct origin){ function->symbol, NULL, true };

	if (origin.is_own && library && library->main_functions)
		origin.is_own = program_names_have_project(programs, library, function->symbol);
	/* An interpreter's functions without a file are built into it. */
	if (frame_shown_kind(frame) == CODE_INTERPRETED && !function->file)
		origin = (struct origin){ origin.text, origin.text };
	return interner_count(names) ? is_named(names, origin) : origin.is_own;
}

/* A static link puts the C library after all the rest, and begins it with the caller of main(). */
static struct error *is_in_linked_libc(const struct engine *engine, const struct frame *frame, bool *is_in)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	uint64_t main_start, libc_start, first_start;

	TRY(binaries_acquire(engine_binaries(engine), frame->key.object, &binary));
	TRY(binary_find_function(binary, "__libc_start_main", &libc_start));
	TRY(binary_find_function(binary, "main", &main_start));
	/* In glibc, some static functions of that file come first. */
	TRY(binary_find_function(binary, "call_fini", &first_start));
	first_start = main_start < first_start && first_start < libc_start ? first_start : libc_start;
	*is_in = main_start && main_start < libc_start && first_start <= frame->symbol_start;
	return NULL;
}

static struct error *judge_native(const struct engine *engine, const struct program_names *programs,
				  const struct frame *frame, const struct source_location *function,
				  bool *is_own)
{
	const struct interner *names = &engine_filter(engine)->own;
	struct origin binary = origin_of_binary(programs, frame->key.object);
	struct origin file = { function->file, function->file ? native_find_package(function->file) : NULL };
	enum language language;
	bool is_of_runtime;

	if (!binary.is_own && !interner_count(names))
		return NULL;
	TRY(frame_is_of_runtime(engine, frame, &is_of_runtime));
	TRY(frame_language(engine, frame, &language));

	bool is_standard = native_is_standard(function, language);

	if (!is_standard && function->symbol && !function->file && frame->key.object->is_program)
		TRY(is_in_linked_libc(engine, frame, &is_standard));
	if (!interner_count(names)) {
		*is_own = !is_of_runtime && !is_standard &&
			  (!file.library || program_names_have(programs, file.library, false));
		return NULL;
	}
	/* Naming a binary does not take in the standard library that is compiled into it. */
	*is_own = is_named(names, file) || is_named(names, (struct origin){ function->symbol }) ||
		  (is_named(names, binary) && (binary.library || (!is_standard && !file.library)));
	return NULL;
}

struct error *own_code_judge(const struct engine *engine, const struct program_names *programs,
			     const struct frame *frame, const struct source_location *function, bool *is_own)
{
	const struct interner *names = &engine_filter(engine)->own;
	bool is_of_runtime;

	*is_own = false;
	if (frame->language && function->symbol) {
		*is_own = judge_managed(names, programs, frame, function);
	} else if (is_generated(frame) && function->symbol) {
		TRY(frame_is_of_runtime(engine, frame, &is_of_runtime));
		*is_own = interner_count(names) ? is_named(names, (struct origin){ function->symbol })
						: !is_of_runtime;
	} else if (frame->kind == CODE_NATIVE && frame->key.object &&
		   frame->key.object->kind == OBJECT_BINARY) {
		return judge_native(engine, programs, frame, function, is_own);
	}
	return NULL;
}
