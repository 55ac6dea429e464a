#include "record/waits/socket_names.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/text.h"
#include "record/system/proc.h"

enum {
	READ_TIME_DIVISOR = 200,
	PROTOCOL_SIZE = 32,
	ENDPOINT_SIZE = INET6_ADDRSTRLEN + 16,
	/* The columns of a table, from 0. */
	LOCAL_COLUMN = 1,
	REMOTE_COLUMN,
	UNIX_INODE_COLUMN = 6,
	UNIX_PATH_COLUMN,
	INODE_COLUMN = 9
};

/* Time without a reading is saved up, since a few sockets often come at once. */
#define MAX_SAVED_TIME (5 * SECOND)

/* A socket is in the first table whose protocol starts its own. */
static const struct table_kind {
	const char *protocol, *file, *shown;
	int family;
} kinds[SOCKET_TABLES] = {
	{ "TCPv6", "net/tcp6", "TCP", AF_INET6 }, { "TCP", "net/tcp", "TCP", AF_INET },
	{ "UDPv6", "net/udp6", "UDP", AF_INET6 }, { "UDP", "net/udp", "UDP", AF_INET },
	{ "UNIX", "net/unix", "UNIX", AF_UNIX },
};

static const char *column_of(const char *line, size_t index)
{
	for (line += strspn(line, " "); index; index--) {
		line += strcspn(line, " \n");
		line += strspn(line, " ");
	}
	return line;
}

/* Without memory, a socket only lacks its addresses. */
static void read_table(struct socket_table *table, const struct table_kind *kind, int32_t tid)
{
	uint64_t cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID);

	map_free(&table->lines);
	buffer_free(&table->text);
	proc_read_file(tid, kind->file, &table->text);

	const char *text = buffer_text(&table->text);

	for (const char *end = strchr(text, '\n'); end && end[1]; end = strchr(end + 1, '\n')) {
		uint64_t inode = strtoull(
			column_of(end + 1, kind->family == AF_UNIX ? UNIX_INODE_COLUMN : INODE_COLUMN), NULL,
			10);
		uint32_t *start = map_put(&table->lines, &inode);

		if (start)
			*start = end + 1 - text;
	}

	uint64_t now = clock_now(CLOCK_MONOTONIC);

	table->next_read = max_u64(table->next_read, now - min_u64(now, MAX_SAVED_TIME)) +
			   READ_TIME_DIVISOR * (clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
}

/* The kernel prints an address as words of 32 bits in its own byte order. Returns the port. */
static unsigned long format_endpoint(const char *column, int family, char text[ENDPOINT_SIZE])
{
	uint32_t words[4] = { 0 };
	char address[INET6_ADDRSTRLEN] = "";
	size_t digits = strcspn(column, ": \n");
	unsigned long port = column[digits] == ':' ? strtoul(column + digits + 1, NULL, 16) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(words) && 8 * (i + 1) <= digits; i++) {
		char word[9] = { 0 };

		words[i] = strtoul(memcpy(word, column + 8 * i, 8), NULL, 16);
	}
	inet_ntop(family, words, address, sizeof(address));
	snprintf(text, ENDPOINT_SIZE, family == AF_INET6 ? "[%s]:%lu" : "%s:%lu", address, port);
	return port;
}

static void format_line(const struct table_kind *kind, const char *line, char *name, size_t size)
{
	char local[ENDPOINT_SIZE], remote[ENDPOINT_SIZE];

	if (kind->family == AF_UNIX) {
		const char *path = column_of(line, UNIX_PATH_COLUMN);
		int length = (int)strcspn(path, "\n");

		snprintf(name, size, "%s%s%.*s", kind->shown, length ? " " : "", length, path);
		return;
	}

	bool has_peer = format_endpoint(column_of(line, REMOTE_COLUMN), kind->family, remote);

	format_endpoint(column_of(line, LOCAL_COLUMN), kind->family, local);
	snprintf(name, size, "%s %s%s%s", kind->shown, local, has_peer ? " to " : "", has_peer ? remote : "");
}

static void read_protocol(const char *link, char protocol[PROTOCOL_SIZE])
{
	memset(protocol, 0, PROTOCOL_SIZE);
	getxattr(link, "system.sockprotoname", protocol, PROTOCOL_SIZE - 1);
}

bool socket_is_local(const char *link)
{
	char protocol[PROTOCOL_SIZE];

	read_protocol(link, protocol);
	return text_starts_with(protocol, "UNIX");
}

void socket_names_find(struct socket_names *names, int32_t tid, const char *link, uint64_t inode, char *name,
		       size_t size)
{
	char protocol[PROTOCOL_SIZE];
	size_t index = 0;

	read_protocol(link, protocol);
	while (index < SOCKET_TABLES && !text_starts_with(protocol, kinds[index].protocol))
		index++;
	snprintf(name, size, "%s",
		 index < SOCKET_TABLES ? kinds[index].shown
		 : *protocol	       ? protocol
				       : "socket");
	if (index == SOCKET_TABLES)
		return;

	struct socket_table *table = &names->tables[index];

	if (!map_get(&table->lines, &inode) && clock_now(CLOCK_MONOTONIC) >= table->next_read)
		read_table(table, &kinds[index], tid);

	const uint32_t *start = map_get(&table->lines, &inode);

	if (start)
		format_line(&kinds[index], table->text.bytes + *start, name, size);
}

void socket_names_free(struct socket_names *names)
{
	for (size_t i = 0; i < SOCKET_TABLES; i++) {
		map_free(&names->tables[i].lines);
		buffer_free(&names->tables[i].text);
	}
}
