/* From an offset in a value to the field that holds it. */
#include "base/text.h"
#include "image/variables.h"

enum {
	MAX_FIELD_DEPTH = 64
};

bool data_type_is_opaque(const struct data_type *type)
{
	static const char *const names[] = {
		"atomic<", "atomic_", "__atomic", "Atomic", "pthread_", "mutex"
	};
	const char *name = type->name ? type->name : "";

	if (type->kind == DATA_ARRAY || text_starts_with(name, "struct "))
		return false;
	if (text_starts_with(name, "std::"))
		name += strlen("std::");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_starts_with(name, names[i]) && (name[0] == 'p' || type->count <= 1))
			return true;
	return false;
}

static uint64_t member_size(const struct data_member *member)
{
	return member->bit_size ? (member->bit_offset % 8 + member->bit_size + 7) / 8 : member->type->size;
}

/*
 * An empty base class has a byte that it shares with a member, so the last match wins. In a union, the first.
 */
static const struct data_member *member_at(const struct data_type *type, uint64_t offset)
{
	const struct data_member *found = NULL;

	for (uint64_t i = 0; i < type->count; i++) {
		const struct data_member *member = &type->members[i];

		if (offset - member->bit_offset / 8 < member_size(member) &&
		    (!found || (!found->name && type->kind != DATA_UNION)))
			found = member;
	}
	return found;
}

static void enter_element(struct data_field *field, uint64_t offset, bool folded, struct buffer *path)
{
	const struct data_type *element = field->type->element;
	uint64_t index = (offset - field->offset) / element->size;

	*field = (struct data_field){ field->offset + index * element->size, element->size,
				      field->folded_offset, element };
	if (path && folded)
		buffer_string(path, "[]");
	else if (path)
		buffer_printf(path, "[%llu]", (unsigned long long)index);
}

static void enter_member(struct data_field *field, const struct data_member *member, struct buffer *path)
{
	uint64_t offset = member->bit_offset / 8;

	*field = (struct data_field){ field->offset + offset, member_size(member),
				      field->folded_offset + offset, member->type };
	/* The elements of a std::array. */
	if (path && member->name && strcmp(member->name, "_M_elems") != 0 &&
	    strcmp(member->name, "__elems_") != 0)
		buffer_printf(path, ".%s", member->name);
}

struct data_field data_field_at(const struct data_type *type, uint64_t offset, bool folded,
				struct buffer *path)
{
	struct data_field field = { 0, type->size, 0, type };

	for (unsigned depth = 0; depth < MAX_FIELD_DEPTH && !data_type_is_opaque(field.type); depth++) {
		type = field.type;
		if (type->kind == DATA_ARRAY && type->element && type->element->size) {
			enter_element(&field, offset, folded, path);
			continue;
		}
		if ((type->kind != DATA_STRUCT && type->kind != DATA_UNION) || !type->count)
			break;

		const struct data_member *member = member_at(type, offset - field.offset);

		if (!member)
			return (struct data_field){ offset, 1, field.folded_offset + offset - field.offset };
		enter_member(&field, member, path);
	}
	return field;
}
