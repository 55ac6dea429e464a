#include "image/dwarf/types.h"

#include "base/text.h"
#include "image/language.h"

enum {
	MAX_TYPE_DEPTH = 32,
	MAX_ALIAS_CHAIN = 32,
	MAX_DIMENSIONS = 8
};

static const struct data_type unknown = { DATA_UNKNOWN, "?", .alignment = 1 };

static const struct data_type *read_type(struct dwarf_types *types, struct dwarf_place place, unsigned depth);

static bool is_alias(uint32_t tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type || tag == DW_TAG_immutable_type;
}

/* Moves past typedefs and qualifiers. False for void, and where the chain is damaged. */
static bool strip(struct dwarf_place *place, struct dwarf_entry *entry)
{
	for (size_t i = 0; i < MAX_ALIAS_CHAIN && place->unit && dwarf_entry_at(*place, entry); i++) {
		if (!is_alias(entry->tag))
			return true;
		*place = dwarf_type_of(*place);
	}
	return false;
}

static void *keep(struct dwarf_types *types, const void *items, size_t size)
{
	void *copy = size ? arena_copy(&types->context->arena, items, size) : NULL;

	dwarf_allocated(types->context, copy || !size);
	return copy;
}

static void read_base(const struct dwarf_unit *unit, const struct dwarf_entry *entry, struct data_type *type)
{
	static const uint8_t kinds[] = {
		[DW_ATE_address] = DATA_POINTER,
		[DW_ATE_boolean] = DATA_BOOL,
		[DW_ATE_complex_float] = DATA_COMPLEX,
		[DW_ATE_float] = DATA_FLOAT,
		[DW_ATE_signed] = DATA_INTEGER,
		[DW_ATE_signed_char] = DATA_CHAR,
		[DW_ATE_unsigned] = DATA_INTEGER,
		[DW_ATE_unsigned_char] = DATA_CHAR,
		[DW_ATE_UTF] = DATA_CHAR,
	};
	uint64_t encoding = dwarf_get(entry, ATTRIBUTE_ENCODING).number;
	const char *name = dwarf_string(unit, dwarf_get(entry, ATTRIBUTE_NAME));

	type->kind = encoding < ARRAY_SIZE(kinds) ? kinds[encoding] : DATA_UNKNOWN;
	if (type->kind == DATA_CHAR && name && strstr(name, "signed")) /* as in int8_t and uint8_t */
		type->kind = DATA_INTEGER;
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->alignment = min_u64(type->size >> (type->kind == DATA_COMPLEX), 16);
}

static void read_enumeration(struct dwarf_types *types, struct dwarf_place place, unsigned depth,
			     struct data_type *type)
{
	CLEANUP(vector_cleanup) VECTOR(struct data_enumerator) list = { 0 };
	const struct data_type *underlying = read_type(types, dwarf_type_of(place), depth);
	struct dwarf_children children;

	type->kind = DATA_ENUM;
	type->size = type->size ? type->size : underlying->size;
	type->alignment = min_u64(type->size, 16);
	type->is_signed = underlying->is_signed;
	for (dwarf_children_start(&children, place); dwarf_next_child(&children);) {
		struct dwarf_value value = dwarf_get(&children.entry, ATTRIBUTE_CONST_VALUE);
		const char *name = dwarf_string(place.unit, dwarf_get(&children.entry, ATTRIBUTE_NAME));

		if (children.entry.tag != DW_TAG_enumerator || !name || !dwarf_is_constant(value))
			continue;
		type->is_signed |=
			!underlying->kind && value.form == DW_FORM_sdata && (int64_t)value.number < 0;
		dwarf_allocated(types->context,
				vector_push(&list, (struct data_enumerator){ name, value.number }));
	}
	type->enumerators = keep(types, list.items, list.count * sizeof(*list.items));
	type->count = type->enumerators ? list.count : 0;
}

/* False for a virtual base, whose place only the running program knows. */
static bool place_member(const struct dwarf_entry *entry, struct data_member *member)
{
	struct dwarf_value location = dwarf_get(entry, ATTRIBUTE_MEMBER_LOCATION);
	uint64_t offset = location.number;

	if (location.form == DW_FORM_block) {
		struct cursor expression = cursor_over(location.block, location.size, false);

		if (cursor_u8(&expression) != DW_OP_plus_uconst)
			return false;
		offset = cursor_uleb128(&expression);
	}
	member->bit_size = dwarf_get(entry, ATTRIBUTE_BIT_SIZE).number;
	member->bit_offset = 8 * offset + dwarf_get(entry, ATTRIBUTE_DATA_BIT_OFFSET).number;

	/* The older attribute counts from the most significant bit of the field's storage. */
	if (dwarf_has(entry, ATTRIBUTE_BIT_OFFSET))
		member->bit_offset +=
			8 * (dwarf_get(entry, ATTRIBUTE_BYTE_SIZE).number ?: member->type->size) -
			entry->values[ATTRIBUTE_BIT_OFFSET].number - member->bit_size;
	return true;
}

/* Whether a constructor's only stated parameter is a reference to its own class. */
static bool copies(struct dwarf_place constructor, struct dwarf_place class)
{
	struct dwarf_children children;
	struct dwarf_entry entry;
	size_t count = 0;
	bool takes_own = false;

	for (dwarf_children_start(&children, constructor); dwarf_next_child(&children);) {
		struct dwarf_place type = dwarf_type_of(children.place);

		if (children.entry.tag != DW_TAG_formal_parameter ||
		    dwarf_flag(&children.entry, ATTRIBUTE_ARTIFICIAL))
			continue;
		if (count++ || !strip(&type, &entry) ||
		    (entry.tag != DW_TAG_reference_type && entry.tag != DW_TAG_rvalue_reference_type))
			return false;
		type = dwarf_type_of(type);
		takes_own = strip(&type, &entry) && dwarf_same_place(type, class);
	}
	return takes_own;
}

/* gcc does not say how a class is passed. A destructor or a copy or move constructor of its own decides. */
static bool forbids_plain_copy(const struct dwarf_children *method, struct dwarf_place class)
{
	const struct dwarf_entry *entry = &method->entry;
	const char *name = dwarf_string(class.unit, dwarf_get(entry, ATTRIBUTE_NAME));

	if (!name || dwarf_flag(entry, ATTRIBUTE_ARTIFICIAL) || dwarf_flag(entry, ATTRIBUTE_DELETED) ||
	    dwarf_get(entry, ATTRIBUTE_DEFAULTED).number == DW_DEFAULTED_in_class)
		return false;
	if (name[0] == '~')
		return true;

	const char *class_name = dwarf_inherited_string(class, ATTRIBUTE_NAME);

	return class_name && strlen(name) == strcspn(class_name, "<") && text_starts_with(class_name, name) &&
	       copies(method->place, class);
}

static bool read_member(struct dwarf_types *types, const struct dwarf_children *child, unsigned depth,
			struct data_member *member)
{
	*member = (struct data_member){ dwarf_string(child->place.unit,
						     dwarf_get(&child->entry, ATTRIBUTE_NAME)),
					read_type(types, dwarf_type_of(child->place), depth),
					.is_base = child->entry.tag == DW_TAG_inheritance };
	return place_member(&child->entry, member);
}

/* A tag of 128 bits is a block, of which the low half tells the variants apart. */
static uint64_t tag_of(struct dwarf_value value)
{
	struct cursor block = cursor_over(value.block, value.form == DW_FORM_block ? value.size : 0, false);

	return block.left ? cursor_u64(&block) : value.number;
}

static void read_variants(struct dwarf_types *types, struct dwarf_place part, unsigned depth,
			  struct data_type *type)
{
	CLEANUP(vector_cleanup) VECTOR(struct data_variant) list = { 0 };
	struct data_variants variants = { 0 };
	struct dwarf_children children, inner;

	type->kind = DATA_UNION;
	for (dwarf_children_start(&children, part); dwarf_next_child(&children);) {
		struct dwarf_value tag = dwarf_get(&children.entry, ATTRIBUTE_DISCRIMINANT_VALUE);
		struct data_variant variant = { .tag = tag_of(tag), .is_default = !tag.form };

		if (children.entry.tag == DW_TAG_member &&
		    !read_member(types, &children, depth, &variants.tag))
			return;
		if (children.entry.tag != DW_TAG_variant)
			continue;
		dwarf_children_start(&inner, children.place);
		if (!dwarf_next_child(&inner) || !read_member(types, &inner, depth, &variant.fields) ||
		    !variant.fields.name)
			return;
		dwarf_allocated(types->context, vector_push(&list, variant));
	}
	variants.items = keep(types, list.items, list.count * sizeof(*list.items));
	variants.count = list.count;
	type->variants = variants.items ? keep(types, &variants, sizeof(variants)) : NULL;
}

static void set_target(struct data_type *type, struct dwarf_place place)
{
	type->target_unit = place.unit;
	type->target_offset = place.offset;
}

static void read_members(struct dwarf_types *types, struct dwarf_place place, unsigned depth,
			 struct data_type *type)
{
	CLEANUP(vector_cleanup) VECTOR(struct data_member) list = { 0 };
	struct dwarf_children children;
	const struct dwarf_entry *entry = &children.entry;

	for (dwarf_children_start(&children, place); dwarf_next_child(&children);) {
		if (entry->tag == DW_TAG_variant_part)
			read_variants(types, children.place, depth, type);
		if (entry->tag == DW_TAG_template_type_parameter && !type->target_unit)
			set_target(type, dwarf_type_of(children.place));
		if (entry->tag == DW_TAG_subprogram && !type->by_reference)
			type->by_reference = forbids_plain_copy(&children, place);
		if ((entry->tag != DW_TAG_member && entry->tag != DW_TAG_inheritance) ||
		    dwarf_flag(entry, ATTRIBUTE_DECLARATION))
			continue;

		struct data_member member;
		bool is_placed = read_member(types, &children, depth, &member);

		type->alignment = max_u64(type->alignment, member.type->alignment);
		type->by_reference |= !is_placed || member.type->by_reference ||
				      (member.name && text_starts_with(member.name, "_vptr"));
		type->has_virtual_base |= member.is_base && (!is_placed || member.type->has_virtual_base);
		if (is_placed)
			dwarf_allocated(types->context, vector_push(&list, member));
	}
	type->members = keep(types, list.items, list.count * sizeof(*list.items));
	type->count = type->members ? list.count : 0;
}

enum language dwarf_language(const struct dwarf_unit *unit)
{
	switch (unit->language) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_C17:
	case DW_LANG_C23:
		return LANG_C;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case DW_LANG_C_plus_plus_17:
	case DW_LANG_C_plus_plus_20:
		return LANG_CXX;
	case DW_LANG_Rust:
		return LANG_RUST;
	case DW_LANG_Go:
		return LANG_GO;
	default:
		return LANG_UNKNOWN;
	}
}

static void read_record(struct dwarf_types *types, struct dwarf_place place, const struct dwarf_entry *entry,
			unsigned depth, struct data_type *type)
{
	type->own_name = dwarf_inherited_string(place, ATTRIBUTE_NAME);
	if (dwarf_flag(entry, ATTRIBUTE_DECLARATION)) {
		/* clang leaves std::string to the library's DWARF, though calls pass it by value. */
		type->by_reference = type->own_name && text_starts_with(type->own_name, "basic_string<");
		type->declaration_unit = dwarf_is_c(place.unit) ? NULL : place.unit;
		type->declaration_offset = place.offset;
		return;
	}
	type->kind = entry->tag == DW_TAG_union_type ? DATA_UNION : DATA_STRUCT;
	type->language = dwarf_language(place.unit);
	read_members(types, place, depth, type);
	if (dwarf_has(entry, ATTRIBUTE_CALLING_CONVENTION))
		type->by_reference =
			entry->values[ATTRIBUTE_CALLING_CONVENTION].number == DW_CC_pass_by_reference;
}

static void read_array(struct dwarf_types *types, struct dwarf_place place, unsigned depth,
		       struct data_type *type)
{
	uint64_t lengths[MAX_DIMENSIONS] = { 0 };
	size_t count = 0;
	struct dwarf_children children;

	for (dwarf_children_start(&children, place); dwarf_next_child(&children);) {
		if (count == MAX_DIMENSIONS)
			return;
		lengths[count++] = dwarf_subrange_length(place.unit, &children.entry);
	}

	const struct data_type *element = read_type(types, dwarf_type_of(place), depth + count);

	for (size_t i = count ? count : 1; element && i--;) {
		/* In Fortran the first index varies fastest. */
		uint64_t length = lengths[count && dwarf_is_fortran(place.unit) ? count - 1 - i : i];

		*type = (struct data_type){ DATA_ARRAY,
					    type->name,
					    element->size * length,
					    element->alignment,
					    .by_reference = element->by_reference,
					    .count = length,
					    .element = element };
		element = i ? keep(types, type, sizeof(*type)) : NULL;
	}
}

static void describe(struct dwarf_types *types, struct dwarf_place place, unsigned depth,
		     struct data_type *type)
{
	struct dwarf_entry entry;

	if (!strip(&place, &entry))
		return;

	struct dwarf_value size = dwarf_get(&entry, ATTRIBUTE_BYTE_SIZE);

	type->size = dwarf_is_constant(size) ? size.number : 0;
	switch (entry.tag) {
	case DW_TAG_base_type:
		read_base(place.unit, &entry, type);
		break;
	case DW_TAG_enumeration_type:
		read_enumeration(types, place, depth, type);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type->kind = DATA_POINTER;
		type->size = type->alignment = place.unit->encoding.address_size;
		set_target(type, dwarf_type_of(place));
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		read_record(types, place, &entry, depth, type);
		break;
	case DW_TAG_array_type:
		read_array(types, place, depth, type);
		if (dwarf_flag(&entry, ATTRIBUTE_VECTOR))
			*type = (struct data_type){ DATA_VECTOR, type->name, type->size,
						    min_u64(type->size, 64) };
		break;
	default:
		break;
	}
	type->alignment =
		max_u64(type->alignment, (uint16_t)dwarf_get(&entry, ATTRIBUTE_ALIGNMENT).number) ?: 1;
}

static const struct data_type *read_type(struct dwarf_types *types, struct dwarf_place place, unsigned depth)
{
	const struct data_type **known = map_get(&types->known, &place);

	if (known)
		return *known;
	if (depth >= MAX_TYPE_DEPTH)
		return &unknown;
	known = map_put(&types->known, &place);
	if (!dwarf_allocated(types->context, known))
		return &unknown;
	*known = &unknown; /* for a damaged type that holds itself */

	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct data_type type = unknown;

	dwarf_type_name(place, &name);
	dwarf_allocated(types->context, !name.failed);
	type.name = keep(types, name.bytes, name.size) ?: unknown.name;
	describe(types, place, depth + 1, &type);

	const struct data_type *kept = keep(types, &type, sizeof(type)) ?: &unknown;

	known = map_get(&types->known, &place);
	if (known)
		*known = kept;
	return kept;
}

const struct data_type *dwarf_type(struct dwarf_types *types, struct dwarf_place place)
{
	return read_type(types, place.unit ? place : (struct dwarf_place){ 0 }, 0);
}

void dwarf_types_free(struct dwarf_types *types)
{
	map_free(&types->known);
}
