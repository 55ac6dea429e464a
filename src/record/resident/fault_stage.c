/*
 * Takes the samples of every fault out of the stream, and passes on as steps those that may have made a page
 * anonymous; see record/resident/events.h. It adds what /proc says of each process's resident memory.
 *
 * A fault is judged by the mappings at its time. Samples can come a pass later than the sideband, so that is
 * applied only up to the latest fault, or once it is a few passes old.
 */
#include <unistd.h>

#include "arch/access.h"
#include "base/clock.h"
#include "base/sort.h"
#include "record/resident/coverage.h"
#include "record/resident/events.h"
#include "record/resident/gate.h"
#include "record/resident/loss.h"
#include "record/stages/emit.h"
#include "record/system/proc.h"

enum {
	LATE_PASSES = 3,
	OPEN_STEPS = 64,
	MAX_STEP_PAGES = 16, /* so that a step does not reach far into the next caller's pages */
	/* /proc is read this often, but for no more than this part of the time. */
	READING_NANOSECONDS = 20000000,
	READING_TIME_DIVISOR = 200
};

struct process_maps {
	file_ranges ranges; /* comes first, for vector_cleanup() */
	struct coverage coverage;
	struct proc_resident resident; /* at the last reading */
	uint64_t changed; /* when that last differed from the one before */
	bool is_settled; /* a reading long enough after that has been passed on */
	bool is_listed;
};

static const struct task_data_type maps_type = { sizeof(struct process_maps), vector_cleanup };

struct fault_stage {
	struct stage base;
	const struct event *event, *stacks_event; /* the second is NULL unless the recorder unwinds it */
	struct fault_gate gate;
	struct fault_loss loss;
	uint64_t page_size;
	bool drops_data_mappings; /* which only this stage has asked for */
	struct code_files files;
	struct coverage_judge judge;

	step_list faults, readings, steps;
	uint32_t open_steps[OPEN_STEPS]; /* by thread: the index of a step that its next fault may extend */
	struct sideband_queue sideband;
	size_t applied; /* of that, in this pass */
	uint64_t pass_starts[LATE_PASSES]; /* the latest comes first */
	u32_vector pids; /* whose memory is read */
	uint64_t reading_due;
};

static struct error *prepare(void *state)
{
	struct stage *stage = state;

	stage->is_unneeded = !stage->context->sampling.heap;
	return NULL;
}

static struct error *open_stage(void *state)
{
	struct fault_stage *stage = state;
	struct stage_context *context = stage->base.context;
	struct counter *counters = context->counters.events.items;
	struct counter *stacks = &counters[resident_event_index(&context->counters, RESIDENT_STACKS)];
	size_t faults = resident_event_index(&context->counters, RESIDENT_FAULTS);
	size_t tracking = counters_tracking(&context->counters) - counters;

	stage->event = context->metadata.events.items[faults];
	stage->stacks_event = stacks->is_unwound ? context->metadata.events.items[stacks - counters] : NULL;
	stage->judge.stage = &stage->base;
	stage->page_size = sysconf(_SC_PAGESIZE);
	stage->drops_data_mappings = !sampling_stores_data_mappings(&context->sampling);
	counters[tracking].attr.mmap_data = context->events.items[tracking].attr.mmap_data =
		!stage->drops_data_mappings;
	stacks->stored_registers = stacks->event.attr.sample_regs_user;
	counters[faults].is_unwound = stacks->is_unwound;
	return NULL;
}

/* The running processes have been described by now, and later segments do so behind this stage. */
static struct error *arm(void *state)
{
	struct fault_stage *stage = state;

	stage->base.context->synthesizer.with_data = !stage->drops_data_mappings;
	return coverage_judge_target(&stage->judge);
}

static struct error *take_fault(struct fault_stage *stage, const struct record *record)
{
	struct sample sample;

	stage->base.context->outcome->totals.samples--;
	if (!sample_decode(record, stage->event, &sample) || sample.pid <= 0)
		return NULL;

	uint64_t size = max_u64(sample.data_page_size, stage->page_size);

	if (size > stage->page_size && sample.user_stack.size && sample.mode == PERF_RECORD_MISC_USER &&
	    stage->stacks_event) {
		step_encode_partial_stack(&stage->base.out, stage->stacks_event, &sample);
		stage->base.context->outcome->totals.samples++;
	}
	TRY_ALLOC(vector_push(
		&stage->faults,
		(struct step){ sample.time, access_untagged(arch_native(), sample.addr) & -size, size,
			       sample.ip, step_stack_pointer_of(&sample), sample.pid, sample.tid, sample.cpu,
			       size > stage->page_size ? STEP_HUGE_STORE : STEP_STORE, sample.mode }));
	return NULL;
}

static struct error *take_record(void *state, const struct record *record, bool *passes)
{
	struct fault_stage *stage = state;
	const struct metadata *metadata = &stage->base.context->metadata;

	if (record->type == PERF_RECORD_SAMPLE) {
		*passes = metadata_event_of(metadata, record) != stage->event;
		++*(*passes ? &stage->loss.other_samples : &stage->loss.faults);
		return *passes ? NULL : take_fault(stage, record);
	}

	struct sideband sideband = sideband_decode(metadata, record);
	struct heap_process library;

	if (heap_process_chunk_read(record, &library) && !library.parent_pid) {
		struct process_maps *maps =
			task_data_put(&stage->base.context->processes, library.pid, &maps_type);

		TRY_ALLOC(maps);
		maps->coverage.library = library;
	}
	if (sideband.kind == SIDEBAND_LOST)
		fault_loss_restate(&stage->loss, &sideband, &stage->base.out);
	if (sideband.kind == SIDEBAND_LOST || (record->type == PERF_RECORD_LOST_SAMPLES &&
					       metadata_event_of(metadata, record) == stage->event)) {
		*passes = false;
		return NULL;
	}
	*passes = sideband.kind != SIDEBAND_MMAP || sideband.mmap.executable || !stage->drops_data_mappings;
	if (sideband.kind == SIDEBAND_MMAP || sideband.kind == SIDEBAND_EXEC ||
	    sideband.kind == SIDEBAND_EXIT || (sideband.kind == SIDEBAND_FORK && !sideband.is_synthesized))
		return sideband_queue_push(&stage->sideband, &sideband);
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, take_record);
}

static struct error *inherit(struct process_maps *maps, const struct process_maps *parent)
{
	if (!parent || parent == maps)
		return NULL;
	struct heap_process library = maps->coverage.library;

	maps->coverage = parent->coverage;
	maps->coverage.size = coverage_is_lacking(&parent->coverage) ? parent->coverage.size : 0;
	if (library.since > parent->coverage.library.since)
		maps->coverage.library = library;
	vector_for_each(range, &parent->ranges)
		TRY_ALLOC(vector_push(&maps->ranges, *range));
	return NULL;
}

static struct error *apply(struct fault_stage *stage, const struct sideband *sideband)
{
	struct processes *processes = &stage->base.context->processes;
	struct process_maps *maps = task_data_put(processes, sideband->pid, &maps_type);
	struct step step = { sideband->time, .pid = sideband->pid, sideband->parent_pid, .kind = STEP_EXIT };
	const struct code_file *code;

	TRY_ALLOC(maps && (maps->is_listed || vector_push(&stage->pids, sideband->pid)));
	maps->is_listed = true;
	if (sideband->kind == SIDEBAND_MMAP) {
		TRY(file_ranges_map(&maps->ranges, &stage->files, &sideband->mmap, &code));
		if (code)
			coverage_add_code(&maps->coverage, code);
		return NULL;
	}
	if (sideband->kind == SIDEBAND_EXIT) {
		TRY(coverage_judge_process(&stage->judge, &maps->coverage, sideband->pid, true));
	} else {
		step.kind = sideband->kind == SIDEBAND_EXEC ? STEP_EXEC : STEP_FORK;
		maps->ranges.count = 0;
		maps->coverage = (struct coverage){ sideband->time, .library = maps->coverage.library };
	}
	if (sideband->kind == SIDEBAND_FORK)
		TRY(inherit(maps, task_data_get(processes, sideband->parent_pid, &maps_type)));
	TRY_ALLOC(vector_push(&stage->steps, step));
	return NULL;
}

static struct error *apply_until(struct fault_stage *stage, uint64_t time)
{
	const struct sideband *queued = stage->sideband.list.items;

	for (; stage->applied < stage->sideband.list.count && queued[stage->applied].time <= time;
	     stage->applied++)
		TRY(apply(stage, &queued[stage->applied]));
	return NULL;
}

/* The next page by the same instruction is taken for the same kind of access, which saves the lookups. */
static bool extend(struct fault_stage *stage, const struct step *fault)
{
	uint32_t index = stage->open_steps[(uint32_t)fault->tid % OPEN_STEPS];
	struct step *open = index < stage->steps.count ? &stage->steps.items[index] : NULL;

	if (!open || open->kind != STEP_STORE || fault->kind != STEP_STORE || open->tid != fault->tid ||
	    open->ip != fault->ip || open->stack_pointer != fault->stack_pointer ||
	    open->address + open->size != fault->address || open->size >= MAX_STEP_PAGES * stage->page_size)
		return false;
	open->size += fault->size;
	return true;
}

static bool counts(const struct fault_stage *stage, const struct process_maps *maps)
{
	return stage->base.context->plan->scope.kind != SCOPE_COMMAND || coverage_is_lacking(&maps->coverage);
}

static struct error *grow_to(struct fault_stage *stage, struct process_maps *maps, int32_t pid, uint64_t size)
{
	bool gets_notable = maps->coverage.size < COVERAGE_NOTABLE_SIZE && size >= COVERAGE_NOTABLE_SIZE;

	maps->coverage.size = max_u64(maps->coverage.size, size);
	return gets_notable ? coverage_judge_process(&stage->judge, &maps->coverage, pid, false) : NULL;
}

static struct error *add_fault(struct fault_stage *stage, struct step *fault)
{
	struct process_maps *maps = task_data_put(&stage->base.context->processes, fault->pid, &maps_type);
	bool matters = true;

	TRY_ALLOC(maps);
	if (!counts(stage, maps)) {
		stage->gate.needless++;
	} else if (!extend(stage, fault)) {
		TRY(file_ranges_classify(&maps->ranges, fault, &matters));
		stage->open_steps[(uint32_t)fault->tid % OPEN_STEPS] = matters ? stage->steps.count : NO_ID;
		TRY_ALLOC(!matters || vector_push(&stage->steps, *fault));
	}
	return matters && fault->kind != STEP_LOAD
		       ? grow_to(stage, maps, fault->pid, maps->coverage.size + fault->size)
		       : NULL;
}

static struct error *read_resident_memory(struct fault_stage *stage)
{
	struct stage_context *context = stage->base.context;
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	size_t kept = 0;

	TRY_ALLOC(vector_reserve(&stage->readings, stage->readings.count + stage->pids.count));
	vector_for_each(pid, &stage->pids) {
		struct process_maps *maps = task_data_get(&context->processes, (int32_t)*pid, &maps_type);
		struct proc_resident now;

		if (!maps || !(maps->is_listed = proc_read_resident(*pid, &now)))
			continue;
		stage->pids.items[kept++] = *pid;
		TRY(grow_to(stage, maps, (int32_t)*pid, now.anonymous));

		uint64_t time = clock_now(context->sampling.clock);

		if (now.anonymous != maps->resident.anonymous || now.shared != maps->resident.shared) {
			maps->changed = time;
			maps->is_settled = false;
		}
		if (counts(stage, maps) && !maps->is_settled)
			stage->readings.items[stage->readings.count++] =
				(struct step){ time, now.shared, now.anonymous, .pid = (int32_t)*pid,
					       .kind = STEP_READING };
		maps->is_settled = time - maps->changed >= STEP_SETTLING_NANOSECONDS;
		maps->resident = now;
	}
	stage->pids.count = kept;
	stage->reading_due = clock_now(CLOCK_MONOTONIC) +
			     max_u64(READING_NANOSECONDS,
				     (clock_now(CLOCK_THREAD_CPUTIME_ID) - start) * READING_TIME_DIVISOR);
	return NULL;
}

/* No fault before `horizon` is still to come. */
static struct error *advance(struct fault_stage *stage, uint64_t horizon)
{
	size_t done = 0;

	TRY_ALLOC(vector_sort_by_key(&stage->faults) && vector_sort_by_key(&stage->sideband.list));
	vector_for_each(fault, &stage->faults) {
		TRY(apply_until(stage, fault->time));
		TRY(add_fault(stage, fault));
	}
	TRY(apply_until(stage, horizon));
	for (; done < stage->readings.count && stage->readings.items[done].time <= horizon; done++)
		TRY_ALLOC(vector_push(&stage->steps, stage->readings.items[done]));
	vector_drop_first(&stage->readings, done);
	TRY(sideband_queue_drop_first(&stage->sideband, stage->applied));
	emit_list(&stage->base.out, CHUNK_RESIDENT_STEPS, &stage->steps);
	stage->base.context->needs_round |= stage->steps.count != 0;
	stage->faults.count = stage->steps.count = stage->applied = 0;
	return NULL;
}

static struct error *update_gate(struct fault_stage *stage)
{
	const struct stage_context *context = stage->base.context;
	bool is_needed = context->plan->scope.kind != SCOPE_COMMAND;

	for (size_t i = 0; !is_needed && i < stage->pids.count; i++) {
		const struct process_maps *maps =
			task_data_get(&context->processes, (int32_t)stage->pids.items[i], &maps_type);

		is_needed = maps && counts(stage, maps);
	}
	if (is_needed && stage->gate.is_closed)
		TRY_ALLOC(vector_push(&stage->steps,
				      (struct step){ context->pass_started, .kind = STEP_RESUME }));
	fault_gate_update(&stage->gate, &context->counters, is_needed);
	return NULL;
}

static struct error *end_pass(void *state)
{
	struct fault_stage *stage = state;

	memmove(stage->pass_starts + 1, stage->pass_starts, sizeof(stage->pass_starts) - sizeof(uint64_t));
	stage->pass_starts[0] = stage->base.context->pass_started;
	TRY(advance(stage, stage->pass_starts[stage->gate.is_closed ? 0 : LATE_PASSES - 1]));
	TRY(clock_now(CLOCK_MONOTONIC) < stage->reading_due ? NULL : read_resident_memory(stage));
	return update_gate(stage);
}

static struct error *toggle(void *state)
{
	((struct fault_stage *)state)->gate.is_closed = false;
	return NULL;
}

static struct error *stop(void *state)
{
	struct fault_stage *stage = state;
	struct stage_context *context = stage->base.context;

	if (context->has_failed)
		return NULL;
	TRY(read_resident_memory(stage));
	TRY(advance(stage, UINT64_MAX));
	vector_for_each(pid, &stage->pids) {
		const struct process_maps *maps =
			task_data_get(&context->processes, (int32_t)*pid, &maps_type);

		TRY(coverage_judge_process(&stage->judge, &maps->coverage, (int32_t)*pid, true));
	}
	return fault_loss_finish(&stage->loss, &stage->judge);
}

static void destroy(void *state)
{
	struct fault_stage *stage = state;

	code_files_free(&stage->files);
	notes_free(&stage->judge.said);
	vector_free(&stage->faults);
	vector_free(&stage->readings);
	vector_free(&stage->steps);
	vector_free(&stage->pids);
	sideband_queue_free(&stage->sideband);
}

const struct stage_ops fault_stage = {
	sizeof(struct fault_stage), .prepare = prepare, .open = open_stage, .arm = arm,		.take = take,
	.end_pass = end_pass,	    .toggle = toggle,	.stop = stop,	    .destroy = destroy,
};
