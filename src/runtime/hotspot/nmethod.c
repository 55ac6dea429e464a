/*
 * Turns a compiled method's debug information into lines and inlined calls. A PcDesc leads from an address to
 * a scope, which has a method, a bytecode index, and the scope into which it was inlined.
 */
#include "arch/aarch64_word.h"
#include "arch/x86_instruction.h"
#include "runtime/hotspot/method.h"

enum {
	MAX_TABLE_SIZE = 16 << 20,
	MAX_INLINE_DEPTH = 512,
	MAX_STEPS = 1 << 22,
	MAX_LOOP_TAIL = 64, /* bytes */
	RECENT_SCOPES = 256
};

struct table {
	uint64_t start, end;
};

/* Numbered as the calls are, with 0 for the compiled method itself. As a link, 0 means none. */
struct call_link {
	uint32_t first_callee, next_of_caller;
};

struct decoder {
	struct runtime_walk *walk;
	uint64_t epoch;
	const uint8_t *code;
	struct cursor metadata, scopes, pcs;
	VECTOR(const struct java_method *) methods; /* by their index in the metadata */
	VECTOR(struct sonde_jit_line) lines;
	VECTOR(struct sonde_jit_inlined_call) calls;
	VECTOR(struct call_link) links;
	struct sonde_jit_line recent[RECENT_SCOPES]; /* `offset` is that of the scope */
	uint32_t steps;
	bool failed;
};

static void find_tables(struct runtime_walk *walk, const struct code_blob *blob, struct table *metadata,
			struct table *scopes, struct table *pcs)
{
	const struct hotspot_layout *layout = walk->layout;
	const struct vm_structs *vm = &layout->vm;
	struct runtime_memory *memory = &walk->memory;
	uint64_t header = blob->address;

	if (layout->version < 23) {
		metadata->start = header + memory_u32(memory, header + vm->nmethod.metadata);
		metadata->end = scopes->start =
			layout->version == 8 ? header + memory_u32(memory, header + vm->nmethod.scopes_offset)
					     : memory_u64(memory, header + vm->nmethod.scopes_begin);
		scopes->end = pcs->start = header + memory_u32(memory, header + vm->nmethod.pcs);
		pcs->end = header + memory_u32(memory, header + vm->nmethod.dependencies);
		return;
	}

	uint64_t immutable = memory_u64(memory, header + vm->nmethod.immutable);

	pcs->start = immutable + memory_u32(memory, header + vm->nmethod.pcs);
	pcs->end = scopes->start = immutable + memory_u32(memory, header + vm->nmethod.scopes_offset);
	scopes->end = immutable + memory_u32(memory, header + vm->nmethod.immutable_size);
	if (layout->version < 25) {
		metadata->start = blob->end + memory_u16(memory, header + vm->nmethod.metadata);
		metadata->end = header + memory_u32(memory, header + vm->blob.size);
		return;
	}

	uint64_t mutable = memory_u64(memory, header + vm->blob.mutable_data);

	metadata->start = mutable + memory_u32(memory, header + vm->blob.relocation_size);
	metadata->end = mutable + memory_u32(memory, header + vm->blob.mutable_size);
}

/* Copies the code and its three tables. */
static bool copy_parts(struct decoder *decoder, const struct code_blob *blob)
{
	struct runtime_walk *walk = decoder->walk;
	struct buffer *copy = &walk->scratch[1];
	struct table parts[4] = { { blob->start, blob->end } };
	uint64_t sizes[ARRAY_SIZE(parts)];

	find_tables(walk, blob, &parts[1], &parts[2], &parts[3]);
	copy->size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		sizes[i] = parts[i].end - parts[i].start;
		if (sizes[i] > (i ? MAX_TABLE_SIZE : WALK_MAX_CODE_SIZE) ||
		    (sizes[i] && !memory_append(&walk->memory, parts[i].start, sizes[i], copy)))
			return false;
	}

	struct cursor all = cursor_over(copy->bytes, copy->size, false);

	decoder->code = cursor_bytes(&all, sizes[0]);
	decoder->metadata = cursor_split(&all, sizes[1]);
	decoder->scopes = cursor_split(&all, sizes[2]);
	decoder->pcs = all;
	return true;
}

static const struct java_method *method_at(struct decoder *decoder, uint64_t address)
{
	struct method_header header;

	return method_read_header(decoder->walk, address, &header)
		       ? method_find(decoder->walk, &header, decoder->epoch)
		       : NULL;
}

/* The metadata are numbered from 1. */
static const struct java_method *method_numbered(struct decoder *decoder, uint32_t number)
{
	if (!number || number > decoder->methods.count)
		return NULL;

	const struct java_method **method = &decoder->methods.items[number - 1];

	if (!*method)
		*method = method_at(decoder, load_u64(decoder->metadata.at + (number - 1ULL) * WORD, false));
	return *method;
}

/* The number of the call of `name` from `site`, which is added if it is new. */
static uint32_t find_call(struct decoder *decoder, struct sonde_jit_line site, const char *name)
{
	uint32_t first = decoder->links.items[site.call].first_callee;

	for (uint32_t number = first; number; number = decoder->links.items[number].next_of_caller) {
		const struct sonde_jit_inlined_call *call = &decoder->calls.items[number - 1];

		decoder->steps++;
		if (call->name == name && call->line == site.line)
			return number;
	}
	if (!vector_push(&decoder->calls,
			 (struct sonde_jit_inlined_call){ name, site.file, site.line, site.call }) ||
	    !vector_push(&decoder->links, (struct call_link){ .next_of_caller = first })) {
		decoder->failed = true;
		return 0;
	}
	return decoder->links.items[site.call].first_callee = decoder->calls.count;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static struct sonde_jit_line source_of(struct decoder *decoder, uint32_t scope, unsigned depth)
{
	struct sonde_jit_line *recent = &decoder->recent[scope % RECENT_SCOPES];
	const struct hotspot_layout *layout = decoder->walk->layout;
	struct cursor cursor = decoder->scopes;

	if (recent->offset == scope)
		return *recent;
	cursor_bytes(&cursor, scope);

	uint32_t outer = cursor_unsigned5(&cursor, layout);
	const struct java_method *method = method_numbered(decoder, cursor_unsigned5(&cursor, layout));
	uint32_t index = cursor_unsigned5(&cursor, layout); /* 0 is the entry, and 1 the first bytecode */

	decoder->failed |=
		!method || cursor.overrun || depth == MAX_INLINE_DEPTH || decoder->steps > MAX_STEPS;
	if (decoder->failed || !method)
		return (struct sonde_jit_line){ 0 };
	decoder->steps += 1 + method->line_count / 16;

	uint32_t call =
		outer ? find_call(decoder, source_of(decoder, outer, depth + 1), method->function->symbol)
		      : 0;

	*recent = (struct sonde_jit_line){ .offset = scope,
					   .line = method_line_at(method, index ? index - 1 : 0),
					   .call = call,
					   .file = method->function->file };
	return *recent;
}

/*
 * HotSpot labels the end of a run of code, not its start: that of a call is its return address. So `source`
 * goes to the code from `*start` up to `end`.
 */
static void add_run(struct decoder *decoder, uint32_t *start, uint32_t end, struct sonde_jit_line source)
{
	const struct sonde_jit_line *last = decoder->lines.count ? vector_last(&decoder->lines) : NULL;

	if (end <= *start)
		return;
	source.offset = *start;
	*start = end;
	if (!last || last->line != source.line || last->call != source.call)
		decoder->failed |= !vector_push(&decoder->lines, source);
}

/* Returns the offset after a jump backwards that comes soon after `start` and before `end`, or else 0. */
static uint32_t end_of_loop(struct decoder *decoder, uint32_t start, uint32_t end)
{
	const uint8_t *code = decoder->code;

	for (uint32_t at = start, size; at < end && at - start < MAX_LOOP_TAIL; at += size) {
		int64_t distance;

		if (decoder->walk->arch == ARCH_X86_64) {
			struct x86_instruction next = x86_instruction_read(code + at, end - at, true);
			bool jumps =
				next.map == X86_MAP_PLAIN
					? next.opcode >> 4 == 7 || next.opcode == 0xe9 || next.opcode == 0xeb
					: next.map == X86_MAP_0F && next.opcode >> 4 == 8;

			size = next.size;
			distance = jumps ? next.immediate + (int64_t)size : 0;
		} else {
			uint32_t word = end - at < 4 ? 0 : load_u32(code + at, false);

			size = word ? 4 : 0;
			distance =
				word >> 26 == 5 ? 4 * signed_field(word, 0, 26) : conditional_distance(word);
		}
		if (!size)
			break;
		if (at + distance >= 0 && at + distance < start)
			return at + size;
	}
	return 0;
}

/*
 * Where only calls and safepoints have labels, the rest of a loop after its last one would go to whatever
 * follows the loop.
 */
static void extend_run(struct decoder *decoder, uint32_t *start, uint32_t end)
{
	const struct hotspot_layout *layout = decoder->walk->layout;

	if (*start && !layout->has_exact_lines)
		*start = end_of_loop(decoder, *start, end) ?: *start;
}

static void add_lines(struct decoder *decoder, const struct java_method *method, uint32_t code_size)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)decoder->walk->layout)->vm;
	uint64_t last_field = max_u64(vm->pc_desc.offset, vm->pc_desc.scope);
	const uint8_t *description;
	uint32_t start = 0;

	decoder->failed |= saturating_add(last_field, sizeof(uint32_t)) > vm->pc_desc.size;
	while (!decoder->failed && (description = cursor_bytes(&decoder->pcs, vm->pc_desc.size))) {
		uint32_t end = load_u32(description + vm->pc_desc.offset, false);
		uint32_t scope = load_u32(description + vm->pc_desc.scope, false);

		if (!scope || !end || end > code_size)
			continue;
		/* The byte before `end` stays with its own label, since callers are looked up there. */
		extend_run(decoder, &start, end - 1);
		add_run(decoder, &start, end, source_of(decoder, scope, 0));
	}
	extend_run(decoder, &start, code_size);
	if (start)
		add_run(decoder, &start, code_size,
			(struct sonde_jit_line){ .file = method->function->file });
}

static const struct runtime_code *decode(struct decoder *decoder, const struct code_blob *blob)
{
	struct runtime_walk *walk = decoder->walk;
	const struct java_method *method =
		copy_parts(decoder, blob) ? method_at(decoder, blob->method) : NULL;

	if (!method || !vector_resize(&decoder->methods, decoder->metadata.left / WORD) ||
	    !vector_resize(&decoder->links, 1))
		return NULL;
	add_lines(decoder, method, blob->end - blob->start);
	if (decoder->failed || !code_blob_is_unchanged(walk, blob) || !hotspot_epoch_is_unchanged(walk))
		return NULL;
	return walk_keep_code(walk, &(struct sonde_jit_code){ .name = method->function->symbol,
							      .address = blob->start,
							      .bytes = decoder->code,
							      .code_size = blob->end - blob->start,
							      .lines = decoder->lines.items,
							      .line_count = decoder->lines.count,
							      .calls = decoder->calls.items,
							      .call_count = decoder->calls.count });
}

const struct runtime_code *nmethod_code(struct runtime_walk *walk, const struct code_blob *blob,
					uint64_t epoch)
{
	const uint64_t key[] = { FACT_NMETHOD, blob->start, blob->end, blob->method, blob->compile_id };
	const struct runtime_code *known = walk_recall_pointer(walk, key, sizeof(key));

	if (known)
		return known;

	struct decoder decoder = { walk, epoch };
	const struct runtime_code *code = decode(&decoder, blob);

	vector_free(&decoder.methods);
	vector_free(&decoder.lines);
	vector_free(&decoder.calls);
	vector_free(&decoder.links);
	return walk_remember_pointer(walk, key, sizeof(key), code);
}
