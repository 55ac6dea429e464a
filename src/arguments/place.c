#include "arguments/place.h"

#include "arguments/scalars.h"

enum {
	SHARED_STRING_HEADER = 24
};

static const struct data_type word_type = { DATA_INTEGER, "size_t", 8, 8 };
static const struct data_type byte_type = { DATA_INTEGER, "uint8_t", 1, 1 };

enum value_gap place_load(const struct hit_state *state, const struct value_place *place, struct datum *datum)
{
	size_t size = min_u64(place->type->size, DATUM_SIZE);
	uint32_t wanted = (uint32_t)((1ULL << size) - 1);

	*datum = place->datum;
	if (!place->is_in_memory)
		return (datum->known & wanted) == wanted ? GAP_NONE : place->gap ?: GAP_OPTIMISED_OUT;
	if (!datum_load(datum, 0, size, state->frame->state, place->address))
		return GAP_NONE;
	if (!state->capture->bytes)
		return GAP_NOT_STOPPED;

	const uint8_t *bytes = capture_bytes(state->capture, place->address, size);

	if (!bytes)
		return GAP_UNREADABLE;
	memcpy(datum->bytes, bytes, size);
	datum->known = wanted;
	return GAP_NONE;
}

/* Reads a scalar of at most 8 bytes. */
static enum value_gap place_number(const struct hit_state *state, const struct value_place *place,
				   uint64_t *number)
{
	struct datum datum;
	enum value_gap gap = place_load(state, place, &datum);

	*number = gap ? 0 : value_number(place->type, &datum);
	return gap;
}

static struct value_place part_at(const struct value_place *place, const struct data_type *type,
				  uint64_t offset)
{
	struct value_place part = { type, place->gap, place->is_in_memory, place->address + offset };

	for (uint64_t i = 0; offset < DATUM_SIZE && i < min_u64(type->size, DATUM_SIZE - offset); i++)
		if (place->datum.known >> (offset + i) & 1)
			datum_set(&part.datum, i, 1, place->datum.bytes[offset + i]);
	return part;
}

struct value_place place_member(const struct hit_state *state, const struct value_place *place,
				const struct data_member *member)
{
	if (!member->bit_size)
		return part_at(place, member->type, member->bit_offset / 8);

	uint32_t shift = member->bit_offset % 8, spare = 64 - member->bit_size;
	struct data_type storage = { DATA_INTEGER, "", (shift + (uint64_t)member->bit_size + 7) / 8 };
	struct value_place bytes = part_at(place, &storage, member->bit_offset / 8), field = { member->type };
	uint64_t bits = 0;

	field.gap = storage.size > sizeof(bits) ? GAP_TYPE : place_number(state, &bytes, &bits);
	if (field.gap)
		return field;
	bits = bits >> shift << spare;
	datum_set(&field.datum, 0, member->type->size,
		  member->type->is_signed ? (uint64_t)((int64_t)bits >> spare) : bits >> spare);
	return field;
}

struct value_place place_element(const struct value_place *first, uint64_t index)
{
	return part_at(first, first->type, index * first->type->size);
}

static struct value_place point_to(const struct data_type *type, enum value_gap gap, uint64_t address)
{
	return gap || !address ? (struct value_place){ type, gap ?: GAP_NULL } : place_at(type, address);
}

struct value_place place_follow(const struct hit_state *state, const struct value_place *pointer,
				const struct data_type *target)
{
	uint64_t address;
	enum value_gap gap = place_number(state, pointer, &address);

	return point_to(target, gap, address);
}

static enum value_gap number_at(const struct hit_state *state, const struct value_place *place,
				const struct data_type *type, uint64_t offset, uint64_t *number)
{
	struct value_place part = part_at(place, type, offset);

	return place_number(state, &part, number);
}

struct elements place_elements(const struct hit_state *state, const struct value_place *place,
			       const struct container *container)
{
	const struct data_type *element = container->element;
	struct value_place inside = *place;
	uint64_t address, count = UINT64_MAX;
	enum value_gap gap = GAP_NONE;

	inside.type = element;
	if (container->kind == CONTAINER_CHAR_ARRAY)
		return (struct elements){ inside, place->type->count ?: UINT64_MAX };
	if (container->kind == CONTAINER_LIBCXX_STRING)
		gap = number_at(state, place, &byte_type, 0, &count);
	if (!gap && !(count & 1))
		return (struct elements){ place_element(&inside, 1), count / 2 };
	if (!gap && container->kind != CONTAINER_C_STRING)
		gap = number_at(state, place, &word_type, container->length, &count);
	/* An empty one needs no pointer, and may have none. */
	if (!gap && !count)
		return (struct elements){ place_at(element, 0) };
	gap = number_at(state, place, &word_type, container->pointer, &address) ?: gap;

	struct value_place first = point_to(element, gap, address);

	if (container->kind == CONTAINER_BOUNDED)
		count = (count - address) / element->size;
	if (container->kind == CONTAINER_SHARED_STRING && !first.gap)
		first = point_to(element, number_at(state, &first, &word_type, -SHARED_STRING_HEADER, &count),
				 address);
	return (struct elements){ first, count };
}

enum value_gap place_variant(const struct hit_state *state, const struct value_place *place,
			     const struct data_variant **variant)
{
	const struct data_variants *variants = place->type->variants;
	uint64_t tag = 0, mask = 0;

	*variant = NULL;
	if (variants->tag.type && variants->tag.type->size) {
		struct value_place field = place_member(state, place, &variants->tag);
		enum value_gap gap = place_number(state, &field, &tag);

		if (gap)
			return gap;
		mask = UINT64_MAX >> (64 - 8 * min_u64(field.type->size, 8));
	}
	for (const struct data_variant *each = variants->items; each < variants->items + variants->count;
	     each++)
		if (each->is_default ? !*variant : !((each->tag ^ tag) & mask))
			*variant = each;
	return *variant ? GAP_NONE : GAP_DOUBTFUL;
}
