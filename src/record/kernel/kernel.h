/* Where the running kernel and its modules lie, which perf_event_open does not report. */
#pragma once

#include <stdio.h>

#include "base/interner.h"
#include "format/encode.h"
#include "image/image.h"

struct kernel_layout {
	const char *base_symbol; /* "_text" or "_stext" */
	uint64_t start; /* its address; 0 if the kernel hides that */
	uint64_t size; /* of the code; 0 if that is not known */
	struct kernel_boot_chunk boot; /* but for the boot id */
};

/* Takes /proc/kallsyms, of which it reads only the start, and /proc/iomem. Each may be NULL. */
struct kernel_layout kernel_read_layout(FILE *kallsyms, FILE *iomem);

/* The kernel proper, or a module from its loading to its unloading. */
struct kernel_part {
	char name[80]; /* as recorded, in brackets */
	const char *base_symbol; /* NULL for a module */
	uint64_t start, size;
	struct build_id id;
	bool is_loaded, is_new;

	/* record/kernel/symbols.h uses these. */
	struct interner addresses; /* that were sampled */
	uint32_t named; /* how many of them have been looked up */
	struct interner kept; /* the starts of the symbols that the recording has */
	struct image *image;
	bool is_opened;
};

/* The kernel comes first. Parts never move, and stay in the list once they are unloaded. */
typedef VECTOR(struct kernel_part *) kernel_parts;

/* Adds a copy of `model`, as loaded and new. */
MUST_USE struct error *kernel_parts_add(kernel_parts *parts, const struct kernel_part *model);

/* Parses the text of /proc/modules in place. Adds the modules that came, and marks those that went. */
MUST_USE struct error *kernel_parts_update(kernel_parts *parts, struct buffer *modules);

/* Updates the parts from the modules that are loaded now. */
MUST_USE struct error *kernel_parts_refresh(kernel_parts *parts);

/* Lists the running kernel and its modules, or nothing if their addresses are hidden. */
MUST_USE struct error *kernel_parts_read(kernel_parts *parts, struct kernel_boot_chunk *boot);

/* Returns a part's build-id as the kernel shows it now. */
struct build_id kernel_part_running_id(const struct kernel_part *part);

/* Returns the loaded part that holds the address, or NULL. */
struct kernel_part *kernel_parts_find(const kernel_parts *parts, uint64_t address);

/* Returns the part's size, less what reaches into a loaded part above it. */
uint64_t kernel_part_extent(const kernel_parts *parts, const struct kernel_part *part);

void kernel_parts_free(kernel_parts *parts);
