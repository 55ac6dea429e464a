/*
 * WebAssembly's code is not on the heap. A frame's instance leads to its NativeModule, which has a WasmCode
 * for each piece of code, and the module's bytes with the names. A module never reuses an address, and dies
 * only in a full collection.
 */
#include "base/search.h"
#include "runtime/v8/code.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/script.h"

enum {
	MAX_FIELDS = 40,
	FOREIGN_ADDRESS = 8,
	DESTRUCTOR_POINTER = 24, /* to a shared pointer to the NativeModule */
	CODE_MODULE = 0,
	CODE_START = 8,
	TIER_LIFTOFF = 1,

	/* A std::map by address, and after it a std::vector of the code that is not sorted in yet. */
	NODE_LEFT = 16,
	NODE_RIGHT = 24,
	NODE_KEY = 32,
	NODE_VALUE = 40,
	VECTOR_AFTER_ROOT = 32,
	MAX_TREE_DEPTH = 64,
	MAX_UNSORTED = 4096,

	MAX_SECTIONS = 256,
	MAX_NAMES_SIZE = 32 << 20,
	FUNCTION_NAMES = 1
};

struct wasm_name {
	uint32_t index, offset, size; /* the last two are in the module's bytes */
};

struct wasm_names {
	size_t count;
	const struct wasm_name *items;
};

static uint64_t field_of_type(struct v8_walk *v8, uint64_t object, int32_t type)
{
	for (size_t i = 1; i < MAX_FIELDS && v8_is_object(object); i++) {
		uint64_t field = v8_peek(v8, object - 1 + 8 * i);

		if (v8_type(v8, field) == type)
			return field;
	}
	return 0;
}

/* Newer versions run with an instance's trusted data, which points to the instance. */
static uint64_t module_of(struct v8_walk *v8, uint64_t instance)
{
	const struct v8_types *types = &v8->layout->types;
	int32_t type = v8_type(v8, instance);

	if (type == V8_NO_TYPE || type == types->function)
		return 0;
	if (type != types->wasm_instance)
		instance = field_of_type(v8, instance, types->wasm_instance);

	uint64_t script = field_of_type(v8, field_of_type(v8, instance, types->wasm_module), types->script);
	uint64_t foreign = v8_peek(v8, script - 1 + v8->layout->wasm_native_module);

	return v8_peek(v8, v8_peek(v8, v8_peek(v8, foreign - 1 + FOREIGN_ADDRESS) + DESTRUCTOR_POINTER));
}

static bool has_address(struct v8_walk *v8, uint64_t module, uint64_t object, uint64_t address,
			struct v8_code *code)
{
	*code = (struct v8_code){ v8_peek(v8, object + CODE_START),
				  v8_peek(v8, object + v8->version->wasm.size), CODE_WASM, object };
	return v8_peek(v8, object + CODE_MODULE) == module && address - code->start < code->size;
}

/* Other threads change both containers, so only the WasmCode that is found counts. */
static bool find_at(struct v8_walk *v8, uint64_t module, uint64_t root, uint64_t address,
		    struct v8_code *code)
{
	uint64_t node = v8_peek(v8, root), found = 0;
	uint64_t first = v8_peek(v8, root + VECTOR_AFTER_ROOT),
		 end = v8_peek(v8, root + VECTOR_AFTER_ROOT + 8);

	for (size_t depth = 0; node && depth < MAX_TREE_DEPTH; depth++) {
		bool has_begun = v8_peek(v8, node + NODE_KEY) <= address;

		found = has_begun ? v8_peek(v8, node + NODE_VALUE) : found;
		node = v8_peek(v8, node + (has_begun ? NODE_RIGHT : NODE_LEFT));
	}
	if (has_address(v8, module, found, address, code))
		return true;
	for (size_t i = 1; i <= min_u64((end - first) / 8, MAX_UNSORTED); i++)
		if (has_address(v8, module, v8_peek(v8, end - 8 * i), address, code))
			return true;
	return false;
}

/* Before the tree there may be a mutex of libc, which is larger on aarch64. */
static bool find_in(struct v8_walk *v8, uint64_t module, uint64_t address, struct v8_code *code)
{
	uint64_t root = module + v8->version->wasm.code_tree;

	if (!module || (!find_at(v8, module, root, address, code) &&
			(v8->walk->arch != ARCH_AARCH64 || !find_at(v8, module, root + 8, address, code))))
		return false;
	v8->thread->wasm_module = module;
	return true;
}

bool v8_find_wasm(struct v8_walk *v8, uint64_t address, const struct v8_clues *clues, struct v8_code *code)
{
	return find_in(v8, v8->thread->wasm_module, address, code) ||
	       find_in(v8, module_of(v8, clues->owner), address, code) ||
	       find_in(v8, module_of(v8, clues->wasm_register), address, code);
}

/* Sets `section` to what follows the name of the section "name". Returns its offset in the module. */
static uint64_t read_name_section(struct v8_walk *v8, uint64_t bytes, uint64_t size, struct buffer *section)
{
	uint64_t at = 8;

	for (size_t i = 0; i < MAX_SECTIONS && at < size && !v8->memory->failed; i++) {
		uint8_t head[16];
		struct cursor cursor = cursor_over(head, min_u64(sizeof(head), size - at), false);

		memory_read(v8->memory, bytes + at, head, cursor.left);

		uint8_t id = cursor_u8(&cursor);
		uint64_t length = (uint32_t)cursor_uleb128(&cursor);

		at += cursor.at - head;
		if (!id && cursor.left >= 5 && length >= 5 && !memcmp(cursor.at, "\4name", 5)) {
			if (length <= min_u64(MAX_NAMES_SIZE, size - at))
				memory_append(v8->memory, bytes + at + 5, length - 5, section);
			return at + 5;
		}
		at += length;
	}
	return 0;
}

/* The script's id is out of reach here, so the names count for one epoch. */
static const struct wasm_names *names_of(struct v8_walk *v8, uint64_t bytes, uint64_t size)
{
	struct v8_key key = { FACT_WASM_NAMES, { v8->thread->identity, v8->thread->epoch, bytes, size } };
	const struct wasm_names *known = v8_recall(v8, &key);
	CLEANUP(vector_cleanup) VECTOR(struct wasm_name) names = { 0 };
	CLEANUP(buffer_free) struct buffer section = { 0 };

	if (known)
		return known;

	uint64_t offset = read_name_section(v8, bytes, size, &section);
	struct cursor parts = cursor_over(section.bytes, section.size, false), list = { 0 };

	for (uint8_t id = 0; id != FUNCTION_NAMES && parts.left;) {
		id = cursor_u8(&parts);
		list = cursor_split(&parts, cursor_uleb128(&parts));
		list.left = id == FUNCTION_NAMES ? list.left : 0;
	}
	for (cursor_uleb128(&list); list.left;) {
		uint32_t index = cursor_uleb128(&list), length = cursor_uleb128(&list);
		const char *text = (const char *)cursor_bytes(&list, length);

		if (text && !vector_push(&names, (struct wasm_name){ index, offset + (text - section.bytes),
								     length }))
			return v8_fail(v8);
	}

	struct wasm_names kept = { names.count,
				   walk_keep(v8->walk, names.items, names.count * sizeof(*names.items)) };

	return kept.items ? v8_remember(v8, &key, &kept, sizeof(kept)) : NULL;
}

static void append_name(struct v8_walk *v8, uint64_t module, uint32_t index, struct buffer *name)
{
	uint64_t vector = memory_u64(v8->memory, module + v8->version->wasm.wire_bytes);
	uint64_t bytes = memory_u64(v8->memory, vector), size = memory_u64(v8->memory, vector + 8);
	const struct wasm_names *names = memory_u32(v8->memory, bytes) == load_u32("\0asm", false)
						 ? names_of(v8, bytes, size)
						 : v8_fail(v8);
	size_t at = names ? search_boundary(i, 0, names->count, names->items[i].index < index) : 0;

	if (names && at < names->count && names->items[at].index == index && names->items[at].size)
		memory_append(v8->memory, bytes + names->items[at].offset,
			      min_u64(names->items[at].size, 4ULL * V8_MAX_NAME), name);
	else
		buffer_printf(name, "wasm-function[%u]", index);
}

const struct v8_code *v8_describe_wasm(struct v8_walk *v8, const struct v8_code *code)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	uint32_t flags = memory_u8(v8->memory, code->object + v8->version->wasm.flags);
	uint32_t index = memory_u32(v8->memory, code->object + v8->version->wasm.index);
	uint32_t tier = flags >> v8->version->wasm.tier_shift & 3;

	if (flags % (1U << v8->version->wasm.tier_shift)) {
		buffer_string(&name,
			      tier || index != UINT32_MAX ? "Stub:wasm-wrapper" : "Stub:wasm-jump-table");
	} else {
		buffer_string(&name, "JS:");
		append_name(v8, memory_u64(v8->memory, code->object + CODE_MODULE), index, &name);
		buffer_printf(&name, "-%u-%s", index, tier == TIER_LIFTOFF ? "liftoff" : "turbofan");
	}
	/* The thread may have left the code meanwhile, and V8 frees code that it has replaced. */
	if (!memory_is_unchanged(v8->memory, code->object, CODE_START + 8))
		return NULL;
	return v8->memory->failed ? NULL : v8_keep_named_code(v8, code, &name);
}
