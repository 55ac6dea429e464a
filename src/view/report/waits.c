#include "view/report/waits.h"

#include "base/clock.h"
#include "base/text.h"
#include "query/columns/code.h"
#include "query/columns/wall.h"
#include "timeline/tasks.h"
#include "view/short_names.h"
#include "view/table/json.h"

/* As --time takes them. */
static void print_times(struct buffer *out, uint64_t start, uint64_t end)
{
	buffer_printf(out, "%s,%s", seconds_text(start, true).text, seconds_text(end, true).text);
}

static void print_thread(struct buffer *out, const char *comm, int32_t tid)
{
	char stand_in[TASK_NAME_SIZE];

	text_append(out, task_name(comm, tid, stand_in));
	buffer_printf(out, " (%d)", tid);
}

void critical_path_print_heading(struct buffer *out, const struct engine *engine)
{
	const struct critical_path *path = engine ? engine_critical_path(engine) : NULL;

	if (!path)
		return;
	buffer_string(out, "# Critical path of ");
	print_thread(out, engine_thread_name(engine, path->life, path->end), path->life->tid);
	buffer_printf(out, ": %.3f s, at ", (double)(path->end - path->start) / SECOND);
	print_times(out, path->start, path->end);
	buffer_string(out, "\n#\n");
}

/* Innermost first. A borrowed stack is that of another wait, so it is left out. */
static struct error *list_steps(const struct longest_waits *longest, const struct single_wait *wait,
				u32_vector *steps)
{
	steps->count = 0;
	for (uint32_t level = 0; wait->has_stack && level < wait->entry->depth; level++) {
		struct step_range calls =
			grouping_calls(&longest->admitted->grouping, wait->entry->frames[level]);

		while (calls.end > calls.first)
			TRY_ALLOC(vector_push(steps, *--calls.end));
	}
	return NULL;
}

static const char *own_text(const struct longest_waits *longest, const struct single_wait *wait,
			    const struct column *column)
{
	return wait->has_stack ? longest_waits_cell(longest, wait->entry, column).text : NULL;
}

static void print_summary(struct buffer *out, const struct longest_waits *longest,
			  const struct single_wait *wait)
{
	const struct profile_context *context = wait->entry->context;
	const char *kind = own_text(longest, wait, WAIT_KIND_COLUMN);
	const char *object = own_text(longest, wait, WAIT_OBJECT_COLUMN);
	struct cell waker = longest_waits_cell(longest, wait->entry, WAKER_COLUMN);
	struct cell waker_tid = longest_waits_cell(longest, wait->entry, WAKER_TID_COLUMN);

	buffer_printf(out, "%10.3f ms  ", (double)wait->duration / 1e6);
	print_times(out, wait->start, wait->end);
	buffer_string(out, "  ");
	print_thread(out, profile_comm(longest->admitted->grouping.profile, context->comm), context->tid);
	buffer_printf(out, "  %s%s", kind ?: "[no stack]", object ? " " : "");
	text_append(out, object ?: "");
	if (waker_tid.is_known) {
		buffer_string(out, "  woken by ");
		print_thread(out, waker.text, (int32_t)waker_tid.number);
	}
	buffer_char(out, '\n');
}

struct error *waits_text_write(const struct longest_waits *longest, bool quiet, bool full_names,
			       struct buffer *out, int fd)
{
	CLEANUP(short_names_free) struct short_names names = short_names_start(full_names);
	CLEANUP(vector_cleanup) u32_vector steps = { 0 };
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	TRY(short_names_add_frames(&names, longest->admitted->grouping.profile->dictionary));
	TRY(short_names_finish(&names));
	if (!quiet)
		buffer_string(out,
			      "# The longest waits: duration, start and end, thread, what for, and waker.\n"
			      "# `--critical-path=TID --time START,END` shows what held one up.\n\n");
	vector_for_each(wait, &longest->waits) {
		print_summary(out, longest, wait);
		TRY(list_steps(longest, wait, &steps));
		vector_for_each(id, &steps) {
			buffer_string(out, "               ");
			text_append(out,
				    short_names_get(&names,
						    admitted_function(
							    longest->admitted,
							    grouping_step(&longest->admitted->grouping, *id),
							    &scratch)));
			buffer_char(out, '\n');
		}
		buffer_char(out, '\n');
		TRY_ALLOC(!scratch.failed);
		TRY(buffer_spill(out, fd));
	}
	return buffer_flush(out, fd);
}

/* A stack as a sheet, with a row for each step. */
struct stack_sheet {
	const struct admitted *admitted;
	const u32_vector *steps;
};

static struct cell cell_at(const struct sheet *sheet, size_t row, const struct sheet_column *column)
{
	const struct stack_sheet *stack = sheet->context;

	return *admitted_cell(stack->admitted,
			      grouping_step(&stack->admitted->grouping, stack->steps->items[row]),
			      column->column);
}

static struct error *add_stack(struct json *json, const struct longest_waits *longest,
			       const struct single_wait *wait)
{
	CLEANUP(vector_cleanup) u32_vector steps = { 0 };
	struct stack_sheet stack = { longest->admitted, &steps };
	CLEANUP(sheet_free) struct sheet sheet = { .context = &stack, cell_at };

	TRY(list_steps(longest, wait, &steps));
	TRY_ALLOC(vector_push(&sheet.columns, (struct sheet_column){ SYMBOL_COLUMN }) &&
		  vector_push(&sheet.columns, (struct sheet_column){ DSO_COLUMN }));
	json_array(json, "stack");
	for (size_t row = 0; row < steps.count; row++) {
		json_object(json, NULL);
		json_table_cells(json, &sheet, row);
		json_end(json);
	}
	json_end(json);
	return NULL;
}

struct error *waits_json_write(const struct longest_waits *longest, int fd)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = json_document(&out, "waits");

	vector_for_each(wait, &longest->waits) {
		const struct profile_context *context = wait->entry->context;

		json_row(&json);
		json_unsigned(&json, "start", wait->start);
		json_unsigned(&json, "end", wait->end);
		json_unsigned(&json, "duration", wait->duration);
		json_signed(&json, "pid", context->pid);
		json_signed(&json, "tid", context->tid);
		json_text(&json, "comm", profile_comm(longest->admitted->grouping.profile, context->comm));
		json_text(&json, "wait_kind", own_text(longest, wait, WAIT_KIND_COLUMN));
		json_text(&json, "wait_object", own_text(longest, wait, WAIT_OBJECT_COLUMN));
		json_text(&json, "waker", longest_waits_cell(longest, wait->entry, WAKER_COLUMN).text);
		json_nonzero(&json, "waker_tid",
			     longest_waits_cell(longest, wait->entry, WAKER_TID_COLUMN).number);
		TRY(add_stack(&json, longest, wait));
		json_end(&json);
		TRY(buffer_spill(&out, fd));
	}
	json_finish(&json);
	return buffer_flush(&out, fd);
}
