/*
 * A column is one way to tell samples apart: by thread, by function, by a field of a tracepoint. Sorting,
 * filtering, headings, text, JSON, CSV, the TUI and the exports all work from its one entry in a table under
 * query/columns/. The least that an entry needs is a name, a title, a type and a label to read:
 *
 *	{ "weight", "Weight", COLUMN_NUMBER, .label = { read_weight } }
 */
#pragma once

#include "profile/task_names.h"

/* A column's value. What does not apply is 0. Has no padding, so that it can be interned. */
struct cell {
	const char *text;
	const char *scope; /* tells apart two of one name or number: a function's object, a pid's host */
	uint64_t number, detail;
	bool is_known;

	/* Only where it names a function; see query/columns/code.h. */
	bool is_function, is_inlined, is_nameless;
	uint16_t mode; /* perf's letter: '.' for user code, 'k' for the kernel */
	uint16_t kind; /* enum code_kind */
};

/* A function at a frame: the frame's own, or one that is inlined there. */
struct frame_function {
	const struct frame *frame;
	const struct source_location *function;
	const struct source_location *line;
};

/* The function that a sample at the frame is charged to: the ELF symbol, at the innermost line. */
static inline struct frame_function frame_charged_function(const struct frame *frame)
{
	return (struct frame_function){ frame, &frame->location, frame_innermost(frame) };
}

/* What a cell is extracted from. */
struct cell_source {
	const struct profile *profile;
	const struct task_names *names; /* or NULL */
	/*
	 * Whether only the names of functions count. Otherwise, as in perf, two functions of one name, an
	 * inlined copy and each address in no known function are kept apart.
	 */
	bool by_name;
	const struct profile_entry *entry; /* NULL for a column of code */
	struct frame_function code; /* only for a column of code */
	char scratch[32]; /* may hold the text of an entry's cell */
};

struct cell_style {
	bool full_paths;
};

enum column_type {
	COLUMN_TEXT,
	COLUMN_NUMBER, /* signed */
	COLUMN_ADDRESS,
	COLUMN_BOOLEAN,
	COLUMN_SHARE /* a cell's `number` as a percentage of its `detail` */
};

/* One plain value of a cell, as a program wants it. */
struct field {
	const char *name;
	enum column_type type;
	uint64_t number;
	const char *text;
	uint64_t whole; /* of a share */
	bool is_extra; /* several columns may give it, so it is written once, after the others */
};

/* The first is the column's own value, if that is known. */
struct fields {
	struct field items[4];
	size_t count;
	char scratch[320]; /* may hold one text */
};

/* What the profile must have been collected with. */
enum column_needs {
	NEEDS_THREADS = 1,
	NEEDS_LINES = 2,
	NEEDS_BRANCHES = 4,
	NEEDS_ACCESSES = 8,
	NEEDS_WAKERS = 16,
	NEEDS_PARALLELISM = 32,
	NEEDS_HEAP = 64
};

/* What a recording must have for a column to be of use. */
struct column_requirement {
	uint64_t sample_fields; /* PERF_SAMPLE_ bits */
	const char *what; /* completes "perf.data has no"; NULL if the name is then no key at all */
	const char *cure; /* completes "record it with"; or stands alone, without `what` */
};

struct column {
	const char *name; /* on the command line and in JSON */
	const char *title;
	enum column_type type;
	const char *alias; /* or NULL */
	bool of_code; /* each function in a stack has a value of its own, and so a row */
	bool of_function; /* of code, and the same at every place in a function that has a symbol */
	bool needs_whole_name; /* which leaves its start, such as addr or obj, to the fields of tracepoints */
	bool is_figure; /* it says how much a row has, and tells no rows apart */
	bool is_sparse; /* only some events have it, and the text shows it only under those */
	unsigned width; /* in the text, at least. A figure with a width is not measured */
	unsigned needs; /* a set of enum column_needs */
	struct column_requirement requirement;
	unsigned rank; /* rows of equal weight are ordered by their columns, lowest rank first and 0 last */
	const void *data; /* for the functions below */

	/* Either it is read from each sample, or extracted from what every profile has. */
	struct label label;
	void (*extract)(const struct column *column, struct cell_source *source, struct cell *cell);

	/* Each of these may be NULL, and then follows from `type`. */
	int (*compare)(const struct cell *a, const struct cell *b);
	void (*format)(struct buffer *out, const struct cell *cell, const struct cell_style *style);
	void (*describe)(const struct column *column, const struct cell *cell, struct fields *fields);
};

/* For a label that is the member of a column. */
static inline const struct column *label_column(const struct label *label)
{
	return (const struct column *)((const char *)label - offsetof(struct column, label));
}

struct cell column_extract(const struct column *column, struct cell_source *source);

/* An order that depends on nothing but the cells' contents. */
int column_compare(const struct column *column, const struct cell *a, const struct cell *b);

/* Appends the cell as perf's report shows it, made harmless for a terminal. */
void column_format(struct buffer *out, const struct column *column, const struct cell *cell,
		   const struct cell_style *style);

void column_describe(const struct column *column, const struct cell *cell, struct fields *fields);

static inline void fields_add(struct fields *fields, struct field field)
{
	fields->items[fields->count++] = field;
}

/* Appends the value as it is, which may be any text. */
void field_append(struct buffer *out, const struct field *field);

/* Appends the cell as one value, for a program to read. Returns false if it has none. */
bool column_append_plain(struct buffer *out, const struct column *column, const struct cell *cell,
			 const struct cell_style *style, bool *is_text);

/* The same for an entry's own value in the column, which for code is that of the sampled frame. */
bool column_append_value(struct buffer *out, const struct column *column, const struct profile *profile,
			 const struct profile_entry *entry);

enum {
	MAX_COLUMNS = MAX_LABELS
};

struct column_list {
	const struct column *items[MAX_COLUMNS];
	size_t count;
};

/* Returns the column's place in the list, or NO_ID. */
uint32_t column_list_find(const struct column_list *list, const struct column *column);

static inline bool column_list_has(const struct column_list *list, const struct column *column)
{
	return column_list_find(list, column) != NO_ID;
}

/* Puts the column at `index`, unless the list has it already. */
MUST_USE struct error *column_list_insert(struct column_list *list, size_t index,
					  const struct column *column);

MUST_USE static inline struct error *column_list_add(struct column_list *list, const struct column *column)
{
	return column_list_insert(list, list->count, column);
}

/* The union of their `needs`. */
unsigned column_list_needs(const struct column_list *list);

/* Adds the labels that they read. */
MUST_USE struct error *column_list_labels(const struct column_list *list, struct label_list *labels);

/* Refuses what no event of the recording at `path` has the data for. `key` is needed only without `what`. */
MUST_USE struct error *column_requirement_check(const struct column_requirement *requirement, const char *key,
						struct event *const *events, size_t event_count,
						const char *path);

/* The same for each column. */
MUST_USE struct error *column_list_check(const struct column_list *list, struct event *const *events,
					 size_t event_count, const char *path);
