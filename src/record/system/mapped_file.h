/* Finds the file behind an MMAP2 record, which its path may no longer lead to. */
#pragma once

#include <sys/stat.h>

#include "base/build_id.h"
#include "format/metadata.h"
#include "image/elf_file.h"

struct file_mapping {
	struct inode_key key;
	uint32_t pid;
	uint64_t start, size, time;
	const char *path;
	uint64_t offset;
	bool is_shared;
	uint64_t searched; /* no ELF file starts inside the file up to this offset */
};

/* What stat() says that changes with a file. Times are wall-clock nanoseconds. */
struct file_version {
	uint64_t size, modified, changed;
};

struct mapped_file {
	struct file_version version;
	struct build_id id;
	struct fingerprint fingerprint; /* if it has an id */
	uint64_t names_hash; /* if that lacks some functions */
	uint64_t start, size; /* of the ELF file, which is all of the file unless that is an archive */
	uint64_t code_start, code_end; /* the offsets in the file that span its code */
	uint64_t searched; /* as in the mapping, but further if this read has found that out */
	bool is_elf;
	bool still_mapped; /* by the process of the record */
};

/* Describes the ELF file whose code is mapped. Returns false if that inode cannot be reached any more. */
bool mapped_file_read(const struct file_mapping *mapping, struct mapped_file *file);

/* Returns a descriptor of the mapping's inode, or -1. */
int mapped_file_open(const struct file_mapping *mapping);

/* Returns the ELF file that begins at `start` in an open file, or NULL. `fd` must outlive it. */
struct elf_file *mapped_file_open_elf(int fd, uint64_t start);

/* Returns whether `status`, which is of `path`, is of that inode. */
bool mapped_file_is_inode(const struct inode_key *key, const char *path, const struct stat *status);

/* Whether the path leads to the mapping's inode, and that is still at `version`. It takes one stat(). */
bool mapped_file_is_at(const struct file_mapping *mapping, const struct file_version *version);
