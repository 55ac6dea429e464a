#include "image/code.h"

#include "base/eh_pointer.h"
#include "image/internal.h"

enum arch image_arch(const struct image *image)
{
	return image->file ? arch_from_elf_machine(image->file->machine) : ARCH_UNKNOWN;
}

struct elf_address image_entry(const struct image *image)
{
	return ELF_ADDRESS(image->file && !image_is_kernel_code(image) ? image->file->entry : 0);
}

/* Up to `size` bytes from `address`, as far as the file itself holds them. */
static struct cursor loaded_bytes(struct elf_file *file, uint64_t address, uint64_t size)
{
	vector_for_each(section, &file->sections) {
		uint64_t into = address - section->address;

		if (section->flags & SHF_ALLOC && section->type != SHT_NOBITS && into < section->size)
			return elf_section_range(file, section, into, min_u64(size, section->size - into));
	}

	/*
	 * A debug file's segments describe bytes that it lacks, so they count only where sections are gone.
	 */
	vector_for_each(segment, &file->segments) {
		uint64_t into = address - segment->address;

		if (!file->sections.count && segment->type == PT_LOAD && into < segment->file_size)
			return elf_file_range(file, segment->offset + into,
					      min_u64(size, segment->file_size - into));
	}
	return cursor_over(NULL, 0, file->swapped);
}

size_t image_read_code(struct image *image, struct elf_address address, void *bytes, size_t size)
{
	if (image->file && image_is_kernel_code(image))
		error_destroy(image_load_symbols(image));
	if (!image->file)
		return 0;

	struct cursor code = loaded_bytes(image->file, address.value - image->bias, size);

	if (code.left)
		memcpy(bytes, code.at, code.left);
	return code.left;
}

struct image_section image_code_around(struct image *image, struct elf_address address)
{
	if (!image->file || image_is_kernel_code(image))
		return (struct image_section){ 0 };
	vector_for_each(section, &image->file->sections) {
		uint64_t start = section->address + image->bias;

		if (section->flags & SHF_EXECINSTR && address.value - start < section->size) {
			struct cursor code = loaded_bytes(image->file, section->address, section->size);

			return (struct image_section){ code.at, code.left, ELF_ADDRESS(start) };
		}
	}
	return (struct image_section){ 0 };
}

/* Without section headers, a segment leads to .eh_frame_hdr, and that to .eh_frame, which ends itself. */
static struct image_section unwind_segment(struct elf_file *file, enum unwind_section which)
{
	enum {
		RELATIVE_32_BITS = POINTER_FROM_HERE | POINTER_SIGNED | POINTER_U32 /* as all linkers use */
	};

	vector_for_each(segment, &file->segments) {
		if (segment->type != PT_GNU_EH_FRAME)
			continue;

		uint64_t address = segment->address;
		struct cursor bytes = loaded_bytes(file, address, segment->file_size);

		if (which == SECTION_EH_FRAME) {
			if (bytes.left < 8 || bytes.at[1] != RELATIVE_32_BITS)
				break;
			address += 4 + (int64_t)(int32_t)load_u32(bytes.at + 4, file->swapped);
			bytes = loaded_bytes(file, address, UINT64_MAX);
		}
		return (struct image_section){ bytes.at, bytes.left, ELF_ADDRESS(address) };
	}
	return (struct image_section){ 0 };
}

struct error *image_unwind_section(struct image *image, enum unwind_section which,
				   struct image_section *result)
{
	static const char *const names[] = {
		[SECTION_EH_FRAME] = ".eh_frame",
		[SECTION_EH_FRAME_HDR] = ".eh_frame_hdr",
		[SECTION_DEBUG_FRAME] = ".debug_frame",
	};
	struct elf_file *file = image_is_kernel_code(image) ? NULL : image->file;

	*result = (struct image_section){ 0 };
	if (file && which == SECTION_DEBUG_FRAME)
		TRY(image_file_with(image, names[which], &file));
	if (!file)
		return NULL;

	struct elf_section *section = elf_section_named(file, names[which]);

	TRY(elf_section_unpack(file, section));

	struct cursor bytes = elf_section_all(file, section);

	if (bytes.left)
		*result = (struct image_section){ bytes.at, bytes.left, ELF_ADDRESS(section->address) };
	else if (!file->sections.count)
		*result = unwind_segment(file, which);
	return NULL;
}
