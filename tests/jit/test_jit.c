/* libsonde-jit inside a host that forks, runs threads, closes descriptors and passes bad input. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <sonde/elf.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/jitdump.h"
#include "helpers/unit.h"

enum {
	THREADS = 4,
	LOADS = 500,
	FORKS = 20
};

static char directory[PATH_MAX];
static struct sonde_jit *jit;
static const uint8_t bytes[64];
static const struct sonde_jit_code plain = { sizeof(plain), "f", 0x1000, bytes, sizeof(bytes) };

static int open_dump(struct sonde_jit **dump)
{
	return sonde_jit_open(&(struct sonde_jit_options){ sizeof(struct sonde_jit_options), directory },
			      dump);
}

static int set_up(void **state)
{
	(void)state;
	strcpy(directory, "/tmp/sonde-test-XXXXXX");
	return !mkdtemp(directory) || open_dump(&jit);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static int tear_down(void **state)
{
	(void)state;
	sonde_jit_close(jit);
	return nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

struct contents {
	pid_t pid;
	size_t loads;
	struct jitdump_record last;
};

/* A load by load_as_thread() says which thread made it, and follows its own lines. */
static struct error *check_record(void *context, const struct jitdump_record *record)
{
	struct contents *contents = context;

	assert_true(record->time >= contents->last.time);
	if (record->type == JITDUMP_LOAD) {
		assert_int_equal(record->pid, contents->pid);
		if (!strcmp(record->name, "by thread")) {
			assert_int_equal(record->tid, record->address);
			assert_int_equal(contents->last.type, JITDUMP_DEBUG_INFO);
			assert_int_equal(contents->last.address, record->address);
		}
		contents->loads++;
	}
	contents->last = *record;
	return NULL;
}

static size_t loads_in_dump(pid_t pid)
{
	struct contents contents = { pid };
	struct jitdump_progress progress = { 0 };
	struct notes notes = { 0 };
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/jit-%d.dump", directory, pid);

	int fd = open(path, O_RDONLY);

	assert_ok(jitdump_read(fd, path, &progress, &notes, check_record, &contents));
	close(fd);
	assert_false(progress.torn || progress.broken);
	assert_int_equal(progress.header.pid, pid);
	return contents.loads;
}

static int load_as_thread(void)
{
	struct sonde_jit_line line = { .line = 1, .file = "a" };
	struct sonde_jit_code code = { sizeof(code), "by thread", gettid(), bytes, sizeof(bytes), &line, 1 };

	return sonde_jit_load(jit, &code, NULL);
}

static atomic_bool enough;
static atomic_size_t loads_made;

static void *keep_loading(void *unused)
{
	for (int i = 0; i < LOADS || !enough; i++) {
		loads_made += !load_as_thread();
		if (i >= LOADS)
			usleep(50);
	}
	return unused;
}

static void assert_child_succeeds(pid_t child)
{
	int status = -1;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

TEST(threads_share_a_dump_and_each_child_has_its_own)
{
	pthread_t threads[THREADS];
	pid_t children[FORKS];

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, keep_loading, NULL), 0);
	for (int i = 0; i < FORKS; i++) {
		loads_made += !load_as_thread();
		if (!(children[i] = fork())) {
			alarm(60);
			_exit(load_as_thread() + load_as_thread() != 0);
		}
	}
	enough = true;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < FORKS; i++) {
		assert_child_succeeds(children[i]);
		assert_int_equal(loads_in_dump(children[i]), 2);
	}
	assert_true(loads_made >= THREADS * LOADS + FORKS);
	assert_int_equal(loads_in_dump(getpid()), loads_made);
}

TEST(a_child_that_only_closes_touches_no_dump)
{
	struct stat before, after;
	pid_t child;

	assert_int_equal(stat(sonde_jit_path(jit), &before), 0);
	if (!(child = fork())) {
		sonde_jit_close(jit);
		_exit(0);
	}
	assert_child_succeeds(child);
	assert_int_equal(stat(sonde_jit_path(jit), &after), 0);
	assert_int_equal(before.st_size, after.st_size);
	assert_int_equal(unlink(sonde_jit_path(jit)), 0);
	assert_int_equal(rmdir(directory), 0);
	assert_int_equal(mkdir(directory, 0700), 0);
}

TEST(a_taken_name_is_left_alone)
{
	struct sonde_jit *other;

	assert_int_equal(sonde_jit_load(jit, &plain, NULL), 0);
	assert_int_equal(open_dump(&other), 0);
	assert_string_not_equal(sonde_jit_path(other), sonde_jit_path(jit));
	assert_string_equal(basename(sonde_jit_path(other)), basename(sonde_jit_path(jit)));
	sonde_jit_close(other);
	assert_int_equal(loads_in_dump(getpid()), 1);
}

TEST(a_failed_load_leaves_nothing_and_spares_the_host)
{
	struct sonde_jit_code unreadable = { sizeof(unreadable), "f", 0x1000, .code_size = 64 };
	struct rlimit limit;

	errno = EDOM;
	assert_int_equal(sonde_jit_load(jit, &unreadable, NULL), EFAULT);
	assert_int_equal(errno, EDOM);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ JITDUMP_HEADER_SIZE, limit.rlim_max });

	int result = sonde_jit_load(jit, &plain, NULL);

	setrlimit(RLIMIT_FSIZE, &limit);
	assert_int_equal(result, EFBIG);
	assert_int_equal(sonde_jit_load(jit, &plain, NULL), 0);
	assert_int_equal(loads_in_dump(getpid()), 1);
}

TEST(a_descriptor_that_the_host_took_over_is_not_written_to)
{
	struct sonde_jit *other;
	int next = dup(STDERR_FILENO);
	struct stat status;

	close(next);
	assert_int_equal(open_dump(&other), 0);
	assert_int_equal(close(next), 0);

	FILE *hosts = tmpfile();

	assert_int_equal(fileno(hosts), next);
	assert_int_equal(sonde_jit_load(other, &plain, NULL), EBADF);
	sonde_jit_close(other);
	assert_int_equal(fstat(next, &status), 0);
	assert_int_equal(status.st_size, 0);
	fclose(hosts);
}

static void assert_refused(struct sonde_jit_code code, int result)
{
	void *image = &code;
	size_t size;

	assert_int_equal(sonde_jit_load(jit, &code, NULL), result);
	assert_int_equal(sonde_elf_to_buffer(&code, NULL, &image, &size, NULL), result);
	assert_null(image);
	assert_string_not_equal(sonde_jit_describe(result), "unknown result");
}

#define CODE(...) ((struct sonde_jit_code){ sizeof(plain), "f", 0x1000, bytes, sizeof(bytes), __VA_ARGS__ })

TEST(senseless_calls_are_refused)
{
	const struct sonde_jit_line falling[] = { { 8 }, { 4 } }, inlined = { .call = 1 };
	const struct sonde_jit_inlined_call own_caller = { "g", .caller = 1 };
	struct sonde_jit *other = jit;

	assert_refused((struct sonde_jit_code){ 0, "f", 0x1000, bytes, 1 }, SONDE_JIT_BAD_ARGUMENT);
	assert_refused((struct sonde_jit_code){ sizeof(plain), "f", 0x1000, bytes }, SONDE_JIT_BAD_ARGUMENT);
	assert_refused((struct sonde_jit_code){ sizeof(plain), "f", UINT64_MAX, bytes, 2 },
		       SONDE_JIT_BAD_RANGE);
	assert_refused(CODE(NULL, 1), SONDE_JIT_BAD_ARGUMENT);
	assert_refused(CODE(falling, 2), SONDE_JIT_BAD_LINES);
	assert_refused(CODE(&inlined, 1), SONDE_JIT_BAD_LINES);
	assert_refused(CODE(&inlined, 1, &own_caller, 1), SONDE_JIT_BAD_LINES);
	assert_refused(CODE(.eh_frame = "junk, no frames", .eh_frame_size = 16), SONDE_JIT_BAD_EH_FRAME);
	assert_int_equal(sonde_jit_move(jit, 1, 0x1000, 0x2000, 64), SONDE_JIT_BAD_ARGUMENT);
	assert_int_equal(loads_in_dump(getpid()), 0);

	struct sonde_jit_options options = { sizeof(options), "/no/such/directory" };

	assert_int_equal(sonde_jit_open(&options, &other), ENOENT);
	assert_null(other);
	options.flags = 2;
	assert_int_equal(sonde_jit_open(&options, &other), SONDE_JIT_BAD_OPTION);
}

TEST(structs_of_other_ages_are_understood)
{
	struct sonde_jit_code older = CODE(NULL, 99);
	struct {
		struct sonde_jit_code code;
		uint64_t future;
	} newer = { plain };

	older.size = offsetof(struct sonde_jit_code, lines);
	newer.code.size = sizeof(newer);
	assert_int_equal(sonde_jit_load(jit, &older, NULL), 0);
	assert_int_equal(sonde_jit_load(jit, &newer.code, NULL), 0);
	newer.future = 1;
	assert_int_equal(sonde_jit_load(jit, &newer.code, NULL), SONDE_JIT_BAD_OPTION);
}

TEST(any_damage_to_an_eh_frame_is_survived)
{
	static const char sound[] = "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x03\x0c\x07\x08\x90\x01\0\0"
				    "\x10\0\0\0\x1c\0\0\0\0\x10\0\0\x40\0\0\0\0\x41\x0e\x10";
	const size_t size = sizeof(sound) - 1;
	size_t refused = 0;

	for (size_t i = 0; i < size * 256; i++) {
		CLEANUP(free_pointer) char *frames = memcpy(malloc(size), sound, size);
		CLEANUP(free_pointer) void *image = NULL;
		size_t image_size;

		frames[i / 256] = (char)i;

		int result = sonde_elf_to_buffer(&CODE(.eh_frame = frames, .eh_frame_size = size), NULL,
						 &image, &image_size, NULL);

		assert_true(!result ||
			    (result == SONDE_JIT_BAD_EH_FRAME && memcmp(frames, sound, size) != 0));
		refused += result != 0;
	}
	assert_true(refused > 256);
}

#define WITH_DUMP(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_DUMP(threads_share_a_dump_and_each_child_has_its_own),
		WITH_DUMP(a_child_that_only_closes_touches_no_dump),
		WITH_DUMP(a_taken_name_is_left_alone),
		WITH_DUMP(a_failed_load_leaves_nothing_and_spares_the_host),
		WITH_DUMP(a_descriptor_that_the_host_took_over_is_not_written_to),
		WITH_DUMP(senseless_calls_are_refused),
		WITH_DUMP(structs_of_other_ages_are_understood),
		cmocka_unit_test(any_damage_to_an_eh_frame_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
