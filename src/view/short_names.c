#include "view/short_names.h"

#include <ctype.h>

#include "base/text.h"

enum {
	MAX_MARK_WIDTH = 20,
	MAX_COMPARED_FILES = 64
};

struct entry {
	const char *name;
	struct shown_name *shown;
};

struct error *short_names_add(struct short_names *names, const char *name, const char *plain)
{
	if (!names->width)
		return NULL;

	struct shown_name *shown = map_put_bytes(&names->by_name, name, strlen(name));

	TRY_ALLOC(shown && (!plain || shown->plain || (shown->plain = arena_string(&names->arena, plain))));
	return NULL;
}

static struct error *add_if_long(struct short_names *names, const char *name)
{
	return name && strnlen(name, names->width + 1) > names->width ? short_names_add(names, name, NULL)
								      : NULL;
}

struct error *short_names_add_frames(struct short_names *names, const struct dictionary *dictionary)
{
	vector_for_each(frame, &dictionary->frames) {
		TRY(add_if_long(names, (*frame)->function));
		for (uint32_t level = 0; level < (*frame)->inlined_count; level++)
			TRY(add_if_long(names, (*frame)->inlined[level].symbol));
	}
	return NULL;
}

static struct error *shorten(struct short_names *names, struct entry entry, const char *mark)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	short_name_append(&text, entry.shown->plain ?: entry.name,
			  names->width - min_u64(short_text_columns(mark, strlen(mark)), names->width / 2));
	buffer_string(&text, mark);
	TRY_ALLOC(!text.failed && (entry.shown->text = arena_string(&names->arena, buffer_text(&text))));
	entry.shown->mark = entry.shown->text + text.size - strlen(mark);
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return strcmp(a->shown->text, b->shown->text) ?: strcmp(a->name, b->name);
}

static size_t common_size(const char *a, const char *b)
{
	size_t size = 0;

	while (a[size] && a[size] == b[size])
		size++;
	return size;
}

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '-' ||
	       (unsigned char)character >= 0x80;
}

/* The file in a managed function's name, if no other entry's begins with the same word; or NULL. */
static const char *own_file(const struct entry *entries, size_t count, size_t index)
{
	const char *file = path_last_part(entries[index].name);
	size_t size = 0;

	if (file == entries[index].name || count > MAX_COMPARED_FILES)
		return NULL;
	while (is_in_word(file[size]))
		size++;
	for (size_t i = 0; i < count; i++) {
		const char *other = path_last_part(entries[i].name);

		if (i != index && !strncmp(file, other, size) && !(size && is_in_word(other[size])))
			return NULL;
	}
	return file;
}

/* The entries are in order, so a name has most in common with its neighbours. */
static const char *first_own_word(const struct entry *entries, size_t count, size_t index)
{
	const char *name = entries[index].name;
	const char *at = name + max_u64(index ? common_size(name, entries[index - 1].name) : 0,
					index + 1 < count ? common_size(name, entries[index + 1].name) : 0);

	while (at > name && is_in_word(at[-1]))
		at--;
	while (*at && !is_in_word(*at))
		at++;
	return at;
}

static void mark_by_word(struct buffer *mark, const struct entry *entries, size_t count, size_t index)
{
	CLEANUP(buffer_free) struct buffer word = { 0 };

	for (const char *at = own_file(entries, count, index) ?: first_own_word(entries, count, index);
	     is_in_word(*at); at++)
		buffer_char(&word, *at);
	if (word.size) {
		buffer_string(mark, " [");
		short_text_append(mark, buffer_text(&word), MAX_MARK_WIDTH);
		buffer_char(mark, ']');
	}
	mark->failed |= word.failed;
}

/* Marks each run of entries that read alike. A name that is shown whole needs no mark. */
static struct error *tell_apart(struct short_names *names, struct entry *entries, size_t count,
				bool by_number)
{
	CLEANUP(buffer_free) struct buffer mark = { 0 };
	size_t number = 0;

	qsort(entries, count, sizeof(*entries), compare_entries);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1;
		     end < count && text_equal(entries[first].shown->text, entries[end].shown->text);)
			end++;
		for (size_t i = first; i < end && end - first > 1; i++) {
			mark.size = 0;
			if (by_number)
				buffer_printf(&mark, " #%zu", ++number);
			else
				mark_by_word(&mark, entries + first, end - first, i - first);
			TRY_ALLOC(!mark.failed);
			if (!text_equal(entries[i].name, entries[i].shown->text))
				TRY(shorten(names, entries[i], buffer_text(&mark)));
		}
	}
	return NULL;
}

struct error *short_names_finish(struct short_names *names)
{
	CLEANUP(vector_cleanup) VECTOR(struct entry) entries = { 0 };

	for (uint32_t id = 0; id < names->by_name.values.count; id++) {
		struct entry entry = { interner_get(&names->by_name.keys, id).bytes,
				       &names->by_name.values.items[id] };

		TRY(shorten(names, entry, ""));
		TRY_ALLOC(vector_push(&entries, entry));
	}
	TRY(entries.count ? tell_apart(names, entries.items, entries.count, false) : NULL);
	return entries.count ? tell_apart(names, entries.items, entries.count, true) : NULL;
}

const char *short_names_get(const struct short_names *names, const char *name)
{
	uint32_t id = interner_find(&names->by_name.keys, name, strlen(name));

	return id == NO_ID ? name : names->by_name.values.items[id].text;
}

const char *short_names_mark(const struct short_names *names, const char *name)
{
	uint32_t id = interner_find(&names->by_name.keys, name, strlen(name));

	return id == NO_ID ? "" : names->by_name.values.items[id].mark;
}

void short_names_free(struct short_names *names)
{
	map_free(&names->by_name);
	arena_free(&names->arena);
}
