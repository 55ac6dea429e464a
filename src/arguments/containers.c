#include "arguments/containers.h"

#include "base/text.h"

enum {
	MAX_VISITS = 4096 /* of members in one search, since damaged types can share their parts */
};

static const struct data_type byte_type = { DATA_CHAR, "char", 1, 1 };

/* A struct whose name has the prefix, with members of these names at any depth. */
static const struct {
	const char *prefix, *pointer, *length;
	enum container_kind kind;
	bool has_element_argument; /* the pointer's own type does not tell the elements' */
} layouts[] = {
	{ "string", "str", "len", CONTAINER_COUNTED },
	{ "[]", "array", "len", CONTAINER_COUNTED },
	{ "&", "data_ptr", "length", CONTAINER_COUNTED },
	{ "alloc::boxed::Box<", "data_ptr", "length", CONTAINER_COUNTED },
	{ "Vec<", NULL, "len", CONTAINER_COUNTED, true },
	{ "basic_string<char,", "_M_p", "_M_string_length", CONTAINER_COUNTED },
	{ "basic_string<char,", "_M_p", "_M_p", CONTAINER_SHARED_STRING },
	{ "basic_string_view<", "_M_str", "_M_len", CONTAINER_COUNTED },
	{ "basic_string_view<", "__data_", "__size_", CONTAINER_COUNTED },
	{ "basic_string_view<", "__data", "__size", CONTAINER_COUNTED },
	{ "span<", "_M_ptr", "_M_extent_value", CONTAINER_COUNTED },
	{ "span<", "__data_", "__size_", CONTAINER_COUNTED },
	{ "vector<", "_M_start", "_M_finish", CONTAINER_BOUNDED },
	{ "vector<", "__begin_", "__end_", CONTAINER_BOUNDED },
};

struct member_search {
	const char *name; /* NULL for the first pointer */
	bool is_deep; /* it also looks inside named members */
	unsigned visits;
};

static bool search_members(struct member_search *search, const struct data_type *type,
			   struct data_member *found)
{
	uint64_t count = type->members ? type->count : 0;

	for (uint64_t i = 0; i < count; i++) {
		*found = type->members[i];
		if (search->name ? found->name && !strcmp(found->name, search->name)
				 : found->type->kind == DATA_POINTER)
			return true;
	}
	for (uint64_t i = 0; i < count && search->visits++ < MAX_VISITS; i++) {
		const struct data_member *member = &type->members[i];

		if ((search->is_deep || !member->name) && search_members(search, member->type, found)) {
			found->bit_offset += member->bit_offset;
			return true;
		}
	}
	return false;
}

bool type_find_member(const struct data_type *type, const char *name, struct data_member *found)
{
	return search_members(&(struct member_search){ name }, type, found);
}

static bool find_word(const struct data_type *type, const char *name, struct data_member *found)
{
	return search_members(&(struct member_search){ name, true }, type, found) && found->type->size == 8;
}

bool container_smart_pointer(const struct data_type *type, struct data_member *pointer)
{
	const char *name = type->own_name ?: "";

	if (text_starts_with(name, "shared_ptr<"))
		return find_word(type, "_M_ptr", pointer) || find_word(type, "__ptr_", pointer);
	return text_starts_with(name, "unique_ptr<") && type->size == 8 && find_word(type, NULL, pointer);
}

static bool is_character(const struct data_type *type)
{
	return type && type->kind == DATA_CHAR && type->size == 1;
}

/* Rust's unsized strings are structs without a size. */
static bool is_rust_text(const char *name)
{
	return name[0] == '&' && (text_ends_with(name, "::Path") || text_ends_with(name, "::OsStr") ||
				  text_ends_with(name, "::CStr"));
}

static struct error *match_layout(struct image *image, const struct data_type *type, const char *name,
				  struct container *container)
{
	struct data_member pointer, length;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		const struct data_type *element = &byte_type;

		if (!text_starts_with(name, layouts[i].prefix) ||
		    !find_word(type, layouts[i].pointer, &pointer) || pointer.type->kind != DATA_POINTER ||
		    !find_word(type, layouts[i].length, &length))
			continue;
		if (!is_rust_text(name))
			TRY(image_type_target(image, layouts[i].has_element_argument ? type : pointer.type,
					      &element));
		if (!element || !element->size)
			return NULL;
		*container = (struct container){
			layouts[i].kind, pointer.bit_offset / 8, length.bit_offset / 8, element,
			is_character(element) ||
				(element->kind == DATA_INTEGER && element->size == 1 && !element->is_signed)
		};
		break;
	}
	return NULL;
}

/* Go's named strings and slices have the members of the plain ones. */
static const char *name_of(const struct data_type *type)
{
	const char *first = type->members && type->members->name ? type->members->name : "";

	if (type->size == 24 && type->count == 3 && !strcmp(first, "array") && strchr(type->own_name, '.'))
		return "[]";
	return type->own_name;
}

struct error *container_of_type(struct image *image, const struct data_type *type,
				struct container *container)
{
	const struct data_type *element = type->element;

	*container = (struct container){ 0 };
	if (type->kind == DATA_POINTER && !text_ends_with(type->name, "&"))
		TRY(image_type_target(image, type, &element));
	if (is_character(element))
		*container = (struct container){ type->kind == DATA_POINTER ? CONTAINER_C_STRING
									    : CONTAINER_CHAR_ARRAY,
						 .element = element, .is_text = true };
	if (!type->own_name)
		return NULL;
	if (type->count == 1 && type->members && !type->members->bit_offset &&
	    text_is_any(type->own_name, "String", "PathBuf", "OsString", "Buf"))
		return container_of_type(image, type->members->type, container);
	TRY(match_layout(image, type, name_of(type), container));
	if (container->kind || !text_starts_with(type->own_name, "basic_string<char,"))
		return NULL;
	if (strstr(type->own_name, "std::__1::"))
		*container = (struct container){ CONTAINER_LIBCXX_STRING, 16, 8, &byte_type, true };
	else if (type->kind == DATA_UNKNOWN ||
		 type->size == 32) /* libstdc++'s, which clang leaves undescribed */
		*container = (struct container){ CONTAINER_COUNTED, 0, 8, &byte_type, true };
	return NULL;
}
