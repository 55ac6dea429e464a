#include "image/server.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/text.h"

enum {
	DEFAULT_TIMEOUT_SECONDS = 10
};

static const char server_cure[] = "check DEBUGINFOD_URLS, or unset it to go without";

typedef int finder(void *client, const unsigned char *id, int id_size, char **path);
typedef int watcher(void *client, long done, long size);

struct server_link {
	void *client;
	void (*end)(void *client);
	finder *find_program, *find_debug_file;
};

/* The request in progress. */
struct download {
	struct server *server;
	const char *what;
	long done;
	double last_news, timeout; /* in seconds */
	bool gave_up;
};

bool server_is_wanted(void)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

static double seconds_now(void)
{
	return (double)clock_now(CLOCK_MONOTONIC) / SECOND;
}

static double timeout(void)
{
	const char *text = secure_getenv("DEBUGINFOD_TIMEOUT");
	uint64_t seconds;

	if (!text || !text_to_u64(text, &seconds))
		return DEFAULT_TIMEOUT_SECONDS;
	return seconds ? (double)seconds : 1e9;
}

/* It is never linked in, since it needs the machine's resolver and certificates. */
static void *library(void)
{
	return SONDE_IS_STATIC ? NULL : LIBRARY_OPEN("libdebuginfod.so.1");
}

static int watch(void *client, long done, long size)
{
	void *(*get_context)(void *client) = dlsym(library(), "debuginfod_get_user_data");
	struct download *download = get_context(client);

	if (done != download->done)
		download->last_news = seconds_now();
	download->done = done;
	download->gave_up = seconds_now() - download->last_news >= download->timeout;
	if (download->server->progress)
		download->server->progress(download->what, size > 0 ? done : 0, size > 0 ? size : 0);
	return download->gave_up;
}

struct error *server_check_client(void)
{
	if (SONDE_IS_STATIC)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "DEBUGINFOD_URLS is set, but the single-file sonde "
						 "cannot ask symbol servers"),
				       "read the recording with an installed sonde");
	if (!library() || !dlsym(library(), "debuginfod_set_user_data"))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is missing or too old"),
			"install libdebuginfod1 or elfutils-debuginfod-client (0.180 or later)");
	return NULL;
}

static struct error *connect_server(struct server *server, struct download *download)
{
	TRY(server_check_client());

	void *handle = library();
	void (*set_context)(void *client, void *context) = dlsym(handle, "debuginfod_set_user_data");

	if (!server->link) {
		void *(*begin)(void) = dlsym(handle, "debuginfod_begin");
		void (*set_watcher)(void *client, watcher *) = dlsym(handle, "debuginfod_set_progressfn");

		server->link = malloc(sizeof(*server->link));
		TRY_ALLOC(server->link);
		*server->link = (struct server_link){ begin(), dlsym(handle, "debuginfod_end"),
						      dlsym(handle, "debuginfod_find_executable"),
						      dlsym(handle, "debuginfod_find_debuginfo") };
		TRY_ALLOC(server->link->client);
		set_watcher(server->link->client, watch);
	}
	set_context(server->link->client, download);
	return NULL;
}

struct error *server_fetch(struct server *server, const struct build_id *id, bool for_debugging,
			   const char *what, char **path)
{
	struct download download = { server, path_last_part(what), 0, seconds_now(), timeout() };

	*path = NULL;
	if (!server->is_usable)
		return NULL;
	server->is_usable = false;
	TRY(connect_server(server, &download));

	const struct server_link *link = server->link;
	int result = (for_debugging ? link->find_debug_file : link->find_program)(link->client, id->bytes,
										  id->size, path);

	if (server->progress)
		server->progress(NULL, 0, 0);
	if (result >= 0)
		close(result);
	else if (download.gave_up || result == -ETIME)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "the symbol server was silent for %.0f seconds, and was asked no more",
				  download.timeout),
			"raise DEBUGINFOD_TIMEOUT, or %s", server_cure);
	else if (result != -ENOENT && result != -EFBIG)
		return error_with_cure(error_system(-result, "cannot ask the symbol server"), "%s",
				       server_cure);
	server->is_usable = true;
	return NULL;
}

void server_close(struct server *server)
{
	if (server->link && server->link->client)
		server->link->end(server->link->client);
	free(server->link);
	*server = (struct server){ 0 };
}
