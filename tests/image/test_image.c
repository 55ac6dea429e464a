#include "helpers/unit.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sort.h"
#include "format/kallsyms.h"
#include "image/demangle.h"
#include "image/image.h"
#include "image/paged_file.h"

static void assert_listing(const char *text, const char *expected)
{
	CLEANUP(free_pointer) char *copy = strdup(text);
	CLEANUP(buffer_free) struct buffer seen = { 0 };
	struct kallsyms_reader reader = kallsyms_over(copy, strlen(text));
	struct kallsyms_line line;

	while (kallsyms_next(&reader, &line))
		buffer_printf(&seen, "%llx,%c,%s,%s;", (unsigned long long)line.address, line.type, line.name,
			      line.module ? line.module : "-");
	assert_string_equal(buffer_text(&seen), expected);
}

TEST(kallsyms_reads_the_same_however_it_was_saved)
{
	const char *expected = "ffffffff810000a0,T,one,-;c0de,t,two,mod;";

	assert_listing("ffffffff810000a0 T one\n0000c0de t two\t[mod]\n", expected);
	assert_listing("\xef\xbb\xbf"
		       "ffffffff810000a0 T one\r\n0000c0de t two\t[mod]\r\n",
		       expected);
	assert_listing("\n  FFFFFFFF810000A0\tT\tone \n\r\n\nC0DE  t  two [mod]", expected);
	assert_listing("a word\n1\n1 T\n1 T \n1x T y\n10000000000000000 T long\n         U undefined", "");
}

static void assert_shown(const char *name, const char *expected)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };

	buffer_char(&out, '>');
	assert_int_equal(demangle(name, &out), expected != NULL);
	assert_string_equal(buffer_text(&out) + 1, expected ? expected : "");
}

TEST(names_are_demangled_without_parameters_or_hashes)
{
	assert_shown("main", NULL);
	assert_shown("_Z", NULL);
	assert_shown("_ZN3foo3barIiEEvT_.cold", "foo::bar<int>");
	assert_shown("_ZNSs4swapERSs@@GLIBCXX_3.4", "std::string::swap");
	assert_shown("_Znwm@plt", "operator new@plt");
	assert_shown("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write");
	assert_shown("_RNvCs1234_3foo3bar", "foo::bar");
	assert_shown("_RNvCsFGabcdefg_3foo3bar", "foo::bar");
}

/* Each type is a template of the one before, three times over. */
static bool tower_is_demangled(const char *opening, size_t height)
{
	static const char digits[] = "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };

	buffer_printf(&name, "%s1bI1aIiE", opening);
	for (size_t i = 0; i < height; i++)
		buffer_printf(&name, "S0_IS%c_S%c_S%c_E", digits[i], digits[i], digits[i]);
	buffer_string(&name, "EEvv");
	return demangle(buffer_text(&name), &out);
}

TEST(names_that_explode_stay_mangled)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	assert_true(tower_is_demangled("_Z1fI", 3) && tower_is_demangled("_Z1fIDp", 3));
	assert_false(tower_is_demangled("_Z1fI", 33) || tower_is_demangled("_Z1fIDp", 33));
	for (ptrdiff_t depth = 5000; depth <= 500000; depth *= 100) {
		name.size = 0;
		buffer_string(&name, "_Z1fI");
		buffer_repeat(&name, 'P', depth);
		assert_shown(buffer_text(&name), NULL);
		name.size = 0;
		buffer_string(&name, "_RINvC1a1b");
		buffer_repeat(&name, 'P', depth);
		assert_shown(buffer_text(&name), NULL);
	}
	assert_shown("_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f", NULL);
}

TEST(sorting_is_stable_over_all_bits)
{
	struct {
		uint64_t key, order;
	} items[1000];

	for (uint64_t i = 0; i < ARRAY_SIZE(items); i++) {
		items[i].key = i * 7 % 100 * 0x9e3779b97f4a7c15;
		items[i].order = i;
	}
	assert_true(sort_by_key(items, ARRAY_SIZE(items), sizeof(*items)));
	for (size_t i = 1; i < ARRAY_SIZE(items); i++)
		assert_true(i % 10 ? items[i - 1].key == items[i].key && items[i - 1].order < items[i].order
				   : items[i - 1].key < items[i].key);
	assert_int_equal(count_up_to(items, ARRAY_SIZE(items), sizeof(*items), items[500].key), 510);
}

TEST(a_file_that_changes_keeps_what_was_read_and_gives_no_more)
{
	char path[] = "/tmp/sonde-test-XXXXXX", contents[3 * 4096];
	CLEANUP(file_close) int fd = mkstemp(path);
	struct paged_file file;

	memset(contents, 'a', sizeof(contents));
	assert_ok(file_write(fd, path, contents, sizeof(contents)));
	assert_ok(paged_file_open(&file, path));

	const uint8_t *last = paged_file_bytes(&file, sizeof(contents) - 1, 1);

	assert_null(paged_file_bytes(&file, sizeof(contents) - 1, 2));
	assert_int_equal(ftruncate(fd, 4096), 0);
	assert_int_equal(*last, 'a');
	assert_null(paged_file_bytes(&file, 0, 1));
	assert_null(paged_file_string(&file, 0, 10));
	paged_file_close(&file);
	unlink(path);
}

static size_t open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (directory && readdir(directory))
		count++;
	assert_true(directory && !closedir(directory));
	return count;
}

TEST(an_image_holds_no_descriptor)
{
	size_t before = open_descriptors();
	struct image *image;
	bool full;

	assert_ok(image_open(&(struct image_identity){ .path = "/proc/self/exe" },
			     &(struct image_search){ 0 }, &image));
	assert_ok(image_has_full_symbols(image, &full));
	assert_true(full);
	assert_int_equal(open_descriptors(), before);
	image_close(image);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kallsyms_reads_the_same_however_it_was_saved),
		cmocka_unit_test(names_are_demangled_without_parameters_or_hashes),
		cmocka_unit_test(names_that_explode_stay_mangled),
		cmocka_unit_test(sorting_is_stable_over_all_bits),
		cmocka_unit_test(a_file_that_changes_keeps_what_was_read_and_gives_no_more),
		cmocka_unit_test(an_image_holds_no_descriptor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
