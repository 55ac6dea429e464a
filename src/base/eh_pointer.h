/* Pointers in .eh_frame, which both the unwinder and libsonde-jit read. */
#pragma once

#include "base/cursor.h"

/* The DW_EH_PE_* encodings of a pointer: a format in the low four bits, and what it is relative to. */
enum pointer_encoding {
	POINTER_NATIVE = 0x00,
	POINTER_ULEB128 = 0x01,
	POINTER_U16 = 0x02,
	POINTER_U32 = 0x03,
	POINTER_U64 = 0x04,
	POINTER_SIGNED = 0x08,
	POINTER_FORMAT = 0x0f,
	POINTER_FROM_HERE = 0x10,
	POINTER_FROM_DATA = 0x30,
	POINTER_ALIGNED = 0x50,
	POINTER_BASE = 0x70,
	POINTER_OMITTED = 0xff,
};

/* The number alone, before its base is added. `word` is the size of a native pointer, 4 or 8. */
static inline uint64_t cursor_eh_number(struct cursor *cursor, uint8_t encoding, unsigned word)
{
	switch (encoding & POINTER_FORMAT) {
	case POINTER_NATIVE:
		return word == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
	case POINTER_SIGNED:
		return word == 8 ? cursor_u64(cursor) : (uint64_t)(int32_t)cursor_u32(cursor);
	case POINTER_U64:
	case POINTER_SIGNED | POINTER_U64:
		return cursor_u64(cursor);
	case POINTER_ULEB128:
		return cursor_uleb128(cursor);
	case POINTER_U16:
		return cursor_u16(cursor);
	case POINTER_U32:
		return cursor_u32(cursor);
	case POINTER_SIGNED | POINTER_ULEB128:
		return (uint64_t)cursor_sleb128(cursor);
	case POINTER_SIGNED | POINTER_U16:
		return (uint64_t)(int16_t)cursor_u16(cursor);
	case POINTER_SIGNED | POINTER_U32:
		return (uint64_t)(int32_t)cursor_u32(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}
