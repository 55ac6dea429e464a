#include "view/tui/page.h"

#include "base/text.h"
#include "view/tui/row_writer.h"

enum {
	MIN_PARAGRAPH_WIDTH = 8
};

/* How much of the text goes on a line of that width: whole words if possible. */
static size_t fitting_size(const struct terminal *terminal, const char *text, size_t size, int width)
{
	size_t at = 0, after_space = 0;

	while (at < size) {
		size_t length = max_u64(utf8_character_size(text + at, size - at), 1);

		width -= row_writer_measure(terminal, text + at, length, INT16_MAX);
		if (width < 0 && at)
			return after_space ? after_space : at;
		at += length;
		after_space = text[at - 1] == ' ' ? at : after_space;
	}
	return size;
}

void page_paragraph(struct page *page, const struct terminal *terminal, const char *text, int indent)
{
	int width = terminal_columns(terminal) - indent - 1;

	for (size_t left = strlen(text), size; left; text += size, left -= size) {
		size = fitting_size(terminal, text, left,
				    width > MIN_PARAGRAPH_WIDTH ? width : MIN_PARAGRAPH_WIDTH);
		text_append_sized(&page->text, text, size);
		if (size < left) {
			buffer_char(&page->text, '\n');
			buffer_repeat(&page->text, ' ', indent);
		}
	}
	buffer_char(&page->text, '\n');
}

struct error *page_finish(struct page *page)
{
	const char *text = buffer_text(&page->text);

	page->lines.count = 0;
	TRY_ALLOC(!page->text.failed);
	while (*text) {
		size_t size = strcspn(text, "\n");

		TRY_ALLOC(vector_push(&page->lines, (struct page_line){ text, size }));
		text += size + !!text[size];
	}
	return NULL;
}

bool page_press(struct page *page, uint32_t key)
{
	struct scroll *scroll = &page->scroll;

	/* Where no cursor is seen, it starts from the edge that the key moves toward. */
	if (!page->has_cursor && (key == PRESS_UP || key == 'k'))
		scroll->cursor = scroll->top;
	else if (!page->has_cursor && (key == PRESS_DOWN || key == 'j'))
		scroll->cursor = scroll->top + scroll->height - 1;
	return scroll_press(scroll, page->lines.count, key);
}

bool page_line_holds(struct page_line line, const char *sought)
{
	return text_seek(line.text, line.size, sought);
}

bool page_seek(struct page *page, page_test *test, const char *sought, bool backward)
{
	size_t count = page->lines.count;

	for (size_t step = 1; step <= count; step++) {
		size_t index = (page->scroll.cursor + (backward ? count - step : step)) % count;

		if (test(page->lines.items[index], sought)) {
			scroll_jump(&page->scroll, index);
			return true;
		}
	}
	return false;
}

static enum ink ink_of_code(long code)
{
	switch (code) {
	case 1:
		return INK_BOLD;
	case 2:
		return INK_FAINT;
	case 31:
		return INK_HOT;
	case 32:
		return INK_WARM;
	case 36:
		return INK_ACCENT;
	default:
		return INK_PLAIN;
	}
}

static void draw_line(struct row_writer *writer, struct page_line line, const char *sought)
{
	const char *at = line.text, *end = at + line.size;

	for (enum ink ink = INK_PLAIN; at < end;) {
		const char *code = memchr(at, '\033', end - at);
		const char *last = code ? memchr(code, 'm', end - code) : NULL;

		row_writer_marked(writer, ink, at, (last ? code : end) - at, sought);
		if (!last)
			return;
		ink = ink_of_code(strtol(code + 2, NULL, 10));
		at = last + 1;
	}
}

void page_draw(struct terminal *terminal, struct page *page, int first, int end, const char *sought)
{
	struct scroll *scroll = &page->scroll;

	scroll_fit(scroll, page->lines.count, end - first);
	for (size_t i = scroll->top; i < page->lines.count && first < end; i++) {
		struct row_writer writer =
			row_writer_start(terminal, first++, page->has_cursor && i == scroll->cursor);

		writer.skip = scroll->sideways;
		draw_line(&writer, page->lines.items[i], sought);
	}
}

void page_free(struct page *page)
{
	buffer_free(&page->text);
	vector_free(&page->lines);
}
