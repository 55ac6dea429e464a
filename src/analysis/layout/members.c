/* The members of one type as they lie in memory, and the holes between them. */
#include "analysis/layout/parts.h"
#include "analysis/types/type_path.h"
#include "base/text.h"

enum {
	MAX_BASE_DEPTH = 16
};

/* Larger sizes and offsets are damage, and would overflow as bits. */
#define MAX_BYTES (1ULL << 56)

/* A path whose first part is a directory of Go's own source. */
static bool is_of_go(const char *name)
{
	static const char *const roots[] = { "bufio",	 "bytes",    "compress", "container", "context",
					     "crypto",	 "encoding", "fmt",	 "go",	      "hash",
					     "internal", "io",	     "map",	 "math",      "net",
					     "noalg",	 "os",	     "reflect",	 "regexp",    "runtime",
					     "sort",	 "strconv",  "strings",	 "sync",      "syscall",
					     "text",	 "time",     "vendor" };
	size_t length = strcspn(name, "./<[");

	if (name[length] != '.' && name[length] != '/')
		return !text_starts_with(name, "struct {"); /* a string, slice, map or channel */
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (text_is_word(name, length, roots[i]))
			return name[length] == '/' || !strchr(name + length, '/') || strchr(name, '[');
	return false;
}

bool type_is_fixed(const struct data_type *type)
{
	const char *name = type->own_name ?: type->name;

	if (data_type_is_library(type))
		return true;
	if (type->language == LANG_GO)
		return is_of_go(name);
	if (type->language == LANG_RUST)
		return text_starts_with_any(name, "(", "BTreeMap<", "HashMap<", "InternalNode<", "Iter<",
					    "LeafNode<", "Range<", "RawTable", "RawVec") ||
		       text_is_any(name, "Arguments", "Formatter");
	return text_starts_with_any(name, "__", "_IO_", "malloc_", "tcache_", "tuple<");
}

/* The bits up to the end of its last member. A derived class may use the rest. */
static uint64_t used_bits(const struct data_type *type, unsigned depth)
{
	const struct data_member *last = NULL;

	if (type->kind != DATA_STRUCT || depth == MAX_BASE_DEPTH)
		return 8 * min_u64(type->size, MAX_BYTES);
	for (uint64_t i = 0; i < type->count; i++) {
		const struct data_member *member = &type->members[i];

		if (!last || member->bit_offset > last->bit_offset ||
		    (member->bit_offset == last->bit_offset && member->type->size >= last->type->size &&
		     (member->type->count || !type_is_record(member->type))))
			last = member;
	}
	if (!last)
		return 0;
	if (last->type->kind == DATA_UNKNOWN)
		return 8 * min_u64(type->size, MAX_BYTES);
	return min_u64(last->bit_offset, 8 * MAX_BYTES) +
	       (last->bit_size
			?: last->is_base ? used_bits(last->type, depth + 1)
					 : 8 * min_u64(last->type->size, MAX_BYTES));
}

static bool is_empty(const struct data_member *member)
{
	return member->type->kind == DATA_STRUCT &&
	       (!member->type->size || (member->type->size == 1 && !used_bits(member->type, 0)));
}

const struct data_member *type_sole_member(const struct data_type *type)
{
	const struct data_member *sole = NULL;

	for (uint64_t i = 0; type->kind == DATA_STRUCT && i < type->count; i++) {
		if (is_empty(&type->members[i]))
			continue;
		if (sole)
			return NULL;
		sole = &type->members[i];
	}
	return sole && !sole->bit_size && !sole->bit_offset && sole->type->size == type->size ? sole : NULL;
}

const struct data_member *type_flexible_member(const struct data_type *type)
{
	const struct data_member *last =
		type->kind == DATA_STRUCT && type->count ? &type->members[type->count - 1] : NULL;

	return last && last->type->kind == DATA_ARRAY && last->type->count <= 1 &&
			       type->language != LANG_GO && type->language != LANG_RUST
		       ? last
		       : NULL;
}

static struct layout_row row_of(const struct data_member *member, enum layout_row_kind kind)
{
	struct layout_row row = { kind,
				  member->name,
				  .type = member->type,
				  min_u64(member->bit_offset, 8 * MAX_BYTES),
				  member->bit_size ?: 8 * min_u64(member->type->size, MAX_BYTES),
				  .is_bit_field = member->bit_size };

	if (member->is_base) {
		row.kind = ROW_BASE;
		row.bit_size = align_up(used_bits(member->type, 0), 8);
	} else if (member->name && text_starts_with_any(member->name, "_vptr.", "_vptr$")) {
		row = (struct layout_row){ ROW_VTABLE, "_vptr", .bit_offset = row.bit_offset, row.bit_size };
	}
	return row;
}

/* `end` has the order of declaration for now. */
static int compare_rows(const void *left, const void *right)
{
	const struct layout_row *a = left, *b = right;

	return COMPARE(a->bit_offset, b->bit_offset) ?: COMPARE(!!a->bit_size, !!b->bit_size) ?: COMPARE(a->end, b->end);
}

static struct error *list_alternatives(const struct data_type *type, row_vector *rows)
{
	const struct data_variants *variants = type->variants;

	if (variants && variants->tag.type) {
		TRY_ALLOC(vector_push(rows, row_of(&variants->tag, ROW_TAG)));
		vector_last(rows)->name = NULL;
	}
	for (uint32_t i = 0; variants && i < variants->count; i++) {
		const struct data_type *fields = variants->items[i].fields.type;
		struct layout_row row = row_of(&variants->items[i].fields, ROW_VARIANT);

		/* A variant's struct is as large as the enum, and its fields lie somewhere in that. */
		row.bit_offset = row.bit_size = used_bits(fields, 0);
		for (uint64_t j = 0; fields->kind == DATA_STRUCT && j < fields->count; j++)
			if (fields->members[j].type->size)
				row.bit_offset = min_u64(row.bit_offset, fields->members[j].bit_offset);
		row.bit_size -= row.bit_offset;
		row.is_ambiguous = variants->count > 1;
		TRY_ALLOC(vector_push(rows, row));
	}
	for (uint64_t i = 0; i < type->count; i++) {
		TRY_ALLOC(vector_push(rows, row_of(&type->members[i], ROW_FIELD)));
		vector_last(rows)->is_ambiguous = type->count > 1;
	}
	return NULL;
}

static struct error *list_in_order(const struct data_type *type, row_vector *rows)
{
	for (uint64_t i = 0; i < type->count; i++) {
		const struct data_member *member = &type->members[i];
		struct layout_row row = row_of(member, ROW_FIELD);

		row.end = i;
		row.is_flexible = member == type_flexible_member(type);
		if (is_empty(member))
			row.bit_size = 0;
		if (!member->is_base || !is_empty(member))
			TRY_ALLOC(vector_push(rows, row));
	}
	vector_sort(rows, compare_rows);
	return NULL;
}

/* A hole among bit-fields is told apart from the whole bytes after it. */
static struct error *add_gap(enum layout_row_kind kind, uint64_t from, uint64_t to, row_vector *rows)
{
	uint64_t whole = min_u64(align_up(from, 8), to);

	if (whole > from)
		TRY_ALLOC(vector_push(rows, (struct layout_row){ ROW_HOLE, .bit_offset = from, whole - from,
								 .is_bit_field = true }));
	if (to > whole)
		TRY_ALLOC(vector_push(rows, (struct layout_row){ kind, .bit_offset = whole, to - whole,
								 .is_bit_field = to % 8 }));
	return NULL;
}

static bool shares_a_byte(const struct layout_row *earlier, const struct layout_row *later)
{
	return layout_row_start(later) < layout_row_start(earlier) + layout_row_size(earlier);
}

struct error *type_list_members(const struct data_type *type, enum layout_row_kind role, row_vector *rows)
{
	CLEANUP(vector_cleanup) row_vector members = { 0 };
	uint64_t at = 0, size = 8 * min_u64(type->size, MAX_BYTES);
	bool is_library = type_is_fixed(type);

	if (type->kind == DATA_UNION)
		return list_alternatives(type, rows);
	TRY(list_in_order(type, &members));
	vector_for_each(row, &members) {
		struct layout_row *next = row == vector_last(&members) ? NULL : row + 1;
		uint64_t room = max_u64(next ? next->bit_offset : size, row->bit_offset) - row->bit_offset;

		/* clang leaves a library's class undefined, and [[no_unique_address]] lets others use
		 * padding. */
		if (row->type && row->type->kind == DATA_UNKNOWN && !row->type->size)
			row->bit_size = room;
		/* An empty class takes a byte, unless another member lies there. */
		else if (row->type && !row->bit_size && row->bit_offset >= at)
			row->bit_size = min_u64(8 * row->type->size, room);
		else if (next && next->bit_size)
			row->bit_size = min_u64(row->bit_size, room);
		if (!row->bit_size && (row->kind == ROW_BASE || (is_library && !row->is_flexible)))
			continue;
		if (next && row->is_bit_field && next->is_bit_field && shares_a_byte(row, next))
			row->is_ambiguous = next->is_ambiguous = true;
		if (role != ROW_VARIANT)
			TRY(add_gap(ROW_HOLE, at, row->bit_offset, rows));
		TRY_ALLOC(vector_push(rows, *row));
		at = max_u64(at, row->bit_offset + row->bit_size);
	}
	if (role == ROW_VARIANT || role == ROW_BASE ||
	    (members.count && vector_last(&members)->is_flexible && !vector_last(&members)->bit_size))
		return NULL;
	return add_gap(type->has_virtual_base ? ROW_VIRTUAL_BASES : ROW_PADDING, at, max_u64(at, size), rows);
}
