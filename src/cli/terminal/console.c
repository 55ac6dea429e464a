#include "cli/terminal/console.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

static void print_line(const char *prefix, const char *text)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	text_append(&line, text);
	fprintf(stderr, "%s%s\n", prefix, line.failed ? "out of memory" : buffer_text(&line));
}

void console_say(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	print_line("sonde: ", length < 0 ? "out of memory" : text);
	if (length >= 0)
		free(text);
}

void console_warn(const struct notes *notes)
{
	for (size_t i = 0; i < notes_count(notes); i++)
		print_line("sonde: warning: ", notes_get(notes, i));
	if (notes->failed)
		print_line("sonde: warning: ", "out of memory, so a warning or a name may be missing");
}

void console_error(const struct error *error)
{
	print_line("sonde: error: ", error->message);
	if (error->cure)
		print_line("       ", error->cure);
}

bool console_has_colour(void)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && terminal &&
	       strcmp(terminal, "dumb") != 0;
}

static atomic_bool is_downloading, hides_downloads;

bool console_is_downloading(void)
{
	return is_downloading;
}

void console_hide_downloads(bool hidden)
{
	hides_downloads = hidden;
}

void console_show_download(const char *what, uint64_t done, uint64_t size)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (!isatty(STDERR_FILENO) || hides_downloads)
		return;
	is_downloading = what;
	buffer_string(&line, "\r\033[K");
	if (what) {
		buffer_string(&line, "sonde: asking the symbol server for ");
		text_append(&line, what);
	}
	if (what && size)
		buffer_printf(&line, ": %.1f of %.1f MB", (double)done / (1 << 20), (double)size / (1 << 20));
	error_destroy(buffer_flush(&line, STDERR_FILENO));
}
