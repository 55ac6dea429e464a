/* From offsets in the file that ran to ELF addresses. */
#include "image/internal.h"

/* objcopy --only-keep-debug empties the segments and packs them together, so their offsets are lost. */
static bool offsets_are_lost(const struct elf_file *file)
{
	vector_for_each(segment, &file->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    segment->file_size == segment->memory_size)
			return false;
	vector_for_each(section, &file->sections)
		if (section->type == SHT_NOBITS && section->flags & SHF_EXECINSTR)
			return true;
	return false;
}

/* Whether a linker had any choice in placing `segment` after `previous`. */
static bool follows_plainly(const struct elf_file *file, const struct elf_segment *previous,
			    const struct elf_segment *segment)
{
	uint64_t alignment = segment->alignment;

	if (alignment < 2 || alignment & (alignment - 1) || previous->flags & PF_W ||
	    (segment->address - previous->address - previous->memory_size) / 2 >= alignment)
		return false;
	vector_for_each(section, &file->sections)
		if (section->address - segment->address < segment->memory_size &&
		    section->alignment > alignment)
			return false;
	return true;
}

/*
 * Linkers start the first segment with the ELF header, and put each later one at the first free offset
 * that agrees with its address modulo the alignment. That restores the offsets, up to the first segment
 * whose size in the file is unknown (it may end in .bss) or which was placed by hand.
 */
static void restore_offsets(struct image *image)
{
	struct elf_segment *loads = image->loads.items;
	bool has_code = false;
	size_t count = 0;

	for (; count < image->loads.count; count++) {
		struct elf_segment *segment = &loads[count];

		if (count ? !follows_plainly(image->file, segment - 1, segment)
			  : segment->offset || !segment->file_size)
			break;
		if (count) {
			uint64_t free_offset = segment[-1].offset + segment[-1].file_size;

			segment->offset =
				free_offset + ((segment->address - free_offset) & (segment->alignment - 1));
		}
		segment->file_size = segment->memory_size;
		has_code |= segment->flags & PF_X;
	}
	image->loads.count = has_code ? count : 0;
}

struct error *image_read_loads(struct image *image)
{
	vector_for_each(segment, &image->file->segments)
		if (segment->type == PT_LOAD)
			TRY_ALLOC(vector_push(&image->loads, *segment));
	if (offsets_are_lost(image->file))
		restore_offsets(image);
	vector_for_each(segment, &image->loads)
		segment->offset += image->identity.start;
	return NULL;
}

bool image_address_of(const struct image *image, struct file_offset offset, struct elf_address *address)
{
	bool found = false;

	if (image_is_kernel_code(image)) {
		*address = ELF_ADDRESS(offset.value);
		return true;
	}

	/* Segments may share a page, so only their exact bytes count. If they share those too, code wins. */
	vector_for_each(segment, &image->loads) {
		if (offset.value - segment->offset >= segment->file_size)
			continue;
		*address = ELF_ADDRESS(offset.value - segment->offset + segment->address);
		found = true;
		if (segment->flags & PF_X)
			break;
	}
	return found;
}

bool image_bias_of(const struct image *image, struct runtime_address start, uint64_t size,
		   struct file_offset offset, uint64_t *bias)
{
	vector_for_each(segment, &image->loads)
		if (segment->flags & PF_X && segment->offset < offset.value + size &&
		    offset.value < segment->offset + segment->file_size) {
			*bias = start.value - offset.value + segment->offset - segment->address;
			return true;
		}
	return false;
}
