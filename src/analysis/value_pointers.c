#include "analysis/value_pointers.h"

#include "base/text.h"
#include "image/names.h"

enum {
	/* A stack grows without the kernel's saying so, and a thread's is just anonymous memory. */
	NEAR_STACK_POINTER = 256 << 10
};

static struct error *name_symbol(struct value_sites *sites, struct image *image, struct elf_address address,
				 bool may_be_code, struct value_target *target)
{
	const struct image_symbol *symbol;

	TRY(image_find_variable(image, address, &symbol));
	if (!symbol && may_be_code)
		TRY(image_find_symbol(image, address, &symbol));
	if (!symbol)
		return NULL;
	target->symbol = value_shown_name(sites, symbol->name);
	target->offset = address.value - symbol->start;
	TRY_ALLOC(target->symbol);
	return NULL;
}

static bool is_on_stack(const struct value_frame *frame, const struct mapping *mapping, uint64_t pointer)
{
	const struct machine *machine = frame->state.machine;
	uint64_t top = machine->stack_start;

	if (!top || pointer < top)
		return false;
	return mapping ? mapping->range.start <= top : pointer - top < NEAR_STACK_POINTER;
}

static const char *region_name(const struct value_frame *frame, const struct mapping *mapping,
			       uint64_t pointer)
{
	if (is_on_stack(frame, mapping, pointer))
		return "[stack]";
	if (!mapping)
		return "[unknown]";
	return text_starts_with(mapping->record.path, "//anon") ? "[anon]" : mapping->object->name;
}

/* A recording need not have the mappings of data, and .bss never has one of its file. */
static struct error *try_own_binary(const struct value_frame *frame, uint64_t pointer,
				    struct value_target *target)
{
	if (target->symbol || !frame->site->binary)
		return NULL;
	TRY(name_symbol(frame->owner->sites, frame->site->binary->image,
			ELF_ADDRESS(pointer - frame->state.bias), false, target));
	if (target->symbol)
		target->region = frame->site->object->name;
	return NULL;
}

static struct error *try_mapped_binary(const struct value_frame *frame, const struct mapping *mapping,
				       uint64_t pointer, struct value_target *target)
{
	struct binary *binary;
	struct elf_address address;

	TRY(value_binary_of(frame->owner->sites, mapping->object, &binary));
	if (!binary ||
	    !image_address_of(binary->image, FILE_OFFSET(mapping_offset(mapping, RUNTIME_ADDRESS(pointer))),
			      &address))
		return NULL;
	return name_symbol(frame->owner->sites, binary->image, address, mapping->record.executable, target);
}

struct error *value_find_target(const struct value_frame *frame, uint64_t pointer, struct interner *names,
				struct value_target *target)
{
	struct viewpoint from = frame->owner->from;

	*target = (struct value_target){ "NULL" };
	if (pointer) {
		const struct mapping *mapping =
			space_place(from.space, RUNTIME_ADDRESS(pointer), from.moment).mapping;

		target->region = region_name(frame, mapping, pointer);
		if (mapping)
			TRY(try_mapped_binary(frame, mapping, pointer, target));
		TRY(try_own_binary(frame, pointer, target));
	}
	target->region = interner_text(names, target->region, strlen(target->region));
	TRY_ALLOC(target->region);
	return NULL;
}
