#include "view/short_name.h"

#include "base/text.h"
#include "image/name_match.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define GAP "..."

/* The length of the word "operator" and its sign at `at`, which is no bracket; or 0. */
static size_t operator_length(const char *name, const char *at)
{
	if (!text_starts_with(at, "operator") || (at > name && strchr(WORD, at[-1])))
		return 0;

	const char *sign = at + strlen("operator");

	if (text_starts_with_any(sign, "<<=", "<=>"))
		return sign + 3 - at;
	if (text_starts_with_any(sign, "<<", "<=", "()", "[]"))
		return sign + 2 - at;
	return sign + (*sign == '<' ? 1 : strspn(sign, "=>-+*/%&|^~!")) - at;
}

/* What follows the bracket that closes the one at `at`, or NULL. */
static const char *after_list(const char *name, const char *at, const char brackets[2])
{
	for (size_t depth = 0; *at; at += max_u64(operator_length(name, at), 1))
		if (*at == brackets[0])
			depth++;
		else if (*at == brackets[1] && at[-1] != '-' && !--depth)
			return at + 1;
	return NULL;
}

/* Rust's "<T as Trait>" and Go's "(*T)" follow no word, and stay. */
static bool opens_list(const char *name, const char *at, char bracket, bool follows_operator)
{
	if (*at != bracket || at == name)
		return false;
	if (follows_operator || strchr(WORD, at[-1]) || (bracket == '(' && at[-1] == '>'))
		return true;
	if (bracket != '<' || at - name < 2)
		return false;
	/* Rust's "f::<T>" has arguments, and its "module::<impl T>::f" a scope. */
	if (text_starts_with(at - 2, "::"))
		return !text_starts_with(after_list(name, at, "<>") ?: "", "::");
	return text_starts_with(at - 2, "< ");
}

static void empty_lists(struct buffer *text, const char brackets[2])
{
	CLEANUP(buffer_free) struct buffer whole = *text;
	const char *name = buffer_text(&whole);

	*text = (struct buffer){ .failed = whole.failed };
	for (const char *at = name, *after, *after_operator = NULL; *at; at = after) {
		if (!opens_list(name, at, brackets[0], at == after_operator)) {
			after = at + max_u64(operator_length(name, at), 1);
			after_operator = after > at + 1 ? after : NULL;
			buffer_append(text, at, after - at);
		} else if ((after = after_list(name, at, brackets))) {
			buffer_append(text, brackets, 2);
		} else {
			buffer_string(text, at);
			return;
		}
	}
}

/* A dot also comes before a compiler's mark on a part or a clone, and in the name of a library. */
static bool is_package_separator(const char *at)
{
	return *at == '/' ||
	       (*at == '.' && !name_is_variant(at, "") && !text_starts_with_any(at, ".so.", ".so+"));
}

/* What follows the first separator outside all brackets, or NULL. */
static const char *next_scope(const char *name, bool has_colons)
{
	int depth = 0;

	for (const char *at = name; *at && !operator_length(name, at); at++) {
		size_t length = has_colons ? 2 * text_starts_with(at, "::") : is_package_separator(at);

		depth += !!strchr("<({[", *at) - (strchr(">)}]", *at) && (at == name || at[-1] != '-'));
		if (!depth && length && at[length])
			return at + length;
	}
	return NULL;
}

static const char *drop_scopes(const char *rest, size_t width, unsigned min_scopes)
{
	const char *ahead = rest;
	size_t left = strlen(rest);
	bool has_colons = strstr(rest, "::");

	for (unsigned i = 0; ahead && i < min_scopes; i++)
		ahead = next_scope(ahead, has_colons);
	for (; ahead && left > width; ahead = next_scope(ahead, has_colons)) {
		const char *next = next_scope(rest, has_colons);

		left -= next - rest;
		rest = next;
	}
	return rest;
}

/* The length of an ABI tag or of a standard library's inline namespace at `at`, which no source has; or 0. */
static size_t abi_mark_length(const char *at)
{
	if (text_starts_with(at, "[abi:") && strchr(at, ']'))
		return strchr(at, ']') + 1 - at;
	if (text_starts_with_any(at, "::__cxx11::", "::__1::"))
		return strchr(at + 2, ':') - at;
	return 0;
}

static void append_without_abi_marks(struct buffer *out, const char *name)
{
	for (size_t length; *name; name += length ?: 1)
		if (!(length = abi_mark_length(name)))
			buffer_char(out, *name);
}

const char *short_name(const char *name, size_t width, unsigned min_scopes, struct buffer *scratch)
{
	if (!strstr(name, "[abi:") && !strstr(name, "::__") && text_width(name) <= width)
		return name;
	scratch->size = 0;
	append_without_abi_marks(scratch, name);
	if (text_width(buffer_text(scratch)) <= width)
		return buffer_text(scratch);

	const char *path = strstr(name, " /") ?: strstr(name, " file:///") ?: strstr(name, " node:internal/") ?: strstr(name, ":/");

	/* A C++ compiler names the file of a lambda inside a template's arguments. */
	if (path && *path_last_part(path) && !text_ends_with(name, ">") && !strstr(path, ">::")) {
		scratch->size = 0;
		buffer_append(scratch, name, path + 1 - name);
		buffer_string(scratch, path_last_part(path));
		return buffer_text(scratch);
	}

	static const char *const lists[] = { "<>", "[]", "()" };

	for (size_t i = 0; i < ARRAY_SIZE(lists) && strlen(buffer_text(scratch)) > width; i++)
		empty_lists(scratch, lists[i]);
	return drop_scopes(buffer_text(scratch), width, min_scopes);
}

static size_t columns_of_byte(uint8_t byte)
{
	return byte >= 0xe1 ? 2 : (byte & 0xc0) != 0x80;
}

size_t short_text_columns(const char *text, size_t size)
{
	size_t columns = 0;

	while (size--)
		columns += columns_of_byte(text[size]);
	return columns;
}

size_t short_text_fit(const char *text, size_t size, size_t width)
{
	size_t fitting = 0;

	for (; fitting < size && columns_of_byte(text[fitting]) <= width; fitting++)
		width -= columns_of_byte(text[fitting]);
	return fitting;
}

void short_text_cut(struct buffer *out, size_t start, size_t width)
{
	if (out->failed || out->size == start ||
	    short_text_columns(out->bytes + start, out->size - start) <= width)
		return;

	size_t room = width - min_u64(width, strlen(GAP)), tail = out->size;
	size_t head = start + short_text_fit(out->bytes + start, out->size - start, room / 2);

	room -= short_text_columns(out->bytes + start, head - start);
	for (; columns_of_byte(out->bytes[tail - 1]) <= room; tail--)
		room -= columns_of_byte(out->bytes[tail - 1]);
	while (tail < out->size && !columns_of_byte(out->bytes[tail]))
		tail++;

	/* What is left out is wider than the gap, and no character has fewer bytes than columns. */
	size_t gap = min_u64(width, strlen(GAP));

	memcpy(out->bytes + head, GAP, gap);
	memmove(out->bytes + head + gap, out->bytes + tail, out->size - tail);
	out->size -= tail - head - gap;
}

void short_text_append(struct buffer *out, const char *text, size_t width)
{
	size_t start = out->size;

	text_append(out, text);
	short_text_cut(out, start, width);
}

void short_name_append(struct buffer *out, const char *name, size_t width)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	short_text_append(out, short_name(name, width, 2, &scratch), width);
	out->failed |= scratch.failed;
}

void short_declaration_append(struct buffer *out, const char *text, size_t width)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	buffer_string(&scratch, text);
	if (text_width(text) > width)
		empty_lists(&scratch, "<>");
	short_text_append(out, buffer_text(&scratch), width);
	out->failed |= scratch.failed;
}
