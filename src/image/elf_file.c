#include "image/elf_file.h"

#include "base/hash.h"
#include "base/text.h"
#include "image/decompress.h"
#include "image/relocatable.h"

enum {
	MAX_NOTES_SIZE = 1 << 20,
	MAX_HASHED_NAMES = 1 << 20,
	MAX_STRING_LENGTH = 1 << 17, /* or a table without NULs would be searched whole for each name */
	MAX_TABLE_SIZE = 1 << 22
};

/* Where the ELF header says that the segments or the sections are described. */
struct header_table {
	uint64_t offset, count;
	uint16_t entry_size;
};

static struct cursor no_bytes(const struct elf_file *file)
{
	return (struct cursor){ .swapped = file->swapped, .overrun = true };
}

struct cursor elf_file_range(struct elf_file *file, uint64_t offset, uint64_t size)
{
	const uint8_t *bytes = paged_file_bytes(&file->contents, offset, size);

	return bytes ? cursor_over(bytes, size, file->swapped) : no_bytes(file);
}

static struct elf_segment parse_segment(const struct elf_file *file, struct cursor entry)
{
	struct elf_segment segment = { .type = cursor_u32(&entry) };

	if (file->wide)
		segment.flags = cursor_u32(&entry);
	segment.offset = elf_word(file, &entry);
	segment.address = elf_word(file, &entry);
	elf_word(file, &entry); /* the physical address */
	segment.file_size = elf_word(file, &entry);
	segment.memory_size = elf_word(file, &entry);
	if (!file->wide)
		segment.flags = cursor_u32(&entry);
	segment.alignment = elf_word(file, &entry);
	return segment;
}

static struct elf_section parse_section(const struct elf_file *file, struct cursor entry)
{
	struct elf_section section = { .name = "" };

	cursor_u32(&entry); /* the name, which needs another section */
	section.type = cursor_u32(&entry);
	section.flags = elf_word(file, &entry);
	section.address = elf_word(file, &entry);
	section.offset = elf_word(file, &entry);
	section.size = elf_word(file, &entry);
	section.link = cursor_u32(&entry);
	section.info = cursor_u32(&entry);
	section.alignment = elf_word(file, &entry);
	return section;
}

static struct cursor table_bytes(struct elf_file *file, struct header_table table)
{
	if (!table.offset || table.count > MAX_TABLE_SIZE || table.entry_size < sizeof(Elf32_Phdr))
		return no_bytes(file);
	return elf_file_range(file, table.offset, table.count * table.entry_size);
}

static struct error *read_segments(struct elf_file *file, struct header_table table)
{
	for (struct cursor entries = table_bytes(file, table); entries.left;)
		TRY_ALLOC(vector_push(&file->segments,
				      parse_segment(file, cursor_split(&entries, table.entry_size))));
	return NULL;
}

static struct error *read_sections(struct elf_file *file, struct header_table table, uint32_t names)
{
	/* Numbers too large for the ELF header are kept in the first section. */
	struct elf_section first = parse_section(file, elf_file_range(file, table.offset, table.entry_size));

	if (!table.count)
		table.count = first.size;
	if (names == SHN_XINDEX)
		names = first.link;

	struct cursor all = table_bytes(file, table);

	for (struct cursor entries = all; entries.left;)
		TRY_ALLOC(vector_push(&file->sections,
				      parse_section(file, cursor_split(&entries, table.entry_size))));
	if (names >= file->sections.count)
		return NULL;

	struct cursor strings = elf_section_all(file, &file->sections.items[names]);

	vector_for_each(section, &file->sections) {
		struct cursor entry = cursor_split(&all, table.entry_size), name = strings;

		cursor_bytes(&name, cursor_u32(&entry));
		section->name = cursor_string(&name);
		section->compressed =
			section->flags & SHF_COMPRESSED || text_starts_with(section->name, ".zdebug_");
	}
	return NULL;
}

static void look_for_build_id(struct elf_file *file, uint64_t offset, uint64_t size)
{
	if (file->build_id.size)
		return;

	struct cursor notes = elf_file_range(file, offset, min_u64(size, MAX_NOTES_SIZE));

	file->build_id = build_id_in_notes(notes.at, notes.left, file->swapped);
}

static struct error *read_headers(struct elf_file *file, const char *name)
{
	const uint8_t *ident = paged_file_bytes(&file->contents, 0, sizeof(Elf64_Ehdr));

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return error_new(ERROR_FORMAT, "%s is not an ELF file", name);
	file->wide = ident[EI_CLASS] == ELFCLASS64;
	file->swapped = (ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	struct cursor header = elf_file_range(file, EI_NIDENT, sizeof(Elf64_Ehdr) - EI_NIDENT);
	struct header_table segments, sections;

	file->type = cursor_u16(&header);
	file->machine = cursor_u16(&header);
	cursor_u32(&header); /* e_version */
	file->entry = elf_word(file, &header);
	segments.offset = elf_word(file, &header);
	sections.offset = elf_word(file, &header);
	cursor_bytes(&header, 6); /* e_flags and e_ehsize */
	segments.entry_size = cursor_u16(&header);
	segments.count = cursor_u16(&header);
	sections.entry_size = cursor_u16(&header);
	sections.count = cursor_u16(&header);
	TRY(read_segments(file, segments));
	TRY(read_sections(file, sections, cursor_u16(&header)));
	if (!file->sections.count && (!file->segments.count || sections.count))
		return error_new(ERROR_FORMAT, "%s is damaged or cut short", name);

	/* Sections come first because a debug file's segments may point anywhere. */
	vector_for_each(section, &file->sections)
		if (section->type == SHT_NOTE)
			look_for_build_id(file, section->offset, section->size);
	vector_for_each(segment, &file->segments)
		if (segment->type == PT_NOTE)
			look_for_build_id(file, segment->offset, segment->file_size);
	return NULL;
}

static struct error *open_contents(struct paged_file *contents, const char *name, struct elf_file **result)
{
	struct elf_file *file = calloc(1, sizeof(*file));

	if (!file) {
		paged_file_close(contents);
		return error_no_memory();
	}
	file->contents = *contents;

	struct error *error = read_headers(file, name);

	if (error)
		elf_file_close(file);
	else
		*result = file;
	return error;
}

static struct error *open_packed(struct paged_file *contents, const char *path, struct elf_file **file)
{
	const uint8_t *packed = paged_file_bytes(contents, 0, contents->size);
	uint8_t *bytes = NULL;
	size_t size = 0;
	struct error *error = packed ? decompress_file(packed, contents->size, &bytes, &size) : NULL;

	paged_file_close(contents);
	TRY(error);
	if (!bytes)
		return error_new(ERROR_FORMAT, "%s cannot be decompressed", path);
	paged_file_adopt(contents, bytes, size);
	return open_contents(contents, path, file);
}

struct error *elf_file_open(const char *path, struct elf_file **file)
{
	struct paged_file contents;

	*file = NULL;
	TRY(paged_file_open(&contents, path));
	if (text_ends_with(path, ".ko.xz") || text_ends_with(path, ".ko.gz") ||
	    text_ends_with(path, ".ko.zst"))
		return open_packed(&contents, path, file);
	return open_contents(&contents, path, file);
}

/* Nothing but its headers says where an ELF file ends. */
static uint64_t extent_of(struct elf_file *file)
{
	struct cursor header = elf_file_range(file, 0, sizeof(Elf64_Ehdr));

	cursor_bytes(&header, file->wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));

	uint64_t end = elf_word(file, &header) +
		       file->sections.count * (file->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));

	vector_for_each(segment, &file->segments)
		end = max_u64(end, saturating_add(segment->offset, segment->file_size));
	vector_for_each(section, &file->sections)
		if (section->type != SHT_NOBITS)
			end = max_u64(end, saturating_add(section->offset, section->size));
	return end;
}

static struct error *open_from(struct paged_file *contents, uint64_t start, struct elf_file **file)
{
	contents->start = min_u64(start, contents->size);
	contents->size -= contents->start;
	TRY(open_contents(contents, contents->path, file));
	if (start)
		(*file)->contents.size = min_u64(contents->size, extent_of(*file));
	return NULL;
}

struct error *elf_file_open_at(const char *path, uint64_t start, struct elf_file **file)
{
	struct paged_file contents;

	if (!start)
		return elf_file_open(path, file);
	*file = NULL;
	TRY(paged_file_open(&contents, path));
	return open_from(&contents, start, file);
}

struct error *elf_file_borrow(int fd, uint64_t start, struct elf_file **file)
{
	struct paged_file contents;

	*file = NULL;
	TRY(paged_file_borrow(&contents, fd));
	return open_from(&contents, start, file);
}

struct error *elf_file_adopt(void *bytes, size_t size, struct elf_file **file)
{
	struct paged_file contents;

	*file = NULL;
	paged_file_adopt(&contents, bytes, size);
	return open_contents(&contents, "an embedded image", file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	vector_for_each(section, &file->sections)
		free(section->unpacked);
	vector_free(&file->sections);
	vector_free(&file->segments);
	paged_file_close(&file->contents);
	free(file);
}

/* The oldest way to mark a compressed section is to rename .debug_x to .zdebug_x. */
static bool has_name(const struct elf_section *section, const char *name)
{
	if (text_starts_with(section->name, ".zdebug_"))
		return !strcmp(section->name + 2, name + 1);
	return !strcmp(section->name, name);
}

struct elf_section *elf_section_named(const struct elf_file *file, const char *name)
{
	vector_for_each(section, &file->sections)
		if (section->type != SHT_NOBITS && section->size && has_name(section, name))
			return section;
	return NULL;
}

struct elf_section *elf_section_of_type(const struct elf_file *file, uint32_t type)
{
	vector_for_each(section, &file->sections)
		if (section->type == type && section->size)
			return section;
	return NULL;
}

struct elf_section *elf_section_linked(const struct elf_file *file, const struct elf_section *section)
{
	if (!section || !section->link || section->link >= file->sections.count)
		return NULL;

	struct elf_section *linked = &file->sections.items[section->link];

	return linked->type == SHT_NOBITS ? NULL : linked;
}

static struct error *unpack(const struct elf_file *file, struct elf_section *section, struct cursor packed)
{
	enum compression method = COMPRESSION_ZLIB;
	uint64_t size;

	if (section->flags & SHF_COMPRESSED) {
		method = cursor_u32(&packed);
		cursor_bytes(&packed, file->wide ? 4 : 0);
		size = elf_word(file, &packed);
		elf_word(file, &packed); /* the alignment */
	} else {
		cursor_bytes(&packed, strlen("ZLIB"));
		packed.swapped = __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__;
		size = cursor_u64(&packed);
	}
	TRY(decompress_sized(method, packed.at, packed.left, size, &section->unpacked));
	section->size = section->unpacked ? size : 0;
	section->compressed = false;
	return NULL;
}

struct error *elf_section_unpack(struct elf_file *file, struct elf_section *section)
{
	if (!section || !section->compressed)
		return NULL;

	size_t size = min_u64(section->size, file->contents.size);
	CLEANUP(free_pointer) uint8_t *packed = malloc(size + 1);

	TRY_ALLOC(packed);
	if (!paged_file_copy(&file->contents, section->offset, packed, size))
		size = 0;
	if (section->flags & SHF_COMPRESSED || !section->relocations) {
		TRY(unpack(file, section, cursor_over(packed, size, file->swapped)));
	} else {
		section->unpacked = packed;
		section->size = size;
		section->compressed = false;
		packed = NULL;
	}
	if (section->relocations)
		elf_relocate(file, section);
	return NULL;
}

struct cursor elf_section_range(struct elf_file *file, const struct elf_section *section, uint64_t offset,
				uint64_t size)
{
	if (!section || section->compressed || offset > section->size || size > section->size - offset)
		return no_bytes(file);
	if (section->unpacked)
		return cursor_over(section->unpacked + offset, size, file->swapped);
	return elf_file_range(file, saturating_add(section->offset, offset), size);
}

const char *elf_section_string(struct elf_file *file, const struct elf_section *section, uint64_t offset)
{
	if (!section || section->compressed || offset >= section->size)
		return NULL;

	uint64_t available = min_u64(section->size - offset, MAX_STRING_LENGTH);

	if (section->unpacked) {
		const char *string = (const char *)section->unpacked + offset;

		return memchr(string, 0, available) ? string : NULL;
	}
	return paged_file_string(&file->contents, saturating_add(section->offset, offset),
				 saturating_add(section->offset, offset + available));
}

uint64_t elf_names_hash(struct elf_file *file)
{
	const struct elf_section *strings = elf_section_linked(file, elf_section_of_type(file, SHT_SYMTAB));

	if (!strings || elf_section_named(file, ".debug_info"))
		return 0;

	struct cursor names = elf_section_range(file, strings, 0, min_u64(strings->size, MAX_HASHED_NAMES));

	return names.left ? hash_stable(names.at, names.left) + strings->size : 0;
}
