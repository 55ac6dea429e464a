/* A finding in words, with its cure in the language of the type. */
#include <inttypes.h>

#include "analysis/layout/parts.h"

struct wording {
	const struct layout *layout;
	const struct layout_finding *finding;
	unsigned line_size;
	struct buffer problem, advice;
};

/* An anonymous struct or union goes by its first member. */
static void append_field(struct buffer *text, const struct layout *layout, const struct layout_row *row)
{
	const struct layout_row *named = row;

	while (!named->path && named + 1 < layout->rows.items + row->end)
		named++;
	if (row->kind == ROW_VTABLE)
		buffer_string(text, "the vtable pointer");
	else if (row->kind == ROW_BASE)
		buffer_printf(text, "the base class %s", row->type->name);
	else if (!named->path)
		buffer_printf(text, "the member at byte %" PRIu64, layout_row_start(row));
	else
		buffer_printf(text, named == row ? "`%s`" : "the member around `%s`", named->path);
}

static void append_list(struct buffer *text, const struct layout *layout, const struct row_list *first,
			const struct row_list *second)
{
	uint32_t count = first->count + (second ? second->count : 0);

	for (uint32_t i = 0; i < count; i++) {
		buffer_string(text, !i ? "" : i + 1 < count ? ", " : " and ");
		append_field(text, layout,
			     &layout->rows.items[i < first->count ? first->items[i]
								  : second->items[i - first->count]]);
	}
}

static bool is_movable(const struct layout *layout, const struct row_list *list)
{
	for (uint32_t i = 0; i < list->count; i++)
		if (!layout->rows.items[list->items[i]].is_movable)
			return false;
	return true;
}

/* No allocator knows a C type's alignment. */
static void append_allocation(struct wording *words)
{
	const struct layout *layout = words->layout;

	if (!(layout->areas & (1U << AREA_HEAP | 1U << AREA_ANONYMOUS)))
		return;
	if (layout->language == LANG_CXX)
		buffer_string(&words->advice,
			      " On the heap, `new` and the containers honour that from C++17 on.");
	else if (layout->language != LANG_RUST && layout->language != LANG_GO)
		buffer_printf(
			&words->advice,
			" On the heap, allocate with aligned_alloc(%u, ...): malloc() does not honour that.",
			words->line_size);
}

/* Completes a sentence. */
static void append_alignment(struct wording *words)
{
	enum language language = words->layout->language;

	buffer_printf(&words->advice,
		      language == LANG_RUST  ? "give the struct #[repr(align(%u))]."
		      : language == LANG_CXX ? "declare it as `struct alignas(%u)`."
		      : language == LANG_C
			      ? "put alignas(%u) from <stdalign.h> before the struct's first member."
			      : "align it to %u bytes.",
		      words->line_size);
	append_allocation(words);
}

/* Completes a sentence. The wrapper's alignment also rounds its size up, so nothing else gets on its line. */
static void append_isolation(struct wording *words, const char *pronoun)
{
	switch (words->layout->language) {
	case LANG_GO:
		buffer_printf(&words->advice, "put a field `_ [%u]byte` before and after %s.",
			      words->line_size, pronoun);
		return;
	case LANG_RUST:
		buffer_printf(&words->advice, "wrap %s in a struct with #[repr(align(%u))].", pronoun,
			      words->line_size);
		return;
	case LANG_CXX:
		buffer_printf(&words->advice, "wrap %s in a `struct alignas(%u)`.", pronoun,
			      words->line_size);
		break;
	default:
		buffer_printf(&words->advice,
			      "wrap %s in an anonymous struct, with alignas(%u) from <stdalign.h> before its "
			      "first member.",
			      pronoun, words->line_size);
	}
	append_allocation(words);
}

static void word_written_beside_read(struct wording *words)
{
	const struct layout *layout = words->layout;
	const struct row_list *written = &words->finding->fields, *read = &words->finding->others;
	const struct row_list *moved = is_movable(layout, written) ? written : read;

	append_list(&words->problem, layout, written, NULL);
	buffer_printf(&words->problem, " %s written while other threads read ",
		      written->count > 1 ? "are" : "is");
	append_list(&words->problem, layout, read, NULL);
	buffer_string(&words->problem,
		      " on the same cache line. Each write takes the line away from those readers.");
	if (!is_movable(layout, moved))
		return;
	buffer_string(&words->advice, "Give ");
	append_list(&words->advice, layout, moved, NULL);
	buffer_printf(&words->advice, " a cache line of %s own: ", moved->count > 1 ? "their" : "its");
	append_isolation(words, moved->count > 1 ? "them" : "it");
}

static void word_rivals(struct wording *words)
{
	buffer_string(&words->problem, "Different threads write ");
	append_list(&words->problem, words->layout, &words->finding->fields, NULL);
	buffer_string(&words->problem, ", on one cache line; `sonde sharing` shows which writes which.");
	if (!is_movable(words->layout, &words->finding->fields))
		return;
	buffer_string(&words->advice, "Give each thread's fields a cache line of their own: ");
	append_isolation(words, "each such group");
}

static void word_neighbours(struct wording *words)
{
	buffer_string(&words->problem, "Objects of different threads lie on one cache line, where ");
	append_list(&words->problem, words->layout, &words->finding->fields, NULL);
	buffer_printf(&words->problem, " %s written.", words->finding->fields.count > 1 ? "are" : "is");
	if (type_is_fixed(words->layout->type))
		return;
	buffer_string(&words->advice, "Give each object its own lines: ");
	if (words->layout->language == LANG_GO)
		buffer_printf(&words->advice, "end the struct with a field `_ [%u]byte`.", words->line_size);
	else
		append_alignment(words);
}

static void append_lines(struct buffer *text, double lines, const char *noun)
{
	uint64_t tenths = (uint64_t)(10 * lines + 0.5);

	buffer_printf(text, "%.*f %s%s", tenths % 10 != 0, (double)tenths / 10, noun,
		      tenths == 10 ? "" : "s");
}

static void append_move(struct wording *words)
{
	const struct layout *layout = words->layout;
	const struct layout_finding *finding = words->finding;
	struct buffer *text = &words->advice;

	buffer_string(text, "Declare ");
	append_list(text, layout, &finding->fields, NULL);
	buffer_string(text, finding->fields.count > 1 ? " one after the other" : "");
	if (finding->moves_to_start) {
		buffer_string(text, finding->fields.count > 1 ? ", at the start of " : " at the start of ");
		if (finding->holder)
			append_field(text, layout, finding->holder);
		else
			buffer_string(text, "the struct");
	} else {
		buffer_string(text, ", where the first of them is now");
	}
	if (layout->language == LANG_RUST)
		buffer_string(text,
			      ", and give that #[repr(C)], without which the compiler chooses the order");
	buffer_string(text, ". That leaves ");
	append_lines(text, finding->lines_if_moved, "line");
	buffer_string(text, finding->lines_if_aligned > 0 ? ". " : ".");
}

static void word_hot_fields(struct wording *words)
{
	const struct layout_finding *finding = words->finding;

	buffer_printf(&words->problem, "%s uses ", finding->function->function ?: UNKNOWN_NAME);
	append_list(&words->problem, words->layout, &finding->others, &finding->fields);
	buffer_string(&words->problem, " of many objects, which takes ");
	append_lines(&words->problem, finding->lines, "cache line");
	buffer_string(&words->problem, finding->kind == FINDING_SCATTERED
					       ? " for each."
					       : " for each, since they do not start on one.");
	if (finding->kind == FINDING_SCATTERED)
		append_move(words);
	if (finding->lines_if_aligned > 0) {
		buffer_string(&words->advice, "To get down to ");
		append_lines(&words->advice, finding->lines_if_aligned, "line");
		buffer_string(&words->advice, finding->kind == FINDING_SCATTERED ? ", also " : ", ");
		append_alignment(words);
	}
}

static void word_holes(struct wording *words)
{
	const struct layout *layout = words->layout;

	buffer_printf(&words->problem,
		      "Many objects are in use, and %" PRIu64 " of the %" PRIu64
		      " bytes of each are holes and padding.",
		      layout->hole_bytes + layout->padding, layout->type->size);
	buffer_printf(&words->advice, "%s, which makes it %" PRIu64 " bytes.",
		      layout->language == LANG_RUST
			      ? "Unless foreign code needs this order, remove #[repr(C)]"
			      : "Declare the fields with the largest alignment first",
		      words->finding->smaller_size);
}

struct error *layout_advise(struct layouts *layouts, const struct layout *layout,
			    struct layout_finding *finding)
{
	static void (*const word[])(struct wording *) = {
		[FINDING_WRITTEN_BESIDE_READ] = word_written_beside_read,
		[FINDING_WRITTEN_BY_RIVALS] = word_rivals,
		[FINDING_NEIGHBOURS] = word_neighbours,
		[FINDING_SCATTERED] = word_hot_fields,
		[FINDING_STRADDLING] = word_hot_fields,
		[FINDING_HOLES] = word_holes,
	};
	struct wording words = { layout, finding, layouts->line_size };

	word[finding->kind](&words);
	buffer_printf(&words.problem, " These accesses have %.1f%% of all samples.",
		      percentage(finding->samples, layouts->summary->samples));
	if (!words.advice.size)
		buffer_string(
			&words.advice,
			"The layout is not the program's to change. Give each thread an object of its own, "
			"away from the others, or write less often.");
	finding->problem = arena_string(&layouts->arena, buffer_text(&words.problem));
	finding->advice = arena_string(&layouts->arena, buffer_text(&words.advice));

	bool failed = words.problem.failed || words.advice.failed;

	buffer_free(&words.problem);
	buffer_free(&words.advice);
	TRY_ALLOC(finding->problem && finding->advice && !failed);
	return NULL;
}
