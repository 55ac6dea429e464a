#include "record/system/names.h"

#include <dirent.h>

#include "base/file.h"

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

struct error *names_read(struct names *names, const char *directory)
{
	CLEANUP(file_close_directory) DIR *entries = opendir(directory);

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		const char *name = arena_string(&names->arena, entry->d_name);

		TRY_ALLOC(name && (name[0] == '.' || vector_push(&names->list, name)));
	}
	vector_sort(&names->list, compare_names);
	return NULL;
}

void names_free(struct names *names)
{
	vector_free(&names->list);
	arena_free(&names->arena);
}
