/* The records of a jitdump or a perf map, in the order of the file, as text or as JSON Lines. */
#pragma once

#include "base/notes.h"
#include "view/script/output.h"

/* Writes nothing and leaves `*listed` false if `path` is neither of the two. */
MUST_USE struct error *script_list_jit(const char *path, const struct script_options *options, int fd,
				       struct notes *notes, bool *listed);
