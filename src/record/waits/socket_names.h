/*
 * Names a socket by its addresses, from the tables in /proc/PID/net. Those take milliseconds to read, so they
 * are read only for a small part of the time, and a socket that is not in the last ones gets just its
 * protocol. Zeroed, the names are empty and ready.
 */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"

enum {
	SOCKET_TABLES = 5
};

struct socket_table {
	MAP(uint32_t) lines; /* by inode: where the socket's line starts in `text` */
	struct buffer text;
	uint64_t next_read;
};

struct socket_names {
	struct socket_table tables[SOCKET_TABLES];
};

/* `link` is the socket's path under /proc. Writes a text such as "TCP 127.0.0.1:5432 to 127.0.0.1:40112". */
void socket_names_find(struct socket_names *names, int32_t tid, const char *link, uint64_t inode, char *name,
		       size_t size);

/* Whether it is of the family AF_UNIX. */
bool socket_is_local(const char *link);

void socket_names_free(struct socket_names *names);
