#include "runtime/php/binary.h"

#include <elf.h>

#include "base/cursor.h"

enum {
	MAX_SEGMENTS = 64,
	MAX_DYNAMIC = 512,
	MAX_RELOCATIONS = 1 << 14, /* of those that name a symbol */
	SORTED_TABLE = 0x3b031b01, /* .eh_frame_hdr's version and its usual encodings */
	PROLOGUE_SIZE = 64
};

/* Returns the segment's address, or 0. `bias` is what the loader added to the binary's addresses. */
static uint64_t find_segment(const struct runtime_attachment *attachment, uint32_t type, uint64_t *bias)
{
	uint64_t base = attachment->binary.base, found = 0;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	*bias = base;
	memory_read(attachment->memory, base, &header, sizeof(header));
	for (size_t i = 0; i < min_u64(header.e_phnum, MAX_SEGMENTS); i++) {
		memory_read(attachment->memory, base + header.e_phoff + i * sizeof(segment), &segment,
			    sizeof(segment));
		if (segment.p_type == PT_LOAD && !segment.p_offset)
			*bias = base - segment.p_vaddr;
		if (segment.p_type == type)
			found = segment.p_vaddr;
	}
	return found ? found + *bias : 0;
}

static uint64_t dynamic_value(struct runtime_memory *memory, uint64_t dynamic, int64_t tag)
{
	Elf64_Dyn entry;

	for (size_t i = 0; i < MAX_DYNAMIC; i++) {
		memory_read(memory, dynamic + i * sizeof(entry), &entry, sizeof(entry));
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
		if (entry.d_tag == DT_NULL)
			break;
	}
	return 0;
}

/* glibc adds the bias to these entries in place, and musl does not. */
static uint64_t dynamic_address(struct runtime_memory *memory, uint64_t dynamic, int64_t tag, uint64_t bias)
{
	uint64_t value = dynamic_value(memory, dynamic, tag);

	return value < bias ? value + bias : value;
}

/* After a copy relocation, only the library's global offset table says where the variable is. */
uint64_t php_binary_variable(const struct runtime_attachment *attachment, const char *name)
{
	struct runtime_memory *memory = attachment->memory;
	uint64_t own = attach_symbol(attachment, name), bias;
	uint64_t dynamic = find_segment(attachment, PT_DYNAMIC, &bias);
	uint32_t type = attachment->arch == ARCH_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	Elf64_Rela entry;

	if (!own || !dynamic)
		return own;

	uint64_t table = dynamic_address(memory, dynamic, DT_RELA, bias);
	uint64_t symbols = dynamic_address(memory, dynamic, DT_SYMTAB, bias);
	uint64_t first = dynamic_value(memory, dynamic, DT_RELACOUNT);
	uint64_t end =
		min_u64(dynamic_value(memory, dynamic, DT_RELASZ) / sizeof(entry), first + MAX_RELOCATIONS);

	for (uint64_t i = first;
	     i < end && memory_read(memory, table + i * sizeof(entry), &entry, sizeof(entry)); i++) {
		uint64_t symbol = symbols + ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym);

		if (ELF64_R_TYPE(entry.r_info) == type &&
		    memory_u64(memory, symbol + offsetof(Elf64_Sym, st_value)) + bias == own)
			return memory_u64(memory, entry.r_offset + bias);
	}
	return own;
}

uint64_t php_binary_loader_debug(const struct runtime_attachment *attachment)
{
	uint64_t bias, dynamic = find_segment(attachment, PT_DYNAMIC, &bias);

	return dynamic ? dynamic_value(attachment->memory, dynamic, DT_DEBUG) : 0;
}

struct php_range php_binary_function(const struct runtime_attachment *attachment, const char *name)
{
	struct runtime_memory *memory = attachment->memory;
	uint64_t start = attach_symbol(attachment, name), bias, end = start;
	uint64_t header = find_segment(attachment, PT_GNU_EH_FRAME, &bias);

	if (!start || !header || memory_u32(memory, header) != SORTED_TABLE)
		return (struct php_range){ start, 0 };
	for (uint64_t low = 0, high = memory_u32(memory, header + 8); low < high;) {
		uint64_t middle = (low + high) / 2,
			 next = header + memory_i32(memory, header + 12 + 8 * middle);

		if (next > start) {
			end = next;
			high = middle;
		} else {
			low = middle + 1;
		}
	}
	return (struct php_range){ start, end - start };
}

/* Pushes and moves between registers, and then one subtraction from the stack pointer. */
static struct php_loop_frame x86_frame(const uint8_t *code)
{
	struct php_loop_frame frame = { .above = 8 };

	for (const uint8_t *at = code; at < code + PROLOGUE_SIZE - 8;) {
		if (!memcmp(at, "\xf3\x0f\x1e\xfa", 4)) {
			at += 4;
		} else if ((at[0] & 0xf8) == 0x50 || (at[0] == 0x41 && (at[1] & 0xf8) == 0x50)) {
			frame.below += 8;
			frame.frame_pointer = at[0] == 0x55 ? frame.below : frame.frame_pointer;
			at += at[0] == 0x41 ? 2 : 1;
		} else if ((at[0] & 0xfa) == 0x48 && at[1] == 0x89 && at[2] >= 0xc0) {
			at += 3;
		} else if (at[0] == 0x48 && (at[1] == 0x83 || at[1] == 0x81) && at[2] == 0xec) {
			frame.below += at[1] == 0x83 ? at[3] : load_u16(at + 3, false);
			return frame.frame_pointer ? frame : (struct php_loop_frame){ 0 };
		} else {
			break;
		}
	}
	return (struct php_loop_frame){ 0 };
}

/* Subtractions from the stack pointer, and then `stp x29, x30`. */
static struct php_loop_frame aarch64_frame(const uint8_t *code)
{
	uint32_t taken = 0;

	for (size_t i = 0; i < PROLOGUE_SIZE; i += 4) {
		uint32_t word = load_u32(code + i, false), offset = (word >> 15 & 0x7f) * 8;

		if ((word & 0xffc003ff) == 0xd10003ff)
			taken += word >> 10 & 0xfff;
		else if ((word & 0xffe07fff) == 0xa9a07bfd)
			return (struct php_loop_frame){ taken + 1024 - offset - 8, 0, 8 };
		else if ((word & 0xffe07fff) == 0xa9007bfd && offset < taken)
			return (struct php_loop_frame){ taken - offset - 8, 0, 8 };
	}
	return (struct php_loop_frame){ 0 };
}

struct php_loop_frame php_binary_frame(const struct runtime_attachment *attachment, uint64_t function)
{
	uint8_t code[PROLOGUE_SIZE];

	memory_read(attachment->memory, function, code, sizeof(code));
	return attachment->arch == ARCH_AARCH64 ? aarch64_frame(code) : x86_frame(code);
}

/* That is the first `mov eax, N` or `mov w0, N`. */
unsigned php_binary_constant(const struct runtime_attachment *attachment, const char *name)
{
	uint64_t function = attach_symbol(attachment, name);
	bool is_aarch64 = attachment->arch == ARCH_AARCH64;
	uint8_t code[PROLOGUE_SIZE + 4];

	if (!function || !memory_read(attachment->memory, function, code, sizeof(code)))
		return 0;
	for (size_t i = 0; i < PROLOGUE_SIZE; i += is_aarch64 ? 4 : 1) {
		if (is_aarch64 && (load_u32(code + i, false) & 0xfffffe1f) == 0x52800000)
			return load_u32(code + i, false) >> 5 & 0xf;
		if (!is_aarch64 && code[i] == 0xb8 && load_u32(code + i + 1, false) < 16)
			return code[i + 1];
	}
	return 0;
}
