#include "runtime/v8/call_sites.h"

#include "runtime/v8/heap.h"

enum {
	DATA_TRANSLATIONS = 0,
	ENTRY_TRANSLATION = 1,
	SAFEPOINTS_HEADER_SIZE = 16,
	MAX_SAFEPOINTS = 1 << 16,
	MAX_STEPS = 1 << 22, /* operations for one piece of code */

	/* The first operations start frames of JavaScript: two kinds of interpreted ones, and two of
	 * builtins. */
	INTERPRETED_OPERATIONS = 2,
	FRAME_OPERATIONS = 4
};

struct operation {
	uint8_t code;
	uint32_t operands[3];
};

/* A translation may repeat runs of an earlier one, its basis, at the same places. */
struct translator {
	const char *operand_counts;
	size_t operation_count; /* the last says how many to repeat, and so does any higher code */
	struct buffer bytes;
	struct cursor basis;
	size_t basis_place, steps;
};

static int32_t signed_operand(uint32_t operand)
{
	return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

static struct operation next_operation(struct translator *translator, struct cursor *cursor)
{
	struct operation operation = { cursor_u8(cursor) };

	if (++translator->steps > MAX_STEPS)
		cursor_fail(cursor);
	if (operation.code >= translator->operation_count)
		return (struct operation){ translator->operation_count - 1,
					   { operation.code - translator->operation_count } };
	for (size_t i = 0; i < (size_t)translator->operand_counts[operation.code] - '0'; i++) {
		uint32_t operand = cursor_uleb128(cursor);

		if (i < ARRAY_SIZE(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

static struct cursor cursor_at(const struct translator *translator, uint64_t offset)
{
	struct cursor cursor = cursor_over(translator->bytes.bytes, translator->bytes.size, false);

	cursor_bytes(&cursor, offset);
	return cursor;
}

/* The first operation has the distance to the basis, and the number of all frames and of JavaScript's. */
static bool translate(struct translator *translator, uint64_t offset, struct v8_site_frame frame,
		      v8_site_frames *frames)
{
	struct cursor own = cursor_at(translator, offset);
	struct operation first = next_operation(translator, &own);
	uint32_t repeats = 0;

	translator->basis = cursor_at(translator, offset - first.operands[0]);
	translator->basis_place = 0;
	for (int32_t place = 1, left = signed_operand(first.operands[2]); left > 0; place++) {
		struct operation operation = { 0 };

		if (!repeats) {
			operation = next_operation(translator, &own);
			repeats =
				operation.code == translator->operation_count - 1 ? operation.operands[0] : 0;
		}
		for (; repeats && translator->basis_place <= (size_t)place; translator->basis_place++)
			operation = next_operation(translator, &translator->basis);
		repeats -= repeats > 0;
		left -= operation.code < FRAME_OPERATIONS;
		frame.bytecode_offset = signed_operand(operation.operands[0]);
		frame.literal = signed_operand(operation.operands[1]);
		if (own.overrun || translator->basis.overrun ||
		    (operation.code < INTERPRETED_OPERATIONS && !vector_push(frames, frame)))
			return false;
	}
	return true;
}

static uint32_t next_number(struct cursor *cursor, size_t size)
{
	const uint8_t *at = cursor_bytes(cursor, size);
	uint8_t bytes[8] = { 0 };

	if (at)
		memcpy(bytes, at, size);
	return load_u32(bytes, false);
}

/* The safepoints follow the instructions. Their header says how many bytes each number takes. */
bool v8_read_call_sites(struct v8_walk *v8, const struct v8_code *code, uint64_t data, v8_site_frames *frames)
{
	const char *counts = v8->version->maglev.operand_counts;
	struct translator translator = { counts, strlen(counts) };
	CLEANUP(buffer_free) struct buffer table = { 0 };
	uint64_t header = code->start + code->size + v8->version->maglev.safepoint_count;
	uint32_t count = memory_u32(v8->memory, header), format = memory_u32(v8->memory, header + 4);
	size_t offset_size = format >> 4 & 7, exit_size = format >> 7 & 7,
	       rest = offset_size + 1 + (format >> 1 & 7);

	if (!*counts || !(format & 1) || !count || count > MAX_SAFEPOINTS ||
	    !memory_append(v8->memory, code->start + code->size + SAFEPOINTS_HEADER_SIZE,
			   count * (offset_size + exit_size + rest), &table))
		return false;
	v8_append_bytes(v8, v8_item(v8, data, DATA_TRANSLATIONS), &translator.bytes);

	struct cursor entries = cursor_over(table.bytes, table.size, false);
	bool is_whole = true;

	while (entries.left && is_whole && !v8->memory->failed) {
		struct v8_site_frame frame = { next_number(&entries, offset_size) };

		frame.exit = next_number(&entries, exit_size) - 1;
		cursor_bytes(&entries, rest);
		if (frame.exit != UINT32_MAX)
			is_whole = frame.return_offset - 1 < code->size &&
				   translate(&translator,
					     v8_item(v8, data,
						     v8_exit_item(v8, frame.exit) + ENTRY_TRANSLATION) >>
						     32,
					     frame, frames);
	}
	buffer_free(&translator.bytes);
	return is_whole && !v8->memory->failed;
}
