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
	if (length < 0)
		return;

	uint32_t id = interner_add(&notes->texts, text, length);

	(void)id;
	free(text);
}

void notes_add_error(struct notes *notes, struct error *error)
{
	if (!error)
		return;
	notes_add(notes, "%s%s%s", error->message, error->cure ? "; " : "", error->cure ? error->cure : "");
	error_destroy(error);
}

void notes_free(struct notes *notes)
{
	interner_free(&notes->texts);
}
