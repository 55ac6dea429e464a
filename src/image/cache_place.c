#include "image/cache_place.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/account.h"

static bool is_own(const char *directory)
{
	struct stat status;

	return !stat(directory, &status) && status.st_uid == geteuid();
}

static struct error *join(const char *start, const char *rest, char **directory)
{
	if (asprintf(directory, "%s%s", start, rest) >= 0)
		return NULL;
	*directory = NULL;
	return error_no_memory();
}

struct error *cache_place(char *(*lookup)(const char *), bool is_written, char **directory)
{
	const char *named = lookup(CACHE_VARIABLE), *home = lookup("HOME");
	bool has_home = home && home[0];
	struct account account;

	*directory = NULL;
	if (named && named[0])
		return join(named, "", directory);
	if (has_home && is_own(home))
		return join(home, "/.debug", directory);
	/* A HOME that names nothing is a way of asking for no files. */
	if (has_home && access(home, F_OK))
		return NULL;
	if (account_find(NULL, geteuid(), &account) && is_own(account.entry.pw_dir))
		return join(account.entry.pw_dir, "/.debug", directory);
	return has_home && !is_written ? join(home, "/.debug", directory) : NULL;
}

struct error *cache_parse_size(const char *what, const char *text, uint64_t *size)
{
	static const char units[] = "BKMGT";
	char *end;
	double number = strtod(text, &end);
	const char *unit = *end ? strchr(units, *end & ~0x20) : units;

	if (end == text || !(number >= 0 && number < 1e15) || !unit || !*unit ||
	    (*end && end[1] && strcasecmp(end + 1, "B") != 0))
		return error_new(ERROR_USAGE, "%s takes a size such as 500M or 2G, not '%s'", what, text);
	number *= (double)(1ULL << 10 * (unit - units));
	*size = number < 1e19 ? (uint64_t)number : UINT64_MAX;
	return NULL;
}

struct error *cache_size_limit(uint64_t *size)
{
	const char *text = getenv(CACHE_LIMIT_VARIABLE);

	return cache_parse_size(CACHE_LIMIT_VARIABLE, text && text[0] ? text : "500M", size);
}
