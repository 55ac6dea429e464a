#include "record/system/names.h"

#include <dirent.h>

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

struct error *names_read(struct names *names, const char *directory)
{
	DIR *entries = opendir(directory);
	bool fits = true;

	if (!entries)
		return NULL;
	for (const struct dirent *entry; fits && (entry = readdir(entries));) {
		const char *name = arena_string(&names->arena, entry->d_name);

		fits = name && (name[0] == '.' || vector_push(&names->list, name));
	}
	closedir(entries);
	TRY_ALLOC(fits);
	vector_sort(&names->list, compare_names);
	return NULL;
}

void names_free(struct names *names)
{
	vector_free(&names->list);
	arena_free(&names->arena);
}
