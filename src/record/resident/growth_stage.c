/*
 * Gives the bytes of the faults to their stacks at the end of each round, and writes the samples of both
 * events; see record/resident/events.h. It holds the result against RssAnon, and says how much no fault
 * explains.
 */
#include <unistd.h>

#include "base/clock.h"
#include "base/sort.h"
#include "record/heap/protocol.h"
#include "record/resident/coverage.h"
#include "record/resident/events.h"
#include "record/resident/owners.h"
#include "record/resident/stacks.h"
#include "record/stages/emit.h"
#include "record/system/proc.h"

enum {
	MEGABYTE = 1000000,
	CARRY_SECONDS = 10,
	SWEEP_TIME_DIVISOR = 50,
	/* A difference counts from both of these on, since the kernel's own figure is not exact. */
	NOTABLE_SIZE = 4 * MEGABYTE,
	NOTABLE_DIVISOR = 16
};

/* One process, from its fork or exec, or from when the segment began. */
struct grown_space {
	int32_t pid;
	bool is_whole; /* it began with an exec, so each of its pages has been seen */
	bool shares; /* it has forked or been forked */
	bool has_base;
	uint64_t since, swept;
	/* The first of the latest readings that lack pages with an owner, its RssAnon, and the last of them;
	 * or 0. */
	uint64_t stale_since, stale_size, stale_until;
	struct owners owners;
	int64_t base; /* what RssAnon has besides the pages with an owner */
	uint64_t shared_base;
	uint64_t unseen, shared; /* the most by which RssAnon exceeded those, and RssShmem its base */
};

struct growth_stage {
	struct stage base;
	struct metadata metadata; /* the events as they come from the unwinder */
	const struct event *event;
	uint64_t growth_id, kept_id;
	unsigned page_bits;
	bool misses_kernel, has_late_start;

	step_list steps;
	struct fault_stacks stacks;
	MAP(struct grown_space *) spaces; /* by pid; NULL after its end */
	uint64_t latest, sweep_due;

	/* These are of the segment. */
	struct coverage_judge judge;
	uint64_t taken, written; /* samples */
	uint64_t grown, unseen, shared, cut_short; /* bytes */
};

static struct error *prepare(void *state)
{
	struct stage *stage = state;

	stage->is_unneeded = !stage->context->sampling.heap;
	return NULL;
}

static uint64_t describe(struct writer_event *stored, const char *name)
{
	stored->name = name;
	stored->attr.sample_type = FAULT_STACK_FIELDS;
	stored->attr.sample_regs_user = stored->attr.sample_stack_user = stored->attr.freq = 0;
	stored->attr.sample_period = 1;
	return stored->ids[0];
}

static struct error *open_stage(void *state)
{
	struct growth_stage *stage = state;
	struct stage_context *context = stage->base.context;
	uint32_t growth = resident_event_index(&context->counters, RESIDENT_STACKS);
	uint32_t kept = resident_event_index(&context->counters, RESIDENT_FAULTS);

	TRY(stage_describe_stored_events(&stage->base, &stage->metadata));
	stage->event = stage->metadata.events.items[growth];
	stage->judge.stage = &stage->base;
	stage->misses_kernel = stage->event->attr.exclude_kernel;
	stage->page_bits = __builtin_ctzl(sysconf(_SC_PAGESIZE));
	stage->growth_id = describe(&context->events.items[growth], RESIDENT_GROWTH_EVENT);
	stage->kept_id = describe(&context->events.items[kept], RESIDENT_KEPT_EVENT);
	return NULL;
}

static struct error *take_record(void *state, const struct record *record, bool *passes)
{
	struct growth_stage *stage = state;
	struct sample sample;
	bool is_list;

	*passes = record->type != PERF_RECORD_SAMPLE ||
		  metadata_event_of(&stage->metadata, record) != stage->event;
	if (!*passes) {
		stage->taken++;
		return sample_decode(record, stage->event, &sample)
			       ? fault_stacks_add(&stage->stacks, &sample)
			       : NULL;
	}
	TRY_ALLOC(take_list(record, CHUNK_RESIDENT_STEPS, &stage->steps, &is_list));
	*passes = !is_list;
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, take_record);
}

static void write_sample(struct growth_stage *stage, uint64_t id, const struct fault_stack *stack)
{
	if (!stack->bytes)
		return;
	fault_stack_encode(&stage->base.out, id, stack);
	stage->written++;
}

static void free_space(struct grown_space **space)
{
	if (*space)
		owners_free(&(*space)->owners);
	free(*space);
	*space = NULL;
}

static void end_space(struct growth_stage *stage, struct grown_space **space)
{
	if (!*space)
		return;

	const struct owners *owners = &(*space)->owners;

	for (uint32_t i = 0; i < owners->stacks.values.count; i++) {
		struct interned bytes = interner_get(&owners->stacks.keys, i);
		const struct owner *owner = &owners->stacks.values.items[i];

		write_sample(stage, stage->kept_id,
			     &(struct fault_stack){ (struct stack_head *)bytes.bytes, bytes.size, owner->time,
						    .cpu = owner->cpu,
						    .bytes = owner->pages << stage->page_bits });
	}
	stage->unseen += (*space)->unseen;
	stage->shared = max_u64(stage->shared, (*space)->shared);
	free_space(space);
}

/* A store to a page that is mapped already follows a fork, or a test of the kernel's for the page's node. */
static bool is_new_page(const struct grown_space *space, const struct fault_stack *stack, uint32_t owner)
{
	if (owner == OWNER_NONE_LOADED || (owner == OWNER_UNKNOWN && space->is_whole))
		return true;
	return stack->is_partial ? !space->shares : !stack->was_resident;
}

static struct error *add_store(struct growth_stage *stage, struct grown_space *space, const struct step *step)
{
	struct owners *owners = &space->owners;
	uint64_t page_size = 1ULL << stage->page_bits;
	struct fault_stack *stack;
	struct owner *owner;

	TRY(fault_stacks_find(&stage->stacks, step, space->since, &stack));
	TRY_ALLOC(owner = map_put_bytes(&owners->stacks, stack->head, stack->size));
	owner->time = stack->time;
	owner->cpu = stack->cpu;
	for (uint64_t offset = 0; offset < step->size; offset += page_size) {
		uint32_t *place = owners_at(owners, step->address + offset);

		TRY_ALLOC(place);
		if (!is_new_page(space, stack, *place))
			continue;
		owners_set(owners, place, OWNER_FIRST + (owner - owners->stacks.values.items));
		stack->bytes += page_size;
		stage->grown += page_size;
		stage->cut_short += stack->head->end == UNWIND_NOT_SAMPLED ? page_size : 0;
	}
	return NULL;
}

/* A page with an owner may have been given back, or the kernel may only have tested it. */
static struct error *add_load(struct growth_stage *stage, struct grown_space *space, const struct step *step)
{
	for (uint64_t offset = 0; offset < step->size; offset += 1ULL << stage->page_bits) {
		uint32_t *place = owners_at(&space->owners, step->address + offset);
		struct fault_stack *stack;

		TRY_ALLOC(place);
		if (*place >= OWNER_FIRST || !space->is_whole) {
			TRY(fault_stacks_find(&stage->stacks, step, space->since, &stack));
			if (stack->was_resident)
				continue;
		}
		owners_set(&space->owners, place, OWNER_NONE_LOADED);
	}
	return NULL;
}

static bool has_shrunk(const struct grown_space *space, uint64_t size)
{
	return size < space->stale_size - space->stale_size / NOTABLE_DIVISOR;
}

static void add_reading(struct growth_stage *stage, struct grown_space *space, const struct step *step)
{
	int64_t kept = (int64_t)(space->owners.pages << stage->page_bits),
		others = (int64_t)step->size - kept;

	if (!space->has_base) {
		space->base = others > 0 ? others : 0;
		space->shared_base = step->address;
	}
	space->has_base = true;
	if (others > space->base)
		space->unseen = max_u64(space->unseen, others - space->base);
	space->shared = max_u64(space->shared, step->address - min_u64(step->address, space->shared_base));
	space->stale_until = space->base - others > kept / NOTABLE_DIVISOR ? step->time : 0;
	if (!space->stale_until || !space->stale_since || has_shrunk(space, step->size)) {
		space->stale_since = space->stale_until;
		space->stale_size = step->size;
	}
}

static struct error *apply(struct growth_stage *stage, const struct step *step)
{
	stage->has_late_start |= step->kind == STEP_RESUME;
	if (step->kind == STEP_RESUME)
		return NULL;

	struct grown_space **parent = step->kind == STEP_FORK ? map_get(&stage->spaces, &step->tid) : NULL;

	if (parent && *parent)
		(*parent)->shares = true;

	struct grown_space **space = map_put(&stage->spaces, &step->pid);
	bool begins = step->kind == STEP_EXEC || step->kind == STEP_FORK;

	TRY_ALLOC(space);
	if (begins || step->kind == STEP_EXIT)
		end_space(stage, space);
	if (step->kind == STEP_EXIT)
		return NULL;
	if (!*space) {
		TRY_ALLOC(*space = malloc(sizeof(**space)));
		**space = (struct grown_space){ step->pid,
						.is_whole = step->kind == STEP_EXEC,
						.shares = step->kind == STEP_FORK,
						.has_base = step->kind == STEP_EXEC,
						.since = begins ? step->time : 0,
						.owners = { stage->page_bits } };
	}
	if (step->kind == STEP_READING && step->time >= max_u64((*space)->since, (*space)->swept))
		add_reading(stage, *space, step);
	if (step->kind == STEP_LOAD)
		return add_load(stage, *space, step);
	return step->kind == STEP_STORE || step->kind == STEP_HUGE_STORE ? add_store(stage, *space, step)
									 : NULL;
}

/* A sweep sees the present, which the steps lag behind. A process that outlives the recording need not
 * settle. */
static struct error *sweep(struct growth_stage *stage, bool is_last)
{
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	struct proc_resident now;

	vector_for_each(each, &stage->spaces.values) {
		struct grown_space *space = *each;

		if (!space || !space->stale_since ||
		    (!is_last && (space->stale_until - space->stale_since < STEP_SETTLING_NANOSECONDS ||
				  !proc_read_resident(space->pid, &now) || has_shrunk(space, now.anonymous))))
			continue;
		TRY(owners_sweep(&space->owners, space->pid));
		space->stale_since = space->stale_until = 0;
		space->swept = clock_now(stage->base.context->sampling.clock);
	}
	stage->sweep_due = clock_now(CLOCK_MONOTONIC) +
			   (clock_now(CLOCK_THREAD_CPUTIME_ID) - start) * SWEEP_TIME_DIVISOR;
	return NULL;
}

static struct error *end_round(void *state)
{
	struct growth_stage *stage = state;

	TRY_ALLOC(vector_sort_by_key(&stage->steps));
	fault_stacks_sort(&stage->stacks);
	vector_for_each(step, &stage->steps) {
		TRY(apply(stage, step));
		stage->latest = max_u64(stage->latest, step->time);
	}
	stage->steps.count = 0;
	vector_for_each(stack, &stage->stacks.sampled)
		write_sample(stage, stage->growth_id, stack);
	vector_for_each(stack, &stage->stacks.bare.values)
		write_sample(stage, stage->growth_id, stack);
	fault_stacks_carry(&stage->stacks, stage->latest - min_u64(stage->latest, CARRY_SECONDS * SECOND));
	return clock_now(CLOCK_MONOTONIC) < stage->sweep_due ? NULL : sweep(stage, false);
}

static bool is_notable(const struct growth_stage *stage, uint64_t size)
{
	return size >= NOTABLE_SIZE && size >= stage->grown / NOTABLE_DIVISOR;
}

static struct error *warn_of_unseen(struct growth_stage *stage)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (is_notable(stage, stage->unseen))
		buffer_printf(
			&text,
			"at least %.1f MB became resident without a page fault that sonde saw, and have no "
			"stack in " RESIDENT_GROWTH_EVENT
			"; %s%s%sMAP_POPULATE, mlock() and khugepaged bring in "
			"pages without one",
			(double)stage->unseen / MEGABYTE,
			stage->misses_kernel ? "faults inside system calls such as read() show only to root; "
					     : "",
			stage->has_late_start
				? "a program that another starts can be missed for its first milliseconds; "
				: "",
			resident_has_large_folios() ? "a fault on a large folio counts as one page; " : "");
	TRY(coverage_warn(&stage->judge, &text));
	text.size = 0;
	if (is_notable(stage, stage->cut_short))
		buffer_printf(&text,
			      "%.0f%% of " RESIDENT_GROWTH_EVENT
			      " has only its innermost frames, since those places had "
			      "too few page faults for a whole stack to be sampled",
			      percentage(stage->cut_short, stage->grown));
	TRY(coverage_warn(&stage->judge, &text));
	text.size = 0;
	/* The library's own ring is shared memory too. */
	if (stage->shared > sizeof(struct heap_ring) + MEGABYTE && is_notable(stage, stage->shared))
		buffer_printf(&text,
			      "%.1f MB of shared memory became resident, and " RESIDENT_GROWTH_EVENT
			      " has only private memory; `-e page-faults` shows the stacks of all faults",
			      (double)stage->shared / MEGABYTE);
	return coverage_warn(&stage->judge, &text);
}

/* The totals count what came to this stage, and are corrected to what it has written. */
static struct error *finish(void *state)
{
	struct growth_stage *stage = state;

	if (stage->base.context->has_failed)
		return NULL;
	TRY(end_round(stage));
	TRY(sweep(stage, true));
	vector_for_each(space, &stage->spaces.values)
		end_space(stage, space);
	map_free(&stage->spaces);
	fault_stacks_free(&stage->stacks);
	TRY(warn_of_unseen(stage));
	notes_free(&stage->judge.said);
	stage->base.context->outcome->totals.samples += stage->written - stage->taken;
	stage->taken = stage->written = stage->grown = stage->unseen = stage->shared = stage->cut_short = 0;
	return NULL;
}

static void destroy(void *state)
{
	struct growth_stage *stage = state;

	vector_for_each(space, &stage->spaces.values)
		free_space(space);
	map_free(&stage->spaces);
	fault_stacks_free(&stage->stacks);
	vector_free(&stage->steps);
	notes_free(&stage->judge.said);
	metadata_free(&stage->metadata);
}

const struct stage_ops growth_stage = {
	sizeof(struct growth_stage), .prepare = prepare, .open = open_stage, .take = take,
	.end_round = end_round,	     .finish = finish,	 .destroy = destroy,
};
