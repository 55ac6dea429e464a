#include "unwind/cfi_entry.h"

#include "arch/frame_convention.h"

enum {
	/* Real ones have at most "zPLRSBG". The limit keeps indexing linear, as each FDE reads its CIE. */
	MAX_AUGMENTATION = 16,
	MAX_CIE_FIELDS = 256
};

static uint64_t address_of(const struct cursor *cursor, const struct cfi_section *section)
{
	return section->address.value + ((uintptr_t)cursor->at - (uintptr_t)section->bytes);
}

static unsigned word_of(const struct cfi_section *section)
{
	return section->is_32_bit ? 4 : 8;
}

static uint64_t read_without_base(struct cursor *cursor, uint8_t encoding, const struct cfi_section *section)
{
	if ((encoding & POINTER_BASE) == POINTER_ALIGNED)
		cursor_bytes(cursor, -address_of(cursor, section) % word_of(section));
	return cursor_eh_number(cursor, encoding, word_of(section));
}

uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, const struct cfi_section *section)
{
	uint64_t here = address_of(cursor, section);
	uint64_t number = read_without_base(cursor, encoding, section);

	switch (encoding & ~POINTER_FORMAT) {
	case POINTER_NATIVE:
	case POINTER_ALIGNED:
		return number;
	case POINTER_FROM_HERE:
		return here + number;
	case POINTER_FROM_DATA: /* on these architectures it has a meaning only in .eh_frame_hdr */
		return section->address.value + number;
	default:
		cursor_fail(cursor);
		return 0;
	}
}

/* What follows the length of the entry at `offset`. */
static struct cursor open_entry(const struct cfi_section *section, uint64_t offset, bool *is_64_bit)
{
	struct cursor cursor = cursor_over(section->bytes, section->size, FRAME_DATA_SWAPPED);

	cursor_bytes(&cursor, offset);

	uint64_t length = cursor_u32(&cursor);

	*is_64_bit = length == UINT32_MAX;
	if (*is_64_bit)
		length = cursor_u64(&cursor);
	return cursor_split(&cursor, length);
}

/* A length of 0 is meant to end the section, but partial links leave some in the middle. */
bool cfi_entry_skip(const struct cfi_section *section, uint64_t *offset)
{
	bool is_64_bit;
	struct cursor body = open_entry(section, *offset, &is_64_bit);

	if (body.overrun)
		return false;
	*offset = (uint64_t)(body.at - section->bytes) + body.left;
	return true;
}

/* Reads an entry's second field. Returns whether it marks a CIE; if not, it leads to one. */
static bool read_id(struct cursor *body, enum cfi_kind kind, bool is_64_bit, uint64_t *id)
{
	if (kind == CFI_EH_FRAME) {
		*id = cursor_u32(body);
		return *id == 0;
	}
	*id = is_64_bit ? cursor_u64(body) : cursor_u32(body);
	return *id == (is_64_bit ? UINT64_MAX : UINT32_MAX);
}

static bool read_augmentation(const char *letters, struct cursor data, struct cfi_entry *entry)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			entry->pointer_encoding = cursor_u8(&data);
			break;
		case 'S':
			entry->is_signal_frame = true;
			break;
		case 'L':
			entry->may_have_handlers = true;
			cursor_u8(&data);
			break;
		case 'P': {
			uint8_t encoding = cursor_u8(&data);

			if (encoding != POINTER_OMITTED)
				read_without_base(&data, encoding, &entry->section);
			break;
		}
		case 'B': /* return addresses are signed with the second key */
		case 'G': /* the stack's memory is tagged */
			break;
		default: /* its size is unknown, and so is the place of an encoding after it */
			return !data.overrun && !strchr(letters, 'R');
		}
	}
	return !data.overrun;
}

static bool read_common(enum cfi_kind kind, uint64_t offset, struct cfi_entry *entry, bool *has_data)
{
	bool is_64_bit;
	uint64_t id;
	struct cursor body = open_entry(&entry->section, offset, &is_64_bit);

	if (!read_id(&body, kind, is_64_bit, &id) || body.overrun)
		return false;

	struct cursor fields = cursor_over(body.at, min_u64(body.left, MAX_CIE_FIELDS), body.swapped);
	uint8_t version = cursor_u8(&fields);
	const char *letters = cursor_string(&fields);

	if ((version != 1 && version != 3 && version != 4) || strlen(letters) > MAX_AUGMENTATION)
		return false;
	/* Version 4 has a byte each for the sizes of addresses and segments. */
	if (version == 4 && cursor_u16(&fields) != word_of(&entry->section))
		return false;
	entry->code_alignment = cursor_uleb128(&fields);
	entry->data_alignment = cursor_sleb128(&fields);
	entry->return_column = version == 1 ? cursor_u8(&fields) : cursor_uleb128(&fields);

	/* Without a 'z', as in .debug_frame, letters have no data. */
	*has_data = letters[0] == 'z';
	if (!*has_data && letters[strspn(letters, "SBG")])
		return false;

	struct cursor data = cursor_split(&fields, *has_data ? cursor_uleb128(&fields) : 0);

	if (fields.overrun || !read_augmentation(letters + *has_data, data, entry))
		return false;
	cursor_bytes(&body, (uint64_t)(fields.at - body.at));
	entry->common_program = body;
	return true;
}

bool cfi_entry_read(const struct cfi_section *section, enum cfi_kind kind, uint64_t offset,
		    struct cfi_entry *entry)
{
	bool is_64_bit, has_data;
	uint64_t id;
	struct cursor body = open_entry(section, offset, &is_64_bit);
	uint64_t id_offset = offset + (is_64_bit ? 12 : 4);

	*entry = (struct cfi_entry){ .section = *section };
	if (read_id(&body, kind, is_64_bit, &id) || body.overrun)
		return false;
	if (!read_common(kind, kind == CFI_EH_FRAME ? id_offset - id : id, entry, &has_data))
		return false;
	entry->start = cfi_read_pointer(&body, entry->pointer_encoding, section);
	entry->size = cursor_eh_number(&body, entry->pointer_encoding, word_of(section));
	if (has_data)
		cursor_bytes(&body, cursor_uleb128(&body));
	entry->program = body;
	return !body.overrun;
}
