/* The runtimes that sonde switches on, and how each is recognised: by a binary that only it maps. */
#pragma once

#include "base/common.h"

enum runtime_kind {
	RUNTIME_HOTSPOT,
	RUNTIME_NODE,
	RUNTIME_DOTNET,
	RUNTIME_ERLANG,
	RUNTIME_JULIA,
	RUNTIME_COUNT
};

/* Sets of these are `unsigned`. */
enum {
	RUNTIME_DUMP = 1,
	RUNTIME_MAP = 2,
	RUNTIME_BOTH = RUNTIME_DUMP | RUNTIME_MAP
};

struct runtime_traits {
	const char *name;
	unsigned files; /* that it writes when sonde switches it on */
	const char *by_hand; /* completes "start it with"; NULL if attaching is the way */
	/* What in a command line shows that the user wants the dump or the map too. Each ends in NULL. */
	const char *const *dump_flags, *const *map_flags;
};

const struct runtime_traits *runtime_traits(enum runtime_kind kind);

/* Returns the runtime that a mapping of `path` shows, or RUNTIME_COUNT. */
enum runtime_kind runtime_recognise(const char *path);

/* The files that the flags in `size` bytes of text ask for. A NUL counts as a space. */
unsigned runtime_files_asked_for(enum runtime_kind kind, const char *text, size_t size);
