/* What `mem` and `sharing` share: recording with the best source of addresses, and reading them. */
#pragma once

#include "analysis/memory/access_sources.h"
#include "cli/input.h"

struct memory_settings {
	struct input_settings input;
	const char *source, *operations;
	struct option_number ldlat;
	bool quiet;
};

extern const struct option_spec memory_options[];

/* For when the user names no event. `events` holds what the request then points to. */
MUST_USE struct error *memory_choose_events(const struct memory_settings *settings, enum access_source source,
					    struct buffer *events, struct record_request *request);

/* Zeroed, it is ready. */
struct memory_session {
	struct session session;
	enum output_format format; /* set by the command */
	enum access_source source; /* that is wanted */
	struct buffer out; /* for the results */
};

/* Records if there is a command or -p, and opens the recording. */
MUST_USE struct error *memory_session_open(const struct memory_settings *settings,
					   const struct operands *operands, struct memory_session *session);

/* Writes the results, and then the warnings. */
MUST_USE struct error *memory_session_finish(const struct memory_settings *settings,
					     struct memory_session *session);

/* For a flag that needs physical addresses: notes what would give them, if there are none. */
void memory_session_want_physical(struct memory_session *session, const struct access_summary *summary,
				  const char *path, const char *consequence);

/* Suits CLEANUP. */
void memory_session_free(struct memory_session *session);
