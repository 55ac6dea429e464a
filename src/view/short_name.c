#include "view/short_name.h"

#include "base/text.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The length of the word "operator" and its signs at `at`, which are no brackets; or 0. */
static size_t operator_length(const char *name, const char *at)
{
	if (!text_starts_with(at, "operator") || (at > name && strchr(WORD, at[-1])))
		return 0;
	return strlen("operator") + strspn(at + strlen("operator"), "<=>-");
}

/* What follows the bracket that closes the one at `at`, or NULL. */
static const char *after_arguments(const char *name, const char *at)
{
	for (size_t depth = 0; *at; at += max_u64(operator_length(name, at), 1))
		if (*at == '<')
			depth++;
		else if (*at == '>' && at[-1] != '-' && !--depth)
			return at + 1;
	return NULL;
}

/* Rust's "<T as Trait>" follows no word, and stays. */
static void append_without_arguments(struct buffer *scratch, const char *name)
{
	for (const char *at = name, *after; *at;) {
		size_t length = operator_length(name, at);
		bool opens = *at == '<' && at > name &&
			     (strchr(WORD, at[-1]) || (at - name > 1 && text_starts_with(at - 2, "< ")));

		if (!opens) {
			buffer_append(scratch, at, max_u64(length, 1));
			at += max_u64(length, 1);
		} else if ((after = after_arguments(name, at))) {
			buffer_string(scratch, "<>");
			at = after;
		} else {
			buffer_string(scratch, at);
			return;
		}
	}
}

/* What follows the first "::" outside all brackets, or NULL. */
static const char *next_scope(const char *name)
{
	int depth = 0;

	for (const char *at = name; *at && !operator_length(name, at); at++) {
		depth += !!strchr("<({[", *at) - (strchr(">)}]", *at) && (at == name || at[-1] != '-'));
		if (!depth && text_starts_with(at, "::") && at[2])
			return at + 2;
	}
	return NULL;
}

const char *short_name(const char *name, size_t width, unsigned min_scopes, struct buffer *scratch)
{
	const char *path = strstr(name, " /");

	if (text_width(name) <= width)
		return name;
	path = path ? path : strstr(name, " file:///");
	path = path ? path : strstr(name, ":/");
	scratch->size = 0;
	if (path && *path_last_part(path)) {
		buffer_append(scratch, name, path + 1 - name);
		buffer_string(scratch, path_last_part(path));
		return buffer_text(scratch);
	}
	append_without_arguments(scratch, name);

	const char *rest = buffer_text(scratch), *ahead = rest;
	size_t left = strlen(rest);

	for (unsigned i = 0; ahead && i < min_scopes; i++)
		ahead = next_scope(ahead);
	for (; ahead && left > width; ahead = next_scope(ahead)) {
		const char *next = next_scope(rest);

		left -= next - rest;
		rest = next;
	}
	return rest;
}
