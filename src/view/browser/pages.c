/* The screens that lie over the table or a listing: help, warnings, details and the menus. */
#include "base/text.h"
#include "engine/combined.h"
#include "view/browser/pen.h"
#include "view/browser/state.h"

enum {
	KEY_WIDTH = 16
};

/* Without keys it is a heading. */
struct help {
	const char *keys, *meaning;
	bool only_live;
};

static const struct help help[] = {
	{ NULL, "The table" },
	{ "Enter", "Open or close the callers and callees; also Right and Left, or l and h" },
	{ "e  E", "Open all below the cursor; close all" },
	{ "f", "Go to the own row of this caller or callee" },
	{ "a", "Annotate: source and instructions with their samples" },
	{ "i", "The whole name, and exact counts" },
	{ "/", "Filter the rows as you type; Esc clears the filter, and then the thread" },
	{ "t", "Choose a process or thread" },
	{ "Tab", "The next event; Shift-Tab for the previous one" },
	{ "s", "Choose what makes a row: function, source line, object, thread" },
	{ "o", "Order by Self or by Total, which includes all that was called" },
	{ "K  U", "Hide or show the samples in the kernel; in user space" },
	{ "n", "Show or hide the numbers of samples" },
	{ NULL, "Live", true },
	{ "p", "Pause, or go on", true },
	{ "z", "Forget the samples so far", true },
	{ "c", "The command's output", true },
	{ NULL, "An annotation" },
	{ "Tab  H", "The next hot instruction (Shift-Tab for the previous one); the hottest" },
	{ "Enter", "Follow the jump; Left goes back" },
	{ "s  b  I", "Show or hide source lines; bytes; Intel's syntax" },
	{ "/  n  N", "Search; the next match; the previous one" },
	{ NULL, "Everywhere" },
	{ "Up  Down", "Move; also k and j, PgUp and PgDn or Space, Home and End or g and G" },
	{ "<  >", "Scroll long names sideways" },
	{ "w", "Warnings: what has no name, what was lost, and the cures" },
	{ "Ctrl-L", "Repaint the screen" },
	{ "q", "Back, and from the table quit; Ctrl-C quits at once" },
};

struct row_choice {
	const char *title, *keys;
};

static const struct row_choice row_choices[] = {
	{ "As at the start", NULL },
	{ "Function", "dso,symbol" },
	{ "Function, by command", "comm,dso,symbol" },
	{ "Function, by thread", "tid,dso,symbol" },
	{ "Function, by JIT tier", "dso,symbol,tier" },
	{ "Source line", "srcline,symbol" },
	{ "Source file", "srcfile,dso" },
	{ "Object", "dso" },
	{ "Command", "comm" },
	{ "Process", "pid" },
	{ "Thread", "tid" },
	{ "Processor", "cpu" },
};

static void write_item(struct browser *browser, const char *name, const char *text)
{
	buffer_printf(&browser->page.text, PAGE_ACCENT "  %-*s" PAGE_PLAIN, KEY_WIDTH - 4, name);
	page_paragraph(&browser->page, browser->terminal, text, KEY_WIDTH - 2);
}

static void write_help(struct browser *browser)
{
	struct buffer *out = &browser->page.text;

	for (const struct help *line = help; line < help + ARRAY_SIZE(help); line++) {
		if (line->only_live && !browser->options.live)
			continue;
		if (line->keys)
			write_item(browser, line->keys, line->meaning);
		else
			buffer_printf(out, "%s" PAGE_BOLD " %s\n", out->size ? "\n" : "", line->meaning);
	}
}

static void write_warnings(struct browser *browser)
{
	if (!notes_count(&browser->warnings))
		buffer_string(&browser->page.text, "\n  There are no warnings.\n");
	for (size_t i = 0; i < notes_count(&browser->warnings); i++) {
		buffer_string(&browser->page.text, "\n- ");
		page_paragraph(&browser->page, browser->terminal, notes_get(&browser->warnings, i), 2);
	}
}

/* The view stays at the end of the output for as long as it is there. */
static struct error *write_output(struct browser *browser)
{
	const struct buffer *output = browser->data.output;
	struct page *page = &browser->page;
	bool at_end = page->scroll.top + page->scroll.height >= page->lines.count;

	if (!output || !output->size)
		buffer_string(&page->text, "\n  Nothing has been printed.\n");
	for (size_t at = 0; output && at < output->size; at++) {
		size_t size = max_u64(utf8_character_size(output->bytes + at, output->size - at), 1);

		if (output->bytes[at] == '\n' || output->bytes[at] == '\t')
			buffer_string(&page->text, output->bytes[at] == '\n' ? "\n" : "    ");
		else
			text_append_sized(&page->text, output->bytes + at, size);
		at += size - 1;
	}
	TRY(page_finish(page));
	page->scroll.cursor = at_end ? page->lines.count : page->scroll.cursor;
	return NULL;
}

static void write_weight(struct browser *browser, const char *name, struct weight weight)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char samples[GROUPED_SIZE], period[GROUPED_SIZE];

	percent_print(&text, weight.period, outline_whole(&browser->outline), 0, false);
	buffer_printf(&text, ", %s samples, %s events", number_grouped(weight.samples, samples),
		      number_grouped(weight.period, period));
	write_item(browser, name, buffer_text(&text));
}

static void write_details(struct browser *browser)
{
	struct outline *outline = &browser->outline;
	const struct outline_line *line = outline_cursor(outline);
	const struct sort_keys *sort = &browser->options.style.sort;

	buffer_char(&browser->page.text, '\n');
	if (!line)
		return;
	if (line->label && line->kind != LINE_ROW) {
		write_item(browser, "symbol", outline_function(outline, line->label));
		write_item(browser, "dso", line->label->object);
		write_weight(browser, "this way", line->weight);
		return;
	}
	for (size_t i = sort->count; i--;)
		write_item(browser, sort_key_info(sort->keys[i])->name,
			   outline_cell(outline, line->row, sort->keys[i]));
	write_weight(browser, "self", line->row->self);
	if (outline->source.stacks)
		write_weight(browser, "total", line->row->total);
}

static struct error *write_tasks(struct browser *browser)
{
	const struct selection *selection = &browser->options.selection;
	struct buffer *out = &browser->page.text;
	struct weight all;
	int32_t process = -1;

	TRY(selection_list_tasks(browser->data.engine, browser->data.profile, selection->event,
				 &browser->tasks, &all));
	buffer_string(out, " 100.00%  All threads\n");
	vector_for_each(task, &browser->tasks) {
		bool is_thread = task->kind == SELECT_THREAD;
		const char *name = (is_thread ? task_names_thread : task_names_process)(&browser->names,
											task->host, task->id);

		percent_print(out, task->weight.period, all.period, 8, false);
		buffer_string(out, is_thread && task->pid == process ? "    " : "  ");
		text_append(out, name ? name : UNKNOWN_NAME);
		buffer_printf(out, PAGE_FAINT "  %s %d", is_thread ? "thread" : "process", task->id);
		if (engine_host_count(browser->data.engine) > 1) {
			buffer_string(out, " on ");
			text_append(out, engine_host(browser->data.engine, task->host));
		}
		buffer_char(out, '\n');
		process = is_thread ? process : task->pid;
		if (task->kind == selection->tasks && task->id == selection->id &&
		    task->host == selection->host)
			browser->page.scroll.cursor = 1 + task - browser->tasks.items;
	}
	return NULL;
}

static struct error *keys_of_choice(const struct browser *browser, size_t index, struct sort_keys *sort)
{
	*sort = index ? (struct sort_keys){ 0 } : browser->first_sort;
	return index ? sort_keys_add(sort, row_choices[index].keys) : NULL;
}

static struct error *write_rows(struct browser *browser)
{
	const struct sort_keys *now = &browser->options.style.sort;
	struct buffer *out = &browser->page.text;
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(row_choices); i++) {
		struct sort_keys sort;

		TRY(keys_of_choice(browser, i, &sort));
		if (sort_keys_have(&sort, SORT_CPU) &&
		    !metadata_samples(browser->data.engine->metadata, PERF_SAMPLE_CPU))
			break;
		buffer_printf(out, "  %-24s" PAGE_FAINT "--sort ", row_choices[i].title);
		for (size_t key = 0; key < sort.count; key++)
			buffer_printf(out, "%s%s", key ? "," : "", sort_key_info(sort.keys[key])->name);
		buffer_char(out, '\n');
		if (!found && sort.count == now->count &&
		    !memcmp(sort.keys, now->keys, sort.count * sizeof(*sort.keys))) {
			browser->page.scroll.cursor = i;
			found = true;
		}
	}
	return NULL;
}

struct error *pages_refresh(struct browser *browser)
{
	if (browser->screen <= SCREEN_LISTING || screen_is_menu(browser->screen))
		return NULL;
	browser->page.text.size = 0;
	if (browser->screen == SCREEN_OUTPUT)
		return write_output(browser);
	if (browser->screen == SCREEN_HELP)
		write_help(browser);
	else if (browser->screen == SCREEN_WARNINGS)
		write_warnings(browser);
	else
		write_details(browser);
	return page_finish(&browser->page);
}

struct error *pages_open(struct browser *browser, enum screen screen)
{
	struct page *page = &browser->page;

	if (browser->screen <= SCREEN_LISTING)
		browser->screen_below = browser->screen;
	browser->screen = screen;
	browser->sought[0] = 0;
	page->scroll = (struct scroll){ 0 };
	page->text.size = page->lines.count = 0;
	page->has_cursor = screen_is_menu(screen);
	if (!screen_is_menu(screen))
		return pages_refresh(browser);
	TRY(screen == SCREEN_TASKS ? write_tasks(browser) : write_rows(browser));
	return page_finish(page);
}

struct error *pages_choose(struct browser *browser)
{
	struct selection *selection = &browser->options.selection;
	size_t index = browser->page.scroll.cursor;

	browser_draw_busy(browser, "Adding up");
	if (browser->screen == SCREEN_ROWS) {
		TRY(keys_of_choice(browser, index, &browser->options.style.sort));
	} else {
		selection->tasks = index ? browser->tasks.items[index - 1].kind : SELECT_ALL;
		selection->host = index ? browser->tasks.items[index - 1].host : 0;
		selection->id = index ? browser->tasks.items[index - 1].id : 0;
	}
	browser->screen = SCREEN_TABLE;
	browser->outline.scroll = (struct scroll){ 0 };
	return browser_rebuild(browser);
}
