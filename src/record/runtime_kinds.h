/* The runtimes that sonde switches on, and how each is recognised: by a binary that only it maps. */
#pragma once

#include "base/common.h"

enum runtime_kind {
	RUNTIME_HOTSPOT,
	RUNTIME_NODE,
	RUNTIME_CPYTHON,
	RUNTIME_DOTNET,
	RUNTIME_ERLANG,
	RUNTIME_JULIA,
	RUNTIME_COUNT
};

struct runtime_traits {
	const char *name;
	bool writes_dump, writes_map; /* when sonde switches it on */
	const char *by_hand; /* completes "start it with" */
	/* What in a command line shows that the user wants these files too. Ends in NULL. */
	const char *const *own_flags;
};

const struct runtime_traits *runtime_traits(enum runtime_kind kind);

struct runtime_sighting {
	enum runtime_kind kind;
	unsigned major, minor; /* CPython's version, if the name gives it; otherwise 0 */
};

/* Whether a mapping of `path` shows a runtime. */
bool runtime_recognise(const char *path, struct runtime_sighting *sighting);

static inline bool runtime_is_too_old(struct runtime_sighting sighting)
{
	return sighting.major && (sighting.major < 3 || (sighting.major == 3 && sighting.minor < 12));
}

/* Whether `size` bytes of text, in which a NUL counts as a space, hold one of the runtime's `own_flags`. */
bool runtime_has_own_flags(enum runtime_kind kind, const char *text, size_t size);
