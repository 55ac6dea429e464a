#include <stdarg.h>
#include <stdio.h>

#include "engine/findings.h"
#include "view/browser/pen.h"
#include "view/browser/state.h"

struct error *browser_create(const struct browser_options *options, struct terminal *terminal,
			     struct browser **browser)
{
	struct browser *made = *browser = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	made->options = *options;
	made->terminal = terminal;
	made->first_sort = options->style.sort;
	made->listing.has_cursor = true;
	made->listing_view.options.inlines = true;
	made->listing_view.style = (struct annotate_style){ .colour = true,
							    .source = true,
							    .full_paths = options->style.graph.full_paths };
	made->listing_view.sources.paths.root = options->symfs;
	return NULL;
}

void browser_destroy(struct browser *browser)
{
	if (!browser)
		return;
	buffer_free(&browser->message);
	profile_free(&browser->selected);
	hotspots_free(&browser->hotspots);
	task_names_free(&browser->names);
	outline_free(&browser->outline);
	notes_free(&browser->warnings);
	notes_free(&browser->listing_notes);
	listing_free(&browser->listing_view);
	page_free(&browser->listing);
	page_free(&browser->page);
	vector_free(&browser->tasks);
	free(browser);
}

struct browser_wishes *browser_wishes(struct browser *browser)
{
	return &browser->wishes;
}

void browser_say(struct browser *browser, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	browser->message.size = 0;
	buffer_string(&browser->message, text);
}

static bool has_stacks(const struct browser *browser)
{
	const struct metadata *metadata = browser->data.engine->metadata;

	return !browser->options.branches &&
	       event_has_stacks(metadata->events.items[browser->options.selection.event]);
}

struct error *browser_refilter(struct browser *browser)
{
	return outline_build(
		&browser->outline,
		&(struct outline_source){ &browser->hotspots,
					  &browser->hotspots.sections.items[browser->options.selection.event],
					  &browser->names, &browser->options.style, browser->filter,
					  has_stacks(browser) });
}

struct error *browser_rebuild(struct browser *browser)
{
	const struct browser_options *options = &browser->options;
	struct engine *engine = browser->data.engine;
	struct hotspots_options wanted = {
		.tree = { .sort = options->style.sort,
			  .branches = options->branches,
			  .hide_unnamed = options->hide_unnamed,
			  .graph_aspects = ASPECT_SYMBOL },
		.callers = true,
		.by_total = options->style.children,
	};

	if (sort_keys_aspects(&options->style.sort, false) & (ASPECT_FILE | ASPECT_LINE))
		TRY(engine_add_lines(engine));
	hotspots_free(&browser->hotspots);
	browser->hotspots = (struct hotspots){ 0 };
	TRY(selection_apply(&options->selection, engine, browser->data.profile, &browser->selected));
	TRY(hotspots_build(&browser->hotspots, engine, &browser->selected, &wanted));
	return browser_refilter(browser);
}

static struct error *gather_warnings(struct browser *browser)
{
	notes_free(&browser->warnings);
	TRY(findings_so_far(browser->data.engine, &browser->warnings));
	notes_copy(&browser->warnings, browser->data.notes);
	notes_copy(&browser->warnings, &browser->data.engine->notes);
	notes_copy(&browser->warnings, &browser->listing_notes);
	source_files_note(&browser->listing_view.sources, &browser->warnings);
	return NULL;
}

struct error *browser_relist(struct browser *browser, bool *written)
{
	struct page *page = &browser->listing;
	size_t earlier_count = page->lines.count;
	struct error *error = listing_write(&browser->listing_view, browser->data.engine, &browser->selected,
					    page, &browser->listing_notes);

	*written = !error;
	if (error && error->kind != ERROR_UNAVAILABLE)
		return error;
	if (error) {
		browser_say(browser, "%s%s%s", error->message, error->cure ? "; " : "",
			    error->cure ? error->cure : "");
		if (error->cure)
			notes_add(&browser->listing_notes, "%s", buffer_text(&browser->message));
		error_destroy(error);
	}
	/* With new samples only the summary at the top changes its length. */
	if (page->scroll.cursor + page->lines.count >= earlier_count)
		page->scroll.cursor += page->lines.count - earlier_count;
	if (page->scroll.top && page->scroll.top + page->lines.count >= earlier_count)
		page->scroll.top += page->lines.count - earlier_count;
	return gather_warnings(browser);
}

uint32_t browser_count_events(const struct browser *browser, size_t end)
{
	const struct metadata *metadata = browser->data.engine->metadata;
	uint32_t count = 0;

	for (size_t i = 0; i < min_u64(end, metadata->events.count); i++)
		count += profile_shows_event(browser->data.profile, metadata->events.items[i]);
	return count;
}

/* A recording's first event may be one that never fired. */
static void choose_first_event(struct browser *browser)
{
	const struct profile *profile = browser->data.profile;

	for (size_t i = profile->totals.count; i--;)
		if (profile->totals.items[i].samples)
			browser->options.selection.event = i;
}

struct error *browser_show(struct browser *browser, const struct browser_data *data)
{
	bool first = !browser->data.engine, written;
	struct pen pen = pen_start(browser->terminal, terminal_rows(browser->terminal) - 1, false);

	browser->data = *data;
	if (first && !browser->options.live) {
		pen_text(&pen, INK_WARNING, " Adding up...");
		terminal_show(browser->terminal);
		choose_first_event(browser);
	}
	task_names_free(&browser->names);
	browser->names = (struct task_names){ 0 };
	TRY(task_names_build(&browser->names, data->engine, data->profile));
	TRY(browser_rebuild(browser));
	if (browser->screen == SCREEN_LISTING) {
		browser->message.size = 0;
		return browser_relist(browser, &written);
	}
	return gather_warnings(browser);
}

struct error *browser_respond(struct browser *browser)
{
	for (uint32_t key; !browser->wishes.quit && (key = terminal_key(browser->terminal));)
		TRY(browser_press(browser, key));
	if (browser->wishes.quit)
		return NULL;
	TRY(pages_refresh(browser));
	browser_draw(browser);
	return NULL;
}
