#include "runtime/v8/code.h"

#include "runtime/v8/heap.h"
#include "runtime/v8/survey.h"

enum {
	CODE_ALIGNMENT = 32, /* or a multiple */
	CACHE_STRIDE =
		4096, /* code that is found again by looking back in the cache has an entry this often */
	HEAP_PAGE_SIZE = 256 << 10,
	HEAP_PAGE_WORDS = 12, /* of a page's header, or of what its second word points to: one is the heap */
	INSTRUCTIONS_CODE = 8
};

static bool holds(const struct v8_code *code, uint64_t address)
{
	return address - code->start < code->size;
}

static const struct v8_code *find_cached(struct v8_walk *v8, uint64_t address)
{
	for (uint64_t at = address & -(uint64_t)CODE_ALIGNMENT;; at -= CODE_ALIGNMENT) {
		const struct v8_code *code = v8_cache_find(v8, at);

		if (code && holds(code, address)) {
			struct v8_cache_entry entry = *v8_cache_entry(v8, at);

			entry.key = address & -(uint64_t)CODE_ALIGNMENT;
			*v8_cache_entry(v8, entry.key) = entry;
			return code;
		}
		if (code || at % CACHE_STRIDE == 0)
			return NULL;
	}
}

static void add_to_cache(struct v8_walk *v8, uint64_t address, const struct v8_code *code)
{
	v8_cache_add(v8, address & -(uint64_t)CODE_ALIGNMENT, code);
	v8_cache_add(v8, max_u64(code->start & -(uint64_t)CODE_ALIGNMENT, address & -(uint64_t)CACHE_STRIDE),
		     code);
}

static bool names_heap(struct v8_walk *v8, const uint64_t *words)
{
	for (size_t i = 0; i < HEAP_PAGE_WORDS; i++)
		if (words[i] - v8->isolate < v8->survey->collections && words[i] != v8->isolate)
			return true;
	return false;
}

static bool is_heap_page(struct v8_walk *v8, uint64_t page)
{
	uint64_t words[HEAP_PAGE_WORDS];

	return memory_peek_uncached(v8->memory, page, words, sizeof(words)) &&
	       (names_heap(v8, words) ||
		(words[1] % 8 == 0 && memory_peek_uncached(v8->memory, words[1], words, sizeof(words)) &&
		 names_heap(v8, words)));
}

static bool read_header(struct v8_walk *v8, uint64_t start, struct v8_code *code)
{
	const struct v8_version *version = v8->version;
	uint64_t header = start - v8->layout->code_header + 1, object = header;

	if (v8_type(v8, header) != v8->layout->types.instructions)
		return false;
	if (version->code_start) {
		object = v8_peek(v8, header - 1 + INSTRUCTIONS_CODE);
		if (!v8_is_object(object) || v8_peek(v8, object - 1 + version->code_start) != start)
			return false;
	}

	uint32_t number = v8_code_kind_number(v8, object), baseline = v8->layout->baseline_kind;

	*code = (struct v8_code){ start, v8_field_u32(v8, object, version->code_size), CODE_STUB, object };
	if (number >= baseline)
		code->kind = number == baseline ? CODE_BASELINE : CODE_OPTIMIZED;
	else if (number == version->regexp_kind)
		code->kind = CODE_REGEXP;
	else if (number + 1 == version->regexp_kind) /* Only the interpreter's builtin is ever copied. */
		code->kind = CODE_INTERPRETER;
	return true;
}

/* Code lies right after its header, and holds no other header, not even a dead one. */
static bool find_on_heap(struct v8_walk *v8, uint64_t address, uint64_t page, struct v8_code *code)
{
	for (uint64_t start = address & -(uint64_t)CODE_ALIGNMENT; start > page; start -= CODE_ALIGNMENT)
		if (read_header(v8, start, code))
			return holds(code, address);
	return false;
}

bool v8_find_code(struct v8_walk *v8, uint64_t address, const struct v8_clues *clues, struct v8_code *code)
{
	uint64_t page = address & -(uint64_t)HEAP_PAGE_SIZE;

	if (v8_is_native(v8, address) || address < WALK_MAX_CODE_SIZE || address >> 56)
		return false;

	const struct v8_code *known = find_cached(v8, address);

	if (!known && v8_is_builtin(v8, address)) {
		known = v8_builtin_at(v8, address);
		if (!known)
			return false;
		add_to_cache(v8, address, known);
	}
	if (known) {
		*code = *known;
		return true;
	}
	if (is_heap_page(v8, page))
		return find_on_heap(v8, address, page, code);
	if (!clues || v8_find_wasm(v8, address, clues, code))
		return clues;
	while (address - page < WALK_MAX_CODE_SIZE && page)
		if (is_heap_page(v8, page -= HEAP_PAGE_SIZE))
			return find_on_heap(v8, address, page, code);
	return false;
}

const struct v8_code *v8_keep_code(struct v8_walk *v8, const struct v8_key *key, struct v8_code code,
				   struct buffer *name, struct sonde_jit_code lines)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };

	code.size = min_u64(code.size, WALK_MAX_CODE_SIZE);
	if (name->failed || !memory_append(v8->memory, code.start, code.size, &bytes) ||
	    (code.object && !v8_is_unmoved(v8)))
		return v8_fail(v8);
	lines.name = buffer_text(name);
	lines.address = code.start;
	lines.bytes = bytes.bytes;
	lines.code_size = code.size;
	code.object = 0;
	code.described = walk_keep_code(v8->walk, &lines);
	return code.described ? walk_remember(v8->walk, key, sizeof(*key), &code, sizeof(code)) : v8_fail(v8);
}

const struct v8_code *v8_keep_named_code(struct v8_walk *v8, const struct v8_code *code, struct buffer *name)
{
	struct v8_key key = { FACT_CODE,
			      { v8->thread->identity, code->start, code->size,
				name->bytes ? hash_bytes(name->bytes, name->size) : 0 } };

	return v8_recall(v8, &key) ?: v8_keep_code(v8, &key, *code, name, (struct sonde_jit_code){ 0 });
}

/* The few stubs on the heap are wrappers between JavaScript and WebAssembly. */
static const struct v8_code *describe_stub(struct v8_walk *v8, const struct v8_code *code)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	buffer_string(&name,
		      code->kind == CODE_STUB ? "Stub:wasm-wrapper" : "Builtin:InterpreterEntryTrampoline");
	return v8_keep_named_code(v8, code, &name);
}

bool v8_describe_code(struct v8_walk *v8, uint64_t address, const struct v8_clues *clues,
		      struct v8_code *code)
{
	const struct v8_code *known;

	if (code->described)
		return true;
	v8->has_unchecked_reads = true;
	if (code->kind == CODE_BASELINE)
		known = v8_describe_baseline(v8, code, clues);
	else if (code->kind == CODE_OPTIMIZED)
		known = v8_describe_optimized(v8, code);
	else if (code->kind == CODE_REGEXP)
		known = v8_describe_regexp(v8, code, clues);
	else if (code->kind == CODE_WASM)
		known = v8_describe_wasm(v8, code);
	else
		known = describe_stub(v8, code);
	if (!known || v8->memory->failed)
		return v8_fail(v8);
	add_to_cache(v8, address, known);
	*code = *known;
	return true;
}
