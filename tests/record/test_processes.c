/* The recorder's model of processes, and its reader of their memory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remote_memory.h"
#include "helpers/unit.h"
#include "record/processes/processes.h"

enum {
	GONE = 1 << 23 /* no pid is this large */
};

static size_t destroyed;

static void count_destroyed(void *data)
{
	(void)data;
	destroyed++;
}

static const struct task_data_type plain_type = { sizeof(int), count_destroyed };
static const struct task_data_type other_type = { sizeof(int) };

static void apply(struct processes *processes, enum sideband_kind kind, int32_t pid, int32_t parent,
		  uint64_t time)
{
	assert_ok(processes_apply(processes,
				  &(struct sideband){ time, kind, false, pid, pid, parent, parent }));
}

static bool is_listed_as_running(const struct processes *processes, int32_t pid)
{
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };

	assert_ok(processes_list_running(processes, &pids));
	return u32_vector_has(&pids, pid);
}

TEST(records_may_come_in_any_order)
{
	CLEANUP(processes_free) struct processes processes = { 0 };
	int32_t pid = getpid();

	apply(&processes, SIDEBAND_EXIT, pid, 0, 30);
	apply(&processes, SIDEBAND_EXEC, pid, 0, 20);
	apply(&processes, SIDEBAND_FORK, pid, 7, 10);

	const struct tracked_task *task = processes_find(&processes, pid);

	assert_true(task->parent_pid == 7 && task->forked == 10 && task->last_exec == 20 &&
		    task->exited == 30);
	assert_false(is_listed_as_running(&processes, pid));
	/* The pid is used again, and a record of its earlier owner comes late. */
	apply(&processes, SIDEBAND_FORK, pid, 8, 40);
	apply(&processes, SIDEBAND_FORK, pid, 7, 10);
	assert_true(task->parent_pid == 8 && task->forked == 40);
	assert_true(is_listed_as_running(&processes, pid));
}

TEST(a_process_runs_while_any_of_its_threads_does)
{
	CLEANUP(processes_free) struct processes processes = { 0 };
	struct sideband thread = { .kind = SIDEBAND_NEW_THREAD, .pid = GONE, .tid = getpid(), .time = 20 };

	apply(&processes, SIDEBAND_FORK, GONE, 1, 10);
	assert_ok(processes_apply(&processes, &thread));
	apply(&processes, SIDEBAND_EXIT, GONE, 0, 30);
	assert_true(is_listed_as_running(&processes, GONE));
	thread.kind = SIDEBAND_THREAD_EXIT;
	thread.time = 40;
	assert_ok(processes_apply(&processes, &thread));
	assert_false(is_listed_as_running(&processes, GONE));
}

/* No EXIT record comes, as if all were lost. */
TEST(memory_follows_the_tasks_that_exist)
{
	CLEANUP(processes_free) struct processes processes = { 0 };
	const int32_t ancestor = GONE - 1, per_round = 100, rounds = 2000;
	size_t largest = 0;

	destroyed = 0;
	apply(&processes, SIDEBAND_FORK, ancestor, 1, 1);
	apply(&processes, SIDEBAND_FORK, getpid(), ancestor, 2);
	for (int32_t round = 0, pid = GONE; round < rounds; round++) {
		for (int32_t i = 0; i < per_round; i++, pid++) {
			apply(&processes, SIDEBAND_FORK, pid, getpid(), pid);
			assert_non_null(task_data_put(&processes, pid, &plain_type));
		}
		largest = max_u64(largest, processes.tasks.values.count);
		assert_ok(processes_end_round(&processes));
		/* A record of a task that is gone can come two rounds late. */
		for (int32_t age = 0; age <= 2 && age <= round; age++)
			assert_non_null(task_data_get(&processes, pid - 1 - age * per_round, &plain_type));
	}
	assert_in_range(largest, per_round, 2000);
	assert_int_equal(destroyed + processes.tasks.values.count, per_round * rounds + 2);
	assert_int_equal(processes_parent(&processes, processes_find(&processes, getpid()))->tid, ancestor);
}

TEST(each_type_of_data_is_apart)
{
	CLEANUP(processes_free) struct processes processes = { 0 };

	*(int *)task_data_put(&processes, 5, &plain_type) = 1;
	*(int *)task_data_put(&processes, 5, &other_type) = 2;
	assert_null(task_data_get(&processes, 5 + RECENT_TASKS, &plain_type));
	assert_int_equal(*(int *)task_data_put(&processes, 5, &plain_type), 1);
	task_data_clear(&processes, &plain_type);
	assert_null(task_data_get(&processes, 5, &plain_type));
	assert_int_equal(*(int *)task_data_get(&processes, 5, &other_type), 2);
}

static struct error *append_path(void *text, const struct sideband *sideband)
{
	buffer_string(text, sideband->mmap.path);
	return NULL;
}

TEST(queued_sideband_comes_by_time_and_then_by_arrival)
{
	CLEANUP(sideband_queue_free) struct sideband_queue queue = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const uint64_t times[] = { 30, 10, 20, 10 };
	char path[] = "a";

	for (size_t i = 0; i < ARRAY_SIZE(times); i++, path[0]++)
		assert_ok(sideband_queue_push(
			&queue,
			&(struct sideband){ .kind = SIDEBAND_MMAP, .time = times[i], .mmap.path = path }));
	assert_ok(sideband_queue_flush(&queue, append_path, &text));
	assert_ok(sideband_queue_flush(&queue, append_path, &text));
	assert_string_equal(buffer_text(&text), "bdca");
}

TEST(a_read_of_memory_ends_at_the_first_hole)
{
	CLEANUP(file_close) int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	const struct remote_memory readers[] = { remote_memory_of_task(getpid()), remote_memory_of_file(fd) };
	size_t page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memset(pages, 'x', page);
	munmap(pages + page, page);
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		char copy[16] = "";

		assert_int_equal(remote_memory_read(readers[i], (uintptr_t)pages + page - 3, copy, 8), 3);
		assert_string_equal(copy, "xxx");
		assert_int_equal(remote_memory_read(readers[i], (uintptr_t)pages + page, copy, 8), 0);
	}
	munmap(pages, page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_may_come_in_any_order),
		cmocka_unit_test(a_process_runs_while_any_of_its_threads_does),
		cmocka_unit_test(memory_follows_the_tasks_that_exist),
		cmocka_unit_test(each_type_of_data_is_apart),
		cmocka_unit_test(queued_sideband_comes_by_time_and_then_by_arrival),
		cmocka_unit_test(a_read_of_memory_ends_at_the_first_hole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
