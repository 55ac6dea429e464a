/*
 * What the recorded programs are called. A program may be installed among libraries, as flake8 and eslint
 * are, and the package of its name is then the user's own code.
 */
#pragma once

#include "engine/sequence.h"
#include "profile/profile.h"
#include "runtime/library.h"

/* Zeroed, it is empty and ready. */
struct program_names {
	struct interner launched; /* by a script in a bin directory, by an entry point or by -m */
	struct interner comms; /* weaker, since `timeout` and `time` are also standard modules */
	struct interner projects; /* of the main functions; see library_project() */
	struct interner authors; /* the last parts of those that are domains */
	bool has_host; /* among those main functions */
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

/*
 * For a language with `main_functions`. A main function's project is the program, and a known one is a
 * library. Any other is the user's, unless both it and the program have domains, and those of different
 * authors. Under a host, such as a server or a test runner, it is the user's even then.
 */
bool program_names_have_project(const struct program_names *names, const struct runtime_library *library,
				const char *symbol);

void program_names_free(struct program_names *names);
