/* Flame graphs, stack lists and time slices, on profiles that are built by hand. */
#include "../helpers/profiles.h"
#include "analysis/stacks/flame.h"
#include "analysis/stacks/prefix_tree.h"
#include "analysis/stacks/stack_list.h"
#include "profile/slices.h"
#include "query/columns/code.h"
#include "query/columns/task.h"

#define SAMPLE(...) ((struct made_sample){ __VA_ARGS__ })

/* Writes "main 1[parse 2[]2 ]3 ": for each node its own period, its children and its total. */
static struct error *print_enter(void *out, const struct flame_node *node)
{
	buffer_printf(out, "%s%s %u[", node->name, node->role == FLAME_INLINED ? "*" : "",
		      (unsigned)node->self->period);
	return NULL;
}

static void print_leave(void *out, const struct flame_node *node)
{
	buffer_printf(out, "]%u ", (unsigned)node->total->period);
}

static void assert_flame(const struct made_profile *made, const struct where *where,
			 struct column_list groups, const char *wanted)
{
	CLEANUP(admitted_free) struct admitted admitted = { 0 };
	CLEANUP(flame_free) struct flame flame = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };

	assert_ok(admitted_build(&admitted, &made->profile, where, &(struct column_list){ 0 }));
	assert_ok(flame_build(&flame, &admitted, &(struct flame_options){ groups }));
	assert_ok(flame_walk(&flame, &(struct flame_visitor){ &out, print_enter, print_leave }));
	assert_string_equal(buffer_text(&out), wanted);
}

static const struct where everything;
static const struct column_list no_columns;

TEST(siblings_come_by_name_whatever_their_object)
{
	CLEANUP(made_free) struct made_profile made = { 0 };

	made_start(&made, "host");
	assert_flame(&made, &everything, no_columns, "");
	made_add(&made, "main;write", SAMPLE(1));
	made_add(&made, "main;parse;parse", SAMPLE(2));
	made_add(&made, "main", SAMPLE(4));
	made_add(&made, "main;parse@lib.so", SAMPLE(8));
	assert_flame(&made, &everything, no_columns,
		     "cycles 0[main 4[parse 8[parse 2[]2 ]10 write 1[]1 ]15 ]15 ");
}

TEST(a_node_is_inlined_only_if_it_always_is)
{
	static const struct source_location inlined[] = { { "inner" }, { "outer" } };
	CLEANUP(made_free) struct made_profile made = { 0 };

	made_start(&made, "host");
	made_add(&made, "main@one", SAMPLE(1));
	made.dictionary.frames.items[0]->inlined = inlined;
	made.dictionary.frames.items[0]->inlined_count = ARRAY_SIZE(inlined);
	made_add(&made, "main;outer", SAMPLE(2));
	assert_flame(&made, &everything, no_columns, "cycles 0[main 0[outer 2[inner* 1[]1 ]3 ]3 ]3 ");
}

TEST(levels_stand_above_the_functions_of_each_event)
{
	CLEANUP(made_free) struct made_profile made = { 0 };

	made_start(&made, "host");
	made_event(&made, "branches");
	made.profile.labels = (struct label_list){ { &CPU_COLUMN->label }, 1 };
	made_add(&made, "f;g@lib.so", SAMPLE(1, .event = 1));
	made_add(&made, "f", SAMPLE(2, .labels = { label_number(3) }));
	made_add(&made, "f", SAMPLE(4, .labels = { label_number(0) }));
	assert_flame(&made, &everything, (struct column_list){ { DSO_COLUMN, CPU_COLUMN }, 2 },
		     "cycles 0[app 0[cpu 0 0[f 4[]4 ]4 cpu 3 0[f 2[]2 ]2 ]6 ]6 "
		     "branches 0[lib.so 0[[no cpu] 0[f 0[g 1[]1 ]1 ]1 ]1 ]1 ");
}

TEST(a_filter_on_code_keeps_whole_stacks)
{
	CLEANUP(made_free) struct made_profile made = { 0 };
	CLEANUP(where_free) struct where where = { 0 };

	made_start(&made, "host");
	made_add(&made, "main;parse;lex", SAMPLE(1));
	made_add(&made, "main;write", SAMPLE(2));
	assert_ok(filter_add_names(&where.filter, FILTER_SYMBOLS, "parse"));
	assert_flame(&made, &where, no_columns, "cycles 0[main 0[parse 0[lex 1[]1 ]1 ]1 ]1 ");
}

TEST(many_siblings_are_in_order_too)
{
	CLEANUP(made_free) struct made_profile made = { 0 };
	CLEANUP(buffer_free) struct buffer wanted = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };

	made_start(&made, "host");
	buffer_string(&wanted, "cycles 0[");
	for (unsigned i = 0; i < 1000; i++, name.size = 0) {
		buffer_printf(&name, "f%03u", i * 7 % 1000);
		made_add(&made, buffer_text(&name), SAMPLE(1));
		buffer_printf(&wanted, "f%03u 1[]1 ", i);
	}
	buffer_string(&wanted, "]1000 ");
	assert_flame(&made, &everything, no_columns, buffer_text(&wanted));
}

TEST(a_list_joins_equal_stacks_but_not_those_with_other_labels)
{
	CLEANUP(made_free) struct made_profile made = { 0 };
	CLEANUP(admitted_free) struct admitted admitted = { 0 };
	CLEANUP(stack_list_free) struct stack_list list = { 0 };

	made_start(&made, "host");
	made.profile.labels = (struct label_list){ { &CPU_COLUMN->label }, 1 };
	made_add(&made, "main;f", SAMPLE(1, .tid = 2, .labels = { label_number(0) }));
	made_add(&made, "main;f", SAMPLE(2, .labels = { { true, 1, .detail = 1 } }));
	made_add(&made, "main;f", SAMPLE(4, .labels = { label_number(1) }));
	made_add(&made, "main;f", SAMPLE(8, .labels = { label_number(0) }));

	/* As a second worker would have counted it. */
	struct profile_entry again = *vector_last(&made.profile.entries);

	assert_ok(profile_borrow(&made.profile, &again));
	assert_ok(admitted_build(&admitted, &made.profile, &everything, &no_columns));
	assert_ok(stack_list_build(&list, &admitted));

	const uint32_t numbers[] = { 3, 2, 1, 0, 0 };

	assert_int_equal(list.stacks.count, 4);
	assert_memory_equal(list.stack_numbers.items, numbers, sizeof(numbers));
	assert_int_equal(list.stacks.items[0].weight.period, 16);
	assert_int_equal(list.frames.count, 2);
}

TEST(a_prefix_has_one_number)
{
	CLEANUP(prefix_tree_free) struct prefix_tree tree = { 0 };
	/* The parent, the item and the number. The third is a root that follows a leaf with the same item. */
	const uint32_t steps[][3] = {
		{ NO_ID, 5, 0 }, { 0, 6, 1 }, { NO_ID, 6, 2 }, { 1, 6, 3 }, { 0, 7, 4 }
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(steps); i++) {
		const uint32_t *step = steps[i % ARRAY_SIZE(steps)];

		assert_int_equal(prefix_tree_add(&tree, step[0], step[1]), step[2]);
	}
}

static int compare_samples(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->entry, b->entry) ?: COMPARE(a->period, b->period);
}

TEST(slicing_in_parts_gives_what_slicing_at_once_does)
{
	CLEANUP(vector_cleanup) profile_samples at_once = { 0 };
	CLEANUP(vector_cleanup) profile_samples in_parts = { 0 };
	const uint32_t tids[] = { 7, 7, 8 };
	uint64_t period = 0, count = 0;
	size_t first = 0;

	for (uint32_t i = 0; i < 90000; i++) {
		struct profile_sample sample = { 1000 + 37ULL * i, i % 2 ? 100 + i % 20 : 1000,
						 i < 900 ? i % 3 : i % 4 / 2 };

		assert_true(vector_push(&at_once, sample) && vector_push(&in_parts, sample));
		period += sample.period;
		if (i % 7001)
			continue;
		assert_ok(samples_slice(&in_parts, first, tids));
		first = in_parts.count;
	}
	assert_ok(samples_slice(&at_once, 0, tids));
	assert_ok(samples_slice(&in_parts, 0, tids));
	vector_sort(&at_once, compare_samples);
	vector_sort(&in_parts, compare_samples);
	assert_int_equal(at_once.count, in_parts.count);
	assert_memory_equal(at_once.items, in_parts.items, at_once.count * sizeof(*at_once.items));
	assert_in_range(at_once.count, 2 * MAX_THREAD_SLICES, 5 * MAX_THREAD_SLICES);
	assert_int_equal(at_once.items->time, 1000);
	assert_int_equal(vector_last(&at_once)->time, 1000 + 37 * 89999);
	vector_for_each(sample, &at_once) {
		period -= sample->period;
		count += sample->merged;
	}
	assert_int_equal(period, 0);
	assert_int_equal(count, 90000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(siblings_come_by_name_whatever_their_object),
		cmocka_unit_test(a_node_is_inlined_only_if_it_always_is),
		cmocka_unit_test(levels_stand_above_the_functions_of_each_event),
		cmocka_unit_test(a_filter_on_code_keeps_whole_stacks),
		cmocka_unit_test(many_siblings_are_in_order_too),
		cmocka_unit_test(a_list_joins_equal_stacks_but_not_those_with_other_labels),
		cmocka_unit_test(a_prefix_has_one_number),
		cmocka_unit_test(slicing_in_parts_gives_what_slicing_at_once_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
