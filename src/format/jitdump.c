#include "format/jitdump.h"

#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "format/input.h"

enum {
	MAGIC = 0x4a695444,
	HEADER_SIZE = 40,
	PREFIX_SIZE = 16
};

struct dump {
	struct input input;
	uint64_t size;
	struct buffer large; /* for a record that does not fit the input's window */
	struct jitdump_progress *progress;
	struct notes *notes;
	bool reported_damage;
};

bool jitdump_has_magic(const void *bytes, size_t size)
{
	return size >= 4 && (load_u32(bytes, false) == MAGIC || load_u32(bytes, true) == MAGIC);
}

static void give_up(struct dump *dump, const char *cause)
{
	notes_add(dump->notes, "%s: at offset %#" PRIx64 ": %s; JIT code announced after that has no name",
		  dump->input.name, dump->progress->offset, cause);
	dump->progress->broken = true;
}

static struct error *read_header(struct dump *dump)
{
	struct jitdump_header *header = &dump->progress->header;
	struct input *input = &dump->input;

	TRY(input_fill(input, HEADER_SIZE));
	if (input->available < HEADER_SIZE)
		return NULL;
	header->swapped = load_u32(input->next, false) != MAGIC;

	struct cursor cursor = cursor_over(input->next + 4, HEADER_SIZE - 4, header->swapped);

	header->version = cursor_u32(&cursor);

	uint32_t size = cursor_u32(&cursor);

	header->elf_machine = cursor_u32(&cursor);
	cursor_u32(&cursor);
	header->pid = (int32_t)cursor_u32(&cursor);
	header->time = cursor_u64(&cursor);
	header->flags = cursor_u64(&cursor);
	if (!jitdump_has_magic(input->next, HEADER_SIZE) || size < HEADER_SIZE) {
		give_up(dump, "this is not the header of a jitdump");
		return NULL;
	}
	dump->progress->offset = size;
	return input_start(input, input->name, input->fd, size, dump->size);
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

/* Sets `*bytes` to the next `size` bytes and steps over them; to NULL if the file has shrunk. */
static struct error *take(struct dump *dump, size_t size, const uint8_t **bytes)
{
	struct input *input = &dump->input;
	size_t got;

	if (size <= INPUT_WINDOW_SIZE) {
		TRY(input_fill(input, size));
		*bytes = input->available < size ? NULL : input->next;
		input_consume(input, min_u64(size, input->available));
		return NULL;
	}
	TRY_ALLOC(buffer_room(&dump->large, size));
	TRY(file_read_at(input->fd, input->name, dump->large.bytes, size, input->offset, &got));
	*bytes = got < size ? NULL : (const uint8_t *)dump->large.bytes;
	return input_start(input, input->name, input->fd, input->offset + size, dump->size);
}

static struct error *read_records(struct dump *dump, jitdump_visitor *visit, void *context)
{
	struct jitdump_progress *progress = dump->progress;
	struct input *input = &dump->input;

	if (!progress->offset)
		TRY(read_header(dump));
	while (progress->offset && !progress->broken) {
		struct jitdump_record record = { .offset = progress->offset };
		const uint8_t *bytes = NULL;

		TRY(input_fill(input, PREFIX_SIZE));
		if (input->available < PREFIX_SIZE)
			break;

		uint32_t size = load_u32(input->next + 4, progress->header.swapped);

		if (size < PREFIX_SIZE)
			give_up(dump, "a record is smaller than its own header");
		else if (size <= dump->size - record.offset)
			TRY(take(dump, size, &bytes));
		if (!bytes)
			break;
		progress->offset += size;
		if (decode(cursor_over(bytes, size, progress->header.swapped), &record)) {
			TRY(visit(context, &record));
		} else if (!dump->reported_damage) {
			notes_add(dump->notes,
				  "%s: at offset %#" PRIx64 ": a record is damaged and was skipped",
				  input->name, record.offset);
			dump->reported_damage = true;
		}
	}
	progress->torn = !progress->broken && progress->offset != dump->size;
	return NULL;
}

struct error *jitdump_read(int fd, const char *path, struct jitdump_progress *progress, struct notes *notes,
			   jitdump_visitor *visit, void *context)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_system(errno, "cannot read %s", path);

	struct dump dump = { .size = status.st_size, .progress = progress, .notes = notes };
	struct error *error = input_start(&dump.input, path, fd, progress->offset, dump.size);

	if (!error)
		error = read_records(&dump, visit, context);
	input_free(&dump.input);
	buffer_free(&dump.large);
	return error;
}

bool jitdump_next_line(struct cursor *payload, struct jitdump_line *line)
{
	line->address = cursor_u64(payload);
	line->line = cursor_u32(payload);
	line->discriminator = cursor_u32(payload);
	line->file = cursor_string(payload);
	return !payload->overrun;
}
