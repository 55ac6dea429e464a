/*
 * The vdso has no file. Once a recording gives its build-id, perf looks for its symbols only in the build-id
 * cache under ~/.debug, so the recorder leaves a copy there as `perf record` does.
 */
#pragma once

#include "record/elf_id.h"

/* Best effort. Does nothing unless `home` belongs to this user, so sudo leaves no files of root's behind. */
void vdso_cache_store(const char *home, const struct vdso_image *vdso);
