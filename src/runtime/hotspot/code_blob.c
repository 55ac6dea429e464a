#include "runtime/hotspot/code_blob.h"

enum {
	FREE_SEGMENT = 0xff,
	MAX_HOPS = 1 << 15,
	MAX_SHIFT = 16,
	MAX_FRAME_SIZE = 1 << 24,
	MAX_OWNERS = 4 /* of one return address that are remembered */
};

static bool add_heap(struct runtime_memory *memory, struct hotspot_layout *layout, uint64_t address)
{
	const struct vm_structs *vm = &layout->vm;
	struct code_heap heap = { memory_u64(memory, address + vm->heap.memory + vm->heap.low),
				  memory_u64(memory, address + vm->heap.memory + vm->heap.high),
				  memory_u64(memory, address + vm->heap.map + vm->heap.low),
				  memory_u32(memory, address + vm->heap.shift) };

	if (layout->heap_count == HOTSPOT_MAX_HEAPS || heap.start >= heap.end || heap.shift > MAX_SHIFT)
		return false;
	layout->heaps[layout->heap_count++] = heap;
	return true;
}

bool hotspot_find_heaps(struct runtime_memory *memory, struct hotspot_layout *layout)
{
	const struct vm_structs *vm = &layout->vm;

	if (layout->version == 8)
		return add_heap(memory, layout, memory_u64(memory, vm->statics.code_heap));

	uint64_t array = memory_u64(memory, vm->statics.code_heaps);
	uint64_t items = memory_u64(memory, array + vm->array.items);

	for (uint64_t i = 0; i < memory_u32(memory, array + vm->array.length); i++)
		if (!add_heap(memory, layout, memory_u64(memory, items + i * WORD)))
			return false;
	return layout->heap_count;
}

static const struct code_heap *heap_at(const struct hotspot_layout *layout, uint64_t address)
{
	for (const struct code_heap *heap = layout->heaps; heap < layout->heaps + layout->heap_count; heap++)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

bool hotspot_is_generated(const struct hotspot_layout *layout, uint64_t address)
{
	return heap_at(layout, address);
}

static uint64_t used_flag_of(const struct vm_structs *vm, uint64_t blob)
{
	return blob - vm->heap.block_size + vm->heap.is_used;
}

/* Some versions keep a place in a blob as a pointer, and others as an offset from its header. */
static uint64_t read_place(struct runtime_memory *memory, uint64_t blob, uint64_t pointer, uint64_t offset)
{
	return pointer != ABSENT ? memory_u64(memory, blob + pointer)
				 : blob + memory_i32(memory, blob + offset);
}

static bool read_header(struct runtime_walk *walk, uint64_t address, struct code_blob *blob)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	struct runtime_memory *memory = &walk->memory;
	int32_t words = memory_i32(memory, address + vm->blob.frame_size);

	*blob = (struct code_blob){ address,
				    read_place(memory, address, vm->blob.code_begin, vm->blob.code_offset),
				    read_place(memory, address, vm->blob.code_end, vm->blob.data_offset),
				    words > 0 ? (uint64_t)words * WORD : 0,
				    memory_u64(memory, address + vm->blob.name) };
	if (memory_u16(memory, address + vm->blob.header_size) == vm->nmethod.size) {
		blob->method = memory_u64(memory, address + vm->nmethod.method);
		blob->compile_id = memory_i32(memory, address + vm->nmethod.compile_id);
		blob->original_pc_slot = memory_i32(memory, address + vm->nmethod.original_pc);
		blob->deopt_handlers[0] =
			read_place(memory, address, vm->nmethod.deopt_begin, vm->nmethod.deopt_offset);
		blob->deopt_handlers[1] = read_place(memory, address, vm->nmethod.handle_deopt_begin,
						     vm->nmethod.handle_deopt_offset);
		if (!blob->method)
			return false;
	}
	return memory_u8(memory, used_flag_of(vm, address)) && blob->frame_size <= MAX_FRAME_SIZE;
}

/* A heap has a byte for each of its segments, which says how far to go back towards the block's first. */
bool code_blob_find(struct runtime_walk *walk, uint64_t address, struct code_blob *blob)
{
	const struct hotspot_layout *layout = walk->layout;
	const struct code_heap *heap = heap_at(layout, address);

	if (!heap)
		return false;

	uint64_t segment = (address - heap->start) >> heap->shift;
	uint8_t back;

	for (int hops = 0; (back = memory_u8(&walk->memory, heap->map + segment)); segment -= back)
		if (back == FREE_SEGMENT || back > segment || ++hops == MAX_HOPS)
			return false;
	return read_header(walk, heap->start + (segment << heap->shift) + layout->vm.heap.block_size, blob) &&
	       !walk->memory.failed && address >= blob->start && address < blob->end;
}

/* A freed nmethod keeps its header, also while another takes the place of its code. */
bool code_blob_find_return(struct runtime_walk *walk, uint64_t address, struct code_blob *blob)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	uint64_t key[] = { FACT_RETURN, address, 0 };
	const struct code_blob *known;

	for (; key[2] < MAX_OWNERS && (known = walk_recall(walk, key, sizeof(key))); key[2]++) {
		if (memory_u8(&walk->memory, used_flag_of(vm, known->address)) &&
		    memory_i32(&walk->memory, known->address + vm->nmethod.compile_id) == known->compile_id &&
		    memory_u64(&walk->memory, known->address + vm->nmethod.method) == known->method) {
			*blob = *known;
			return true;
		}
	}
	if (!code_blob_find(walk, address, blob))
		return false;
	if (blob->method && key[2] < MAX_OWNERS)
		walk_remember(walk, key, sizeof(key), blob, sizeof(*blob));
	return true;
}

bool code_blob_is_named(struct runtime_walk *walk, const struct code_blob *blob, const char *prefix)
{
	return !blob->method && blob->name &&
	       hotspot_text_starts(&walk->memory, blob->name, prefix, strlen(prefix));
}

bool code_blob_is_unchanged(struct runtime_walk *walk, const struct code_blob *blob)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	uint8_t header[MEMORY_BLOCK_SIZE];
	uint64_t start = used_flag_of(vm, blob->address);
	uint64_t id_at = blob->address + vm->nmethod.compile_id - start;
	uint64_t method_at = blob->address + vm->nmethod.method - start;
	uint64_t last = max_u64(id_at, method_at);

	return last <= sizeof(header) - WORD &&
	       memory_read_uncached(&walk->memory, start, header, last + WORD) && header[0] &&
	       !memcmp(header + id_at, &blob->compile_id, sizeof(blob->compile_id)) &&
	       !memcmp(header + method_at, &blob->method, sizeof(blob->method));
}
