#include "engine/direct_calls.h"

#include "arch/direct_call.h"
#include "base/hash.h"
#include "base/sort.h"
#include "engine/unwinding.h"
#include "image/code.h"
#include "image/names.h"
#include "unwind/cfi_entry.h"

enum {
	MAX_FUNCTION_SIZE = 1 << 20
};

struct function_range function_range(const struct worker *worker, uint32_t function)
{
	return *(const struct function_range *)interner_get(&worker->calls.functions, function).bytes;
}

static struct error *intern(struct worker *worker, struct function_range range, uint32_t *function)
{
	*function = interner_add(&worker->calls.functions, &range, sizeof(range));
	TRY_ALLOC(*function != NO_ID);
	return NULL;
}

/*
 * The unwind tables come first, since they need no sorting, and stripped code has them too. They never
 * change, so the binary is released for the search.
 */
static struct error *find_in_binary(struct worker *worker, const struct object *object,
				    struct binary **binary, uint64_t offset, uint32_t *function)
{
	const struct cfi_table *table = NULL;
	const struct image_symbol *symbol;
	struct elf_address at;
	struct cfi_entry entry;

	*function = NO_ID;
	if (!image_address_of((*binary)->image, FILE_OFFSET(offset), &at))
		return NULL;
	if (object->identity.kind == IMAGE_FILE && !image_is_stub((*binary)->image, at))
		TRY(unwinding_table(*binary, CFI_EH_FRAME, &table));
	binary_release(binary);
	if (!cfi_table_find(table, at, &entry)) {
		TRY(binaries_acquire(worker->binaries, object, binary));
		TRY(image_find_symbol((*binary)->image, at, &symbol));
		if (!symbol)
			return NULL;
		entry.start = symbol->start;
		entry.size = symbol->end - symbol->start;
	}

	uint64_t start = offset - (at.value - entry.start);

	return intern(worker, (struct function_range){ object, NULL, start, start + entry.size }, function);
}

static bool is_in_binary(const struct frame_key *key)
{
	return key->object && !key->jit && key->executable && key->object->kind == OBJECT_BINARY;
}

static struct error *find_function(struct worker *worker, const struct frame_key *key, uint32_t *function)
{
	CLEANUP(binary_release) struct binary *binary = NULL;

	*function = NO_ID;
	if (key->jit || (key->object && key->object->kind == OBJECT_KERNEL_SYMBOL))
		return intern(worker, (struct function_range){ key->object, key->jit }, function);
	if (!is_in_binary(key))
		return NULL;
	TRY(binaries_acquire(worker->binaries, key->object, &binary));
	return find_in_binary(worker, key->object, &binary, key->offset - key->is_return, function);
}

struct error *function_of_frame(struct worker *worker, uint32_t frame, uint32_t *function)
{
	u32_vector *known = &worker->calls.function_of_frame;

	TRY_ALLOC(frame != NO_ID && (frame < known->count || vector_resize(known, frame + 1)));
	if (!known->items[frame]) {
		TRY(find_function(worker, worker_frame_key(worker, frame), function));
		known->items[frame] = *function + 2;
	}
	*function = known->items[frame] - 2;
	return NULL;
}

struct error *function_called_from(struct worker *worker, uint32_t frame, uint32_t *function)
{
	const struct frame_key *key = worker_frame_key(worker, frame);
	CLEANUP(binary_release) struct binary *binary = NULL;
	uint8_t code[DIRECT_CALL_MAX_SIZE];
	struct elf_address call, check;
	uint64_t target;

	*function = NO_ID;
	if (!key->is_return || !is_in_binary(key))
		return NULL;
	TRY(binaries_acquire(worker->binaries, key->object, &binary));

	enum arch arch = image_arch(binary->image);
	size_t size = direct_call_size(arch);

	if (!size || !image_address_of(binary->image, FILE_OFFSET(key->offset - size), &call) ||
	    image_read_code(binary->image, call, code, size) != size ||
	    !direct_call_read(arch, code, call.value, &target))
		return NULL;

	uint64_t offset = key->offset - size + (target - call.value);

	if (!image_address_of(binary->image, FILE_OFFSET(offset), &check) || check.value != target)
		return NULL;
	TRY(find_in_binary(worker, key->object, &binary, offset, function));
	if (*function != NO_ID && function_range(worker, *function).start != offset)
		*function = NO_ID;
	return NULL;
}

static uint64_t hash_name(const char *name)
{
	return hash_bytes(name, strcspn(name, "@"));
}

static struct error *index_symbol(void *context, const char *name, struct elf_address start)
{
	struct binary *binary = context;

	TRY_ALLOC(vector_push(&binary->symbols_by_hash,
			      (struct hashed_symbol){ hash_name(name), start.value }));
	return NULL;
}

struct error *binary_find_function(struct binary *binary, const char *name, uint64_t *start)
{
	uint64_t hash = hash_name(name);

	if (!binary->symbols_by_hash.count) {
		TRY(image_visit_symbols(binary->image, index_symbol, binary));
		TRY_ALLOC(vector_sort_by_key(&binary->symbols_by_hash));
	}

	const struct hashed_symbol *symbols = binary->symbols_by_hash.items;
	size_t end = vector_count_up_to(&binary->symbols_by_hash, hash);

	*start = end && symbols[end - 1].hash == hash ? symbols[end - 1].start : 0;
	for (; *start && end && symbols[end - 1].hash == hash; end--)
		*start = symbols[end - 1].start == *start ? *start : 0;
	return NULL;
}

struct error *function_named(struct worker *worker, uint32_t neighbour, const char *name, uint32_t *function)
{
	struct function_range near = function_range(worker, neighbour);
	CLEANUP(binary_release) struct binary *binary = NULL;
	struct elf_address at;
	uint64_t start;

	*function = NO_ID;
	TRY(binaries_acquire(worker->binaries, near.object, &binary));
	TRY(binary_find_function(binary, name, &start));
	if (!start || !image_address_of(binary->image, FILE_OFFSET(near.start), &at))
		return NULL;

	/* Code lies in the file as it does in memory, within one segment. */
	uint64_t offset = near.start + (start - at.value);

	if (!image_address_of(binary->image, FILE_OFFSET(offset), &at) || at.value != start)
		return NULL;
	return find_in_binary(worker, near.object, &binary, offset, function);
}

struct error *function_stub_name(struct worker *worker, uint32_t function, const char **name)
{
	struct function_range range =
		function == NO_ID ? (struct function_range){ 0 } : function_range(worker, function);
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct image_symbol *symbol = NULL;
	struct elf_address at;

	*name = NULL;
	if (range.start == range.end)
		return NULL;
	TRY(binaries_acquire(worker->binaries, range.object, &binary));
	if (image_address_of(binary->image, FILE_OFFSET(range.start), &at) &&
	    image_is_stub(binary->image, at))
		TRY(image_find_symbol(binary->image, at, &symbol));
	*name = symbol ? symbol->name : NULL;
	return NULL;
}

static struct error *scan(struct worker *worker, struct function_range caller, struct function_range callee,
			  struct direct_calls *sites)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	size_t size = min_u64(caller.end - caller.start, MAX_FUNCTION_SIZE);
	uint8_t *code = (uint8_t *)buffer_reserve(&worker->calls.code, size + 1);
	struct elf_address start, target;

	TRY_ALLOC(code);
	TRY(binaries_acquire(worker->binaries, caller.object, &binary));
	if (!image_address_of(binary->image, FILE_OFFSET(caller.start), &start) ||
	    !image_address_of(binary->image, FILE_OFFSET(callee.start), &target))
		return NULL;
	size = image_read_code(binary->image, start, code, size);

	enum arch arch = image_arch(binary->image);

	binary_release(&binary);
	for (size_t at = 0; sites->count < 2 && (at = direct_call_find(arch, code, size, start.value,
								       target.value, at)) < size;) {
		at += direct_call_size(arch);
		if (!sites->count++)
			sites->return_offset = caller.start + at;
	}
	return NULL;
}

struct error *direct_calls_find(struct worker *worker, uint32_t caller, uint32_t callee,
				struct direct_calls *sites)
{
	const uint32_t key[] = { caller, callee };

	*sites = (struct direct_calls){ 0 };
	if (caller == NO_ID || callee == NO_ID)
		return NULL;

	struct function_range from = function_range(worker, caller), to = function_range(worker, callee);
	struct direct_calls *known = map_get(&worker->calls.sites, &key);

	if (from.object != to.object || from.start == from.end)
		return NULL;
	if (!known) {
		TRY(scan(worker, from, to, sites));
		TRY_ALLOC(known = map_put(&worker->calls.sites, &key));
		*known = *sites;
	}
	*sites = *known;
	return NULL;
}

void direct_call_cache_free(struct direct_call_cache *cache)
{
	interner_free(&cache->functions);
	vector_free(&cache->function_of_frame);
	map_free(&cache->sites);
	buffer_free(&cache->code);
}
