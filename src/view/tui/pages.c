/* The screens that lie over the table or a listing: help, warnings, details and the menus. */
#include "base/text.h"
#include "query/columns/task.h"
#include "view/colour.h"
#include "view/tui/row_writer.h"
#include "view/tui/state.h"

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
	{ "v", "The next view: only your own functions, the managed ones, or all frames" },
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
	{ "CPU", "cpu" },
};

static void write_item(struct tui *tui, const char *name, const char *text)
{
	buffer_printf(&tui->page.text, COLOUR_CYAN "  %-*s" COLOUR_PLAIN, KEY_WIDTH - 4, name);
	page_paragraph(&tui->page, tui->terminal, text, KEY_WIDTH - 2);
}

static void write_help(struct tui *tui)
{
	struct buffer *out = &tui->page.text;

	for (const struct help *line = help; line < help + ARRAY_SIZE(help); line++) {
		if (line->only_live && !tui->options.live)
			continue;
		if (line->keys)
			write_item(tui, line->keys, line->meaning);
		else
			buffer_printf(out, "%s" COLOUR_BOLD " %s\n", out->size ? "\n" : "", line->meaning);
	}
}

static void write_warnings(struct tui *tui)
{
	if (!notes_count(&tui->warnings))
		buffer_string(&tui->page.text, "\n  There are no warnings.\n");
	for (size_t i = 0; i < notes_count(&tui->warnings); i++) {
		buffer_string(&tui->page.text, "\n- ");
		page_paragraph(&tui->page, tui->terminal, notes_get(&tui->warnings, i), 2);
	}
}

/* The view stays at the end of the output for as long as it is there. */
static struct error *write_output(struct tui *tui)
{
	const struct buffer *output = tui->data.output;
	struct page *page = &tui->page;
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

static void write_weight(struct tui *tui, const char *name, struct weight weight)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char samples[GROUPED_SIZE], period[GROUPED_SIZE];

	percent_print(&text, weight.period, outline_whole(&tui->outline), 0, false);
	buffer_printf(&text, ", %s samples, %s events", number_grouped(weight.samples, samples),
		      number_grouped(weight.period, period));
	write_item(tui, name, buffer_text(&text));
}

static void write_details(struct tui *tui)
{
	struct outline *outline = &tui->outline;
	const struct outline_line *line = outline_cursor(outline);
	const struct column_list *sort = &tui->options.style.sort;

	buffer_char(&tui->page.text, '\n');
	if (!line)
		return;
	if (line->function && line->kind != LINE_ROW) {
		write_item(tui, "symbol", outline_function(outline, line->function));
		write_item(tui, "dso", line->function->scope);
		write_weight(tui, "this way", line->weight);
		return;
	}
	for (size_t i = sort->count; i--;)
		write_item(tui, sort->items[i]->name, outline_cell(outline, line->row, sort->items[i]));
	write_weight(tui, "self", line->row->self);
	if (outline->source.stacks)
		write_weight(tui, "total", line->row->total);
}

static struct error *write_tasks(struct tui *tui)
{
	const struct selection *selection = &tui->options.selection;
	struct buffer *out = &tui->page.text;
	CLEANUP(profile_free) struct profile admitted = { 0 };
	struct weight all;
	int32_t process = -1;

	TRY(profile_reset_like(&admitted, tui->data.profile));
	vector_for_each(entry, &tui->data.profile->entries)
		if (entry->context->event == selection->event &&
		    where_admits_entry(tui->data.where, tui->data.profile, entry))
			TRY(profile_borrow(&admitted, entry));
	TRY(selection_list_tasks(&admitted, &tui->tasks, &all));
	buffer_string(out, " 100.00%  All threads\n");
	vector_for_each(task, &tui->tasks) {
		bool is_thread = task->kind == SELECT_THREAD;
		const char *name = (is_thread ? task_names_thread : task_names_process)(&tui->names,
											task->host, task->id);

		percent_print(out, task->weight.period, all.period, 8, false);
		buffer_string(out, is_thread && task->pid == process ? "    " : "  ");
		text_append(out, name ? name : UNKNOWN_NAME);
		buffer_printf(out, COLOUR_FAINT "  %s %d", is_thread ? "thread" : "process", task->id);
		if (profile_host_count(tui->data.profile) > 1) {
			buffer_string(out, " on ");
			text_append(out, profile_host(tui->data.profile, task->host));
		}
		buffer_char(out, '\n');
		process = is_thread ? process : task->pid;
		if (task->kind == selection->tasks && task->id == selection->id &&
		    task->host == selection->host)
			tui->page.scroll.cursor = 1 + task - tui->tasks.items;
	}
	return NULL;
}

static struct error *keys_of_choice(const struct tui *tui, size_t index, struct column_list *sort)
{
	*sort = index ? (struct column_list){ 0 } : tui->first_sort;
	return index ? column_registry_parse(&(struct column_registry){ 0 }, row_choices[index].keys,
					     "--sort", sort, NULL)
		     : NULL;
}

static bool has_cpus(const struct profile *profile)
{
	vector_for_each(event, &profile->dictionary->events)
		if (event_samples(*event, PERF_SAMPLE_CPU))
			return true;
	return false;
}

static struct error *write_rows(struct tui *tui)
{
	const struct column_list *now = &tui->options.style.sort;
	struct buffer *out = &tui->page.text;
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(row_choices); i++) {
		struct column_list sort;

		TRY(keys_of_choice(tui, i, &sort));
		if (column_list_has(&sort, CPU_COLUMN) && !has_cpus(tui->data.profile))
			break;
		buffer_printf(out, "  %-24s" COLOUR_FAINT "--sort ", row_choices[i].title);
		for (size_t key = 0; key < sort.count; key++)
			buffer_printf(out, "%s%s", key ? "," : "", sort.items[key]->name);
		buffer_char(out, '\n');
		if (!found && sort.count == now->count &&
		    !memcmp(sort.items, now->items, sort.count * sizeof(void *))) {
			tui->page.scroll.cursor = i;
			found = true;
		}
	}
	return NULL;
}

struct error *pages_refresh(struct tui *tui)
{
	if (tui->screen <= SCREEN_LISTING || screen_is_menu(tui->screen))
		return NULL;
	tui->page.text.size = 0;
	if (tui->screen == SCREEN_OUTPUT)
		return write_output(tui);
	if (tui->screen == SCREEN_HELP)
		write_help(tui);
	else if (tui->screen == SCREEN_WARNINGS)
		write_warnings(tui);
	else
		write_details(tui);
	return page_finish(&tui->page);
}

struct error *pages_open(struct tui *tui, enum screen screen)
{
	struct page *page = &tui->page;

	if (tui->screen <= SCREEN_LISTING)
		tui->screen_below = tui->screen;
	tui->screen = screen;
	tui->sought[0] = 0;
	page->scroll = (struct scroll){ 0 };
	page->text.size = page->lines.count = 0;
	page->has_cursor = screen_is_menu(screen);
	if (!screen_is_menu(screen))
		return pages_refresh(tui);
	TRY(screen == SCREEN_TASKS ? write_tasks(tui) : write_rows(tui));
	return page_finish(page);
}

struct error *pages_choose(struct tui *tui)
{
	struct selection *selection = &tui->options.selection;
	size_t index = tui->page.scroll.cursor;

	tui_draw_busy(tui, "Adding up");
	if (tui->screen == SCREEN_ROWS) {
		TRY(keys_of_choice(tui, index, &tui->options.style.sort));
	} else {
		selection->tasks = index ? tui->tasks.items[index - 1].kind : SELECT_ALL;
		selection->host = index ? tui->tasks.items[index - 1].host : 0;
		selection->id = index ? tui->tasks.items[index - 1].id : 0;
	}
	tui->screen = SCREEN_TABLE;
	tui->outline.scroll = (struct scroll){ 0 };
	return tui_rebuild(tui);
}
