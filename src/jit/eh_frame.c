#include "jit/eh_frame.h"

#include "base/eh_pointer.h"
#include "jit/arguments.h"

struct cie {
	uint8_t version, encoding;
	bool has_augmentation_data;
	char marks[4]; /* the letters of its augmentation that have no data, such as S for a signal frame */
	struct cursor factors; /* the two alignment factors and the return column, as they are encoded */
	struct cursor instructions;
};

/* A row of the header's table, both counted from the start of the code. */
struct row {
	uint32_t code, fde;
};

struct rewriter {
	const struct sonde_jit_code *code;
	unsigned word;
	struct bytes *out;
	size_t start; /* of the result in `out` */
	size_t cie_source, cie_written; /* the CIE last written: where it is in the input, and in `out` */
	struct bytes rows;
};

static struct cursor input_from(const struct rewriter *rewriter, size_t offset)
{
	struct cursor input = cursor_over(rewriter->code->eh_frame, rewriter->code->eh_frame_size,
					  BYTE_ORDER == BIG_ENDIAN);

	cursor_bytes(&input, offset);
	return input;
}

static size_t input_offset(const struct rewriter *rewriter, const struct cursor *cursor)
{
	return cursor->at - (const uint8_t *)rewriter->code->eh_frame;
}

/* How far the next byte of output will be from the start of the code. */
static uint32_t distance(const struct rewriter *rewriter)
{
	return eh_frame_distance(rewriter->code) + rewriter->out->size - rewriter->start;
}

/* Only a number of a stated size may be signed. */
static uint64_t read_number(struct cursor *cursor, uint8_t encoding, unsigned word)
{
	if ((encoding & POINTER_FORMAT) == POINTER_SIGNED)
		cursor_fail(cursor);
	return cursor_eh_number(cursor, encoding, word);
}

static bool read_augmentation(const char *letters, struct cursor data, unsigned word, struct cie *cie)
{
	for (size_t marks = 0; *letters; letters++) {
		if (*letters == 'R')
			cie->encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			read_number(&data, cursor_u8(&data), word);
		else if (strchr("SBG", *letters) && marks + 1 < sizeof(cie->marks))
			cie->marks[marks++] = *letters;
		else
			return false;
	}
	return !data.overrun && !(cie->encoding & ~(POINTER_FORMAT | POINTER_FROM_HERE));
}

static bool read_cie(const struct rewriter *rewriter, size_t offset, struct cie *cie)
{
	struct cursor input = input_from(rewriter, offset);
	struct cursor body = cursor_split(&input, cursor_u32(&input));

	if (cursor_u32(&body))
		return false;
	*cie = (struct cie){ .version = cursor_u8(&body) };

	const char *letters = cursor_string(&body);

	cie->factors = body;
	cursor_uleb128(&body);
	cursor_sleb128(&body);
	if (cie->version == 1)
		cursor_u8(&body);
	else
		cursor_uleb128(&body);
	cie->factors.left -= body.left;
	cie->has_augmentation_data = *letters;
	if (*letters &&
	    (*letters != 'z' || !read_augmentation(letters + 1, cursor_split(&body, cursor_uleb128(&body)),
						   rewriter->word, cie)))
		return false;
	cie->instructions = body;
	return !body.overrun && (cie->version == 1 || cie->version == 3);
}

static void end_entry(struct rewriter *rewriter, size_t entry, struct cursor instructions)
{
	put_bytes(rewriter->out, instructions.at, instructions.left);
	put_padding(rewriter->out, entry, rewriter->word);
	end_length(rewriter->out, entry);
}

static void put_cie(struct rewriter *rewriter, const struct cie *cie)
{
	struct bytes *out = rewriter->out;

	rewriter->cie_written = begin_length(out);
	put_number(out, 0, 4);
	put_number(out, cie->version, 1);
	put_bytes(out, "zR", 2);
	put_string(out, cie->marks);
	put_bytes(out, cie->factors.at, cie->factors.left);
	put_uleb128(out, 1);
	put_number(out, POINTER_FROM_HERE | POINTER_SIGNED | POINTER_U32, 1);
	end_entry(rewriter, rewriter->cie_written, cie->instructions);
}

static void put_fde(struct rewriter *rewriter, uint32_t offset, uint32_t size, struct cursor instructions)
{
	struct bytes *out = rewriter->out;
	struct row row = { offset, distance(rewriter) };
	size_t entry = begin_length(out);

	put_bytes(&rewriter->rows, &row, sizeof(row));
	put_number(out, out->size - rewriter->cie_written, 4);
	put_number(out, offset - distance(rewriter), 4);
	put_number(out, size, 4);
	put_uleb128(out, 0);
	end_entry(rewriter, entry, instructions);
}

/* `body` stands after the pointer to the CIE. */
static bool rewrite_fde(struct rewriter *rewriter, size_t cie_source, struct cursor body)
{
	const struct sonde_jit_code *code = rewriter->code;
	uint64_t place = code->eh_frame_address + input_offset(rewriter, &body);
	struct cie cie;

	if (!read_cie(rewriter, cie_source, &cie))
		return false;

	uint64_t offset = read_number(&body, cie.encoding, rewriter->word) - code->address;
	uint64_t size = read_number(&body, cie.encoding, rewriter->word);

	if (cie.encoding & POINTER_FROM_HERE)
		offset += place;
	if (rewriter->word == 4)
		offset = (uint32_t)offset;
	if (cie.has_augmentation_data)
		cursor_bytes(&body, cursor_uleb128(&body));
	if (body.overrun || offset >= code->code_size || !size)
		return !body.overrun;
	if (cie_source != rewriter->cie_source)
		put_cie(rewriter, &cie);
	rewriter->cie_source = cie_source;
	put_fde(rewriter, offset, min_u64(size, code->code_size - offset), body);
	return true;
}

static bool rewrite_entries(struct rewriter *rewriter)
{
	struct cursor input = input_from(rewriter, 0);

	while (input.left) {
		struct cursor body = cursor_split(&input, cursor_u32(&input));

		if (!body.left)
			break;

		size_t here = input_offset(rewriter, &body);
		uint32_t back_to_cie = cursor_u32(&body);

		if (body.overrun || back_to_cie > here ||
		    (back_to_cie && !rewrite_fde(rewriter, here - back_to_cie, body)))
			return false;
	}
	put_number(rewriter->out, 0, 4);
	return !input.overrun;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return a->code != b->code ? COMPARE(a->code, b->code) : COMPARE(a->fde, b->fde);
}

static void put_header(struct rewriter *rewriter)
{
	static const uint8_t version_and_encodings[] = { 1, POINTER_FROM_HERE | POINTER_SIGNED | POINTER_U32,
							 POINTER_U32,
							 POINTER_FROM_DATA | POINTER_SIGNED | POINTER_U32 };
	struct bytes *out = rewriter->out;
	struct row *rows = (struct row *)rewriter->rows.start;
	size_t count = rewriter->rows.size / sizeof(*rows);
	uint32_t header = distance(rewriter);

	if (count > 1)
		qsort(rows, count, sizeof(*rows), compare_rows);
	put_bytes(out, version_and_encodings, sizeof(version_and_encodings));
	put_number(out, eh_frame_distance(rewriter->code) - distance(rewriter), 4);
	put_number(out, count, 4);
	for (size_t i = 0; i < count; i++) {
		put_number(out, rows[i].code - header, 4);
		put_number(out, rows[i].fde - header, 4);
	}
}

int sonde_put_eh_frame(struct bytes *out, const struct sonde_jit_code *code, unsigned word,
		       size_t *header_size)
{
	_Alignas(struct row) uint8_t first_rows[16 * sizeof(struct row)];
	struct rewriter rewriter = { code, word, out, out->size, SIZE_MAX, .rows = BYTES_IN(first_rows) };
	bool sound = rewrite_entries(&rewriter) && rewriter.rows.size;
	size_t header = out->size;

	put_header(&rewriter);
	*header_size = out->size - header;
	bytes_free(&rewriter.rows);
	if (out->failed || rewriter.rows.failed)
		return ENOMEM;
	return sound ? 0 : SONDE_JIT_BAD_EH_FRAME;
}
