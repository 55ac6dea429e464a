/* A stage that exists only here joins the recorder's table, and records a real command. */
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "format/reader.h"
#include "helpers/unit.h"
#include "record/stages/stage.h"

extern const struct stage_ops segment_stage;

static struct buffer calls;

struct exec_counter {
	struct stage base;
	unsigned commands, children;
};

static struct error *count_exec(void *state, const struct sideband *sideband)
{
	struct exec_counter *counter = state;
	const struct stage_context *context = counter->base.context;

	if (sideband->kind == SIDEBAND_EXEC)
		++*(sideband->pid == context->target.pid ? &counter->commands : &counter->children);
	return NULL;
}

static struct error *write_counts(void *state)
{
	struct exec_counter *counter = state;
	char text[64];
	int length =
		snprintf(text, sizeof(text), "%u command, %u children", counter->commands, counter->children);

	encode_chunk(&counter->base.out, CHUNK_WARNING, WARNING_VERSION, text, length + 1);
	return NULL;
}

static const struct stage_ops counting_stage = { sizeof(struct exec_counter), .observe = count_exec,
						 .finish = write_counts };

#define LOGGED(name)                                 \
	static struct error *log_##name(void *state) \
	{                                            \
		(void)state;                         \
		buffer_string(&calls, #name " ");    \
		return NULL;                         \
	}

LOGGED(prepare)
LOGGED(open)
LOGGED(start)
LOGGED(arm)
LOGGED(stop)
LOGGED(finish)
LOGGED(conclude)
LOGGED(restart)

static const struct stage_ops logging_stage = {
	.prepare = log_prepare,
	.open = log_open,
	.start = log_start,
	.arm = log_arm,
	.stop = log_stop,
	.finish = log_finish,
	.conclude = log_conclude,
	.restart = log_restart,
};

/* Records a script with `added` behind the segment stage. Returns the number of segments. */
static size_t record_with(const struct stage_ops *added, struct record_plan plan, char *script)
{
	CLEANUP(vector_cleanup) VECTOR(const struct stage_ops *) table = { 0 };
	CLEANUP(notes_free) struct notes notes = { 0 };
	struct record_outcome outcome;
	struct recorder *recorder;

	for (const struct stage_ops *const *ops = stage_table; *ops; ops++)
		assert_true(vector_push(&table, *ops) &&
			    (*ops != &segment_stage || vector_push(&table, added)));
	assert_true(vector_push(&table, NULL));
	plan.stages = table.items;
	plan.command = (char *[]){ "sh", "-c", script, NULL };
	plan.command_line = (const char *[]){ "test", NULL };
	plan.output = "perf.data";
	plan.sampling.frequency = 1000;
	plan.sampling.clock = CLOCK_MONOTONIC;

	struct error *error = recorder_create(&plan, &notes, &recorder);

	if (error && error->kind == ERROR_UNAVAILABLE)
		skip(); /* this user may open no event */
	assert_ok(error);
	assert_ok(recorder_start(recorder));
	assert_ok(recorder_run(recorder, &outcome));
	recorder_destroy(recorder);
	return outcome.earlier_files + 1;
}

static size_t remove_recordings(void)
{
	glob_t found = { 0 };

	glob("perf.data*", 0, NULL, &found);

	size_t count = found.gl_pathc;

	for (size_t i = 0; i < count; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
	return count;
}

static size_t count_records_with(const char *text)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	CLEANUP(reader_cleanup) struct reader *reader = NULL;
	struct record_origin origin;
	struct record record;
	size_t count = 0;

	assert_ok(reader_open("perf.data", &notes, &reader));
	do {
		assert_ok(reader_next(reader, &record, &origin));
		count += record.bytes && memmem(record.bytes, record.size, text, strlen(text) + 1);
	} while (record.bytes);
	return count;
}

/* With STACKS_AUTO, the record has to cross the unwinder's queue and thread. */
TEST(the_record_of_a_new_stage_reaches_the_recording)
{
	const enum stack_method methods[] = { STACKS_NONE, STACKS_AUTO };

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		record_with(&counting_stage, (struct record_plan){ .sampling.stacks = methods[i] },
			    "/bin/true; /bin/true; :");
		assert_int_equal(count_records_with("1 command, 2 children"), 1);
		assert_int_equal(remove_recordings(), 1);
	}
}

TEST(a_stage_is_finished_and_started_again_for_each_segment)
{
	size_t segments =
		record_with(&logging_stage, (struct record_plan){ .rotation.on_signal = true },
			    "kill -USR2 $PPID; until ls perf.data.2* >/dev/null 2>&1; do sleep 0.02; done");

	assert_int_equal(segments, 2);
	assert_int_equal(remove_recordings(), 2);
	assert_string_equal(buffer_text(&calls),
			    "prepare open start arm finish conclude restart start stop finish conclude ");
	buffer_free(&calls);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_record_of_a_new_stage_reaches_the_recording),
		cmocka_unit_test(a_stage_is_finished_and_started_again_for_each_segment),
	};
	char directory[] = "/tmp/sonde-stages-XXXXXX";

	if (!mkdtemp(directory) || chdir(directory))
		return 1;

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	remove_recordings();
	rmdir(directory);
	return failures;
}
