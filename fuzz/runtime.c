/*
 * The readers of runtimes, on the saved images of real processes in ./images/, with edits.
 *
 * An image is large, and few of its bytes matter. So an input is no image, but the number of one and a list
 * of edits, each of which picks one of the places that the reader read.
 */
#include <unistd.h>

#include "base/clock.h"
#include "fuzz.h"
#include "helpers/saved_image.h"

enum {
	MAX_IMAGES = 256,
	MAX_EDITS = 64,
	MAX_GROWTH = 256 << 20, /* of an instance in one walk */
	MAX_SECONDS = 5 /* of CPU time for one walk, under the sanitizers */
};

enum edit_kind {
	EDIT_BYTE,
	EDIT_HALF, /* four bytes */
	EDIT_WORD,
	EDIT_ADD,
	EDIT_EXTREME,
	EDIT_COPY, /* the word that is at another place; this and the next make cycles, and pointers of a
		      wrong type */
	EDIT_POINT, /* to another place, or a little before it */
	EDIT_UNMAP,
	EDIT_REGISTER,
	EDIT_KINDS
};

static struct specimen {
	struct saved_image image;
	struct runtime_instance *attached; /* only its layout is used */
} specimens[MAX_IMAGES];
static size_t specimen_count;
static struct runtime_walk *walk;

/* The blocks as they were before each edit. */
static struct {
	struct saved_block *block, before;
} undo[MAX_EDITS];
static size_t undo_count;

static void load_images(void)
{
	struct runtime_attachment attachment;
	char path[32];

	for (; specimen_count < MAX_IMAGES; specimen_count++) {
		struct specimen *specimen = &specimens[specimen_count];

		snprintf(path, sizeof(path), "images/%zu", specimen_count);
		if (access(path, F_OK))
			break;
		REQUIRE(succeeds(saved_image_read(path, &specimen->image)));
		REQUIRE(specimen->attached = saved_image_attach(&specimen->image, &attachment));
	}
	REQUIRE(specimen_count && (walk = walk_create(specimens[0].image.head.arch, CLOCK_MONOTONIC)));
}

static uint64_t place_of(const struct saved_image *image, bool in_attach, uint16_t read, uint16_t offset)
{
	size_t first = in_attach ? 0 : image->head.attach_reads;
	size_t count = (in_attach ? image->head.attach_reads : image->reads.count) - first;

	if (!count)
		return 0;

	const struct remote_range *range = &image->reads.items[first + read % count];

	return range->address + offset % range->size;
}

static void put(struct saved_image *image, uint64_t address, uint64_t value, size_t size)
{
	struct saved_block *block = saved_image_block(image, address);

	if (!block)
		return;
	undo[undo_count].block = block;
	undo[undo_count++].before = *block;
	block->is_missing |= !size;
	memcpy(block->bytes + (address & -(size ?: 1)) % MEMORY_BLOCK_SIZE, &value, size);
}

static uint64_t word_at(struct saved_image *image, uint64_t address)
{
	uint64_t word = 0;

	remote_memory_read(saved_image_memory(image), address & -8ULL, &word, sizeof(word));
	return word;
}

static void edit(struct saved_image *image, bool in_attach, struct cursor *input)
{
	static const uint64_t extremes[] = { 0,		 -1ULL,	    -8ULL,    INT64_MAX,
					     1ULL << 63, INT32_MAX, 1U << 31, 1 << 20 };
	uint8_t kind = cursor_u8(input);
	uint16_t read = cursor_u16(input), offset = cursor_u16(input);
	uint64_t value = cursor_u64(input), place = place_of(image, in_attach, read, offset);
	uint64_t other = place_of(image, in_attach, value, value >> 16);
	uint64_t *changed = &image->head.registers.registers[read % FRAME_REGISTERS];

	switch (kind % EDIT_KINDS) {
	case EDIT_BYTE:
		return put(image, place, value, 1);
	case EDIT_HALF:
		return put(image, place, value, 4);
	case EDIT_WORD:
		return put(image, place, value, 8);
	case EDIT_ADD:
		return put(image, place, word_at(image, place) + (int16_t)value, 8);
	case EDIT_EXTREME:
		return put(image, place, extremes[value % ARRAY_SIZE(extremes)], value & 8 ? 4 : 8);
	case EDIT_COPY:
		return put(image, place, word_at(image, other), 8);
	case EDIT_POINT:
		return put(image, place, (other & -8ULL) - (value >> 32 & 0x1f) * 8 + (value >> 40 & 1), 8);
	case EDIT_UNMAP:
		return put(image, place, 0, 0);
	default:
		*changed = offset % 3 == 0   ? value
			   : offset % 3 == 1 ? *changed + (int16_t)value
					     : word_at(image, other);
	}
}

static void check_code(const struct sonde_jit_code *code)
{
	REQUIRE(code->code_size && code->code_size <= WALK_MAX_CODE_SIZE);
	touch_text(code->name);
	touch(code->bytes, code->code_size);
	touch(code->eh_frame, code->eh_frame_size);
	for (size_t i = 0; i < code->line_count; i++) {
		REQUIRE(code->lines[i].call <= code->call_count);
		touch_text(code->lines[i].file);
	}
	for (size_t i = 0; i < code->call_count; i++) {
		REQUIRE(code->calls[i].caller <= i);
		touch_text(code->calls[i].name);
		touch_text(code->calls[i].file);
	}
}

static void check_frames(void)
{
	const struct runtime_code *checked = NULL;
	size_t placed = 0;

	vector_for_each(segment, &walk->segments) {
		REQUIRE(segment->first == placed && segment->count);
		placed += segment->count;
	}
	REQUIRE(placed == walk->frames.count && placed <= WALK_MAX_FRAMES);
	vector_for_each(frame, &walk->frames) {
		if (frame->function) {
			REQUIRE(strlen(frame->function->symbol) <= WALK_MAX_TEXT);
			REQUIRE(!frame->function->file || strlen(frame->function->file) <= WALK_MAX_TEXT);
		} else if (frame->code && frame->code != checked) {
			check_code(&(checked = frame->code)->code);
		}
	}
}

static bool run_walk(struct saved_image *image, struct runtime_instance *instance)
{
	uint64_t size = instance_size(instance), start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	bool is_whole = saved_image_walk(image, walk, instance, saved_image_memory(image));

	REQUIRE(clock_now(CLOCK_THREAD_CPUTIME_ID) - start < MAX_SECONDS * 1000000000ULL);
	REQUIRE(instance_size(instance) - size <= MAX_GROWTH);
	if (is_whole)
		check_frames();
	return is_whole;
}

static struct runtime_instance *attach(struct specimen *specimen, bool in_attach)
{
	/* These count down, so that they differ from the numbers of saved_image_attach(). */
	static uint64_t number = UINT32_MAX;
	struct runtime_attachment attachment;

	if (!in_attach)
		return instance_create(specimen->attached->runtime, specimen->attached->layout, number--);

	struct runtime_instance *instance = saved_image_attach(&specimen->image, &attachment);

	REQUIRE(memchr(attachment.version, 0, sizeof(attachment.version)));
	REQUIRE(memchr(attachment.caveat, 0, sizeof(attachment.caveat)));
	return instance;
}

/* The walks meet no facts, their own facts, and then facts that the memory no longer agrees with. */
void fuzz_runtime(struct cursor input)
{
	if (!walk)
		load_images();

	struct specimen *specimen = &specimens[cursor_u8(&input) % specimen_count];
	bool in_attach = cursor_u8(&input) % 16 == 1; /* the edits are to what attach() read, which is slow */
	struct saved_image *image = &specimen->image;
	struct frame_state registers = image->head.registers;
	bool is_edited = input.left;

	for (size_t i = 0; i < MAX_EDITS && input.left; i++)
		edit(image, in_attach, &input);

	struct runtime_instance *instance = attach(specimen, in_attach);

	REQUIRE(instance || is_edited);
	for (int turn = 0; instance && turn < 2; turn++)
		REQUIRE((run_walk(image, instance) && walk->frames.count) || is_edited);
	for (; undo_count; undo_count--)
		*undo[undo_count - 1].block = undo[undo_count - 1].before;
	image->head.registers = registers;
	if (instance)
		run_walk(image, instance);
	instance_release(instance);
}
