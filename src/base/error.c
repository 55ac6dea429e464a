#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static const struct error no_memory = { ERROR_NO_MEMORY, ENOMEM, (char *)"out of memory", NULL };

struct error *error_no_memory(void)
{
	return (struct error *)&no_memory;
}

static PRINTF_LIKE(1, 0) char *format_text(const char *format, va_list arguments)
{
	char *text;

	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

struct error *error_new(enum error_kind kind, const char *format, ...)
{
	struct error *error = calloc(1, sizeof(*error));
	va_list arguments;

	TRY_ALLOC(error);
	va_start(arguments, format);
	error->message = format_text(format, arguments);
	va_end(arguments);
	if (!error->message) {
		free(error);
		return error_no_memory();
	}
	error->kind = kind;
	return error;
}

struct error *error_system(int errnum, const char *format, ...)
{
	char reason[128];
	va_list arguments;

	va_start(arguments, format);
	CLEANUP(free_pointer) char *what = format_text(format, arguments);
	va_end(arguments);
	TRY_ALLOC(what);

	struct error *error =
		error_new(ERROR_SYSTEM, "%s: %s", what, strerror_r(errnum, reason, sizeof(reason)));

	if (error != &no_memory)
		error->errnum = errnum;
	return error;
}

struct error *error_at(const char *path, uint64_t offset, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	CLEANUP(free_pointer) char *cause = format_text(format, arguments);
	va_end(arguments);
	TRY_ALLOC(cause);
	return error_new(ERROR_FORMAT, "%s: at offset %#" PRIx64 ": %s", path, offset, cause);
}

struct error *error_with_cure(struct error *error, const char *format, ...)
{
	va_list arguments;

	if (error == &no_memory)
		return error;
	free(error->cure);
	va_start(arguments, format);
	error->cure = format_text(format, arguments);
	va_end(arguments);
	if (error->cure)
		return error;
	error_destroy(error);
	return error_no_memory();
}

void error_destroy(struct error *error)
{
	if (!error || error == &no_memory)
		return;
	free(error->message);
	free(error->cure);
	free(error);
}

struct error *error_tolerate(struct error *error)
{
	if (error && error->kind == ERROR_NO_MEMORY)
		return error;
	error_destroy(error);
	return NULL;
}
