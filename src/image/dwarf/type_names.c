/* C declares a type from the inside out, so each link of a type's chain wraps the declarator so far. */
#include "image/dwarf/types.h"

enum {
	MAX_LINKS = 64 /* in one name, the parameters of function types included */
};

struct speller {
	struct buffer declarator;
	const char *qualifiers[3]; /* that wait for the pointer or the name that they belong to */
	size_t qualifier_count;
};

static void spell(struct dwarf_place place, struct buffer *out, unsigned *links);

bool dwarf_is_fortran(const struct dwarf_unit *unit)
{
	uint64_t language = unit->language;

	return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
	       language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
	       language == DW_LANG_Fortran08 || language == DW_LANG_Fortran18;
}

static bool counts_from_one(const struct dwarf_unit *unit)
{
	uint64_t language = unit->language;

	return dwarf_is_fortran(unit) || language == DW_LANG_Pascal83 || language == DW_LANG_Ada83 ||
	       language == DW_LANG_Ada95 || language == DW_LANG_Ada2005 || language == DW_LANG_Ada2012;
}

uint64_t dwarf_subrange_length(const struct dwarf_unit *unit, const struct dwarf_entry *subrange)
{
	struct dwarf_value count = dwarf_get(subrange, ATTRIBUTE_ITEM_COUNT);
	struct dwarf_value lower = dwarf_get(subrange, ATTRIBUTE_LOWER_BOUND);
	struct dwarf_value upper = dwarf_get(subrange, ATTRIBUTE_UPPER_BOUND);
	uint64_t first = dwarf_is_constant(lower) ? lower.number : counts_from_one(unit);

	if (dwarf_is_constant(count))
		return count.number;
	if (!dwarf_is_constant(upper) ||
	    (dwarf_has(subrange, ATTRIBUTE_LOWER_BOUND) && !dwarf_is_constant(lower)))
		return 0;
	return (int64_t)upper.number < (int64_t)first ? 0 : upper.number - first + 1;
}

static void prepend(struct buffer *buffer, const char *text)
{
	size_t length = strlen(text);

	if (!buffer_reserve(buffer, length))
		return;
	memmove(buffer->bytes + length, buffer->bytes, buffer->size);
	for (size_t i = 0; i < length; i++)
		buffer->bytes[i] = text[i];
	buffer->size += length;
}

static void add_pointer(struct speller *speller, const char *mark)
{
	while (speller->qualifier_count) {
		prepend(&speller->declarator, speller->declarator.size ? " " : "");
		prepend(&speller->declarator, speller->qualifiers[--speller->qualifier_count]);
	}
	prepend(&speller->declarator, mark);
}

static void add_suffix(struct buffer *declarator, struct dwarf_place place, bool is_function, unsigned *links)
{
	struct dwarf_children children;
	const char *separator = "";

	if (declarator->size && strchr("*&", declarator->bytes[0])) {
		prepend(declarator, "(");
		buffer_char(declarator, ')');
	}
	buffer_string(declarator, is_function ? "(" : "");
	for (dwarf_children_start(&children, place); *links && dwarf_next_child(&children);
	     separator = ", ") {
		uint64_t length = dwarf_subrange_length(place.unit, &children.entry);

		if (!is_function) {
			buffer_char(declarator, '[');
			if (length)
				buffer_unsigned(declarator, length);
			buffer_char(declarator, ']');
			--*links;
			continue;
		}
		buffer_string(declarator, separator);
		if (children.entry.tag == DW_TAG_formal_parameter)
			spell(dwarf_type_of(children.place), declarator, links);
		else
			buffer_string(declarator, "...");
	}
	buffer_string(declarator, !is_function ? "" : separator[0] ? ")" : "void)");
}

static bool add_qualifier(struct speller *speller, const char *word)
{
	for (size_t i = 0; i < speller->qualifier_count; i++)
		if (!strcmp(speller->qualifiers[i], word))
			return true;
	speller->qualifiers[speller->qualifier_count++] = word;
	return true;
}

/* Returns false at the link that has the name. */
static bool add_link(struct speller *speller, struct dwarf_place place, const struct dwarf_entry *entry,
		     unsigned *links)
{
	/*
	 * Go names the type arguments of a generic function ".param0" and so on, as typedefs of their shapes.
	 */
	if (dwarf_has(entry, ATTRIBUTE_NAME))
		return entry->tag == DW_TAG_typedef && place.unit->language == DW_LANG_Go &&
		       (dwarf_string(place.unit, dwarf_get(entry, ATTRIBUTE_NAME)) ?: "")[0] == '.';
	switch (entry->tag) {
	case DW_TAG_const_type:
		return add_qualifier(speller, "const");
	case DW_TAG_volatile_type:
		return add_qualifier(speller, "volatile");
	case DW_TAG_atomic_type:
		return add_qualifier(speller, "_Atomic");
	case DW_TAG_restrict_type:
		return true;
	case DW_TAG_pointer_type:
		add_pointer(speller, "*");
		return true;
	case DW_TAG_ptr_to_member_type:
		add_pointer(speller, "::*");
		return true;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		add_pointer(speller, entry->tag == DW_TAG_reference_type ? "&" : "&&");
		return true;
	case DW_TAG_array_type:
	case DW_TAG_subroutine_type:
		add_suffix(&speller->declarator, place, entry->tag == DW_TAG_subroutine_type, links);
		return true;
	default:
		return false;
	}
}

static void append_name(struct dwarf_place place, uint32_t tag, struct buffer *out)
{
	const char *name = dwarf_inherited_string(place, ATTRIBUTE_NAME);
	const char *keyword = tag == DW_TAG_structure_type     ? "struct "
			      : tag == DW_TAG_union_type       ? "union "
			      : tag == DW_TAG_enumeration_type ? "enum "
							       : "";

	buffer_string(out, keyword[0] && (!name || dwarf_is_c(place.unit)) ? keyword : "");
	buffer_string(out, name ? name : keyword[0] ? "{...}" : "?");
}

static void spell(struct dwarf_place place, struct buffer *out, unsigned *links)
{
	struct speller speller = { 0 };
	struct dwarf_entry entry = { 0 };
	bool is_void = !place.unit;

	while (!is_void && *links && --*links && dwarf_entry_at(place, &entry) &&
	       add_link(&speller, place, &entry, links)) {
		is_void = !dwarf_has(&entry, ATTRIBUTE_TYPE);
		place = dwarf_type_of(place);
		entry.tag = 0;
	}
	for (size_t i = 0; i < speller.qualifier_count; i++)
		buffer_printf(out, "%s ", speller.qualifiers[i]);
	if (is_void)
		buffer_string(out, "void");
	else
		append_name(place, entry.tag, out);
	if (speller.declarator.size)
		buffer_printf(out, " %s", buffer_text(&speller.declarator));
	out->failed |= speller.declarator.failed;
	buffer_free(&speller.declarator);
}

void dwarf_type_name(struct dwarf_place place, struct buffer *out)
{
	unsigned links = MAX_LINKS;

	spell(place, out, &links);
}
