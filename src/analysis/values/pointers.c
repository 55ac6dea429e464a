#include "analysis/values/pointers.h"

#include "image/names.h"

enum {
	/* A stack grows without the kernel's saying so, and a thread's is just anonymous memory. */
	NEAR_STACK_POINTER = 256 << 10,
	MAX_SEGMENTS = 6,
	MAX_HEAP_DISTANCE = INT32_MAX /* from the program */
};

static struct error *name_symbol(struct value_points *points, struct image *image, struct elf_address address,
				 bool may_be_code, struct value_target *target)
{
	const struct image_symbol *symbol;

	TRY(image_find_variable(image, address, &symbol));
	if (!symbol && may_be_code)
		TRY(image_find_symbol(image, address, &symbol));
	if (!symbol)
		return NULL;
	target->symbol = value_shown_name(points, image, symbol->name);
	target->offset = address.value - symbol->start;
	TRY_ALLOC(target->symbol);
	return NULL;
}

static bool is_on_stack(const struct value_frame *frame, const struct mapping *mapping, uint64_t pointer)
{
	const struct frame_state *state = frame->location.state;
	uint64_t top = state->stack_start;

	if (!top || pointer < top)
		return false;
	return mapping ? mapping->range.start <= top : pointer - top < NEAR_STACK_POINTER;
}

struct error *value_pointers_note(struct value_pointers *pointers, const struct record *record)
{
	struct comm_record comm;
	struct mmap_record mmap;
	uint64_t *program;

	if (record->type == PERF_RECORD_COMM && record_read_comm(record, &comm) && comm.exec) {
		program = map_put(&pointers->programs, &comm.pid);
		TRY_ALLOC(program);
		*program = 0;
	} else if (record->type == PERF_RECORD_MMAP2 && record_read_mmap(record, &mmap) &&
		   mmap.path[0] == '/') {
		program = map_get(&pointers->programs, &mmap.pid);
		if (program && !*program)
			*program = mmap.address;
	}
	return NULL;
}

/*
 * The kernel calls the heap anonymous until it grows a second time. It lies near the program, apart from
 * .bss.
 */
static bool is_young_heap(const struct value_pointers *pointers, struct viewpoint from,
			  const struct mapping *mapping)
{
	const struct space *origin = from.space;

	while (origin->parent)
		origin = origin->parent;

	const uint64_t *program = map_get(&pointers->programs, &origin->pid);
	const struct mapping *below =
		space_place(from.space, RUNTIME_ADDRESS(mapping->range.start - 1), from.moment).mapping;

	return program && mapping->range.start - *program < MAX_HEAP_DISTANCE && !below &&
	       !mapping->record.executable;
}

static const char *region_name(const struct value_pointers *pointers, const struct value_frame *frame,
			       const struct mapping *mapping, uint64_t pointer)
{
	if (is_on_stack(frame, mapping, pointer))
		return "[stack]";
	if (!mapping)
		return "[unknown]";
	if (mapping->kind != MAPPING_ANONYMOUS)
		return mapping->object->name;
	return is_young_heap(pointers, frame->owner->from, mapping) ? "[heap]" : "[anon]";
}

/* A recording need not have the mappings of data. */
static struct error *try_own_binary(const struct value_frame *frame, uint64_t pointer,
				    struct value_target *target)
{
	if (target->symbol || !frame->point->binary)
		return NULL;
	TRY(name_symbol(frame->owner->points, frame->point->binary->image,
			ELF_ADDRESS(pointer - frame->location.bias), false, target));
	if (target->symbol)
		target->region = frame->point->object->name;
	return NULL;
}

/* A binary's data and .bss follow its code without a gap. */
static struct error *try_code_below(const struct value_frame *frame, const struct mapping *mapping,
				    uint64_t pointer, struct value_target *target)
{
	struct viewpoint from = frame->owner->from;
	struct binary *binary;
	uint64_t bias;

	for (int i = 0; mapping && !mapping->record.executable && i < MAX_SEGMENTS; i++)
		mapping = space_place(from.space, RUNTIME_ADDRESS(mapping->range.start - 1), from.moment)
				  .mapping;
	if (!mapping)
		return NULL;
	TRY(value_binary_of(frame->owner->points, mapping->object, &binary));
	if (!binary || !image_bias_of(binary->image, RUNTIME_ADDRESS(mapping->range.start),
				      mapping->range.end - mapping->range.start,
				      FILE_OFFSET(mapping->record.offset), &bias))
		return NULL;
	TRY(name_symbol(frame->owner->points, binary->image, ELF_ADDRESS(pointer - bias),
			pointer < mapping->range.end, target));
	if (target->symbol)
		target->region = mapping->object->name;
	return NULL;
}

struct error *value_find_target(const struct value_frame *frame, uint64_t pointer,
				struct value_pointers *pointers, struct value_target *target)
{
	struct viewpoint from = frame->owner->from;

	*target = (struct value_target){ "NULL" };
	if (pointer) {
		const struct mapping *mapping =
			space_place(from.space, RUNTIME_ADDRESS(pointer), from.moment).mapping;

		target->region = region_name(pointers, frame, mapping, pointer);
		TRY(try_code_below(frame, mapping, pointer, target));
		TRY(try_own_binary(frame, pointer, target));
	}
	target->region = interner_text(&pointers->names, target->region, strlen(target->region));
	TRY_ALLOC(target->region);
	return NULL;
}

void value_pointers_free(struct value_pointers *pointers)
{
	interner_free(&pointers->names);
	map_free(&pointers->programs);
}
