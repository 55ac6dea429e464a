/* Where the running kernel and its modules lie, which perf_event_open does not report. */
#pragma once

#include <stdio.h>

#include "format/encode.h"

/* The kernel's own descriptions of itself. Each may be NULL. */
struct kernel_files {
	FILE *kallsyms, *modules, *iomem;
};

struct kernel_files kernel_files_open(void);
void kernel_files_close(struct kernel_files *files);

/* Appends mmap records for the kernel and its modules. Returns false if their addresses are hidden. */
bool kernel_encode_mappings(struct buffer *out, const struct kernel_files *files,
			    const struct record_stamp *stamp);

struct build_id kernel_build_id(void);
