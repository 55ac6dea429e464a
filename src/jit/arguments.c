#include "jit/arguments.h"

enum {
	/* A larger `size` was never set. */
	MAX_STRUCT_SIZE = 4096,
	/* Unwind tables reach their code with 32 signed bits. */
	MAX_CODE_SIZE = 1 << 30
};

const char *sonde_jit_describe(int result)
{
	KEEP_ERRNO;

	switch (result) {
	case SONDE_JIT_BAD_ARGUMENT:
		return "an argument is missing, or a struct's size is not set to its sizeof";
	case SONDE_JIT_BAD_OPTION:
		return "a member, flag or machine is not known to this version of libsonde-jit";
	case SONDE_JIT_BAD_LINES:
		return "the lines are not in rising order, or an inlined call is used before it is listed";
	case SONDE_JIT_BAD_EH_FRAME:
		return "the .eh_frame is damaged or describes none of the code; check eh_frame_address";
	case SONDE_JIT_BAD_RANGE:
		return "a symbol lies outside the code, or an address or size is beyond what the format "
		       "holds";
	default:
		/* The text for an unknown number may be in a buffer that the next call reuses. */
		return result >= 0 && result <= EHWPOISON ? strerror(result) : "unknown result";
	}
}

int sonde_take_sized(void *own, size_t own_size, const void *given)
{
	memset(own, 0, own_size);
	if (!given)
		return 0;

	size_t size = *(const size_t *)given;

	if (size < sizeof(size) || size > MAX_STRUCT_SIZE)
		return SONDE_JIT_BAD_ARGUMENT;
	for (size_t i = own_size; i < size; i++)
		if (((const uint8_t *)given)[i])
			return SONDE_JIT_BAD_OPTION;
	memcpy(own, given, min_u64(size, own_size));
	return 0;
}

static int check_lines(struct sonde_jit_code *code)
{
	for (size_t i = 0; i < code->call_count; i++)
		if (code->calls[i].caller > i)
			return SONDE_JIT_BAD_LINES;
	for (size_t i = 0; i < code->line_count; i++)
		if (code->lines[i].call > code->call_count ||
		    (i && code->lines[i].offset < code->lines[i - 1].offset))
			return SONDE_JIT_BAD_LINES;
	while (code->line_count && code->lines[code->line_count - 1].offset >= code->code_size)
		code->line_count--;
	return 0;
}

int sonde_take_code(struct sonde_jit_code *own, const struct sonde_jit_code *given)
{
	CHECK(sonde_take_sized(own, sizeof(*own), given));
	if (!own->bytes)
		own->bytes = (const void *)(uintptr_t)own->address;
	if (!own->eh_frame_address)
		own->eh_frame_address = (uintptr_t)own->eh_frame;
	if (!own->bytes || !own->code_size || (own->line_count && !own->lines) ||
	    (own->call_count && !own->calls) || (own->eh_frame_size && !own->eh_frame))
		return SONDE_JIT_BAD_ARGUMENT;
	if (own->code_size > MAX_CODE_SIZE || own->eh_frame_size > MAX_CODE_SIZE ||
	    own->address + own->code_size < own->address)
		return SONDE_JIT_BAD_RANGE;
	return check_lines(own);
}
