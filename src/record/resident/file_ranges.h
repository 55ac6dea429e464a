/*
 * Where a process has mapped files, and which of their instructions store. Together they tell whether a fault
 * left an anonymous page. The kernel reports no munmap(), so a range lasts until another mapping replaces it.
 */
#pragma once

#include "record/resident/steps.h"
#include "record/system/mapped_file.h"

/* A file with code, which is looked at once for all processes. */
struct code_file {
	struct inode_key key;
	const char *path;
	const char *own_heap; /* the name of the runtime in it, if that does not use malloc for its objects */
	MAP(uint8_t) accesses; /* by offset: the instruction's enum access_flags, or UINT8_MAX if unknown */
};

/* Zeroed, it is empty and ready. */
struct code_files {
	MAP(struct code_file *) known;
	struct arena paths;
};

struct file_range {
	uint64_t start, end, offset;
	struct code_file *code; /* or NULL */
	bool copies; /* it is private, so a store makes an anonymous page */
};

/* By address, without overlap. */
typedef VECTOR(struct file_range) file_ranges;

/* Sets `*code` to the mapping's file if that is executable, else to NULL. */
MUST_USE struct error *file_ranges_map(file_ranges *ranges, struct code_files *files,
				       const struct mmap_record *mmap, const struct code_file **code);

/* Makes a fault a STEP_LOAD unless it stored. Clears `*matters` if its page can never be anonymous. */
MUST_USE struct error *file_ranges_classify(const file_ranges *ranges, struct step *fault, bool *matters);

void code_files_free(struct code_files *files);
