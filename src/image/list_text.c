#include "image/list_text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/search.h"

/* In bytes. */
enum {
	KEPT_BEFORE_MODULES = 4096,
	PIECE_SIZE = 32 << 10,
	USUAL_SIZE = 16 << 20, /* pages that are never touched cost nothing, where growing would copy */
	BISECTED_SIZE = 64
};

static bool is_of(const struct list_text *list, const char *path)
{
	return list->path && !strcmp(list->path, path);
}

static struct error *read_piece(struct list_text *list)
{
	char *room = buffer_reserve(&list->text, list->text.size ? PIECE_SIZE : USUAL_SIZE);
	size_t got = 0;
	struct error *error =
		room ? file_read_at(list->fd, list->path, room, PIECE_SIZE, list->text.size, &got)
		     : error_no_memory();

	if (error) {
		list_text_free(list);
		return error;
	}
	list->text.size += got;
	room[got] = '\0';
	list->is_open = got == PIECE_SIZE;
	if (!list->is_open)
		file_close(&list->fd);
	return NULL;
}

struct error *list_text_read(struct list_text *list, const char *path)
{
	if (!is_of(list, path)) {
		list_text_free(list);
		TRY(file_read_all(path, &list->text));
		TRY_ALLOC(list->path = strdup(path));
	}
	while (list->is_open)
		TRY(read_piece(list));
	return NULL;
}

static size_t start_of_line(const struct list_text *list, size_t at)
{
	const char *newline = memrchr(list->text.bytes, '\n', at);

	return newline ? (size_t)(newline + 1 - list->text.bytes) : 0;
}

void list_text_copy(const struct list_text *list, const char *mark, struct buffer *text)
{
	const char *bytes = list->text.bytes, *end = bytes + list->text.size, *first = NULL, *last = end;

	for (const char *at = bytes; mark && (at = memmem(at, end - at, mark, strlen(mark))); at++) {
		first = first ? first : at;
		last = at + strlen(mark);
	}
	first = bytes + (first ? start_of_line(list, first - bytes) : 0);
	buffer_append(text, first, last - first);
}

void list_text_take(struct list_text *list, struct buffer *text)
{
	struct buffer whole = list->text;
	const char *module = memchr(whole.bytes, '[', whole.size);
	size_t kept_from = module ? (size_t)(module - whole.bytes) : whole.size;

	/* Some lines before the modules stay too, so that the rest can still be judged. */
	kept_from = start_of_line(list, kept_from - min_u64(kept_from, KEPT_BEFORE_MODULES));
	list->text = (struct buffer){ 0 };
	list->lacks_start = true;
	buffer_append(&list->text, whole.bytes + kept_from, whole.size - kept_from);
	/* The next image then reads the list again, and does not take it for an empty one. */
	if (list->text.failed)
		list_text_free(list);
	buffer_free(text);
	*text = whole;
}

/* Reads one more piece, if there is one. */
static bool read_more(struct list_text *list, const char *path)
{
	if (!is_of(list, path)) {
		list_text_free(list);
		list->path = strdup(path);
		list->fd = list->path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
		list->is_open = list->fd >= 0;
		if (!list->is_open)
			list_text_free(list);
	}
	if (!list->is_open)
		return false;
	error_destroy(read_piece(list));
	return list->path;
}

bool list_text_read_code(struct list_text *list, const char *path)
{
	static const char end[] = " _etext\n";
	size_t from = list->text.size - min_u64(list->text.size, strlen(end));

	return read_more(list, path) && from < list->text.size &&
	       !memmem(list->text.bytes + from, list->text.size - from, end, strlen(end));
}

static bool has_start(struct list_text *list, const char *path)
{
	return (is_of(list, path) || read_more(list, path)) && !list->lacks_start && list->text.size;
}

uint64_t list_text_address_of(struct list_text *list, const char *path, const char *name)
{
	CLEANUP(buffer_free) struct buffer ending = { 0 };
	const char *found;

	buffer_printf(&ending, " %s\n", name);
	if (ending.failed || !has_start(list, path))
		return 0;
	for (size_t from = 0;
	     !(found = memmem(list->text.bytes + from, list->text.size - from, ending.bytes, ending.size));) {
		from = start_of_line(list, list->text.size);
		if (!read_more(list, path))
			return 0;
	}
	return strtoull(list->text.bytes + start_of_line(list, found - list->text.bytes), NULL, 16);
}

/* Whether the line that holds the byte at `at` is whole, of the kernel proper, and not above the address. */
static bool is_up_to(const struct list_text *list, size_t at, const char *address)
{
	const char *end = memchr(list->text.bytes + at, '\n', list->text.size - at);

	return end && end > list->text.bytes && end[-1] != ']' &&
	       strncmp(list->text.bytes + start_of_line(list, at), address, strlen(address)) <= 0;
}

bool list_text_excerpt(struct list_text *list, const char *path, uint64_t address, size_t reach,
		       struct buffer *text)
{
	char digits[sizeof("ffffffffffffffff")];

	if (!has_start(list, path))
		return false;
	/* All addresses have one width, so they compare as text. */
	snprintf(digits, sizeof(digits), "%0*" PRIx64, (int)min_u64(strcspn(list->text.bytes, " "), 16),
		 address);
	while (list->is_open && is_up_to(list, list->text.size - min_u64(list->text.size, 2 * reach), digits))
		read_more(list, path);
	if (!list->path)
		return false;

	size_t above = BISECTED_SIZE * search_boundary(i, 0, list->text.size / BISECTED_SIZE,
						       is_up_to(list, i * BISECTED_SIZE, digits));
	size_t first = start_of_line(list, above - min_u64(above, reach));
	size_t end = start_of_line(list, min_u64(above + reach, list->text.size));

	buffer_append(text, list->text.bytes + first, end - first);
	return !text->failed;
}

void list_text_free(struct list_text *list)
{
	if (list->is_open)
		file_close(&list->fd);
	buffer_free(&list->text);
	free(list->path);
	*list = (struct list_text){ 0 };
}
