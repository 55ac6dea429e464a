/* Comparisons of two runs, on profiles that are built by hand. */
#include "../helpers/profiles.h"
#include "analysis/diff/regression.h"
#include "query/columns/code.h"
#include "query/columns/task.h"

enum {
	TURNS = 50
};

struct work {
	const char *stack, *comm;
	unsigned samples[2]; /* in each turn, before and after */
};

struct fixture {
	struct made_profile made;
	struct admitted admitted;
	struct comparison comparison;
};

static void fixture_free(struct fixture *fixture)
{
	comparison_free(&fixture->comparison);
	admitted_free(&fixture->admitted);
	made_free(&fixture->made);
}

/* Also lists the sample, with the entry whose count it has raised. */
static void add_sample(struct made_profile *made, const struct work *work, unsigned run)
{
	struct profile *profile = &made->profile;
	uint64_t before[16] = { 0 };
	uint32_t entry = 0;

	vector_for_each(each, &profile->entries)
		before[each - profile->entries.items] = each->weight.samples;
	made_add(made, work->stack, (struct made_sample){ 10, work->comm, .labels = { label_number(run) } });
	while (profile->entries.items[entry].weight.samples == before[entry])
		entry++;
	assert_true(vector_push(&profile->samples,
				(struct profile_sample){ profile->samples.count + 1, 10, entry }));
}

/* `works` ends with one that has no stack. */
static struct error *compare(struct fixture *fixture, const struct work *works, struct column_list sort,
			     bool children)
{
	static const struct where everything;
	struct made_profile *made = &fixture->made;

	made_start(made, "host");
	made->profile.labels = (struct label_list){ { &RECORDING_COLUMN->label }, 1 };
	for (unsigned turn = 0; turn < 2 * TURNS; turn++)
		for (const struct work *work = works; work->stack; work++)
			for (unsigned i = 0; i < work->samples[turn / TURNS]; i++)
				add_sample(made, work, turn / TURNS);
	fixture->comparison.options = (struct comparison_options){
		sort, { 1, 1 }, .children = children, .threshold = 0.05, .min_share = 0.005
	};
	assert_ok(admitted_build(&fixture->admitted, &made->profile, &everything, &sort));
	return comparison_build(&fixture->comparison, &fixture->admitted);
}

static void assert_rows(const struct comparison *comparison, const char *wanted)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	vector_for_each(row, &comparison->functions)
		buffer_printf(&out, "%s %.0f %.0f %s; ", row->name, row->before / 10 / TURNS,
			      row->after / 10 / TURNS, verdict_name(row->verdict));
	assert_string_equal(buffer_text(&out), wanted);
}

static const struct column_list by_function = { { SYMBOL_COLUMN }, 1 };

static const struct work mixed[] = {
	{ "main;parse@old", "app", { 40, 0 } },
	{ "main;parse.constprop.0@new", "app", { 0, 40 } },
	{ "main;plan;plan;memcpy@libc.so", "app", { 20, 30 } },
	{ "main;memcpy@libc.so", "tool", { 20, 20 } },
	{ "main;write", "tool", { 40, 40 } },
	{ 0 },
};

TEST(functions_match_by_their_stable_names)
{
	CLEANUP(fixture_free) struct fixture fixture = { 0 };

	assert_ok(compare(&fixture, mixed, by_function, false));
	assert_rows(&fixture.comparison, "memcpy 40 50 slower; parse 40 40 noise; write 40 40 noise; ");
	assert_string_equal(regression_find(&fixture.comparison)->name, "memcpy");
	assert_string_equal(fixture.comparison.functions.items[1].object, "new");
}

TEST(a_sample_counts_once_for_each_caller_in_its_own_group)
{
	CLEANUP(fixture_free) struct fixture fixture = { 0 };

	assert_ok(compare(&fixture, mixed, (struct column_list){ { COMM_COLUMN, SYMBOL_COLUMN }, 2 }, true));
	assert_rows(&fixture.comparison,
		    "app, main 60 70 slower; app, memcpy 20 30 slower; app, plan 20 30 slower; app, parse 40 "
		    "40 noise; "
		    "tool, main 60 60 noise; tool, memcpy 20 20 noise; tool, write 40 40 noise; ");
}

TEST(objects_match_by_their_names)
{
	CLEANUP(fixture_free) struct fixture fixture = { 0 };

	assert_ok(compare(&fixture, mixed, (struct column_list){ { DSO_COLUMN }, 1 }, false));

	const struct compared *rows = fixture.comparison.functions.items;

	assert_int_equal(fixture.comparison.functions.count, 4);
	assert_string_equal(comparison_cell(&fixture.comparison, &rows[0], DSO_COLUMN).text, "new");
	assert_int_equal(rows[0].verdict, VERDICT_SLOWER);
	assert_string_equal(rows[1].name, "old");
	assert_int_equal(rows[1].verdict, VERDICT_FASTER);
}

TEST(what_moves_all_rows_alike_is_drift)
{
	const struct work works[] = {
		{ "f", "a", { 40, 44 } }, { "f", "b", { 30, 33 } }, { "f", "c", { 20, 22 } }, { 0 }
	};
	CLEANUP(fixture_free) struct fixture fixture = { 0 };

	assert_ok(compare(&fixture, works, (struct column_list){ { COMM_COLUMN }, 1 }, false));
	assert_float_equal(fixture.comparison.drift, 1.1, 1e-6);
	assert_int_equal(fixture.comparison.functions.count, 3);
	vector_for_each(row, &fixture.comparison.functions)
		assert_int_equal(row->verdict, VERDICT_NOISE);
	assert_null(regression_find(&fixture.comparison));
}

TEST(a_side_without_samples_is_refused)
{
	const struct work works[] = { { "f", "a", { 1, 0 } }, { 0 } };
	CLEANUP(fixture_free) struct fixture fixture = { 0 };

	assert_fails(compare(&fixture, works, by_function, false), "no samples from after the change");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_match_by_their_stable_names),
		cmocka_unit_test(a_sample_counts_once_for_each_caller_in_its_own_group),
		cmocka_unit_test(objects_match_by_their_names),
		cmocka_unit_test(what_moves_all_rows_alike_is_drift),
		cmocka_unit_test(a_side_without_samples_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
