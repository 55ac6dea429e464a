#include "runtime/ruby/place.h"

enum {
	ENV_PARENT = -8,
	ENV_ENTRY = -16,
	SPECIAL_VARIABLES_ENTRY = 8,
	DEFINITION_TYPE_MASK = 0xf,
	DEFINED_BY_ISEQ = 0,
	ISEQ_EVAL = 6,
	MAX_NESTING = 1000
};

struct method {
	uint64_t definition, serial, owner; /* zeros outside any method */
};

struct place_key {
	uint64_t kind, serial, owner, iseq;
	uint64_t within; /* the instruction, or else the iseq's body: unlike the iseq, neither ever moves */
};

const struct runtime_function *ruby_function(struct runtime_walk *walk, struct runtime_function function)
{
	const uint64_t head[] = { FACT_FUNCTION, function.first_line };
	struct buffer *key = &walk->scratch[0];

	key->size = 0;
	buffer_append(key, head, sizeof(head));
	buffer_append(key, function.symbol, strlen(function.symbol));
	if (key->failed || walk->memory.failed)
		return NULL;

	return walk_intern_function(walk, key->bytes, key->size, function);
}

/* A block's method is in the outermost environment that it sees, behind $~ and $_ if the method uses them. */
static bool find_method(struct ruby_heap heap, const struct ruby_frame *frame, struct method *method)
{
	struct runtime_memory *memory = heap.memory;
	uint64_t env = frame->env, flags = frame->flags;

	for (size_t depth = 0; !(flags & ENV_IS_LOCAL); depth++) {
		env = memory_u64(memory, env + ENV_PARENT) & ~3ULL;
		flags = memory_u64(memory, env);
		if (!(flags & 1) || depth == MAX_NESTING)
			return false;
	}

	uint64_t entry = memory_u64(memory, env + ENV_ENTRY);

	if (ruby_type_of(heap, &entry) == TYPE_SPECIAL_VARIABLES)
		entry = memory_u64(memory, entry + SPECIAL_VARIABLES_ENTRY);
	if (ruby_type_of(heap, &entry) == TYPE_METHOD_ENTRY) {
		method->definition = memory_u64(memory, entry + ENTRY_DEFINITION);
		method->owner = memory_u64(memory, entry + ENTRY_OWNER);
		method->serial = memory_u64(memory, method->definition + DEFINITION_SERIAL);
	}
	return !memory->failed;
}

/* Returns the iseq that a method was defined by, or 0. */
static uint64_t iseq_of(struct ruby_heap heap, const struct method *method)
{
	if (!method->definition ||
	    (memory_u8(heap.memory, method->definition) & DEFINITION_TYPE_MASK) != DEFINED_BY_ISEQ)
		return 0;

	uint64_t iseq = memory_u64(heap.memory, method->definition + DEFINITION_ISEQ);

	return ruby_type_of(heap, &iseq) == TYPE_ISEQ ? iseq : 0;
}

/* Whether `iseq` is `outer` or nested in it. `lasts` is cleared if it is so only by way of eval. */
static bool is_within(struct ruby_heap heap, uint64_t iseq, uint64_t outer, bool *lasts)
{
	for (size_t depth = 0; outer && depth < MAX_NESTING && ruby_type_of(heap, &iseq) == TYPE_ISEQ;
	     depth++) {
		if (iseq == outer)
			return true;

		uint64_t body = memory_u64(heap.memory, iseq + ISEQ_BODY);

		*lasts &= memory_u32(heap.memory, body + BODY_TYPE) != ISEQ_EVAL;
		iseq = memory_u64(heap.memory, body + heap.layout->version.body_parent);
	}
	return *lasts = false;
}

/* A path is a string, or an array of the path as it was given and the real one, which may be nil. */
static void append_path(struct ruby_heap heap, uint64_t path, struct buffer *out)
{
	if (ruby_type_of(heap, &path) == TYPE_ARRAY)
		path = ruby_array_at(heap, path, ruby_is_pointer(ruby_array_at(heap, path, 1)));
	ruby_append_string(heap, path, out);
}

/* A string that is evaluated goes by the name of the code around it, as in Ruby's backtraces. */
static uint64_t naming_body(struct ruby_heap heap, uint64_t body)
{
	for (size_t depth = 0; depth < MAX_NESTING && memory_u32(heap.memory, body + BODY_TYPE) == ISEQ_EVAL;
	     depth++) {
		uint64_t parent = memory_u64(heap.memory, body + heap.layout->version.body_parent);

		if (ruby_type_of(heap, &parent) != TYPE_ISEQ)
			break;
		body = memory_u64(heap.memory, parent + ISEQ_BODY);
	}
	return body;
}

/* A label such as "block in bar" ends in the base label, before which the owner goes. */
static const struct runtime_function *name_iseq(struct runtime_walk *walk, uint64_t body, uint64_t owner,
						bool *lasts)
{
	struct ruby_heap heap = { walk->layout, &walk->memory };
	struct buffer *symbol = &walk->scratch[1];
	int64_t first_line = heap.layout->version.has_fixed_slots
				     ? (int64_t)memory_u64(heap.memory, body + BODY_FIRST_LINE) >> 1
				     : memory_i32(heap.memory, body + BODY_FIRST_LINE);

	symbol->size = 0;
	buffer_string(symbol, "rb::");

	size_t label = symbol->size;
	uint64_t named = naming_body(heap, body);

	ruby_append_string(heap, memory_u64(heap.memory, named + BODY_LABEL), symbol);
	if (owner) {
		uint64_t base_label = memory_u64(heap.memory, named + BODY_BASE_LABEL);
		size_t end = symbol->size;

		ruby_append_string(heap, base_label, symbol);
		symbol->size = end - min_u64(symbol->size - end, end - label);
		*lasts &= ruby_append_owner(heap, owner, symbol);
		ruby_append_string(heap, base_label, symbol);
	}
	buffer_char(symbol, ':');

	size_t file = symbol->size;

	append_path(heap, memory_u64(heap.memory, body + BODY_PATH), symbol);

	const char *text = buffer_text(symbol);

	if (symbol->failed)
		return NULL;
	return ruby_function(walk,
			     (struct runtime_function){ text, text + file, first_line > 0 ? first_line : 0 });
}

static bool read_ruby_place(struct runtime_walk *walk, const struct ruby_frame *frame,
			    const struct method *method, struct ruby_place *place, bool *lasts)
{
	struct ruby_heap heap = { walk->layout, &walk->memory };
	uint64_t iseq = frame->iseq, outer = iseq_of(heap, method);

	if (ruby_type_of(heap, &iseq) != TYPE_ISEQ ||
	    ((frame->flags & MAGIC_MASK) == MAGIC_METHOD && iseq != outer))
		return false;

	uint64_t body = memory_u64(heap.memory, iseq + ISEQ_BODY);

	if (frame->instruction) {
		/* Before a frame's first instruction has begun, this is -1. */
		int64_t position =
			(int64_t)(frame->instruction - memory_u64(heap.memory, body + BODY_CODE)) / 8;

		if (position < -1 || position >= memory_u32(heap.memory, body + BODY_SIZE))
			return false;
		place->line = ruby_line_at(heap, body, position < 0 ? 0 : position);
	}
	place->function =
		name_iseq(walk, body, is_within(heap, iseq, outer, lasts) ? method->owner : 0, lasts);

	/* Another thread may have moved the strings meanwhile, and put others in their places. */
	return place->function && (!*lasts || memory_is_unchanged(heap.memory, body + BODY_PATH, 24));
}

/* A method in C has no source. As a label it has no language either, so its time stays its caller's. */
static bool read_c_place(struct runtime_walk *walk, const struct method *method, struct ruby_place *place,
			 bool *lasts)
{
	struct ruby_heap heap = { walk->layout, &walk->memory };
	struct buffer *symbol = &walk->scratch[1];

	if (!method->definition || iseq_of(heap, method))
		return false;

	uint64_t id = memory_u64(heap.memory, method->definition + DEFINITION_ID);
	uint64_t name = ruby_serial_name(heap, ruby_serial_of(heap.layout, id));

	/* The VM's own methods may have an ID without a name, and get no frame. */
	if (!ruby_is_pointer(name))
		return !heap.memory->failed;
	symbol->size = 0;
	buffer_string(symbol, "rb::");
	*lasts = ruby_append_owner(heap, method->owner, symbol);
	ruby_append_string(heap, name, symbol);
	place->function =
		ruby_function(walk, (struct runtime_function){ buffer_text(symbol), .is_label = true });
	return place->function;
}

bool ruby_place_of(struct runtime_walk *walk, const struct ruby_frame *frame, struct ruby_place *place)
{
	struct ruby_heap heap = { walk->layout, &walk->memory };
	bool is_c = (frame->flags & MAGIC_MASK) == MAGIC_CFUNC, lasts = true;
	struct method method = { 0 };

	*place = (struct ruby_place){ 0 };
	if (is_c != !frame->iseq || !find_method(heap, frame, &method))
		return false;

	struct place_key key = { FACT_PLACE, method.serial, method.owner, frame->iseq };

	if (!is_c)
		key.within = frame->instruction ?: memory_u64(heap.memory, frame->iseq + ISEQ_BODY);

	const struct ruby_place *known = method.definition ? walk_recall(walk, &key, sizeof(key)) : NULL;

	if (known) {
		*place = *known;
		return true;
	}
	if (!(is_c ? read_c_place(walk, &method, place, &lasts)
		   : read_ruby_place(walk, frame, &method, place, &lasts)))
		return false;
	return !lasts || walk_remember(walk, &key, sizeof(key), place, sizeof(*place));
}
