#include "arguments/describe.h"

#include "arguments/scalars.h"
#include "base/text.h"

enum {
	MAX_ELEMENTS = 16, /* of one array or slice */
	MAX_PARTS = 96 /* of one value */
};

struct description {
	const struct hit_state *state;
	struct buffer *out;
	unsigned parts;
	bool knows_some;
	enum value_gap gap; /* the first */
};

static struct error *append_value(struct description *description, const struct value_place *place);

/* Returns whether there is no gap. */
static bool note(struct description *description, enum value_gap gap)
{
	description->knows_some |= !gap;
	description->gap = description->gap ?: gap;
	if (gap)
		buffer_string(description->out, gap == GAP_NULL ? "NULL" : "<unavailable>");
	return !gap;
}

void describe_quoted(struct buffer *out, const char *bytes, size_t size, bool is_cut)
{
	static const char plain[] = "\t\n\r\"\\", escapes[] = "tnr\"\\";

	buffer_char(out, '"');
	for (size_t at = 0, length; at < size; at += length ?: 1) {
		const char *special = bytes[at] ? strchr(plain, bytes[at]) : NULL;

		length = text_harmless_size(bytes + at, size - at);
		if (special)
			buffer_printf(out, "\\%c", escapes[special - plain]);
		else
			text_append_sized(out, bytes + at, length ?: 1);
	}
	buffer_string(out, is_cut ? "\"..." : "\"");
}

static enum value_gap read_text(const struct hit_state *state, struct elements elements, bool ends_at_nul,
				struct buffer *out, bool *is_cut)
{
	const struct value_place *first = &elements.first;
	size_t length = min_u64(elements.count, state->max_string);
	const uint8_t *bytes = first->datum.bytes;

	if (!first->is_in_memory) {
		if (elements.count > (uint64_t)__builtin_ctzll(~(uint64_t)first->datum.known))
			return first->gap ?: GAP_OPTIMISED_OUT;
		length = ends_at_nul ? strnlen((const char *)bytes, elements.count) : elements.count;
	} else if (!state->capture->bytes) {
		return GAP_NOT_STOPPED;
	} else if (ends_at_nul) {
		bytes = capture_string(state->capture, first->address, min_u64(elements.count - 1, length),
				       &length);
	} else {
		bytes = capture_bytes(state->capture, first->address, length);
	}
	if (!bytes)
		return GAP_UNREADABLE;
	*is_cut = (ends_at_nul ? length : elements.count) > state->max_string;
	buffer_append(out, bytes, min_u64(length, state->max_string));
	return GAP_NONE;
}

/* Returns false once the value has had its share of parts. */
static bool start_part(struct description *description, uint64_t index, uint64_t max)
{
	bool fits = index < max && description->parts < MAX_PARTS;

	buffer_string(description->out, index ? ", " : "");
	buffer_string(description->out, fits ? "" : "...");
	description->parts += fits;
	return fits;
}

static struct error *append_elements(struct description *description, struct elements elements,
				     const char *brackets)
{
	buffer_char(description->out, brackets[0]);
	description->knows_some |= !elements.count;
	for (uint64_t i = 0; i < elements.count && start_part(description, i, MAX_ELEMENTS); i++) {
		struct value_place element = place_element(&elements.first, i);

		TRY(append_value(description, &element));
	}
	buffer_char(description->out, brackets[1]);
	return NULL;
}

static struct error *append_members(struct description *description, const struct value_place *place,
				    bool is_tuple)
{
	buffer_char(description->out, is_tuple ? '(' : '{');
	for (uint64_t i = 0; i < place->type->count && start_part(description, i, MAX_PARTS); i++) {
		const struct data_member *member = &place->type->members[i];
		struct value_place part = place_member(description->state, place, member);

		if (member->name && !is_tuple)
			buffer_printf(description->out, "%s = ", member->name);
		TRY(append_value(description, &part));
	}
	buffer_char(description->out, is_tuple ? ')' : '}');
	return NULL;
}

static struct error *append_variant(struct description *description, const struct value_place *place)
{
	const struct data_variant *variant;

	if (!note(description, place_variant(description->state, place, &variant)))
		return NULL;

	struct value_place fields = place_member(description->state, place, &variant->fields);

	buffer_string(description->out, variant->fields.name);
	if (!fields.type->members)
		return NULL;

	bool is_tuple = !text_compare(fields.type->members->name, "__0");

	buffer_string(description->out, is_tuple ? "" : " ");
	return append_members(description, &fields, is_tuple);
}

static struct error *append_container(struct description *description, const struct value_place *place,
				      const struct container *container)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct elements elements = place_elements(description->state, place, container);
	bool is_cut = false;

	if (!container->is_text)
		return !elements.first.gap || note(description, elements.first.gap)
			       ? append_elements(description, elements, "[]")
			       : NULL;
	if (note(description, read_text(description->state, elements, container->kind <= CONTAINER_CHAR_ARRAY,
					&text, &is_cut)))
		describe_quoted(description->out, text.bytes, text.size, is_cut);
	TRY_ALLOC(!text.failed);
	return NULL;
}

static struct error *append_value(struct description *description, const struct value_place *place)
{
	const struct data_type *type = place->type;
	struct container container;
	struct value_place first = *place;
	struct datum datum = { 0 };

	TRY(container_of_type(description->state->image, type, &container));
	if (container.kind)
		return append_container(description, place, &container);
	if (type->variants)
		return append_variant(description, place);
	first.type = type->element;
	if (type->kind == DATA_ARRAY)
		return append_elements(description, (struct elements){ first, type->count }, "{}");
	if (type->kind >= DATA_STRUCT)
		return append_members(description, place, false);
	if (note(description,
		 value_shown_bytes(type) ? place_load(description->state, place, &datum) : GAP_TYPE))
		value_append_datum(description->out, type, &datum);
	return NULL;
}

static struct error *conclude(const struct description *description, enum value_gap *gap)
{
	*gap = description->knows_some ? GAP_NONE : description->gap ?: GAP_TYPE;
	TRY_ALLOC(!description->out->failed);
	return NULL;
}

struct error *describe_value(const struct hit_state *state, const struct value_place *place,
			     struct buffer *out, enum value_gap *gap)
{
	struct description description = { state, out };

	TRY(append_value(&description, place));
	return conclude(&description, gap);
}

struct error *describe_contents(const struct hit_state *state, const struct value_place *place,
				const struct container *container, struct buffer *out, bool *is_cut,
				enum value_gap *gap)
{
	struct description description = { state, out };

	*is_cut = false;
	if (container->is_text)
		note(&description, read_text(state, place_elements(state, place, container),
					     container->kind <= CONTAINER_CHAR_ARRAY, out, is_cut));
	else
		TRY(append_container(&description, place, container));
	return conclude(&description, gap);
}

static struct error *survey(struct image *image, const struct data_type *type, struct type_contents *contents,
			    unsigned *parts)
{
	struct container container;

	if (++*parts > 4 * MAX_PARTS)
		return NULL;
	TRY(container_of_type(image, type, &container));
	contents->has_container |= container.kind > CONTAINER_NONE && container.kind != CONTAINER_CHAR_ARRAY;
	if (container.kind)
		return NULL;
	contents->has_variants |= type->variants != NULL;
	for (uint32_t i = 0; type->variants && i < type->variants->count; i++)
		TRY(survey(image, type->variants->items[i].fields.type, contents, parts));
	for (uint64_t i = 0; type->members && i < type->count; i++)
		TRY(survey(image, type->members[i].type, contents, parts));
	return type->kind == DATA_ARRAY ? survey(image, type->element, contents, parts) : NULL;
}

struct error *describe_type(struct image *image, const struct data_type *type, struct type_contents *contents)
{
	return survey(image, type, contents, &(unsigned){ 0 });
}
