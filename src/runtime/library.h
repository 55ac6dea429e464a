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

	/* The rest is for a language whose symbols have packages in place of files; see library_project(). */
	const char *const *main_functions; /* from which a program starts */
	const char *const *hosts; /* those among them that run the code of other projects */
	const char *const *known_projects; /* that are more often used than written */
	const char *const *shared_domains; /* under which many projects live */
};

/* Returns NULL for NULL, and for a language that no runtime has. */
const struct runtime_library *runtime_library_of(const char *language);

/* Accepts NULL for `patterns`. */
bool patterns_match(const char *const *patterns, const char *text);

/* What follows the innermost of the directories in `text`; or NULL. Accepts NULL for `patterns`. */
const char *patterns_find_directory(const char *const *patterns, const char *text);

/* The outer packages of a symbol, which all of a project has in common. */
struct project {
	const char *start, *last, *end; /* `last` is where the last of those packages starts */
	bool is_domain; /* reversed, as in "com.example" */
};

/* "com.example" of "com.example.shop.Cart.total()", "org.apache.maven", or "shop" of "shop.Cart.total()". */
struct project library_project(const struct runtime_library *library, const char *symbol);
