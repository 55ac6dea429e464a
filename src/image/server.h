/*
 * The client for the debuginfod servers in DEBUGINFOD_URLS. libdebuginfod brings curl and a TLS library with
 * it, so it is loaded only at the first request. It keeps what it fetched in a cache of its own.
 *
 * A server that cannot be reached or stops answering is not asked again, so its timeout is paid once.
 */
#pragma once

#include "base/build_id.h"
#include "image/shared.h"

/* Set the first two, and zero the rest. One thread at a time. */
struct server {
	bool is_usable;
	image_progress *progress; /* or NULL */
	struct server_link *link;
};

/* Whether DEBUGINFOD_URLS names any. */
bool server_is_wanted(void);

/* Fails if the client's library cannot be had. No server is contacted. */
MUST_USE struct error *server_check_client(void);

/*
 * Sets `*path`, which comes from malloc, to the program or debug file with that build-id, or to NULL if no
 * server has it. `what` names it to the user.
 */
MUST_USE struct error *server_fetch(struct server *server, const struct build_id *id, bool for_debugging,
				    const char *what, char **path);

void server_close(struct server *server);
