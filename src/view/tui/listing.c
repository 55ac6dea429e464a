#include "view/tui/listing.h"

#include <ctype.h>
#include <stdio.h>

#include "analysis/annotation/source_listings.h"
#include "view/colour.h"

enum {
	MAX_LISTINGS = 8
};

struct error *listing_choose(struct listing_view *view, const struct cell *function)
{
	free(view->symbol);
	free(view->object);
	view->symbol = strdup(function->text);
	view->object = strdup(function->scope);
	view->inlined = function->is_inlined;
	TRY_ALLOC(view->symbol && view->object);
	return NULL;
}

static struct error *choose(const struct listing_view *view, const struct recordings *recordings,
			    const struct profile *profile, const sampled_functions *functions,
			    struct function_choice *choice)
{
	if (view->inlined)
		return function_choice_search(choice, recordings, profile, functions, view->symbol);
	vector_for_each(function, functions)
		if (!strcmp(function->frame->function, view->symbol) &&
		    !strcmp(frame_object_name(function->frame), view->object))
			TRY_ALLOC(vector_push(&choice->functions, function));
	if (choice->functions.count)
		return NULL;
	/* A frame filter gives an inlined function a row like any other. */
	if (view->frames != FRAMES_ALL)
		return function_choice_search(choice, recordings, profile, functions, view->symbol);
	return error_new(ERROR_UNAVAILABLE, "no sample of its own to annotate: %s", view->symbol);
}

static struct error *append(struct listing_view *view, const struct sampled_function *function,
			    struct buffer *text)
{
	CLEANUP(annotation_free) struct annotation annotation = { 0 };

	view->options.sources = view->style.source ? &view->sources : NULL;
	TRY(annotation_build(&annotation, function, &view->options));
	buffer_string(text, text->size ? "\n" : "");
	return annotate_text_append(text, &annotation, &view->style);
}

struct error *listing_write(struct listing_view *view, struct recordings *recordings,
			    const struct profile *profile, const struct where *where, struct page *page,
			    struct notes *notes)
{
	CLEANUP(sampled_functions_free) sampled_functions functions = { 0 };
	CLEANUP(function_choice_free) struct function_choice choice = { 0 };
	CLEANUP(source_listings_free) struct source_listings sources = { view->frames };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(sampled_functions_collect(recordings, profile, where, &functions));
	TRY(choose(view, recordings, profile, &functions, &choice));
	view->style.only_inlined = choice.inlined;
	TRY(view->style.source ? source_listings_find(&sources, recordings, profile, where, &choice) : NULL);
	TRY(annotate_style_name_functions(&view->style, profile));
	vector_for_each(source, &sources.chosen)
		TRY(append(view, *source, &text));
	for (size_t i = 0; i < min_u64(choice.functions.count, MAX_LISTINGS); i++) {
		const struct sampled_function *function = choice.functions.items[i];
		struct error *error =
			source_listings_replace(&sources, function) ? NULL : append(view, function, &text);

		if (error && (!text.size || error->kind != ERROR_UNAVAILABLE))
			return error;
		notes_add_error(notes, error);
	}
	if (choice.functions.count > MAX_LISTINGS)
		buffer_printf(&text, "\n%zu colder ones are left out; `sonde annotate` lists all.\n",
			      choice.functions.count - MAX_LISTINGS);

	struct buffer old = page->text;

	page->text = text;
	text = old;
	return page_finish(page);
}

/* The share of an instruction with a mark, whose line reads "* 12.50 :  401a2f:  ..." in colour. Else 0. */
static double marked_share(struct page_line line)
{
	const char *mark = line.size && *line.text == '\033' ? memchr(line.text, 'm', line.size) : NULL;
	char *end;

	if (!mark || (mark[1] != '*' && mark[1] != '+'))
		return 0;

	double share = strtod(mark + 2, &end);

	end += strcspn(end, ":");
	/* An address is padded, and the name of a source file is not. */
	return strncmp(end, ":  ", 3) ? 0 : share;
}

static bool is_marked(struct page_line line, const char *sought)
{
	(void)sought;
	return marked_share(line) > 0;
}

void listing_go_to_hottest(struct page *page)
{
	double max = 0;
	size_t hottest = 0;

	for (size_t i = 0; i < page->lines.count && (!max || page->lines.items[i].size); i++) {
		if (marked_share(page->lines.items[i]) > max) {
			max = marked_share(page->lines.items[i]);
			hottest = i;
		}
	}
	scroll_jump(&page->scroll, hottest);
}

bool listing_go_to_marked(struct page *page, bool backward)
{
	return page_seek(page, is_marked, "", backward);
}

bool listing_follow_jump(struct page *page)
{
	const struct page_line *lines = page->lines.items;
	size_t at = page->scroll.cursor;
	const char *word = memmem(lines[at].text, lines[at].size, " <L", 3);
	char label[32];

	if (!word || !isdigit((uint8_t)word[3]))
		return false;
	snprintf(label, sizeof(label), COLOUR_BOLD "L%lu:", strtoul(word + 3, NULL, 10));
	/* Each listing numbers its own labels, and has an empty line before its instructions. */
	while (at && lines[at].size)
		at--;
	for (; at < page->lines.count; at++) {
		if (page_line_holds(lines[at], label)) {
			scroll_jump(&page->scroll, at);
			return true;
		}
	}
	return false;
}

void listing_free(struct listing_view *view)
{
	source_files_free(&view->sources);
	short_names_free(&view->style.headings);
	free(view->symbol);
	free(view->object);
}
