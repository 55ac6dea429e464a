#include "runtime/python/code.h"

#include "runtime/python/frames.h"
#include "runtime/python/function.h"
#include "runtime/python/lines.h"

enum {
	MAX_BATCH = PYTHON_MAX_PIECES / 3, /* code objects */
	USUAL_NAME_LENGTH = 64,
	USUAL_FILE_LENGTH = 144,
	MAX_TABLE_GUESS = 32 << 10,
	MAX_DECODED = 4 << 20 /* bytes of line tables in one walk; further frames have no line */
};

/* Code cannot be freed while a frame runs it, so within one walk its address will do as a key. */
struct code {
	const struct python_piece *name, *file, *table;
	const struct runtime_function *function; /* NULL until a frame needs it */
	int32_t max_offset; /* of its frames */
	int32_t known_offset; /* the last whose line was found, or -1 */
	uint32_t known_line;
};

struct batch {
	struct runtime_walk *walk;
	const struct python_layout *layout;
	uint64_t decoded;
	size_t count, part_count;
	struct code codes[MAX_BATCH];
	struct python_piece objects[MAX_BATCH];
	struct python_piece parts[PYTHON_MAX_PIECES];
};

/* Returns `count` if there is none. A neighbour is the likeliest. */
static size_t find_piece(const struct python_piece *pieces, size_t count, uint64_t address)
{
	for (size_t i = count; i--;)
		if (pieces[i].address == address)
			return i;
	return count;
}

/* Returns the number of frames whose code fits the batch. */
static size_t choose_codes(struct batch *batch, const struct python_frame *frames, size_t count)
{
	const struct python_offsets *offsets = &batch->layout->offsets;
	uint64_t size = max_u64(offsets->code.linetable, offsets->code.firsttraceable) + 8;

	batch->count = batch->part_count = 0;
	for (size_t i = 0; i < count; i++) {
		size_t at = find_piece(batch->objects, batch->count, frames[i].code);

		if (at == MAX_BATCH)
			return i;
		if (at == batch->count) {
			batch->objects[at] = (struct python_piece){ frames[i].code, size };
			batch->codes[batch->count++] = (struct code){ .known_offset = -1 };
		}
		if (frames[i].offset > batch->codes[at].max_offset)
			batch->codes[at].max_offset = frames[i].offset;
	}
	return count;
}

static const struct python_piece *add_part(struct batch *batch, uint64_t address, uint64_t size)
{
	size_t at = find_piece(batch->parts, batch->part_count, address);

	if (at == batch->part_count)
		batch->parts[batch->part_count++] = (struct python_piece){ address, size };
	return &batch->parts[at];
}

/* A table has columns since 3.11, and then seldom more than a byte for each byte of bytecode. */
static bool fetch_codes(struct batch *batch)
{
	struct runtime_walk *walk = batch->walk;
	const struct python_offsets *offsets = &batch->layout->offsets;

	walk->scratch[PYTHON_SCRATCH_PIECES].size = 0;
	python_fetch_pieces(walk, batch->objects, batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		const struct python_piece *object = &batch->objects[i];
		struct code *code = &batch->codes[i];
		uint64_t guess =
			min_u64(32 + code->max_offset / (batch->layout->minor < 11 ? 3 : 1), MAX_TABLE_GUESS);

		if (python_piece_u64(walk, object, offsets->object.type) != batch->layout->code_type)
			return false;
		code->name = add_part(batch, python_piece_u64(walk, object, offsets->code.name),
				      offsets->unicode.ascii_size + USUAL_NAME_LENGTH);
		code->file = add_part(batch, python_piece_u64(walk, object, offsets->code.filename),
				      offsets->unicode.ascii_size + USUAL_FILE_LENGTH);
		code->table = add_part(batch, python_piece_u64(walk, object, offsets->code.linetable),
				       offsets->bytes.sval + guess);
	}
	python_fetch_pieces(walk, batch->parts, batch->part_count);
	return true;
}

static bool find_line(struct batch *batch, struct code *code, uint64_t size)
{
	const uint8_t *table =
		python_piece_bytes(batch->walk, code->table, batch->layout->offsets.bytes.sval, size);

	batch->decoded += size;
	code->known_line = code->function->first_line;
	return table && python_find_line(cursor_over(table, size, false), batch->layout->minor,
					 code->known_offset, &code->known_line);
}

static uint32_t line_of(struct batch *batch, struct code *code, int32_t offset)
{
	const struct python_offsets *offsets = &batch->layout->offsets;

	if (offset < 0)
		return code->function->first_line;
	if (offset == code->known_offset)
		return code->known_line;

	uint64_t size = python_piece_u64(batch->walk, code->table, offsets->object.size);
	uint64_t at_hand = min_u64(size, code->table->size - min_u64(code->table->size, offsets->bytes.sval));

	if (saturating_add(batch->decoded, size) > MAX_DECODED)
		return 0;
	code->known_offset = offset;
	if (!find_line(batch, code, at_hand) && at_hand < size)
		find_line(batch, code, size);
	return code->known_line;
}

enum outcome {
	GOES_ON,
	IS_FULL,
	IS_BROKEN
};

/* As in a traceback, a frame shows once it has reached its first RESUME, which a shim never does. */
static enum outcome add_frame(struct batch *batch, const struct python_frame *frame)
{
	struct runtime_walk *walk = batch->walk;
	const struct python_offsets *offsets = &batch->layout->offsets;
	size_t at = find_piece(batch->objects, batch->count, frame->code);
	const struct python_piece *object = &batch->objects[at];
	struct code *code = &batch->codes[at];

	if (offsets->code.code_adaptive &&
	    frame->offset / 2 > (int64_t)python_piece_u64(walk, object, offsets->object.size))
		return IS_BROKEN;
	if (frame->may_be_incomplete &&
	    frame->offset / 2 < (int32_t)python_piece_u32(walk, object, offsets->code.firsttraceable))
		return GOES_ON;
	if (!code->function)
		code->function = python_function(walk, code->name, code->file,
						 python_piece_u32(walk, object, offsets->code.firstlineno));
	if (!code->function)
		return IS_BROKEN;
	return walk_add_function(walk, code->function,
				 frame->is_compiled ? 0 : line_of(batch, code, frame->offset))
		       ? GOES_ON
		       : IS_FULL;
}

bool python_add_frames(struct runtime_walk *walk)
{
	size_t count;
	const struct python_frame *frames = python_frames(walk, &count);
	struct batch batch;
	enum outcome outcome = GOES_ON;

	batch.walk = walk;
	batch.layout = walk->layout;
	batch.decoded = 0;
	for (size_t i = 0, end = 0; i < count && outcome == GOES_ON; i++) {
		if (i == end) {
			end += choose_codes(&batch, frames + i, count - i);
			if (!fetch_codes(&batch))
				return false;
		}
		outcome = add_frame(&batch, &frames[i]);
		if (frames[i].ends_segment || outcome == IS_FULL)
			walk_end_at_anchor(walk, frames[i].anchor);
	}
	return outcome == IS_FULL || (outcome == GOES_ON && python_has_room(walk));
}
