#include "format/jitdump.h"

#include <inttypes.h>

#include "base/file.h"
#include "format/jitdump_calls.h"

enum {
	MAGIC = 0x4a695444,
	NEWEST_VERSION = 2, /* some runtimes call the layout of version 1 that */
	HEADER_SIZE = 40,
	MAX_HEADER_SIZE = 1 << 16,
	PREFIX_SIZE = 16,
	LOAD_SIZE = 56, /* without the name and the code */
	MAX_RECORD_SIZE = 128 << 20,
	MAX_NAME_LENGTH_AFTER_JUNK = 1024,
	MAX_PADDING = 16,
	READ_SIZE = 256 << 10
};

/* Most of a day. Text, code and pointers that are taken for a time lie further off. */
#define MAX_LIKELY_PAUSE (1ULL << 46)

struct dump {
	struct cursor bytes; /* from `progress->offset` on */
	const char *path;
	struct jitdump_progress *progress;
	struct notes *notes;
};

bool jitdump_has_magic(const void *bytes, size_t size)
{
	return size >= 4 && (load_u32(bytes, false) == MAGIC || load_u32(bytes, true) == MAGIC);
}

static struct cursor take(struct dump *dump, size_t size)
{
	dump->progress->offset += size;
	return cursor_split(&dump->bytes, size);
}

static void refuse_version(struct dump *dump)
{
	dump->progress->broken = true;
	notes_add(dump->notes,
		  "%s is a jitdump of version %u, and this sonde reads up to version %d, so its code has no "
		  "names; upgrade sonde",
		  dump->path, dump->progress->header.version, NEWEST_VERSION);
}

static void read_header(struct dump *dump)
{
	struct jitdump_header *header = &dump->progress->header;
	struct cursor cursor = dump->bytes;

	if (cursor.left < HEADER_SIZE)
		return;
	cursor.swapped = header->swapped = load_u32(cursor.at, false) != MAGIC;

	bool has_magic = cursor_u32(&cursor) == MAGIC;

	header->version = cursor_u32(&cursor);

	uint32_t size = cursor_u32(&cursor);

	header->elf_machine = cursor_u32(&cursor);
	cursor_u32(&cursor);
	header->pid = (int32_t)cursor_u32(&cursor);
	header->time = cursor_u64(&cursor);
	header->flags = cursor_u64(&cursor);
	dump->progress->broken = !has_magic || size < HEADER_SIZE || size > MAX_HEADER_SIZE;
	if (dump->progress->broken)
		notes_add(
			dump->notes,
			"%s: at offset 0: this is not the header of a jitdump; JIT code announced after that "
			"has no name",
			dump->path);
	else if (header->version > NEWEST_VERSION)
		refuse_version(dump);
	else if (size <= dump->bytes.left)
		take(dump, size);
}

static void decode_code(struct cursor *body, struct jitdump_record *record)
{
	record->pid = (int32_t)cursor_u32(body);
	record->tid = (int32_t)cursor_u32(body);
	cursor_u64(body); /* `vma` repeats the address, where the writer fills it in at all */
	if (record->type == JITDUMP_MOVE)
		record->old_address = cursor_u64(body);
	record->address = cursor_u64(body);
	record->size = cursor_u64(body);
	record->code_index = cursor_u64(body);
	if (record->type == JITDUMP_LOAD)
		record->name = cursor_string(body);
}

static bool decode(struct cursor body, struct jitdump_record *record)
{
	uint64_t payload_size = 0;

	record->type = cursor_u32(&body);
	record->record_size = cursor_u32(&body);
	record->time = cursor_u64(&body);
	if (record->type == JITDUMP_LOAD || record->type == JITDUMP_MOVE) {
		decode_code(&body, record);
		payload_size = record->type == JITDUMP_LOAD ? record->size : 0;
	} else if (record->type == JITDUMP_DEBUG_INFO) {
		record->address = cursor_u64(&body);
		record->line_count = cursor_u64(&body);
		payload_size = body.left;
	} else if (record->type == JITDUMP_UNWIND_INFO) {
		payload_size = cursor_u64(&body);
		record->eh_frame_header_size = cursor_u64(&body);
		record->mapped_size = cursor_u64(&body);
	}
	record->payload_offset = record->offset + record->record_size - body.left;
	/* A load without all of its code still names the range. */
	record->payload = cursor_split(&body, min_u64(payload_size, body.left));
	return !body.overrun && record->address + record->size >= record->address;
}

enum verdict {
	VERDICT_NO,
	VERDICT_YES,
	VERDICT_TOO_SHORT
};

/* Whether a load starts here whose sizes and addresses all agree, as those of junk hardly can. */
static enum verdict is_sound_load(struct cursor bytes)
{
	if (bytes.left <= LOAD_SIZE)
		return VERDICT_TOO_SHORT;

	uint32_t type = cursor_u32(&bytes), size = cursor_u32(&bytes);

	cursor_bytes(&bytes, 2 * sizeof(uint64_t)); /* the time, the pid and the tid */

	uint64_t vma = cursor_u64(&bytes), address = cursor_u64(&bytes), code_size = cursor_u64(&bytes);

	cursor_u64(&bytes); /* the index */
	if (type != JITDUMP_LOAD || size <= LOAD_SIZE || size > MAX_RECORD_SIZE || !address ||
	    (vma && vma != address) || code_size >= size - LOAD_SIZE)
		return VERDICT_NO;

	size_t available = size - LOAD_SIZE - code_size,
	       searched = min_u64(available, MAX_NAME_LENGTH_AFTER_JUNK);
	size_t length = strnlen((const char *)bytes.at, min_u64(searched, bytes.left));

	if (length == searched)
		return VERDICT_NO;
	if (length == bytes.left)
		return VERDICT_TOO_SHORT;
	return available - length <= MAX_PADDING ? VERDICT_YES : VERDICT_NO;
}

static enum verdict is_record(const struct dump *dump)
{
	struct cursor prefix = dump->bytes;
	uint64_t last = dump->progress->last_time;

	if (dump->progress->in_junk)
		return is_sound_load(dump->bytes);
	if (prefix.left < PREFIX_SIZE)
		return VERDICT_TOO_SHORT;
	cursor_u32(&prefix);

	uint32_t size = cursor_u32(&prefix);
	uint64_t time = cursor_u64(&prefix);

	if (size < PREFIX_SIZE || size > MAX_RECORD_SIZE)
		return VERDICT_NO;
	if (!last || !time || max_u64(time, last) - min_u64(time, last) < MAX_LIKELY_PAUSE)
		return VERDICT_YES;
	return is_sound_load(dump->bytes);
}

static void note_damage(struct dump *dump, uint64_t offset)
{
	if (!dump->progress->reported_damage)
		notes_add(dump->notes, "%s: at offset %#" PRIx64 ": a record is damaged and was skipped",
			  dump->path, offset);
	dump->progress->reported_damage = true;
}

struct error *jitdump_parse(struct cursor bytes, const char *path, struct jitdump_progress *progress,
			    struct notes *notes, jitdump_visitor *visit, void *context)
{
	struct dump dump = { bytes, path, progress, notes };

	if (!progress->offset && !progress->broken)
		read_header(&dump);
	dump.bytes.swapped = progress->header.swapped;
	for (enum verdict verdict; progress->offset && (verdict = is_record(&dump)) != VERDICT_TOO_SHORT;) {
		struct jitdump_record record = { .offset = progress->offset };

		progress->in_junk = verdict == VERDICT_NO;
		if (progress->in_junk) {
			note_damage(&dump, record.offset);
			take(&dump, 1);
			continue;
		}

		uint32_t size = load_u32(dump.bytes.at + 4, dump.bytes.swapped);

		if (size > dump.bytes.left)
			break;
		if (!decode(take(&dump, size), &record)) {
			note_damage(&dump, record.offset);
			continue;
		}
		if (record.type == JITDUMP_DEBUG_INFO && jitdump_calls_are_newer(record.payload))
			notes_add(notes,
				  "%s has inlined calls from a newer libsonde-jit, which this sonde skips; "
				  "upgrade to use them",
				  path);
		progress->last_time = record.time ? record.time : progress->last_time;
		TRY(visit(context, &record));
	}
	progress->torn = !progress->broken && !progress->in_junk && dump.bytes.left;
	return NULL;
}

struct error *jitdump_read(int fd, const char *path, struct jitdump_progress *progress, struct notes *notes,
			   jitdump_visitor *visit, void *context)
{
	CLEANUP(buffer_free) struct buffer window = { 0 };

	for (size_t size = READ_SIZE, got = size; got == size && !progress->broken;) {
		uint64_t start = progress->offset;

		TRY_ALLOC(buffer_reserve(&window, size));
		TRY(file_read_at(fd, path, window.bytes, size, start, &got));
		TRY(jitdump_parse(cursor_over(window.bytes, got, false), path, progress, notes, visit,
				  context));
		/* One record fills the window. */
		if (progress->offset == start && got == size)
			got = size *= 2;
	}
	return NULL;
}

bool jitdump_next_line(struct cursor *payload, struct jitdump_line *line)
{
	line->address = cursor_u64(payload);
	line->line = cursor_u32(payload);
	line->discriminator = cursor_u32(payload);
	line->file = cursor_string(payload);
	return !payload->overrun;
}
