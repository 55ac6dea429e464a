#include "arguments/scalars.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	MAX_PARTS = 256, /* of a type whose values are shown */
	DATUM_BITS = 8 * DATUM_SIZE
};

const struct data_type value_register_type = { DATA_INTEGER, "register", 8, 8 };

/* Some bits of a datum. */
struct field {
	const struct data_type *type;
	uint64_t offset, size;
};

static struct field whole(const struct data_type *type)
{
	return (struct field){ type, 0, 8 * type->size };
}

static struct field part_of(struct field field, uint64_t index)
{
	const struct data_type *type = field.type;

	if (type->kind == DATA_ARRAY)
		return (struct field){ type->element, field.offset + 8 * index * type->element->size,
				       8 * type->element->size };

	const struct data_member *member = &type->members[index];

	return (struct field){ member->type, field.offset + member->bit_offset,
			       member->bit_size ?: 8 * member->type->size };
}

static bool has_parts(const struct data_type *type)
{
	return type->kind >= DATA_STRUCT && (type->count || type->kind != DATA_UNION);
}

static bool is_printable(struct field field)
{
	switch (field.type->kind) {
	case DATA_INTEGER:
		return field.size && field.size <= 128;
	case DATA_BOOL ... DATA_POINTER:
		return field.size && field.size <= 64;
	case DATA_FLOAT:
		return field.size == 32 || field.size == 64;
	default:
		return false;
	}
}

/* Sets the bits that the field's scalars take. False if it has others, or too many parts. */
static bool mark(struct field field, uint8_t *mask, unsigned *parts)
{
	if (++*parts > MAX_PARTS || field.offset > DATUM_BITS || field.size > DATUM_BITS - field.offset)
		return false;
	if (!has_parts(field.type)) {
		for (uint64_t bit = field.offset; bit < field.offset + field.size; bit++)
			mask[bit / 8] |= 1U << bit % 8;
		return is_printable(field) || field.type->variants;
	}
	for (uint64_t i = 0; i < field.type->count; i++)
		if (!mark(part_of(field, i), mask, parts))
			return false;
	return true;
}

uint32_t value_shown_bytes(const struct data_type *type)
{
	uint8_t mask[DATUM_SIZE] = { 0 };
	unsigned parts = 0;
	uint32_t bytes = 0;

	if (type->size > DATUM_SIZE || !mark(whole(type), mask, &parts))
		return 0;
	for (size_t i = 0; i < type->size; i++)
		bytes |= (uint32_t)(mask[i] != 0) << i;
	return bytes;
}

void value_clear_spare_bits(const struct data_type *type, struct datum *datum)
{
	uint8_t mask[DATUM_SIZE] = { 0 };
	unsigned parts = 0;

	mark(whole(type), mask, &parts);
	for (size_t i = 0; i < DATUM_SIZE; i++)
		datum->bytes[i] &= mask[i];
}

static __uint128_t bits_of(struct field field, const struct datum *datum)
{
	__uint128_t bits = 0;

	for (uint64_t i = field.size; i--;)
		bits = bits << 1 | (datum->bytes[(field.offset + i) / 8] >> (field.offset + i) % 8 & 1);
	if (field.type->is_signed && field.size && field.size < 128 && bits >> (field.size - 1))
		bits |= ~(__uint128_t)0 << field.size;
	return bits;
}

uint64_t value_number(const struct data_type *type, const struct datum *datum)
{
	uint64_t number = load_u64(datum->bytes, FRAME_DATA_SWAPPED), spare = 64 - 8 * type->size;

	return type->is_signed && spare < 64 ? (uint64_t)((int64_t)(number << spare) >> spare) : number;
}

static void append_integer(struct buffer *out, bool is_signed, __uint128_t number)
{
	char digits[40];
	size_t at = sizeof(digits);

	if (is_signed && number >> 127) {
		buffer_char(out, '-');
		number = -number;
	}
	do
		digits[--at] = (char)('0' + number % 10);
	while (number /= 10);
	buffer_append(out, digits + at, sizeof(digits) - at);
}

void value_append_number(struct buffer *out, const struct data_type *type, uint64_t number)
{
	buffer_printf(out,
		      type == &value_register_type ? "0x%" PRIx64
		      : type->is_signed		   ? "%" PRId64
						   : "%" PRIu64,
		      number);
}

static void append_character(struct buffer *out, uint64_t code)
{
	static const char plain[] = "\a\b\t\n\v\f\r'\\", escapes[] = "abtnvfr'\\";
	const char *special = code && code < 0x80 ? strchr(plain, (int)code) : NULL;

	if (special)
		buffer_printf(out, " '\\%c'", escapes[special - plain]);
	else if (code >= ' ' && code < 0x7f)
		buffer_printf(out, " '%c'", (int)code);
	else
		buffer_printf(out, code < 0x100 ? " '\\%03" PRIo64 "'" : " '\\u{%" PRIx64 "}'", code);
}

/* As "(READ | WRITE)", if every enumerator is one bit or none and they make up the value. */
static bool append_flags(struct buffer *out, const struct data_type *type, uint64_t bits)
{
	uint64_t all = 0;

	for (uint64_t i = 0; i < type->count; i++) {
		uint64_t value = type->enumerators[i].value;

		if (value & (value - 1))
			return false;
		all |= value;
	}
	if (!bits || bits & ~all)
		return false;

	const char *separator = "(";

	for (uint64_t i = 0; i < type->count; i++)
		if (bits & type->enumerators[i].value) {
			buffer_printf(out, "%s%s", separator, type->enumerators[i].name);
			bits &= ~type->enumerators[i].value;
			separator = " | ";
		}
	buffer_char(out, ')');
	return true;
}

static bool append_enumerator(struct buffer *out, const struct data_type *type, uint64_t bits)
{
	uint64_t mask = type->size >= 8 ? UINT64_MAX : (1ULL << 8 * type->size) - 1;

	for (uint64_t i = 0; i < type->count; i++)
		if (!((type->enumerators[i].value ^ bits) & mask)) {
			buffer_string(out, type->enumerators[i].name);
			return true;
		}
	return append_flags(out, type, bits);
}

/* With the fewest digits that give the number back. */
static void append_float(struct buffer *out, uint64_t bits, bool is_double)
{
	uint32_t half = bits;
	char text[32];
	double wide;
	float narrow;

	memcpy(&wide, &bits, sizeof(wide));
	memcpy(&narrow, &half, sizeof(narrow));
	for (int digits = 6; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, is_double ? wide : narrow);
		if (is_double ? strtod(text, NULL) == wide : strtof(text, NULL) == narrow)
			break;
	}
	buffer_string(out, text);
}

static void append_scalar(struct buffer *out, struct field field, const struct datum *datum)
{
	const struct data_type *type = field.type;
	__uint128_t bits = bits_of(field, datum);

	if (type == &value_register_type || (type->kind == DATA_POINTER && bits))
		buffer_printf(out, "0x%" PRIx64, (uint64_t)bits);
	else if (type->kind == DATA_POINTER)
		buffer_string(out, "NULL");
	else if (type->kind == DATA_BOOL && bits <= 1)
		buffer_string(out, bits ? "true" : "false");
	else if (type->kind == DATA_FLOAT)
		append_float(out, bits, field.size == 64);
	else if (type->kind != DATA_ENUM || !append_enumerator(out, type, bits))
		append_integer(out, type->is_signed, bits);
	if (type->kind == DATA_CHAR && field.size && field.size <= 64)
		append_character(out, (uint64_t)bits & UINT64_MAX >> (64 - field.size));
}

static bool is_known(struct field field, const struct datum *datum)
{
	for (uint64_t byte = field.offset / 8; 8 * byte < field.offset + field.size; byte++)
		if (!(datum->known >> byte & 1))
			return false;
	return true;
}

static void append_field(struct buffer *out, struct field field, const struct datum *datum)
{
	if (!has_parts(field.type)) {
		if (is_known(field, datum))
			append_scalar(out, field, datum);
		else
			buffer_string(out, "<unavailable>");
		return;
	}
	buffer_char(out, '{');
	for (uint64_t i = 0; i < field.type->count; i++) {
		buffer_string(out, i ? ", " : "");
		if (field.type->kind != DATA_ARRAY && field.type->members[i].name)
			buffer_printf(out, "%s = ", field.type->members[i].name);
		append_field(out, part_of(field, i), datum);
	}
	buffer_char(out, '}');
}

void value_append_datum(struct buffer *out, const struct data_type *type, const struct datum *datum)
{
	append_field(out, whole(type), datum);
}
