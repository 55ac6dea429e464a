#include "view/summary/screen.h"

#include <ctype.h>

#include "base/text.h"
#include "image/name_match.h"
#include "view/managed_name.h"
#include "view/short_name.h"

size_t screen_column(const struct summary_screen *screen)
{
	return screen->text.size > screen->line_start
		       ? short_text_columns(screen->text.bytes + screen->line_start,
					    screen->text.size - screen->line_start)
		       : 0;
}

void screen_pad(struct summary_screen *screen, size_t column)
{
	buffer_repeat(&screen->text, ' ', (ptrdiff_t)column - (ptrdiff_t)screen_column(screen));
}

bool screen_add_item(struct summary_screen *screen, const char *separator, struct buffer *item)
{
	screen->text.failed |= item->failed;
	if (screen_column(screen) + strlen(separator) + short_text_columns(item->bytes, item->size) >
	    SCREEN_COLUMNS)
		return false;
	buffer_string(&screen->text, separator);
	buffer_append(&screen->text, item->bytes, item->size);
	return true;
}

void screen_end_line(struct summary_screen *screen)
{
	struct buffer *text = &screen->text;

	while (text->size > screen->line_start && text->bytes[text->size - 1] == ' ')
		text->size--;
	if (screen_column(screen) > SCREEN_COLUMNS) {
		text->size = screen->line_start + short_text_fit(text->bytes + screen->line_start,
								 text->size - screen->line_start,
								 SCREEN_COLUMNS - strlen("..."));
		buffer_string(text, "...");
	}
	buffer_char(text, '\n');
	screen->line_start = text->size;
	screen->lines++;
}

/* Without the runtime and the file, or without Java's packages. */
static void append_managed(struct buffer *out, const char *name, const char *file)
{
	struct managed_name parts = managed_name_split(name, file);

	if (!parts.function) {
		for (size_t length; islower((unsigned char)*name) &&
				    name[length = strcspn(name, ".( ")] == '.' &&
				    name[length + 1 + strcspn(name + length + 1, ".(")] == '.';)
			name += length + 1;
		buffer_string(out, name);
		return;
	}
	buffer_append(out, parts.function, parts.length);
	/* Every file has a function of such a name. */
	if (parts.file && (!parts.length || strchr("<{", *parts.function)))
		buffer_printf(out, "%s %s", parts.length ? "" : "<anonymous>", path_last_part(parts.file));
}

/* A compiler marks the clones of a function, and a linker its version. */
static size_t length_without_marks(const char *name)
{
	const char *dot = strchr(name, '.');

	return dot && dot > name && isalpha((unsigned char)dot[1]) && name_is_variant(dot, "")
		       ? (size_t)(dot - name)
		       : (size_t)((strstr(name, "@@") ?: strstr(name, "@GLIBC") ?: strchr(name, 0)) - name);
}

const char *screen_plain_name(const struct named *named, struct buffer *scratch)
{
	const struct frame *frame = named->frame;

	scratch->size = 0;
	if (frame && (frame->language || frame->kind == CODE_LABEL))
		append_managed(scratch, named->name, frame->location.file);
	else
		buffer_append(scratch, named->name,
			      frame ? length_without_marks(named->name) : strlen(named->name));
	return buffer_text(scratch);
}

enum brevity {
	KEEP_ALL,
	DROP_DIRECTORIES,
	DROP_OPTIONS
};

/* The value of one of these is no input. */
static bool takes_value(const char *word, size_t length)
{
	static const char *const options[] = {
		"-o",	     "-I",	    "-D",	  "-L",	       "-MD",		"-MMD",
		"-MF",	     "-MT",	    "-MQ",	  "-isystem",  "-include",	"-iquote",
		"-iprefix",  "-imultiarch", "-imultilib", "-dumpbase", "-dumpbase-ext", "-dumpdir",
		"-plugin",   "-C",	    "--extern",	  "--cfg",     "--out-dir",	"-cp",
		"-classpath"
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (text_is_word(word, length, options[i]))
			return true;
	return false;
}

static void append_words(struct buffer *out, const char *line, enum brevity brevity)
{
	bool is_value = false;

	for (const char *word = line, *end; *word; word = end + strspn(end, " ")) {
		end = word + strcspn(word, " ");

		const char *slash = memrchr(word, '/', end - word);
		bool is_option = is_value || (*word == '-' && word > line);

		is_value = takes_value(word, end - word);
		if (is_option && brevity == DROP_OPTIONS) {
			buffer_string(out, text_ends_with(buffer_text(out), " ...") ? "" : " ...");
			continue;
		}
		buffer_string(out, word > line ? " " : "");
		if (slash && slash + 1 < end && brevity != KEEP_ALL && *word != '-')
			word = slash + 1;
		buffer_append(out, word, end - word);
	}
}

void screen_append_command(struct buffer *out, const char *line, size_t width)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (enum brevity brevity = KEEP_ALL; brevity <= DROP_OPTIONS; brevity++) {
		text.size = 0;
		append_words(&text, line, brevity);
		if (text_width(buffer_text(&text)) <= width)
			break;
	}
	short_text_append(out, buffer_text(&text), width);
	out->failed |= text.failed;
}
