#include "image/demangle/ada.h"

#include <libiberty/demangle.h>

#include "base/text.h"

enum {
	LONGEST_NAME = 1024
};

bool demangle_may_be_ada(const char *name)
{
	return text_starts_with(name, "_ada_") || (name[0] >= 'a' && name[0] <= 'z' && strstr(name, "__"));
}

/* Marks such as SO and DF grow into 'Output and .Finalize, and libiberty makes room for only one. */
static bool grows_twice(const char *name)
{
	const char *mark = strchr(name, 'S');

	return mark && (strpbrk(mark + 1, "SD") || strstr(mark, "___"));
}

bool demangle_ada(const char *name, struct buffer *out)
{
	/* What follows is the number of a nested subprogram, the mark of a clone, a version or "@plt". */
	size_t length = strcspn(name, ".@");
	char bare[LONGEST_NAME];

	if (!demangle_may_be_ada(name) || length >= sizeof(bare))
		return false;
	memcpy(bare, name, length);
	bare[length] = '\0';
	if (grows_twice(bare))
		return false;

	CLEANUP(free_pointer) char *readable = ada_demangle(bare, DMGL_NO_OPTS);

	if (readable[0] == '<')
		return false;
	buffer_string(out, readable);
	buffer_string(out, text_ends_with(name, "@plt") ? "@plt" : "");
	return true;
}
