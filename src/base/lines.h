/* Lines of text as editors and other systems save them: after a byte order mark, and ending in LF, CRLF or
 * CR. */
#pragma once

#include "base/common.h"

/* The size of the UTF-8 byte order mark at the start of `text`, or 0. */
static inline size_t lines_bom_size(const char *text, size_t size)
{
	return size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

/* The last byte of each line: CR in a text that has one and no LF, else LF. */
static inline char lines_ending(const char *text, size_t size)
{
	return size && !memchr(text, '\n', size) && memchr(text, '\r', size) ? '\r' : '\n';
}

/* A text that is in memory as a whole. */
struct lines {
	const char *at, *end;
	char ending;
};

static inline struct lines lines_over(const char *text, size_t size)
{
	if (!size)
		return (struct lines){ 0 };
	return (struct lines){ text + lines_bom_size(text, size), text + size, lines_ending(text, size) };
}

/* The next line, which may be empty, and its size without its ending. NULL after the last. */
static inline const char *lines_next(struct lines *lines, size_t *size)
{
	const char *start = lines->at;

	if (start == lines->end)
		return NULL;

	const char *ending = memchr(start, lines->ending, lines->end - start);
	const char *stop = ending ? ending : lines->end, *carriage_return = memchr(start, '\r', stop - start);

	*size = (carriage_return ? carriage_return : stop) - start;
	lines->at = carriage_return && carriage_return + 1 < stop ? carriage_return + 1 : stop + !!ending;
	return start;
}
