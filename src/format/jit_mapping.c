#include "format/jit_mapping.h"

#include <sys/mman.h>

#include "base/text.h"

size_t jit_marker_path_length(const char *path)
{
	size_t length = path_length_undeleted(path);
	size_t suffix = strlen(".dump");

	return text_starts_with(path_last_part(path), "jit-") && length > suffix &&
			       !strncmp(path + length - suffix, ".dump", suffix)
		       ? length
		       : 0;
}

bool jit_mapping_may_hold_code(const struct mmap_record *mmap)
{
	const char *path = mmap->path;

	if (path[0] == '[')
		return !text_is_any(path, "[vdso]", "[vsyscall]", "[uprobes]", "[sigpage]");
	return (mmap->flags & MAP_SHARED) || !path[0] ||
	       text_starts_with_any(path, "//", "/memfd:", "/dev/", "/anon_hugepage") ||
	       path_is_deleted(path);
}
