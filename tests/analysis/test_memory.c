/* The table of `mem`, on profiles of accesses that are built by hand. */
#include "../helpers/profiles.h"
#include "profile/merge.h"
#include "query/columns/memory.h"
#include "view/memory/memory.h"

struct result {
	struct made_profile made;
	struct column_registry registry;
	struct where where;
	struct access_summary summary;
	struct memory_table table;
	struct buffer text;
};

static void result_free(struct result *result)
{
	buffer_free(&result->text);
	memory_table_free(&result->table);
	where_free(&result->where);
	column_registry_free(&result->registry);
	made_free(&result->made);
}

static void start(struct result *result, const char *keys)
{
	made_start(&result->made, "host");
	result->table.summary = &result->summary;
	assert_ok(column_registry_parse(&result->registry, keys, "--sort", &result->table.sort, NULL));
	result->made.profile.labels = (struct label_list){ { &OBJECT_COLUMN->label }, 1 };
}

struct made_access {
	const char *function, *variable;
	enum access_operation operation;
	uint64_t offset;
	uint32_t latency;
	double period;
};

/* Each access becomes an entry of its own, as if it were another instruction of its function. */
static void add(struct result *result, struct made_access made)
{
	static const struct data_area area = { "/bin/app", .pid = -1, .tid = -1, .kind = AREA_GLOBAL };
	struct profile *profile = &result->made.profile;
	struct data_access access = { &area, made.offset, .variable = made.variable, .field = made.variable };
	struct access_figures figures = { 1,
					  made.operation == OPERATION_LOAD,
					  made.operation == OPERATION_STORE,
					  made.offset,
					  made.offset,
					  .first = dictionary_add_access(profile->dictionary, &access) };
	size_t entry = profile->entries.count;

	figures.costs[made.operation] = made.period * (double)max_u64(made.latency, 1);
	latency_add(&figures.latency, made.latency);
	made_add(&result->made, made.function,
		 (struct made_sample){
			 1, .pid = (int32_t)entry + 1,
			 .labels = { { true, .text = made.variable, .scope = made.variable } } });
	assert_int_equal(profile->entries.count, entry + 1);
	assert_true(vector_push(&profile->figures, figures));
	result->summary.count++;
	result->summary.counts[made.operation]++;
	result->summary.periods[made.operation] += made.period;
	result->summary.has_latency |= made.latency != 0;
}

static const char *csv_of(struct result *result, const struct profile *profile)
{
	assert_ok(memory_table_fill(&result->table, profile, &result->where));
	assert_ok(memory_csv_append(&result->text, &result->table));
	return strchr(buffer_text(&result->text), '\n') + 1;
}

static void figures_fold_by_sum_min_and_max(void **state)
{
	CLEANUP(result_free) struct result result = { 0 };

	(void)state;
	start(&result, "object");
	add(&result, (struct made_access){ "get", "table", OPERATION_LOAD, 72, 30, 1 });
	add(&result, (struct made_access){ "get", "count", OPERATION_LOAD, 8, 19, 1 });
	add(&result, (struct made_access){ "put", "table", OPERATION_STORE, 96, 0, 1 });
	add(&result, (struct made_access){ "scan", "table", OPERATION_LOAD, 64, 50, 1 });
	assert_string_equal(csv_of(&result, &result.made.profile),
			    "81.0000,3,2,1,40,\"table\"\n19.0000,1,1,0,19,\"count\"\n");

	const struct access_figures *table = &result.table.rows.items[0].figures;

	assert_int_equal(table->first_offset, 64);
	assert_int_equal(table->last_offset, 96);
	assert_int_equal(table->latency.min, 30);
	assert_int_equal(table->latency.max, 50);
	assert_int_equal(table->first->address, 72);
}

static void periods_compare_loads_with_loads_and_stores_with_stores(void **state)
{
	CLEANUP(result_free) struct result result = { 0 };

	(void)state;
	start(&result, "sym");
	add(&result, (struct made_access){ "rare", "a", OPERATION_LOAD, .period = 10 });
	add(&result, (struct made_access){ "often", "a", OPERATION_LOAD, .period = 30 });
	add(&result, (struct made_access){ "store", "a", OPERATION_STORE, .period = 1e6 });
	add(&result, (struct made_access){ "store", "a", OPERATION_STORE, .period = 1e6 });
	assert_string_equal(csv_of(&result, &result.made.profile),
			    "50.0000,2,0,2,\"store\"\n37.5000,1,1,0,\"often\"\n12.5000,1,1,0,\"rare\"\n");
}

static void namesakes_in_two_objects_stay_apart_in_the_order_of_their_first_access(void **state)
{
	CLEANUP(result_free) struct result result = { 0 };

	(void)state;
	start(&result, "sym");
	add(&result, (struct made_access){ "init@z.so", "a", OPERATION_STORE, .period = 1 });
	add(&result, (struct made_access){ "init@a.so", "a", OPERATION_LOAD, .period = 1 });
	assert_string_equal(csv_of(&result, &result.made.profile),
			    "50.0000,1,0,1,\"init\"\n50.0000,1,1,0,\"init\"\n");
}

static void shares_are_of_what_the_conditions_admit(void **state)
{
	CLEANUP(result_free) struct result result = { 0 };

	(void)state;
	start(&result, "sym");
	assert_ok(where_add(&result.where, &result.registry, "object=t*"));
	assert_ok(where_add(&result.where, &result.registry, "sym!=put"));
	add(&result, (struct made_access){ "get", "table", .period = 1 });
	add(&result, (struct made_access){ "get", "count", .period = 1 });
	add(&result, (struct made_access){ "put", "table", .period = 1 });
	assert_string_equal(csv_of(&result, &result.made.profile), "100.0000,1,1,0,\"get\"\n");
}

static void a_sum_folds_figures_and_outlives_its_parts(void **state)
{
	CLEANUP(result_free) struct result result = { 0 };
	CLEANUP(profile_merge_free) struct profile_merge merge = { 0 };
	CLEANUP(profile_free) struct profile sum = { 0 };
	CLEANUP(notes_free) struct notes notes = { 0 };

	(void)state;
	start(&result, "object");
	for (uint32_t i = 1; i <= 2; i++) {
		CLEANUP(result_free) struct result part = { 0 };

		start(&part, "object");
		add(&part, (struct made_access){ "get", "table", OPERATION_LOAD, 8ULL * i, 10 * i, 1 });
		assert_ok(profile_merge_add(&merge, &part.made.profile, &sum, &notes));
		assert_ok(access_summary_add(&result.summary, &part.summary, "part"));
	}
	profile_merge_finish(&merge);
	assert_string_equal(csv_of(&result, &sum), "100.0000,2,2,0,15,\"table\"\n");
	assert_int_equal(result.table.rows.items[0].figures.last_offset, 16);
	assert_string_equal(result.table.rows.items[0].figures.first->area->name, "/bin/app");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(figures_fold_by_sum_min_and_max),
		cmocka_unit_test(periods_compare_loads_with_loads_and_stores_with_stores),
		cmocka_unit_test(namesakes_in_two_objects_stay_apart_in_the_order_of_their_first_access),
		cmocka_unit_test(shares_are_of_what_the_conditions_admit),
		cmocka_unit_test(a_sum_folds_figures_and_outlives_its_parts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
