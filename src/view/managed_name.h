/* The parts of a name that has a runtime and a file: "JS:parse /srv/a.js:3:14" or "py::parse:/srv/a.py". */
#pragma once

#include <stddef.h>

struct managed_name {
	const char *function; /* NULL if the name begins with no runtime, as Java's do not */
	size_t length; /* 0 if the function is anonymous */
	const char *file; /* with whatever follows it; NULL if the name has none */
};

/* `name` must be a managed function's. `file` is its source file, or NULL if that is not known. */
struct managed_name managed_name_split(const char *name, const char *file);
