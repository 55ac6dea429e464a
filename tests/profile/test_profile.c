/* Building, merging and sliding over profiles, with no recording. */
#include "../helpers/profiles.h"
#include "profile/merge.h"
#include "profile/window.h"

TEST(equal_keys_share_an_entry)
{
	CLEANUP(made_free) struct made_profile made = { 0 };

	made_start(&made, "box");
	made_add(&made, "main;parse", (struct made_sample){ 1 });
	made_add(&made, "main;parse", (struct made_sample){ 2, .tid = 5 });
	made_add(&made, "main;parse", (struct made_sample){ 4 });
	assert_int_equal(made.profile.entries.count, 2);
	assert_int_equal(made.profile.entries.items[0].weight.period, 5);
	assert_int_equal(made.profile.totals.items[0].samples, 3);
}

/* Each part has its events, names and labels in an order of its own, and is gone afterwards. */
static void add_part(struct profile_merge *merge, struct profile *sum, const char *host, bool is_second)
{
	static const struct label label;
	CLEANUP(made_free) struct made_profile made = { 0 };
	CLEANUP(notes_free) struct notes notes = { 0 };

	made_start(&made, host);
	made.profile.labels = (struct label_list){ { &label }, 1 };
	made.dictionary.info.wall_offset = is_second ? 1000 : 0;
	if (is_second) {
		made_event(&made, "faults");
		made_add(&made, "load",
			 (struct made_sample){ 9, "loader", 1, .labels = { { true, 0, "red" } } });
	}
	made_event(&made, "misses");
	made_add(&made, "main;parse",
		 (struct made_sample){ 3, "app", 1 + is_second, .labels = { { true, 0, "blue" } } });
	assert_true(vector_push(&made.profile.samples, (struct profile_sample){ 5, 3, is_second }));
	assert_ok(profile_merge_add(merge, &made.profile, sum, &notes));
}

TEST(a_sum_owns_what_its_parts_had)
{
	CLEANUP(profile_merge_free) struct profile_merge merge = { 0 };
	CLEANUP(profile_free) struct profile sum = { 0 };

	add_part(&merge, &sum, "one", false);
	add_part(&merge, &sum, "two", true);
	profile_merge_finish(&merge);
	assert_int_equal(profile_event_count(&sum), 3);
	assert_string_equal(profile_event(&sum, 1)->name, "misses");
	assert_int_equal(sum.totals.items[1].period, 6);
	assert_int_equal(sum.samples.items[1].time, 1005);

	const struct profile_entry *entry = &sum.entries.items[sum.samples.items[1].entry];

	assert_int_equal(entry->context->event, 1);
	assert_string_equal(profile_host(&sum, entry->context->host), "two");
	assert_string_equal(profile_comm(&sum, entry->context->comm), "app");
	assert_string_equal(profile_labels(&sum, entry->context)->text, "blue");
	assert_int_equal(entry->context->labels, sum.entries.items[0].context->labels);
	assert_string_equal(profile_frame(&sum, entry->frames[1])->function, "main");
}

TEST(a_window_drops_its_oldest_slices)
{
	CLEANUP(made_free) struct made_profile made = { 0 };
	CLEANUP(profile_window_free) struct profile_window window = { 0 };

	made_start(&made, "box");
	for (uint64_t period = 1; period <= 8; period *= 2) {
		made.profile.dictionary = &made.dictionary;
		made_add(&made, "main", (struct made_sample){ period });
		profile_builder_finish(&made.builder);
		assert_ok(profile_window_slide(&window, &made.profile, 10, 20));
	}
	assert_int_equal(window.duration, 20);
	assert_int_equal(window.profile.totals.items[0].period, 4 + 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_keys_share_an_entry),
		cmocka_unit_test(a_sum_owns_what_its_parts_had),
		cmocka_unit_test(a_window_drops_its_oldest_slices),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
