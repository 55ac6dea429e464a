#include "engine/kernel_names.h"

static const char *name_kernel_function(void *context, uint64_t *address)
{
	const struct kernel_view *view = context;
	const struct space *kernel = timeline_space(engine_timeline(view->engine), &(struct task_state){ 0 },
						    PERF_RECORD_MISC_KERNEL);
	const struct mapping *mapping = space_place(kernel, RUNTIME_ADDRESS(*address), view->moment).mapping;
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct image_symbol *symbol = NULL;
	struct elf_address at;

	if (!mapping || !mapping->object || mapping->object->kind != OBJECT_BINARY)
		return NULL;
	error_destroy(binaries_acquire(engine_binaries(view->engine), mapping->object, &binary));
	if (!binary || !image_address_of(binary->image, FILE_OFFSET(*address), &at))
		return NULL;
	error_destroy(image_find_symbol(binary->image, at, &symbol));
	if (!symbol)
		return NULL;
	*address -= at.value - symbol->start;
	return symbol->name;
}

struct kernel_namer kernel_namer_of(struct kernel_view *view)
{
	return (struct kernel_namer){ name_kernel_function, view };
}
