/*
 * Stores each process's command line, which only /proc has, and only while the process lives.
 *
 * The kernel reports an exec before it has set up the arguments, so an empty reading is tried again. A
 * reading may be of a later program with that pid, so it is written only once the next pass has shown none.
 */
#include "base/clock.h"
#include "record/stages/stage.h"
#include "record/system/proc.h"

/* The times are in nanoseconds. */
enum {
	MAX_STORED_SIZE = 16384,
	FIRST_RETRY = 250000,
	MAX_TRIES = 12,
	/* An exec wakes the recorder at once, but on average only this often. The others wait for a pass. */
	WAKE_INTERVAL = 4000000,
	WAKES_IN_BURST = 64
};

struct program {
	int32_t pid;
	unsigned tries;
	uint64_t since;
	uint64_t read; /* a time by which `arguments` had been read, or 0 */
	struct buffer arguments;
};

struct command_lines {
	struct stage base;
	VECTOR(struct program) programs; /* that are not written yet */
	uint64_t wakes_paid_until;
	uint64_t timeout; /* or 0 */
};

static struct error *open_stage(void *state)
{
	struct stage *stage = state;
	struct stage_context *context = stage->context;

	stage->is_unneeded = context->plan->no_command_lines;
	if (!stage->is_unneeded)
		exec_notifier_open(&context->notifier, &context->plan->scope, context->target.pid,
				   &context->machine.online_cpus);
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct command_lines *stage = state;

	if (sideband->kind == SIDEBAND_EXEC || (sideband->kind == SIDEBAND_FORK && sideband->is_synthesized))
		TRY_ALLOC(vector_push(&stage->programs,
				      (struct program){ sideband->pid, .since = sideband->time }));
	return NULL;
}

/* A compiler's input is often its last argument, so a long line loses its middle. */
static void shorten(struct buffer *arguments)
{
	static const char gap[] = "\0...";
	size_t half = MAX_STORED_SIZE / 2;

	if (arguments->size <= MAX_STORED_SIZE)
		return;
	memcpy(arguments->bytes + half - sizeof(gap), gap, sizeof(gap));
	memmove(arguments->bytes + half, arguments->bytes + arguments->size - half, half);
	arguments->size = MAX_STORED_SIZE;
}

static void write_program(struct command_lines *stage, struct program *program)
{
	const struct tracked_task *task = processes_find(&stage->base.context->processes, program->pid);
	uint64_t latest = task ? max_u64(task->forked, task->last_exec) : 0;
	struct buffer *arguments = &program->arguments, *out = &stage->base.out;

	/* A process that was running already is read after its records were made, which have no time. */
	if (program->since ? latest > program->since : latest > stage->base.context->synthesized)
		return;
	shorten(arguments);

	struct command_line_chunk chunk = { program->since, program->pid, arguments->size };
	size_t start = encode_chunk_begin(out, CHUNK_COMMAND_LINE, COMMAND_LINE_VERSION,
					  sizeof(chunk) + arguments->size);

	buffer_append(out, &chunk, sizeof(chunk));
	buffer_append(out, arguments->bytes, arguments->size);
	encode_end(out, start);
}

/* Returns whether the program needs another pass. */
static bool read_program(struct command_lines *stage, struct program *program)
{
	const struct stage_context *context = stage->base.context;
	const struct tracked_task *task = processes_find(&context->processes, program->pid);

	if (program->since && task && task->exited > program->since)
		return false;
	proc_read_file(program->pid, "cmdline", &program->arguments);
	if (program->arguments.size) {
		program->read = clock_now(context->sampling.clock);
		return true;
	}
	stage->timeout = min_u64(stage->timeout ?: UINT64_MAX, (uint64_t)FIRST_RETRY << program->tries);
	return program->since && ++program->tries < MAX_TRIES;
}

static void ration_wakes(struct command_lines *stage, size_t execs)
{
	struct stage_context *context = stage->base.context;
	uint64_t now = clock_now(CLOCK_MONOTONIC), interval = WAKE_INTERVAL;
	uint64_t limit = now + WAKES_IN_BURST * interval;

	stage->wakes_paid_until = max_u64(stage->wakes_paid_until, now);
	if (stage->wakes_paid_until < limit)
		stage->wakes_paid_until += execs * interval;
	else
		stage->timeout = 0;
	context->notifier.is_urgent = context->plan->breakpoints || stage->wakes_paid_until < limit;
}

static struct error *end_pass(void *state)
{
	struct command_lines *stage = state;
	size_t kept = 0, execs = 0;

	stage->timeout = 0;
	vector_for_each(program, &stage->programs) {
		bool stays = true;

		execs += program->since && !program->tries && !program->read;
		if (!program->read) {
			stays = read_program(stage, program);
		} else if (program->read <= stage->base.context->pass_started) {
			write_program(stage, program);
			stays = false;
		}
		stage->base.out.failed |= program->arguments.failed;
		if (stays)
			stage->programs.items[kept++] = *program;
		else
			buffer_free(&program->arguments);
	}
	stage->programs.count = kept;
	ration_wakes(stage, execs);
	stage->base.context->needs_round |= stage->base.out.size > 0;
	return NULL;
}

static uint64_t timeout(void *state)
{
	return ((struct command_lines *)state)->timeout ?: UINT64_MAX;
}

static void destroy(void *state)
{
	struct command_lines *stage = state;

	vector_for_each(program, &stage->programs)
		buffer_free(&program->arguments);
	vector_free(&stage->programs);
}

const struct stage_ops command_lines_stage = {
	sizeof(struct command_lines), .open = open_stage, .observe = observe,
	.end_pass = end_pass,	      .timeout = timeout, .destroy = destroy,
};
