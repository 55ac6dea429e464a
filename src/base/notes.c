#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

void notes_add(struct notes *notes, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	notes->failed |= length < 0 || interner_add(&notes->texts, text, length) == NO_ID;
	if (length >= 0)
		free(text);
}

void notes_add_error(struct notes *notes, struct error *error)
{
	if (!error)
		return;
	if (error->kind == ERROR_NO_MEMORY)
		notes->failed = true;
	else
		notes_add(notes, "%s%s%s", error->message, error->cure ? "; " : "",
			  error->cure ? error->cure : "");
	error_destroy(error);
}

void notes_copy(struct notes *notes, const struct notes *from)
{
	if (!from)
		return;
	for (size_t i = 0; i < notes_count(from); i++)
		notes_add(notes, "%s", notes_get(from, i));
	notes->failed |= from->failed;
}

void notes_free(struct notes *notes)
{
	interner_free(&notes->texts);
	notes->failed = false;
}
