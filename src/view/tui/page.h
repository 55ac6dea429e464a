/*
 * Lines of text to read, search and choose from: a listing, the help, the warnings or a menu.
 * The text is that of the other views, with their colour codes; names in it are harmless already.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "view/tui/scroll.h"

struct page_line {
	const char *text;
	size_t size;
};

/* Zeroed, it is empty and ready. */
struct page {
	struct buffer text;
	VECTOR(struct page_line) lines; /* after page_finish() */
	struct scroll scroll;
	bool has_cursor;
};

/* Appends a name or a message, folded to fit the terminal, with `indent` spaces before the later lines. */
void page_paragraph(struct page *page, const struct terminal *terminal, const char *text, int indent);

/* Cuts the text into lines. */
MUST_USE struct error *page_finish(struct page *page);

/* Returns whether it was a key for moving. */
bool page_press(struct page *page, uint32_t key);

typedef bool page_test(struct page_line line, const char *sought);

page_test page_line_holds;

/* Moves to the next line that passes, or the previous one, going round. Returns whether there is one. */
bool page_seek(struct page *page, page_test *test, const char *sought, bool backward);

/* On the rows from `first` up to `end`, with `sought` marked. */
void page_draw(struct terminal *terminal, struct page *page, int first, int end, const char *sought);

void page_free(struct page *page);
