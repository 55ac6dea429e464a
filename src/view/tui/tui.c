#include <stdarg.h>
#include <stdio.h>

#include "engine/frame_views.h"
#include "query/columns/code.h"
#include "view/tui/row_writer.h"
#include "view/tui/state.h"

enum {
	SAMPLES_TO_CHOOSE_BY = 100 /* until then, a live view may change by itself */
};

struct error *tui_create(const struct tui_options *options, struct terminal *terminal, struct tui **tui)
{
	struct tui *made = *tui = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	made->options = *options;
	made->terminal = terminal;
	made->first_sort = options->style.sort;
	made->listing.has_cursor = true;
	made->listing_view.options.inlines = true;
	made->listing_view.style = (struct annotate_style){ .colour = true,
							    .source = true,
							    .full_names = options->style.full_names,
							    .full_paths = options->style.graph.full_paths };
	made->listing_view.sources.paths.root = options->symfs;
	if (options->listing)
		made->listing_view = *options->listing;
	return NULL;
}

void tui_destroy(struct tui *tui)
{
	if (!tui)
		return;
	buffer_free(&tui->message);
	profile_free(&tui->selected);
	profile_free(&tui->view);
	hotspots_free(&tui->hotspots);
	task_names_free(&tui->names);
	outline_free(&tui->outline);
	notes_free(&tui->warnings);
	notes_free(&tui->listing_notes);
	listing_free(&tui->listing_view);
	page_free(&tui->listing);
	page_free(&tui->page);
	vector_free(&tui->tasks);
	free(tui);
}

struct tui_wishes *tui_wishes(struct tui *tui)
{
	return &tui->wishes;
}

void tui_say(struct tui *tui, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	tui->message.size = 0;
	buffer_string(&tui->message, text);
}

static bool has_stacks(const struct tui *tui)
{
	return !tui->options.branches &&
	       event_has_stacks(profile_event(tui->data.profile, tui->options.selection.event));
}

struct error *tui_refilter(struct tui *tui)
{
	return outline_build(
		&tui->outline,
		&(struct outline_source){ &tui->hotspots,
					  &tui->hotspots.table.sections.items[tui->options.selection.event],
					  &tui->options.style, tui->filter, has_stacks(tui) });
}

/* NULL unless the data has all frames, and an engine to judge them. */
static struct engine *engine_for_views(const struct tui *tui)
{
	struct engine *engine = recordings_only(tui->data.recordings);

	return engine && !engine_filters_frames(engine) && !tui->options.branches ? engine : NULL;
}

static bool makes_view(const struct tui *tui)
{
	return tui->options.frames != FRAMES_ALL && engine_for_views(tui);
}

static struct error *make_view(struct tui *tui)
{
	struct tui_options *options = &tui->options;
	const struct profile *whole = tui->data.profile;
	struct engine *engine = engine_for_views(tui);
	uint32_t event = options->selection.event;

	if (engine && options->chooses_frames && event < whole->totals.count &&
	    whole->totals.items[event].samples) {
		TRY(frame_view_that_suits(engine, whole, event, &options->frames));
		options->chooses_frames =
			options->live && whole->totals.items[event].samples < SAMPLES_TO_CHOOSE_BY;
	}
	tui->listing_view.frames = options->frames;
	profile_free(&tui->view);
	return makes_view(tui) ? frame_view_make(engine, options->frames, whole, &tui->view, NULL) : NULL;
}

struct error *tui_next_view(struct tui *tui)
{
	struct engine *engine = engine_for_views(tui);
	enum kept_frames frames = tui->options.frames;
	bool has_functions = false;

	if (!engine) {
		tui_say(tui,
			tui->options.branches
				? "Branches have no stacks to choose frames from."
				: "With several recordings or --max-stack, only --frames chooses the view.");
		return NULL;
	}
	tui_draw_busy(tui, "Adding up");
	while (!has_functions) {
		frames = frames == FRAMES_ALL	? FRAMES_OWN
			 : frames == FRAMES_OWN ? FRAMES_MANAGED
						: FRAMES_ALL;
		has_functions = frames == FRAMES_ALL;
		TRY(has_functions
			    ? NULL
			    : frame_view_has_functions(engine, frames, tui->data.profile, &has_functions));
	}
	if (frames == tui->options.frames)
		tui_say(tui, "No function is your own or managed; --own names yours.");
	tui->options.frames = frames;
	tui->options.chooses_frames = false;
	tui->outline.lines.count = tui->outline.scroll.cursor = 0;
	TRY(make_view(tui));
	return tui_rebuild(tui);
}

struct error *tui_rebuild(struct tui *tui)
{
	const struct tui_options *options = &tui->options;
	struct query query = { options->style.sort,
			       { { SYMBOL_COLUMN }, has_stacks(tui) },
			       tui->data.where,
			       &tui->names,
			       .hide_unnamed = options->hide_unnamed };

	if (column_list_needs(&query.sort) & NEEDS_LINES)
		TRY(recordings_add_lines(tui->data.recordings));
	hotspots_free(&tui->hotspots);
	TRY(selection_apply(&options->selection, makes_view(tui) ? &tui->view : tui->data.profile,
			    &tui->selected));
	TRY(hotspots_build(&tui->hotspots, &tui->selected, &query,
			   &(struct table_options){ true, options->style.children }, 1));
	return tui_refilter(tui);
}

static struct error *gather_warnings(struct tui *tui)
{
	notes_free(&tui->warnings);
	TRY(recordings_findings(tui->data.recordings, &tui->warnings));
	notes_copy(&tui->warnings, tui->data.notes);
	notes_copy(&tui->warnings, recordings_notes(tui->data.recordings));
	notes_copy(&tui->warnings, &tui->listing_notes);
	source_files_note(&tui->listing_view.sources, &tui->warnings);
	return NULL;
}

struct error *tui_relist(struct tui *tui, bool *written)
{
	struct page *page = &tui->listing;
	size_t earlier_count = page->lines.count;
	struct error *error = listing_write(&tui->listing_view, tui->data.recordings, &tui->selected,
					    tui->data.where, page, &tui->listing_notes);

	*written = !error;
	if (error && error->kind != ERROR_UNAVAILABLE)
		return error;
	if (error) {
		tui_say(tui, "%s%s%s", error->message, error->cure ? "; " : "",
			error->cure ? error->cure : "");
		if (error->cure)
			notes_add(&tui->listing_notes, "%s", buffer_text(&tui->message));
		error_destroy(error);
	}
	/* With new samples only the summary at the top changes its length. */
	if (page->scroll.cursor + page->lines.count >= earlier_count)
		page->scroll.cursor += page->lines.count - earlier_count;
	if (page->scroll.top && page->scroll.top + page->lines.count >= earlier_count)
		page->scroll.top += page->lines.count - earlier_count;
	return gather_warnings(tui);
}

struct error *tui_annotate(struct tui *tui, const struct cell *function)
{
	bool written;

	TRY(listing_choose(&tui->listing_view, function));
	TRY(tui_relist(tui, &written));
	if (!written)
		return NULL;
	tui->screen = SCREEN_LISTING;
	tui->jump_count = 0;
	tui->sought[0] = 0;
	tui->listing.scroll = (struct scroll){ 0 };
	scroll_fit(&tui->listing.scroll, tui->listing.lines.count, terminal_rows(tui->terminal) - 2);
	listing_go_to_hottest(&tui->listing);
	return NULL;
}

uint32_t tui_count_events(const struct tui *tui, size_t end)
{
	uint32_t count = 0;

	for (size_t i = 0; i < min_u64(end, profile_event_count(tui->data.profile)); i++)
		count += profile_shows_event(tui->data.profile, profile_event(tui->data.profile, i));
	return count;
}

struct error *tui_show(struct tui *tui, const struct tui_data *data)
{
	bool first = !tui->data.profile, written;
	struct row_writer writer = row_writer_start(tui->terminal, terminal_rows(tui->terminal) - 1, false);

	tui->data = *data;
	if (first && !tui->options.live) {
		row_writer_text(&writer, INK_WARNING, " Adding up...");
		terminal_show(tui->terminal);
		if (!tui->options.listed)
			tui->options.selection.event = profile_first_event(tui->data.profile);
	}
	task_names_free(&tui->names);
	tui->names = (struct task_names){ 0 };
	TRY(task_names_build(&tui->names, data->profile));
	TRY(make_view(tui));
	TRY(tui_rebuild(tui));
	if (first && tui->options.listed)
		return tui_annotate(tui, tui->options.listed);
	if (tui->screen == SCREEN_LISTING) {
		tui->message.size = 0;
		return tui_relist(tui, &written);
	}
	return gather_warnings(tui);
}

struct error *tui_respond(struct tui *tui)
{
	for (uint32_t key; !tui->wishes.quit && (key = terminal_key(tui->terminal));)
		TRY(tui_press(tui, key));
	if (tui->wishes.quit)
		return NULL;
	TRY(pages_refresh(tui));
	tui_draw(tui);
	return NULL;
}
