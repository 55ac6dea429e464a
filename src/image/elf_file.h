/*
 * An ELF file of either class and byte order: its headers in one native form, and its sections' bytes.
 *
 * libelf would need a descriptor or a mapping for as long as an image lives.
 * This reads through image/paged_file.h instead, and only what is asked for.
 */
#pragma once

#include <elf.h>

#include "base/build_id.h"
#include "base/fingerprint.h"
#include "base/vector.h"
#include "image/paged_file.h"

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_section {
	const char *name;
	uint32_t type, link, info;
	uint64_t flags, address, alignment;
	uint64_t offset;
	uint64_t size; /* of the contents, once elf_section_unpack() has succeeded */
	bool compressed; /* or otherwise in need of elf_section_unpack() */
	const struct elf_section *relocations; /* that unpacking applies; see image/relocatable.h */
	uint8_t *unpacked;
};

struct elf_file {
	struct paged_file contents;
	bool wide; /* ELFCLASS64 */
	bool swapped;
	uint16_t type, machine;
	uint64_t entry;
	struct build_id build_id;
	struct fingerprint fingerprint; /* the parts that image/fingerprint.h has worked out so far */
	VECTOR(struct elf_segment) segments;
	VECTOR(struct elf_section) sections;
};

/* A file whose name ends in .ko.xz, .ko.gz or .ko.zst is decompressed into memory. */
MUST_USE struct error *elf_file_open(const char *path, struct elf_file **file);

/* The ELF file that starts `start` bytes into another file, as in an archive. */
MUST_USE struct error *elf_file_open_at(const char *path, uint64_t start, struct elf_file **file);

/* Likewise through a descriptor; see paged_file_borrow(). */
MUST_USE struct error *elf_file_borrow(int fd, uint64_t start, struct elf_file **file);

/* Takes over `bytes`, which come from malloc, even when it fails. */
MUST_USE struct error *elf_file_adopt(void *bytes, size_t size, struct elf_file **file);

/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* Also sets `*file` to NULL. */
static inline void elf_file_drop(struct elf_file **file)
{
	elf_file_close(*file);
	*file = NULL;
}

/* An address, offset or size, as wide as the file's class. */
static inline uint64_t elf_word(const struct elf_file *file, struct cursor *cursor)
{
	return file->wide ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* An overrun cursor if the file lacks the range. */
struct cursor elf_file_range(struct elf_file *file, uint64_t offset, uint64_t size);

/* These find only sections that have contents in this file, or give NULL. */
struct elf_section *elf_section_named(const struct elf_file *file, const char *name);
struct elf_section *elf_section_of_type(const struct elf_file *file, uint32_t type);
struct elf_section *elf_section_linked(const struct elf_file *file, const struct elf_section *section);

/* Decompresses a section if need be. A damaged one becomes empty. Accepts NULL. */
MUST_USE struct error *elf_section_unpack(struct elf_file *file, struct elf_section *section);

/* A range or a string in a section. A section that is NULL or still compressed holds nothing. */
struct cursor elf_section_range(struct elf_file *file, const struct elf_section *section, uint64_t offset,
				uint64_t size);
const char *elf_section_string(struct elf_file *file, const struct elf_section *section, uint64_t offset);

static inline struct cursor elf_section_all(struct elf_file *file, const struct elf_section *section)
{
	return elf_section_range(file, section, 0, section ? section->size : 0);
}

/*
 * A sum of the symbols' names, for where a fingerprint is missing or lacks some functions. It is 0 for a file
 * that has no symbol table, or that has DWARF, through which the names reach the build-id.
 */
uint64_t elf_names_hash(struct elf_file *file);

/* Whether the file has other names than one with that hash, as far as that can be told. */
static inline bool elf_is_renamed(struct elf_file *file, uint64_t names_hash)
{
	uint64_t own = names_hash ? elf_names_hash(file) : 0;

	return own && own != names_hash;
}
