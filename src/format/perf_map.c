#include "format/perf_map.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/lines.h"
#include "format/input.h"

struct line {
	const char *at, *end;
};

static bool is_blank(char character)
{
	return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

static void trim(struct line *line)
{
	line->at += lines_bom_size(line->at, line->end - line->at);
	while (line->at < line->end && is_blank(*line->at))
		line->at++;
	while (line->at < line->end && is_blank(line->end[-1]))
		line->end--;
}

/* Reads a number and the blanks after it. */
static bool read_hex(struct line *line, uint64_t *value)
{
	if (line->end - line->at > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		line->at += 2;

	const char *start = line->at;

	for (*value = 0; line->at < line->end && isxdigit((unsigned char)*line->at); line->at++) {
		if (*value >> 60)
			return false;
		*value = *value << 4 | (*line->at <= '9' ? *line->at - '0' : (*line->at | 0x20) - 'a' + 10);
	}
	if (line->at == start || line->at == line->end || !is_blank(*line->at))
		return false;
	while (line->at < line->end && is_blank(*line->at))
		line->at++;
	return true;
}

static bool parse(struct line line, struct perf_map_entry *entry)
{
	if (!read_hex(&line, &entry->address) || !read_hex(&line, &entry->size))
		return false;
	entry->name = line.at;
	entry->name_length = line.end - line.at;
	return entry->address + entry->size >= entry->address;
}

bool perf_map_starts_here(const void *bytes, size_t size)
{
	struct line line = { bytes, (const char *)bytes + size };
	struct perf_map_entry entry;

	trim(&line);

	const char *newline = memchr(line.at, '\n', line.end - line.at);

	line.end = newline ? newline : line.end;
	trim(&line);
	return parse(line, &entry);
}

/*
 * Sets `*size` to that of the next line with its newline; at the end, or if it is too long, to what there is.
 */
static struct error *find_line(struct input *input, char ending, size_t *size, bool *whole)
{
	for (size_t searched = 0;;) {
		const uint8_t *newline = memchr(input->next + searched, ending, input->available - searched);

		*whole = newline;
		*size = newline ? (size_t)(newline - input->next) + 1 : input->available;
		if (newline || *size == INPUT_WINDOW_SIZE)
			return NULL;
		searched = input->available;
		TRY(input_fill(input, searched + 1));
		if (input->available == searched)
			return NULL;
	}
}

struct error *perf_map_read(int fd, const char *path, bool growing, struct perf_map_progress *progress,
			    struct notes *notes, perf_map_visitor *visit, void *context)
{
	CLEANUP(input_free) struct input input = { 0 };
	uint64_t skipped = 0, first_skipped = 0;

	TRY(input_start(&input, path, fd, progress->offset, UINT64_MAX));
	for (;;) {
		struct perf_map_entry entry;
		size_t size;
		bool whole;

		TRY(find_line(&input, progress->lacks_newlines ? '\r' : '\n', &size, &whole));
		if (!size || (growing && !whole && size < INPUT_WINDOW_SIZE))
			break;
		if (!progress->offset && !whole && lines_ending((const char *)input.next, size) == '\r') {
			progress->lacks_newlines = true;
			continue;
		}

		struct line line = { (const char *)input.next, (const char *)input.next + size };

		trim(&line);
		/* A name longer than the window is cut there. */
		if (!progress->in_long_line && line.at < line.end) {
			if (parse(line, &entry))
				TRY(visit(context, &entry));
			else if (!skipped++)
				first_skipped = progress->lines + 1;
		}
		input_consume(&input, size);
		progress->offset = input.offset;
		progress->lines += whole;
		progress->in_long_line = !whole;
	}
	if (skipped)
		notes_add(notes,
			  "%s: line %" PRIu64
			  " is not of the form \"START SIZE NAME\" with both numbers in hex; %" PRIu64
			  " such lines were skipped",
			  path, first_skipped, skipped);
	return NULL;
}
