/* The entries of a directory in sysfs or tracefs, in order. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

/* The struct starts out zeroed. */
struct names {
	VECTOR(const char *) list;
	struct arena arena;
};

/* A directory that cannot be read has no entries. */
MUST_USE struct error *names_read(struct names *names, const char *directory);

void names_free(struct names *names);
