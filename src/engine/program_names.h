/*
 * What the recorded programs are called. A program may be installed among libraries, as flake8 and eslint
 * are, and the package of its name is then the user's own code.
 */
#pragma once

#include "engine/sequence.h"
#include "profile/profile.h"

/* Zeroed, it is empty and ready. */
struct program_names {
	struct interner launched; /* by a script in a bin directory, by an entry point or by -m */
	struct interner comms; /* weaker, since `timeout` and `time` are also standard modules */
	struct interner seen_functions; /* by the address of the name */
	size_t seen_frames, seen_comms;
};

/* Takes in what the engine has met since the last call. Sets `*grew` if that brought a new name. */
MUST_USE struct error *program_names_update(struct program_names *names, const struct engine *engine,
					    bool *grew);

/*
 * A script that the distribution has installed only starts its program, whose package may have another name:
 * /usr/bin/phpcs runs CodeSniffer. These take in the packages that such a script calls, and may set `*grew`.
 */
MUST_USE struct error *program_names_add_stack(struct program_names *names, const struct located *stack,
					       size_t depth, bool *grew);
MUST_USE struct error *program_names_add_profile(struct program_names *names, const struct profile *profile,
						 bool *grew);

/* `path` starts with the name of a package, of a library less its "lib", or of a standard module. */
bool program_names_have(const struct program_names *names, const char *path, bool is_standard);

void program_names_free(struct program_names *names);
