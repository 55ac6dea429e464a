/* The parts of the Java agent that need no JVM. */
#include "helpers/unit.h"
#include "jvmti/code_cache.h"
#include "runtime/hotspot/names.h"

static void assert_text(char *made, const char *wanted)
{
	assert_string_equal(made, wanted);
	free(made);
}

TEST(descriptors_read_as_in_java)
{
	assert_text(java_method_name("LApp;", "main", "()V"), "App.main()");
	assert_text(java_method_name("La/b/C$D;", "<init>", "(BCDFIJSZ)V"),
		    "a.b.C$D.<init>(byte, char, double, float, int, long, short, boolean)");
	assert_text(java_method_name("La/C;", "f", "([[ILjava/util/Map$Entry;[LTop;La/L;)La/C;"),
		    "a.C.f(int[][], Map$Entry, Top[], L)");
	/* U+10400, as two surrogates. */
	assert_text(java_method_name("LC;", "\xed\xa0\x81\xed\xb0\x80", "()V"), "C.\xf0\x90\x90\x80()");
	assert_text(java_method_name("", "f", "(La/b"), ".f(b)");
}

TEST(source_files_lie_in_their_package)
{
	assert_text(java_source_path("La/b/C$D;", "C.java"), "a/b/C.java");
	assert_text(java_source_path("LC;", "C.java"), "C.java");
	assert_text(java_source_path("La/C;", "src/c.rb"), "src/c.rb");
}

static const char first, second; /* stand for methods */

TEST(a_method_counts_from_when_its_place_became_free)
{
	struct code_cache cache = { .watched_since = 10 };

	assert_int_equal(code_cache_load(&cache, (struct occupant){ 100, 200, &first }), 10);
	assert_int_equal(code_cache_load(&cache, (struct occupant){ 200, 300, &first }), 10);
	code_cache_unload(&cache, 100, 20);
	code_cache_unload(&cache, 200, 30);
	assert_int_equal(code_cache_load(&cache, (struct occupant){ 120, 150, &second }), 20);
	/* What is left of the first place keeps its time. */
	assert_int_equal(code_cache_load(&cache, (struct occupant){ 90, 110, &second }), 20);
	assert_int_equal(code_cache_load(&cache, (struct occupant){ 190, 210, &second }), 30);
	/* Over code that was never said to be gone, nothing is known. */
	assert_int_equal(code_cache_load(&cache, (struct occupant){ 140, 160, &first }), 0);
	/* After the end of code that was never reported, that goes for any place. */
	code_cache_unload(&cache, 5000, 40);
	assert_int_equal(code_cache_load(&cache, (struct occupant){ 5010, 5020, &first }), 40);
	code_cache_free(&cache);
}

TEST(repeated_reports_are_recognised)
{
	struct code_cache cache = { 0 };
	struct occupant method = { 100, 200, &first }, stub = { 310, 320 };

	code_cache_load(&cache, method);
	code_cache_load(&cache, stub);
	assert_true(code_cache_knows(&cache, method) && code_cache_knows(&cache, stub));
	assert_true(code_cache_knows(&cache, (struct occupant){ 300, 400 }));
	assert_false(code_cache_knows(&cache, (struct occupant){ 312, 316 }));
	assert_false(code_cache_knows(&cache, (struct occupant){ 100, 200, &second }));
	code_cache_unload(&cache, 100, 20);
	assert_false(code_cache_knows(&cache, method));
	code_cache_free(&cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(descriptors_read_as_in_java),
		cmocka_unit_test(source_files_lie_in_their_package),
		cmocka_unit_test(a_method_counts_from_when_its_place_became_free),
		cmocka_unit_test(repeated_reports_are_recognised),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
