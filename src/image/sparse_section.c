#include "image/sparse_section.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/vector.h"
#include "image/inflate.h"

enum {
	PAGE = 4096,
	PAGES_PER_STEP = INFLATE_STEP / PAGE,
	STEPS_PER_CHECKPOINT = 8,
	ZLIB_HEADER_SIZE = 2,
	INPUT_SIZE = 128 << 10
};

enum presence {
	ABSENT,
	KEPT,
	BORROWED
};

struct sparse_section {
	struct paged_file *file;
	uint64_t offset, packed_size; /* of the deflate stream */
	uint8_t *bytes;
	uint8_t *present; /* an enum presence for each page, in the same mapping as `bytes` */
	size_t mapping_size;

	uint64_t end; /* of the contents, or of as much as the stream has turned out to yield */
	uint64_t step; /* whose output the decoder holds */
	uint64_t furthest_step;
	bool is_skimmed;
	uint64_t spare_repeats; /* how many more steps may be taken again before all is kept */
	VECTOR(void *) checkpoints;
	struct inflate decoder;

	uint64_t input_start, input_end; /* in the stream */
	uint8_t input[INPUT_SIZE + INFLATE_INPUT_MARGIN];
};

struct error *sparse_section_create(struct paged_file *file, uint64_t offset, uint64_t packed_size,
				    uint64_t size, struct sparse_section **section, uint8_t **bytes)
{
	struct sparse_section *made = calloc(1, sizeof(*made));
	uint64_t steps = size / INFLATE_STEP + 1;

	TRY_ALLOC(made);
	made->mapping_size = steps * (INFLATE_STEP + PAGES_PER_STEP);
	made->bytes = paged_memory_reserve(made->mapping_size);
	if (!made->bytes) {
		free(made);
		return error_no_memory();
	}
	made->present = made->bytes + steps * INFLATE_STEP;
	made->file = file;
	made->offset = offset + ZLIB_HEADER_SIZE;
	made->packed_size = packed_size - min_u64(packed_size, ZLIB_HEADER_SIZE);
	made->end = size;
	made->spare_repeats = steps / 2;
	*section = made;
	*bytes = made->bytes;
	return NULL;
}

static bool read_input(struct sparse_section *section, uint64_t at)
{
	if (at >= section->input_start && at < section->input_end)
		return true;
	if (at >= section->packed_size)
		return false;

	size_t size = min_u64(section->packed_size - at, sizeof(section->input));

	section->input_start = section->input_end = at;
	if (!paged_file_copy(section->file, section->offset + at, section->input, size))
		return false;
	memset(section->input + size, 0, sizeof(section->input) - size);
	section->input_end += min_u64(size, INPUT_SIZE);
	return true;
}

static void keep_pages(struct sparse_section *section, uint64_t first, uint64_t end, enum presence presence)
{
	for (uint64_t page = first; page < end; page++) {
		if (section->present[page])
			continue;
		memcpy(section->bytes + page * PAGE,
		       inflate_output(&section->decoder) + page % PAGES_PER_STEP * PAGE, PAGE);
		section->present[page] = presence;
	}
}

/* Completes the decoder's step, or moves `end` to where the stream gives out. */
static void finish_step(struct sparse_section *section)
{
	struct inflate *decoder = &section->decoder;

	while (decoder->phase != INFLATE_ENDED && decoder->filled < INFLATE_STEP &&
	       read_input(section, decoder->bit / 8))
		inflate_run(decoder, section->input + (decoder->bit / 8 - section->input_start),
			    section->input_end - decoder->bit / 8);
	/* What was decoded from beyond the input is not the stream's. */
	if (decoder->bit > 8 * section->packed_size)
		decoder->filled = 0;
	if (decoder->filled < INFLATE_STEP)
		section->end = min_u64(section->end, section->step * INFLATE_STEP + decoder->filled);
	if (!section->is_skimmed || !section->spare_repeats)
		keep_pages(section, section->step * PAGES_PER_STEP, (section->step + 1) * PAGES_PER_STEP,
			   KEPT);
}

/* Without memory for a checkpoint, the way back is only longer. */
static void begin_next_step(struct sparse_section *section)
{
	inflate_begin_step(&section->decoder);
	section->step++;
	section->spare_repeats -= section->spare_repeats && section->step <= section->furthest_step;
	section->furthest_step = max_u64(section->furthest_step, section->step);
	if (!section->is_skimmed || section->step != (section->checkpoints.count + 1) * STEPS_PER_CHECKPOINT)
		return;

	void *copy = malloc(INFLATE_STATE_SIZE);

	if (copy && vector_push(&section->checkpoints, copy))
		memcpy(copy, &section->decoder, INFLATE_STATE_SIZE);
	else
		free(copy);
}

static void seek(struct sparse_section *section, uint64_t step)
{
	uint64_t passed = min_u64(step / STEPS_PER_CHECKPOINT, section->checkpoints.count);

	if (step < section->step || passed * STEPS_PER_CHECKPOINT > section->step) {
		section->step = passed * STEPS_PER_CHECKPOINT;
		section->spare_repeats -= section->spare_repeats != 0;
		if (passed)
			memcpy(&section->decoder, section->checkpoints.items[passed - 1], INFLATE_STATE_SIZE);
		else
			memset(&section->decoder, 0, INFLATE_STATE_SIZE);
	}
	for (finish_step(section); section->step < step && step * INFLATE_STEP < section->end;
	     finish_step(section))
		begin_next_step(section);
}

static void fetch_page(struct sparse_section *section, uint64_t page, enum presence presence)
{
	seek(section, page / PAGES_PER_STEP);
	if (page * PAGE < section->end)
		keep_pages(section, page, page + 1, presence);
}

bool sparse_section_fetch(struct sparse_section *section, const uint8_t *bytes, uint64_t size)
{
	uint64_t offset = bytes - section->bytes, end = size ? (offset + size - 1) / PAGE + 1 : 0;

	for (uint64_t page = offset / PAGE; page < end && offset + size <= section->end; page++)
		if (UNLIKELY(!section->present[page]))
			fetch_page(section, page, KEPT);
	return offset + size <= section->end;
}

void sparse_section_skim(struct sparse_section *section, bool is_skimmed)
{
	section->is_skimmed = is_skimmed;
}

void sparse_section_borrow(struct sparse_section *section, const uint8_t *bytes, uint64_t size)
{
	uint64_t offset = bytes - section->bytes;

	/* A page that is shared with a neighbour is kept. */
	for (uint64_t page = offset / PAGE; page * PAGE < min_u64(offset + size, section->end); page++)
		if (!section->present[page])
			fetch_page(section, page,
				   page * PAGE >= offset && (page + 1) * PAGE <= offset + size ? BORROWED
											       : KEPT);
}

/* The system's pages may be larger than PAGE, and only whole ones can be given back. */
static void release(const struct sparse_section *section, uint64_t start, uint64_t end)
{
	uint64_t system_page = getpagesize();

	start = align_up(start, system_page);
	end -= end % system_page;
	if (start < end)
		madvise(section->bytes + start, end - start, MADV_DONTNEED);
}

void sparse_section_return(struct sparse_section *section, const uint8_t *bytes, uint64_t size)
{
	uint64_t offset = bytes - section->bytes, end = (offset + size) / PAGE;

	for (uint64_t page = offset / PAGE; page < end; page++) {
		uint64_t first = page;

		for (; page < end && section->present[page] == BORROWED; page++)
			section->present[page] = ABSENT;
		release(section, first * PAGE, page * PAGE);
	}
}

void sparse_section_destroy(struct sparse_section *section)
{
	if (!section)
		return;
	munmap(section->bytes, section->mapping_size);
	vector_for_each(checkpoint, &section->checkpoints)
		free(*checkpoint);
	vector_free(&section->checkpoints);
	free(section);
}
