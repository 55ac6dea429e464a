/*
 * How a language's functions are named, and where those live that are not the user's own.
 *
 * Each list has fnmatch() patterns, and may be NULL. The first that matches decides, and one that starts
 * with ! says no. A managed function is judged by its symbol alone, which holds its file or its package.
 */
#pragma once

#include "runtime/runtime.h"

struct runtime_library {
	/* Of the functions in a jitdump or perf map; not those of the runtime's stubs. */
	const char *const *jit_names;
	/* Where other runtimes may write such names too, the binary that a recording must map; else NULL. */
	const char *jit_binary;

	const char *const *standard; /* symbols of the standard library, and paths of its native parts */
	/* Each of these ends in a slash, and the name of a module or a package follows it in a path. */
	const char *const *standard_directories, *const *package_directories;
	/* Files from which a program starts, so that their package is the program. */
	const char *const *entry_points;
};

/* Returns NULL for NULL, and for a language that no runtime has. */
const struct runtime_library *runtime_library_of(const char *language);

/* Accepts NULL for `patterns`. */
bool patterns_match(const char *const *patterns, const char *text);

/* What follows the innermost of the directories in `text`; or NULL. Accepts NULL for `patterns`. */
const char *patterns_find_directory(const char *const *patterns, const char *text);
