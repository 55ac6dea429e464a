#include "engine/frame_record.h"

#include "arch/aarch64_word.h"
#include "base/text.h"
#include "engine/unwinding.h"
#include "image/code.h"
#include "unwind/bare_code.h"
#include "unwind/cfi_row.h"

enum {
	PROLOGUE_WORDS = 24,
	/* The limits of a function whose tables describe one prologue and no epilogue. */
	MAX_ROOT_PROGRAM = 48,
	MAX_ROOT_SIZE = 4096,
	PROBES = 8,
	MAX_CALL_SIZE = 8,
	SOUND_RANGE_BITS = 9 /* of an offset, which share a slot */
};

/* A place in a binary, with its unwind entry. */
struct described {
	const struct binaries *binaries;
	const struct object *object;
	const struct frame_convention *convention;
	struct elf_address at;
	struct cfi_entry entry;
};

/* A table never changes, so it is searched without the binary's lock, which all workers want at once. */
static struct error *describe(const struct binaries *binaries, const struct object *object, uint64_t offset,
			      struct described *place, bool *found)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct cfi_table *table;

	*found = false;
	TRY(binaries_acquire(binaries, object, &binary));
	place->binaries = binaries;
	place->object = object;
	place->convention = unwind_convention(image_arch(binary->image));
	if (!place->convention || !image_address_of(binary->image, FILE_OFFSET(offset), &place->at))
		return NULL;
	TRY(unwinding_table(binary, CFI_EH_FRAME, &table));
	binary_release(&binary);
	*found = cfi_table_find(table, place->at, &place->entry);
	return NULL;
}

/* Sets `*size` to how much of it was there. */
static struct error *read_code(const struct described *place, struct elf_address at, uint8_t *code,
			       size_t *size)
{
	CLEANUP(binary_release) struct binary *binary = NULL;

	TRY(binaries_acquire(place->binaries, place->object, &binary));
	*size = image_read_code(binary->image, at, code, *size);
	return NULL;
}

static bool has_link_register(const struct frame_convention *convention)
{
	return convention->return_column != convention->program_counter;
}

static bool shows_record(const struct frame_convention *convention, const struct cfi_row *row)
{
	const struct cfi_rule *frame_pointer = &row->registers[convention->frame_pointer];
	const struct cfi_rule *return_address = &row->registers[convention->return_column];

	if (has_link_register(convention))
		return frame_pointer->how == CFI_AT_OFFSET && return_address->how == CFI_AT_OFFSET &&
		       return_address->offset == frame_pointer->offset + 8;
	/* A function that realigns its stack describes its record by an expression. */
	return frame_pointer->how == CFI_AT_EXPRESSION ||
	       (row->cfa.how == CFI_IN_REGISTER && row->cfa.source == convention->frame_pointer);
}

/* aarch64's tables tell when the record is stored, but not when x29 is set to it. */
static struct error *is_about_to_link(const struct described *place, bool *will_link)
{
	uint8_t code[4 * PROLOGUE_WORDS];
	size_t size = sizeof(code);

	*will_link = false;
	TRY(read_code(place, place->at, code, &size));
	for (size_t at = 0; at + 4 <= size && !*will_link; at += 4) {
		uint32_t word = load_u32(code + at, FRAME_DATA_SWAPPED);

		*will_link = (word & 0xff8003ff) == 0x910003fd; /* add x29, sp, #offset */
		if (field(word, 26, 5) == 0x05 || field(word, 25, 7) == 0x6b) /* b, bl; br, blr, ret */
			break;
	}
	return NULL;
}

/* Whether the frame grows to its size and keeps it to the function's end. */
static bool never_returns(const struct cfi_entry *entry)
{
	uint64_t size = 0;
	struct cfi_row row;

	if (entry->program.left > MAX_ROOT_PROGRAM || entry->size > MAX_ROOT_SIZE)
		return false;
	for (uint64_t at = entry->start; at - entry->start < entry->size; at++, size = row.cfa.offset)
		if (!cfi_row_at(entry, ELF_ADDRESS(at), &row) || row.cfa.how != CFI_IN_REGISTER ||
		    row.cfa.offset < size)
			return false;
	return true;
}

/* libc's callers of `main` and of a thread's function have no symbol once it is stripped. */
static struct error *is_outermost(const struct described *place, bool *is_root)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct image_symbol *symbol;

	*is_root = false;
	if (!never_returns(&place->entry))
		return NULL;
	*is_root = text_starts_with_any(place->object->name, "libc.so", "libc-", "libpthread");
	if (*is_root)
		return NULL;
	TRY(binaries_acquire(place->binaries, place->object, &binary));
	TRY(image_find_symbol(binary->image, place->at, &symbol));
	*is_root = symbol && text_is_any(symbol->name, "__libc_start_call_main", "__libc_start_main",
					 "__libc_start_main_impl", "start_thread");
	return NULL;
}

static struct error *from_tables(const struct frame_key *key, const struct described *place,
				 struct sound_range *range, enum frame_record *record)
{
	const struct frame_convention *convention = place->convention;
	bool may_be_linked = has_link_register(convention) && !key->is_return, is_root = false,
	     will_link = false;
	struct cfi_row row;

	if (!cfi_row_at(&place->entry, place->at, &row))
		return NULL;

	uint8_t how = row.registers[convention->return_column].how;

	if (how == CFI_UNDEFINED) {
		*record = RECORD_OUTERMOST;
	} else if (shows_record(convention, &row) && !has_link_register(convention)) {
		uint64_t start = key->offset - key->is_return - (place->at.value - place->entry.start);

		*range = (struct sound_range){ key->object, start + row.start, start + row.end };
	} else if (shows_record(convention, &row)) {
		TRY(may_be_linked ? is_about_to_link(place, &will_link) : NULL);
		*record = will_link ? RECORD_IN_LINK_REGISTER : RECORD_SOUND;
	} else if (may_be_linked && (how == CFI_UNSPECIFIED || how == CFI_SAME)) {
		*record = RECORD_IN_LINK_REGISTER;
	} else {
		TRY(key->is_return ? is_outermost(place, &is_root) : NULL);
		*record = is_root ? RECORD_OUTERMOST : RECORD_NONE;
	}
	return NULL;
}

/* A function that is returned to at its start, with no call before that, was put on a new stack to end it. */
static struct error *is_planted(const struct binaries *binaries, const struct frame_key *key, bool *planted)
{
	struct described place;
	bool found;

	*planted = false;
	TRY(describe(binaries, key->object, key->offset, &place, &found));
	if (!found || place.entry.start != place.at.value || place.entry.is_signal_frame)
		return NULL;

	struct code_view before = { .at = MAX_CALL_SIZE - 1, .size = MAX_CALL_SIZE };

	TRY(read_code(&place, ELF_ADDRESS(place.at.value - MAX_CALL_SIZE), before.bytes, &before.size));
	*planted =
		before.size == MAX_CALL_SIZE &&
		!(has_link_register(place.convention) ? bare_ends_call_aarch64 : bare_ends_call_x86)(&before);
	return NULL;
}

struct error *frame_record_of(struct worker *worker, const struct frame_key *key, enum frame_record *record)
{
	struct described place;
	bool found, planted = false;

	*record = RECORD_SOUND;
	if (key->mode != PERF_RECORD_MISC_USER)
		return NULL;
	if (!key->executable) {
		*record = key->is_return ? RECORD_NOT_CODE : RECORD_SOUND;
		return NULL;
	}
	if (key->jit || key->object->kind != OBJECT_BINARY) {
		*record = RECORD_GENERATED;
		return NULL;
	}

	uint64_t offset = key->offset - key->is_return;
	struct sound_range *range =
		&worker->frame_pointers.sound[(offset >> SOUND_RANGE_BITS) % SOUND_RANGES];

	if (range->object == key->object && offset >= range->start && key->offset < range->end)
		return NULL;
	TRY(describe(worker->binaries, key->object, offset, &place, &found));
	if (key->is_return && (!found || place.at.value + 1 == place.entry.start + place.entry.size))
		TRY(is_planted(worker->binaries, key, &planted));
	if (planted)
		*record = RECORD_PLANTED;
	return found && !planted ? from_tables(key, &place, range, record) : NULL;
}

struct error *frame_record_in_function(struct worker *worker, struct function_range function,
				       bool *has_record)
{
	struct described place;
	struct cfi_row row;
	bool found;

	*has_record = false;
	TRY(describe(worker->binaries, function.object, function.start, &place, &found));
	for (uint64_t i = 1; found && i < PROBES && !*has_record; i++)
		*has_record = cfi_row_at(&place.entry,
					 ELF_ADDRESS(place.at.value + place.entry.size * i / PROBES), &row) &&
			      shows_record(place.convention, &row);
	return NULL;
}
