/*
 * A small key-value service with a leak. It answers the given number of made-up requests, two million by
 *default.
 *
 *	cc -O2 -g -o leak examples/leak.c
 *	sonde report --heap -- ./leak
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	KEYS = 50000,
	BUCKETS = 1 << 16,
	VALUE_SIZE = 200,
	RESPONSE_SIZE = 1024
};

struct entry {
	struct entry *next;
	char *key, *value;
};

struct request {
	char *key;
	char *value; /* NULL for a GET */
};

static struct entry *table[BUCKETS];
static size_t bytes_sent;

static void *checked(void *block)
{
	if (!block)
		abort();
	return block;
}

static struct entry **find(const char *key)
{
	unsigned hash = 5381;

	for (const char *at = key; *at; at++)
		hash = hash * 33 + *at;

	struct entry **link = &table[hash % BUCKETS];

	while (*link && strcmp((*link)->key, key) != 0)
		link = &(*link)->next;
	return link;
}

/* A line is "GET key" or "PUT key value". */
static struct request parse_request(const char *line)
{
	const char *key = line + strlen("GET "), *space = strchr(key, ' ');

	return (struct request){ checked(strndup(key, strcspn(key, " "))),
				 space ? checked(strdup(space + 1)) : NULL };
}

static char *copy_value(const char *value)
{
	char *packed = checked(malloc(VALUE_SIZE + 1));

	snprintf(packed, VALUE_SIZE + 1, "%s", value);
	return packed;
}

static void add_entry(struct entry **link, const struct request *request)
{
	*link = checked(malloc(sizeof(**link)));
	**link = (struct entry){ NULL, checked(strdup(request->key)), copy_value(request->value) };
}

static void update_entry(struct entry *entry, const struct request *request)
{
	entry->value = copy_value(request->value);
}

static void respond(const char *status, const char *body)
{
	char *response = checked(malloc(RESPONSE_SIZE));

	bytes_sent += snprintf(response, RESPONSE_SIZE, "%s\r\n%s\r\n", status, body);
	free(response);
}

static void handle(const char *line)
{
	struct request request = parse_request(line);
	struct entry **link = find(request.key);

	if (request.value && *link)
		update_entry(*link, &request);
	else if (request.value)
		add_entry(link, &request);
	respond(*link ? "OK" : "NOT FOUND", *link ? (*link)->value : "");
	free(request.key);
	free(request.value);
}

static void clear_table(void)
{
	for (struct entry **link = table; link < table + BUCKETS; link++) {
		for (struct entry *entry; (entry = *link); free(entry)) {
			*link = entry->next;
			free(entry->key);
			free(entry->value);
		}
	}
}

int main(int argc, char **argv)
{
	long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 2000000;
	unsigned state = 1;
	char line[256];

	for (long i = 0; i < requests; i++) {
		state = state * 1103515245 + 12345;
		if (i % 8)
			snprintf(line, sizeof(line), "GET user:%u", (state >> 8) % KEYS);
		else
			snprintf(line, sizeof(line), "PUT user:%u %0100ld", (state >> 8) % KEYS, i);
		handle(line);
	}
	clear_table();
	printf("%ld requests, %zu bytes sent\n", requests, bytes_sent);
	return 0;
}
