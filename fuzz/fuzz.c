/* Chooses the target, and has what all targets share. */
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#define TARGET_FLAG "--target="

static const struct {
	const char *name;
	void (*run)(struct cursor input);
} targets[] = {
	{ "archive", fuzz_archive },   { "dwarf", fuzz_dwarf },		  { "elf", fuzz_elf },
	{ "event", fuzz_event },       { "expression", fuzz_expression }, { "jitdump", fuzz_jitdump },
	{ "kallsyms", fuzz_kallsyms }, { "perf_map", fuzz_perf_map },	  { "recording", fuzz_recording },
	{ "runtime", fuzz_runtime },   { "source_map", fuzz_source_map }, { "unwind", fuzz_unwind },
};

static void (*target)(struct cursor input);

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	const char *first = *count > 1 ? (*arguments)[1] : "";

	for (size_t i = 0; i < ARRAY_SIZE(targets) && text_starts_with(first, TARGET_FLAG); i++)
		if (!strcmp(first + strlen(TARGET_FLAG), targets[i].name))
			target = targets[i].run;
	if (!target) {
		fprintf(stderr, "the first argument is " TARGET_FLAG "NAME, with one of these names:\n");
		for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
			printf("%s\n", targets[i].name);
		exit(2);
	}
	/* An input reaches neither a symbol server nor the user's cache. */
	REQUIRE(!unsetenv("DEBUGINFOD_URLS") && !setenv("HOME", "home", true));
	REQUIRE(!setenv("SYSFS_PATH", "sys", true));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	target(cursor_over(bytes, size, __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__));
	return 0;
}

bool succeeds(struct error *error)
{
	bool good = !error;

	REQUIRE(good || (error->kind != ERROR_NO_MEMORY && error->message[0]));
	error_destroy(error);
	return good;
}

void put_file(const char *path, const void *bytes, size_t size)
{
	CLEANUP(file_close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	REQUIRE(fd >= 0 && succeeds(file_write(fd, path, bytes, size)) && !ftruncate(fd, (off_t)size));
}

void touch(const void *bytes, size_t size)
{
	static volatile uint64_t sink;

	if (bytes)
		sink = sink + hash_stable(bytes, size);
}

void touch_text(const char *text)
{
	touch(text, text ? strlen(text) : 0);
}

unsigned choice_of(struct cursor input)
{
	return hash_stable(input.at, input.left);
}

/* libtraceevent 1.7 loses a few bytes at each damaged print format. */
/* NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer looks for this name */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent.so\n";
}
/* NOLINTEND(bugprone-reserved-identifier) */
