#include "arch/direct_call.h"

#include "arch/aarch64_word.h"
#include "arch/frame_convention.h"
#include "base/cursor.h"

enum {
	X86_CALL = 0xe8,
	AARCH64_BL = 0x25 /* in the top six bits */
};

size_t direct_call_size(enum arch arch)
{
	if (arch == ARCH_X86_64 || arch == ARCH_I386)
		return 5;
	return arch == ARCH_AARCH64 ? 4 : 0;
}

bool direct_call_read(enum arch arch, const uint8_t *code, uint64_t address, uint64_t *target)
{
	if (arch != ARCH_AARCH64) {
		*target = address + 5 + (int64_t)(int32_t)load_u32(code + 1, FRAME_DATA_SWAPPED);
		return code[0] == X86_CALL;
	}

	uint32_t word = load_u32(code, FRAME_DATA_SWAPPED);

	*target = address + 4 * signed_field(word, 0, 26);
	return field(word, 26, 6) == AARCH64_BL;
}

size_t direct_call_find(enum arch arch, const uint8_t *code, size_t size, uint64_t address, uint64_t target,
			size_t from)
{
	size_t call_size = direct_call_size(arch), step = arch == ARCH_AARCH64 ? 4 : 1;
	uint64_t found;

	for (size_t at = from; call_size && at + call_size <= size; at += step) {
		const uint8_t *call =
			step == 1 ? memchr(code + at, X86_CALL, size - at - call_size + 1) : code + at;

		if (!call)
			break;
		at = call - code;
		if (direct_call_read(arch, call, address + at, &found) && found == target)
			return at;
	}
	return size;
}
