#include "runtime/library.h"

#include <fnmatch.h>

const struct runtime_library *runtime_library_of(const char *language)
{
	for (const struct runtime *const *runtime = runtime_table; language && *runtime; runtime++)
		if ((*runtime)->library && !strcmp((*runtime)->language, language))
			return (*runtime)->library;
	return NULL;
}

bool patterns_match(const char *const *patterns, const char *text)
{
	for (; patterns && *patterns; patterns++)
		if (!fnmatch(*patterns + (**patterns == '!'), text, 0))
			return **patterns != '!';
	return false;
}

/* Whether the directories at `at` are those of the pattern. Returns what follows them, or NULL. */
static const char *after_directories(const char *pattern, const char *at)
{
	char part[128], name[256];

	while (*pattern) {
		size_t part_size = strcspn(pattern, "/"), name_size = strcspn(at, "/");

		if (!at[name_size] || part_size >= sizeof(part) || name_size >= sizeof(name))
			return NULL;
		*(char *)mempcpy(part, pattern, part_size) = 0;
		*(char *)mempcpy(name, at, name_size) = 0;
		if (fnmatch(part, name, 0))
			return NULL;
		pattern += part_size + !!pattern[part_size];
		at += name_size + 1;
	}
	return at;
}

const char *patterns_find_directory(const char *const *patterns, const char *text)
{
	const char *found = NULL;

	for (const char *at = text; patterns && *at; at++) {
		/* A relative path follows a function's name. */
		if (at > text && !strchr("/: ", at[-1]))
			continue;
		for (const char *const *pattern = patterns; *pattern; pattern++) {
			const char *after = after_directories(*pattern, at);

			found = after && (!found || after > found) ? after : found;
		}
	}
	return found;
}

struct project library_project(const struct runtime_library *library, const char *symbol)
{
	/* The type of the result may come first. */
	const char *space = memrchr(symbol, ' ', strcspn(symbol, "(")), *start = space ? space + 1 : symbol;
	struct project project = { start, start, start + strcspn(start, ".(") };

	project.is_domain = patterns_match(RUNTIME_LIST("com.*", "org.*", "net.*", "edu.*", "gov.*", "dev.*",
							"info.*", "[a-z][a-z].[a-z]*.*.*"),
					   start);
	for (int more = project.is_domain + patterns_match(library->shared_domains, start);
	     more && *project.end == '.'; more--) {
		project.last = project.end + 1;
		project.end = project.last + strcspn(project.last, ".(");
	}
	return project;
}
