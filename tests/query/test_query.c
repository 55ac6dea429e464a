/* Tables and their arrangement, on profiles that are built by hand. */
#include "../helpers/profiles.h"
#include "query/arrangement.h"
#include "query/columns/code.h"
#include "query/columns/task.h"

struct result {
	struct made_profile made;
	struct column_registry registry;
	struct where where;
	struct query query;
	struct grouping grouping;
	struct table table;
	struct buffer text;
};

static void result_free(struct result *result)
{
	buffer_free(&result->text);
	table_free(&result->table);
	grouping_free(&result->grouping);
	where_free(&result->where);
	column_registry_free(&result->registry);
	made_free(&result->made);
}

static void add_up(struct result *result, const char *keys, bool callers)
{
	result->query = (struct query){ .where = &result->where, .by_name = true };
	assert_ok(column_registry_parse(&result->registry, keys, "--sort", &result->query.sort, NULL));
	assert_ok(grouping_build(&result->grouping, &result->made.profile, &result->query));
	assert_ok(
		table_build(&result->table, &result->grouping, &(struct table_options){ callers, callers }));
}

static void append_cell(struct result *result, const struct row *row, size_t key)
{
	const struct column *column = result->query.sort.items[key];

	column_format(&result->text, column, table_cell(&result->table, row, column),
		      &(struct cell_style){ 0 });
	buffer_char(&result->text, ' ');
}

/* "KEY... SELF/TOTAL;" for each row. */
static const char *rows_of(struct result *result)
{
	vector_for_each(row, &result->table.rows) {
		for (size_t key = 0; key < result->query.sort.count; key++)
			append_cell(result, row, key);
		buffer_printf(&result->text, "%d/%d;", (int)row->self.period, (int)row->total.period);
	}
	return buffer_text(&result->text);
}

static void add_stacks(struct made_profile *made)
{
	made_start(made, "box");
	made_add(made, "main;walk;walk;copy@libc", (struct made_sample){ 1 });
	made_add(made, "main;walk", (struct made_sample){ 16, "worker" });
	made_add(made, "main;walk;copy@libc;walk", (struct made_sample){ 2 });
	made_add(made, "main;copy@libc", (struct made_sample){ 4 });
	made_add(made, "main", (struct made_sample){ 8 });
}

TEST(a_recursion_counts_once_in_a_total)
{
	CLEANUP(result_free) struct result result = { 0 };

	add_stacks(&result.made);
	add_up(&result, "sym", true);
	assert_string_equal(rows_of(&result), "main 8/31;walk 18/19;copy 5/7;");
}

TEST(the_keys_of_entries_and_of_code_combine)
{
	CLEANUP(result_free) struct result result = { 0 };

	add_stacks(&result.made);
	add_up(&result, "dso,comm", false);
	assert_string_equal(rows_of(&result), "app worker 16/16;app app 10/15;libc app 5/7;");
}

TEST(conditions_choose_rows_and_leave_the_whole_as_it_is)
{
	CLEANUP(result_free) struct result result = { 0 };

	add_stacks(&result.made);
	assert_ok(where_add(&result.where, &result.registry, "comm!=work*"));
	assert_ok(where_add(&result.where, &result.registry, "sym=walk"));
	add_up(&result, "sym", true);
	assert_string_equal(rows_of(&result), "walk 2/3;");
	assert_int_equal(result.table.sections.items[0].all.period, 31);
	assert_int_equal(result.table.sections.items[0].admitted.period, 3);
}

TEST(a_label_keeps_equal_stacks_apart)
{
	CLEANUP(result_free) struct result result = { 0 };

	made_start(&result.made, "box");
	result.made.profile.labels = (struct label_list){ { &CPU_COLUMN->label }, 1 };
	made_add(&result.made, "main", (struct made_sample){ 1, .labels = { label_number(10) } });
	made_add(&result.made, "main", (struct made_sample){ 1, .labels = { label_number(9) } });
	made_add(&result.made, "main", (struct made_sample){ 5, .labels = { label_number(11) } });
	add_up(&result, "cpu", false);
	assert_string_equal(rows_of(&result), "011 5/5;009 1/1;010 1/1;");
}

TEST(nested_lines_join_the_rows_of_two_events)
{
	CLEANUP(result_free) struct result result = { 0 };
	CLEANUP(arrangement_free) struct arrangement arrangement = { 0 };

	add_stacks(&result.made);
	made_event(&result.made, "misses");
	made_add(&result.made, "main;copy@libc", (struct made_sample){ 7, .event = 1 });
	made_add(&result.made, "fill@libc", (struct made_sample){ 9, .event = 1 });
	add_up(&result, "dso,sym", false);

	const struct section *sections[] = { &result.table.sections.items[0],
					     &result.table.sections.items[1] };

	assert_ok(arrangement_build(
		&arrangement, &result.table, sections, 2,
		&(struct arrangement_options){ result.query.sort, { 0, 1 }, .leading = 1 }));
	vector_for_each(line, &arrangement.lines) {
		append_cell(&result, line->row, line->level);
		buffer_printf(&result.text, "%d,%d;", (int)line->figures[0].self.period,
			      (int)line->figures[1].self.period);
	}
	assert_string_equal(buffer_text(&result.text),
			    "libc 5,16;fill 0,9;copy 5,7;app 26,0;walk 18,0;main 8,0;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_recursion_counts_once_in_a_total),
		cmocka_unit_test(the_keys_of_entries_and_of_code_combine),
		cmocka_unit_test(conditions_choose_rows_and_leave_the_whole_as_it_is),
		cmocka_unit_test(a_label_keeps_equal_stacks_apart),
		cmocka_unit_test(nested_lines_join_the_rows_of_two_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
