#include "record/system/elf_id.h"

#include <elf.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/cursor.h"

enum {
	MAX_SEGMENTS = 128,
	MAX_NOTE_BYTES = 8192,
	NATIVE_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB
};

static struct cursor read_part(int fd, void *scratch, size_t size, uint64_t offset)
{
	ssize_t count = pread(fd, scratch, size, (off_t)offset);

	return cursor_over(scratch, count < 0 ? 0 : count, false);
}

static uint64_t take_word(struct cursor *cursor, bool wide)
{
	return wide ? cursor_u64(cursor) : cursor_u32(cursor);
}

static struct build_id id_in_segment(int fd, struct cursor segment, bool wide)
{
	uint8_t scratch[MAX_NOTE_BYTES];

	if (cursor_u32(&segment) != PT_NOTE)
		return (struct build_id){ 0 };
	cursor_bytes(&segment, wide ? 4 : 0); /* p_flags */

	uint64_t offset = take_word(&segment, wide);

	cursor_bytes(&segment, wide ? 16 : 8); /* p_vaddr, p_paddr */

	struct cursor notes =
		read_part(fd, scratch, min_u64(take_word(&segment, wide), sizeof(scratch)), offset);

	return build_id_in_notes(notes.at, notes.left, false);
}

bool elf_id_read(int fd, struct build_id *id)
{
	uint8_t scratch[MAX_SEGMENTS * sizeof(Elf64_Phdr)];
	struct cursor header = read_part(fd, scratch, sizeof(Elf64_Ehdr), 0);
	const uint8_t *ident = cursor_bytes(&header, EI_NIDENT);

	*id = (struct build_id){ 0 };
	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != NATIVE_ORDER)
		return false;

	bool wide = ident[EI_CLASS] == ELFCLASS64;
	size_t entry_size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);

	cursor_bytes(&header, wide ? 16 : 12); /* e_type to e_entry */

	uint64_t offset = take_word(&header, wide);

	cursor_bytes(&header, wide ? 16 : 12); /* e_shoff to e_phentsize */

	struct cursor table =
		read_part(fd, scratch, min_u64(cursor_u16(&header), MAX_SEGMENTS) * entry_size, offset);

	while (!id->size && table.left >= entry_size)
		*id = id_in_segment(fd, cursor_split(&table, entry_size), wide);
	return true;
}

struct vdso_image elf_id_of_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number */
	struct vdso_image vdso = { (const uint8_t *)getauxval(AT_SYSINFO_EHDR) };

	if (!vdso.bytes)
		return vdso;

	const ElfW(Ehdr) *header = (const void *)vdso.bytes;
	const ElfW(Phdr) *segments = (const void *)(vdso.bytes + header->e_phoff);

	vdso.size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	for (size_t i = 0; i < header->e_phnum && !vdso.id.size; i++)
		if (segments[i].p_type == PT_NOTE)
			vdso.id = build_id_in_notes(vdso.bytes + segments[i].p_offset, segments[i].p_filesz,
						    false);
	return vdso;
}
