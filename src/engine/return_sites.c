#include "engine/return_sites.h"

#include "arch/direct_call.h"
#include "base/sort.h"
#include "image/code.h"

static struct error *index_calls(struct binary *binary, struct elf_address within)
{
	struct image_section code = image_code_around(binary->image, within);
	enum arch arch = image_arch(binary->image);
	size_t size = direct_call_size(arch);
	uint64_t target;

	binary->has_indexed_calls = true;
	for (size_t at = 0; at + size <= code.size; at += arch == ARCH_AARCH64 ? size : 1)
		if (direct_call_read(arch, code.bytes + at, code.address.value + at, &target) &&
		    target - code.address.value < code.size)
			TRY_ALLOC(
				vector_push(&binary->calls_by_target,
					    (struct indexed_call){ target, code.address.value + at + size }));
	TRY_ALLOC(vector_sort_by_key(&binary->calls_by_target));
	return NULL;
}

struct error *binary_calls_to(struct binary *binary, struct elf_address function,
			      const struct indexed_call **calls, size_t *count)
{
	TRY(binary->has_indexed_calls ? NULL : index_calls(binary, function));

	size_t first = vector_count_up_to(&binary->calls_by_target, function.value - 1);
	size_t end = vector_count_up_to(&binary->calls_by_target, function.value);

	*count = end > first ? end - first : 0;
	*calls = *count ? &binary->calls_by_target.items[first] : NULL;
	return NULL;
}

struct error *return_sites_find(struct worker *worker, const struct viewpoint *from,
				struct runtime_address address, struct return_sites *sites)
{
	uint32_t frame = worker_place(worker, from, address, false), function;
	CLEANUP(binary_release) struct binary *binary = NULL;
	struct elf_address start;

	sites->count = 0;
	TRY(function_of_frame(worker, frame, &function));
	if (function == NO_ID)
		return NULL;

	struct function_range range = function_range(worker, function);

	if (range.start == range.end)
		return NULL;
	TRY(binaries_acquire(worker->binaries, range.object, &binary));
	if (!image_address_of(binary->image, FILE_OFFSET(range.start), &start))
		return NULL;

	const struct indexed_call *calls;
	size_t count;

	TRY(binary_calls_to(binary, start, &calls, &count));

	uint64_t bias = address.value - (worker_frame_key(worker, frame)->offset - range.start) - start.value;

	for (size_t i = 0; i < count && count <= RETURN_SITES_MAX; i++)
		sites->addresses[sites->count++] = RUNTIME_ADDRESS(calls[i].return_address + bias);
	return NULL;
}
