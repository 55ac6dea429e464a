#include "runtime/php/binary.h"

#include <elf.h>

#include "base/cursor.h"
#include "base/search.h"

enum {
	SORTED_TABLE = 0x3b031b01, /* .eh_frame_hdr's version and its usual encodings */
	PROLOGUE_SIZE = 64
};

struct php_range php_binary_function(const struct runtime_attachment *attachment, const char *name)
{
	struct runtime_memory *memory = attachment->memory;
	uint64_t start = attach_symbol(attachment, name),
		 header = attach_segment(attachment, PT_GNU_EH_FRAME);

	if (!start || !header || memory_u32(memory, header) != SORTED_TABLE)
		return (struct php_range){ start, 0 };

	uint64_t table = header + 12, count = memory_u32(memory, header + 8);
	uint64_t next = search_boundary(i, 0, count, header + memory_i32(memory, table + 8 * i) <= start);

	return (struct php_range){ start,
				   next < count ? header + memory_i32(memory, table + 8 * next) - start : 0 };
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
