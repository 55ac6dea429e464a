#include "analysis/memory/memory.h"

#include "analysis/memory/sharing.h"
#include "base/text.h"

enum {
	ADDRESS_KEYS = BY_NODE + 1
};

enum operation {
	OPERATION_LOAD,
	OPERATION_STORE,
	OPERATION_UNKNOWN,
	OPERATION_COUNT
};

static const struct {
	const char *name, *alias; /* the alias is perf's */
} key_names[BY_COUNT] = {
	{ "object", "symbol_daddr" },
	{ "region", "dso_daddr" },
	{ "address" },
	{ "line", "dcacheline" },
	{ "page" },
	{ "phys-page", "phys_daddr" },
	{ "node" },
	{ "symbol", "sym" },
	{ "dso" },
	{ "srcline" },
	{ "pid" },
	{ "tid" },
	{ "comm" },
	{ "access", "op" },
	{ "size" },
	{ "page-size", "data_page_size" },
	{ "level", "mem" },
	{ "snoop" },
	{ "tlb" },
};

bool memory_keys_have(const struct memory_keys *keys, enum memory_key_kind kind)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->kinds[i] == kind)
			return true;
	return false;
}

static bool is_word(const char *name, const char *word, size_t length)
{
	return name && text_is_word(word, length, name);
}

static struct error *unknown_key(const char *word, size_t length)
{
	CLEANUP(buffer_free) struct buffer known = { 0 };

	for (size_t kind = 0; kind < BY_COUNT; kind++)
		buffer_printf(&known, " %s", key_names[kind].name);
	return error_with_cure(error_new(ERROR_USAGE, "unknown sort key '%.*s'", (int)length, word),
			       "choose from:%s", buffer_text(&known));
}

struct error *memory_keys_parse(const char *text, struct memory_keys *keys)
{
	for (keys->count = 0;; text++) {
		size_t length = strcspn(text, ","), kind = 0;

		while (kind < BY_COUNT && !is_word(key_names[kind].name, text, length) &&
		       !is_word(key_names[kind].alias, text, length))
			kind++;
		if (kind == BY_COUNT)
			return unknown_key(text, length);
		if (!memory_keys_have(keys, kind))
			keys->kinds[keys->count++] = kind;
		text += length;
		if (!*text)
			return NULL;
	}
}

uint64_t memory_key_start(enum memory_key_kind kind, const struct accessor *accessor, uint64_t address)
{
	if (kind == BY_LINE)
		return address & ~(uint64_t)(DEFAULT_LINE_SIZE - 1);
	if (kind == BY_PAGE || kind == BY_PHYSICAL_PAGE)
		return address &
		       ~((1ULL << (accessor->key.page_bits ? accessor->key.page_bits : PHYSICAL_PAGE_BITS)) -
			 1);
	return address;
}

/* What tells rows apart: the accessor's class, then two words for each key that depends on the address. */
struct row_key {
	uint64_t words[1 + 2 * ADDRESS_KEYS];
};

/* What was last worked out for an accessor, whose next access is usually much the same. */
struct accessor_memo {
	uint32_t class; /* equal for accessors that agree in all chosen keys */
	uint32_t row; /* plus 1 */
	uint32_t area; /* of the last access, as are the next three */
	uint8_t flags;
	bool is_whole; /* all of the area goes to that row */
	uint64_t address, physical_page;
};

struct variable_memo {
	uint32_t area;
	struct variable variable;
};

struct builder {
	struct accesses *accesses;
	struct memory_table *table;
	struct memory_keys address_keys;
	struct interner classes, rows;
	bool parts_objects; /* some key looks closer than at the object */
	struct accessor_memo *memos;
	struct variable_memo *variables; /* also by accessor */
	double mean_periods[OPERATION_COUNT];
};

static void append_text(struct buffer *key, const char *text)
{
	buffer_append(key, text ? text : "", text ? strlen(text) + 1 : 1);
}

static uint64_t source_field(const struct accessor *accessor, unsigned shift, unsigned width)
{
	return accessor->key.data_source & ((1ULL << width) - 1) << shift;
}

static uint64_t accessor_number(enum memory_key_kind kind, const struct accessor *accessor)
{
	switch (kind) {
	case BY_PROCESS:
		return (uint32_t)accessor->key.pid;
	case BY_THREAD:
		return (uint64_t)(uint32_t)accessor->key.pid << 32 | (uint32_t)accessor->key.tid;
	case BY_COMM:
		return accessor->key.comm;
	case BY_ACCESS:
		return accessor->key.flags & ACCESS_ATOMIC
			       ? ACCESS_ATOMIC
			       : accessor->key.flags & (ACCESS_READ | ACCESS_WRITE);
	case BY_SIZE:
		return accessor->key.size;
	case BY_PAGE_SIZE:
		return accessor->key.page_bits;
	case BY_LEVEL:
		return source_field(accessor, PERF_MEM_LVL_SHIFT, 14) |
		       source_field(accessor, PERF_MEM_LVLNUM_SHIFT, 5) |
		       source_field(accessor, PERF_MEM_HOPS_SHIFT, 3);
	case BY_SNOOP:
		return source_field(accessor, PERF_MEM_SNOOP_SHIFT, 5) |
		       source_field(accessor, PERF_MEM_SNOOPX_SHIFT, 2);
	case BY_TLB:
		return source_field(accessor, PERF_MEM_TLB_SHIFT, 7);
	default:
		return 0;
	}
}

static void append_accessor(struct buffer *key, enum memory_key_kind kind, const struct accessor *accessor,
			    const struct frame *frame)
{
	uint64_t number =
		kind == BY_SOURCE_LINE ? frame_own_site(frame)->line : accessor_number(kind, accessor);

	buffer_append(key, &number, sizeof(number));
	if (kind == BY_SYMBOL)
		append_text(key, frame->function);
	if (kind == BY_SYMBOL || kind == BY_DSO)
		append_text(key, frame_object_name(frame));
	if (kind == BY_SOURCE_LINE)
		append_text(key, frame_own_site(frame)->file);
}

static struct error *add_lines(const struct accesses *accesses)
{
	CLEANUP(vector_cleanup) u32_vector frames = { 0 };

	vector_for_each(accessor, &accesses->accessors.values)
		if (accessor->is_admitted && !accessor->key.doubt)
			TRY_ALLOC(vector_push(&frames, accessor->key.frame));
	return accesses_add_lines(accesses, &frames);
}

static struct error *classify_accessors(struct builder *builder)
{
	const struct accesses *accesses = builder->accesses;
	const struct memory_keys *keys = &builder->table->keys;
	CLEANUP(buffer_free) struct buffer key = { 0 };

	if (memory_keys_have(keys, BY_SOURCE_LINE))
		TRY(add_lines(accesses));
	builder->memos = calloc(accesses->accessors.values.count + 1, sizeof(*builder->memos));
	builder->variables = calloc(accesses->accessors.values.count + 1, sizeof(*builder->variables));
	TRY_ALLOC(builder->memos && builder->variables);
	for (size_t number = 0; number < accesses->accessors.values.count; number++) {
		const struct accessor *accessor = &accesses->accessors.values.items[number];

		key.size = 0;
		if (accessor->key.doubt)
			continue;
		for (size_t i = 0; i < keys->count; i++)
			append_accessor(&key, keys->kinds[i], accessor,
					engine_frame(accesses->engine, accessor->key.frame));
		TRY_ALLOC(!key.failed);
		builder->memos[number].class = interner_add(&builder->classes, key.bytes, key.size);
		TRY_ALLOC(builder->memos[number].class != NO_ID);
	}
	return NULL;
}

/* Sets `*part` to what tells the access from others in its object. */
static struct error *find_part(struct builder *builder, const struct access *access, bool whole,
			       uint64_t *part)
{
	const struct data_area *area = access_area(builder->accesses, access);
	struct variable_memo *memo = &builder->variables[access->accessor];
	const struct variable *variable = &memo->variable;
	uint64_t offset = access->address - area->origin;

	*part = area->kind == AREA_FILE && !whole ? offset >> PHYSICAL_PAGE_BITS : 0;
	if (!area->image)
		return NULL;
	if (memo->area != access->area || offset - variable->start >= variable->size)
		TRY(data_variable_at(&builder->accesses->areas, area, access->address, &memo->variable));
	memo->area = access->area;
	*part = variable->name ? variable->start : 1ULL << 63;
	if (variable->type && !whole)
		*part += data_field_at(variable->type, offset - variable->start, true, NULL).folded_offset;
	return NULL;
}

static struct error *fill_words(struct builder *builder, enum memory_key_kind kind,
				const struct access *access, uint64_t words[2])
{
	const struct data_area *area = access_area(builder->accesses, access);
	const struct accessor *accessor = accessor_of(builder->accesses, access);

	words[0] = 0;
	if (kind == BY_OBJECT || kind == BY_REGION) {
		words[0] = area->object;
		return find_part(builder, access, kind == BY_REGION, &words[1]);
	}
	if (kind == BY_NODE) {
		words[1] = (uint32_t)access_node(builder->accesses, access);
	} else if (kind == BY_PHYSICAL_PAGE) {
		words[1] = memory_key_start(kind, accessor, access_physical(access));
	} else {
		words[0] = area->memory;
		words[1] = memory_key_start(kind, accessor, area_position(area, access->address));
	}
	return NULL;
}

static bool is_row(const struct builder *builder, uint32_t row, const struct row_key *key, size_t count)
{
	const uint64_t *words = interner_get(&builder->rows, row).bytes;
	uint64_t difference = 0;

	for (size_t i = 0; i < count; i++)
		difference |= words[i] ^ key->words[i];
	return !difference;
}

static struct error *find_row(struct builder *builder, const struct access *access, uint64_t offset)
{
	struct accessor_memo *memo = &builder->memos[access->accessor];
	struct memory_table *table = builder->table;
	size_t count = 1;
	struct row_key key;

	key.words[0] = memo->class;
	for (size_t i = 0; i < builder->address_keys.count; i++, count += 2)
		TRY(fill_words(builder, builder->address_keys.kinds[i], access, key.words + count));
	if (!memo->row || !is_row(builder, memo->row - 1, &key, count)) {
		uint32_t number = interner_add(&builder->rows, key.words, count * sizeof(uint64_t));

		TRY_ALLOC(number != NO_ID &&
			  (number < table->rows.count ||
			   vector_push(&table->rows, (struct memory_row){ access, .first_offset = offset,
									  .order = number })));
		memo->row = number + 1;
	}

	const struct data_area *area = access_area(builder->accesses, access);

	memo->area = access->area;
	memo->flags = accessor_of(builder->accesses, access)->key.flags;
	memo->is_whole = !builder->parts_objects && !area->image && area->kind != AREA_FILE;
	memo->address = access->address;
	memo->physical_page = access->physical_page;
	return NULL;
}

/* What the hardware said that it sampled. */
static enum operation operation_of(const struct accesses *accesses, const struct access *access)
{
	uint64_t bits = accessor_of(accesses, access)->key.data_source >> PERF_MEM_OP_SHIFT;

	return bits & PERF_MEM_OP_LOAD	  ? OPERATION_LOAD
	       : bits & PERF_MEM_OP_STORE ? OPERATION_STORE
					  : OPERATION_UNKNOWN;
}

static void find_mean_periods(struct builder *builder)
{
	uint64_t counts[OPERATION_COUNT] = { 0 };

	vector_for_each(run, &builder->accesses->runs) {
		for (size_t i = 0; run->periods && i < run->count; i++) {
			enum operation operation = operation_of(builder->accesses, &run->items[i]);

			builder->mean_periods[operation] += run->periods[i];
			counts[operation]++;
		}
	}
	for (size_t i = 0; i < OPERATION_COUNT; i++)
		builder->mean_periods[i] /= (double)max_u64(counts[i], 1);
}

static double weight_of(const struct builder *builder, const struct access_run *run, size_t index)
{
	const struct access *access = &run->items[index];

	if (!run->periods)
		return 1;
	return (double)max_u64(access->latency, 1) * run->periods[index] /
	       builder->mean_periods[operation_of(builder->accesses, access)];
}

static struct error *add_access(struct builder *builder, const struct access *access, double weight)
{
	const struct accessor_memo *memo = &builder->memos[access->accessor];
	struct memory_table *table = builder->table;
	uint64_t offset = access->address - access_area(builder->accesses, access)->origin;

	if (!memo->row || memo->area != access->area ||
	    (!memo->is_whole &&
	     (memo->address != access->address || memo->physical_page != access->physical_page)))
		TRY(find_row(builder, access, offset));

	struct memory_row *row = &table->rows.items[memo->row - 1];

	row->samples++;
	row->weight += weight;
	row->reads += !!(memo->flags & ACCESS_READ);
	row->writes += !!(memo->flags & ACCESS_WRITE);
	row->first_offset = min_u64(row->first_offset, offset);
	row->last_offset = max_u64(row->last_offset, offset);
	latency_add(&row->latency, access->latency);
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct memory_row *a = left, *b = right;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->order, b->order);
}

static struct error *build(struct builder *builder)
{
	struct accesses *accesses = builder->accesses;
	struct memory_table *table = builder->table;
	bool folded = !memory_keys_have(&table->keys, BY_ADDRESS);

	for (size_t i = 0; i < table->keys.count; i++) {
		enum memory_key_kind kind = table->keys.kinds[i];

		if ((size_t)kind >= ADDRESS_KEYS)
			continue;
		builder->address_keys.kinds[builder->address_keys.count++] = kind;
		builder->parts_objects |= kind > BY_REGION;
	}
	TRY(classify_accessors(builder));
	find_mean_periods(builder);
	vector_for_each(run, &accesses->runs)
		for (size_t i = 0; i < run->count; i++)
			TRY(add_access(builder, &run->items[i], weight_of(builder, run, i)));
	vector_for_each(row, &table->rows)
		table->weight += row->weight;
	vector_sort(&table->rows, compare_rows);
	if (builder->address_keys.count)
		vector_for_each(row, &table->rows)
			TRY(data_name(&accesses->areas, access_area(accesses, row->access),
				      row->access->address, folded, &row->datum));
	return NULL;
}

struct error *memory_table_fill(struct accesses *accesses, struct memory_table *table)
{
	struct builder builder = { accesses, table };
	struct error *error = build(&builder);

	interner_free(&builder.classes);
	interner_free(&builder.rows);
	free(builder.memos);
	free(builder.variables);
	return error;
}

void memory_table_free(struct memory_table *table)
{
	vector_free(&table->rows);
}
