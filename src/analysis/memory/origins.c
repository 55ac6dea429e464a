#include "analysis/memory/origins.h"

#include "analysis/memory/access_frames.h"
#include "analysis/memory/accesses.h"
#include "engine/program_names.h"
#include "engine/stack.h"
#include "timeline/heap.h"

/* Has no padding. */
struct block_key {
	uint64_t start;
	int64_t pid;
};

struct origin_part {
	MAP(uint32_t) blocks; /* by key: the number of its stack */
	struct interner stacks; /* of the worker's numbers for frames */
	uint64_t addresses[STACK_MAX_DEPTH];
	uint32_t frames[STACK_MAX_DEPTH];
};

/* An area and a block's stack. Until the stacks are named, an access's `area` is the number of one. */
struct touched {
	uint32_t area, stack; /* the second is NO_ID outside the tracked blocks */
};

struct placing {
	struct accesses *accesses;
	const struct heap_blocks *heap;
	struct block_memo {
		const struct heap_block *block;
		uint32_t area, touched;
	} *memos; /* by accessor */
	struct interner stacks; /* of the engine's ids */
	struct interner touched;
	u32_vector ids;
	struct program_names programs;
};

static void placing_free(struct placing *placing)
{
	free(placing->memos);
	interner_free(&placing->stacks);
	interner_free(&placing->touched);
	vector_free(&placing->ids);
	program_names_free(&placing->programs);
}

bool origins_exist(const struct engine *engine)
{
	return timeline_heap(engine_timeline(engine))->processes.count;
}

struct error *origins_start(struct origins *origins, const struct engine *engine)
{
	if (!origins_exist(engine))
		return NULL;
	TRY_ALLOC(vector_resize(&origins->parts, engine_jobs(engine)));
	vector_for_each(part, &origins->parts)
		TRY_ALLOC(*part = calloc(1, sizeof(**part)));
	return NULL;
}

struct error *origins_take_sample(struct origins *origins, struct worker *worker, unsigned number,
				  const struct sample *sample)
{
	if (!origins->parts.count || strcmp(sample->event->name, HEAP_ALLOCATED_EVENT) != 0)
		return NULL;

	struct origin_part *part = origins->parts.items[number];
	struct stack stack = { part->addresses, part->frames };
	uint32_t *known = map_put(&part->blocks, (&(struct block_key){ sample->time, sample->pid }));

	TRY_ALLOC(known);
	TRY(stack_build(worker, sample, worker_task(worker, sample->pid, sample->tid, sample->time),
			sample->time, &stack));
	*known = interner_add(&part->stacks, stack.frames, stack.depth * sizeof(*stack.frames));
	TRY_ALLOC(!worker->failed && *known != NO_ID);
	return NULL;
}

/* Sets `*stack` to NO_ID if the block's sample was lost. */
static struct error *find_stack(struct placing *placing, const struct heap_block *block, uint32_t *stack)
{
	const struct origins *origins = &placing->accesses->origins;

	*stack = NO_ID;
	for (unsigned i = 0; i < origins->parts.count; i++) {
		const struct origin_part *part = origins->parts.items[i];
		const uint32_t *number =
			map_get(&part->blocks, (&(struct block_key){ block->start, block->pid }));
		struct interned numbers =
			number ? interner_get(&part->stacks, *number) : (struct interned){ 0 };
		struct frame *const *frames = engine_worker(placing->accesses->engine, i)->frames.items;

		if (!numbers.size)
			continue;
		TRY_ALLOC(vector_resize(&placing->ids, numbers.size / sizeof(uint32_t)));
		for (size_t depth = 0; depth < placing->ids.count; depth++)
			placing->ids.items[depth] = frames[((const uint32_t *)numbers.bytes)[depth]]->id;
		*stack = interner_add(&placing->stacks, placing->ids.items, numbers.size);
		TRY_ALLOC(*stack != NO_ID);
	}
	return NULL;
}

/* A fork's block is never taken from the memo, since the fork may have freed it. */
static const struct heap_block *find_block(const struct placing *placing, const struct access *access)
{
	const struct heap_block *last = placing->memos[access->accessor].block;
	int32_t pid = accessor_of(placing->accesses, access)->key.pid;

	if (last && last->pid == pid && !last->is_mapping && access->address - last->address < last->size &&
	    last->start <= access->time && access->time <= last->end)
		return last;
	return heap_blocks_find(placing->heap, pid, access->time, access->address);
}

static struct error *touch(struct placing *placing, struct access *access)
{
	struct access_summary *summary = &placing->accesses->summary;
	struct block_memo *memo = &placing->memos[access->accessor];
	bool may_be_heap = area_may_be_heap(access_area(placing->accesses, access));
	const struct heap_block *block = may_be_heap ? find_block(placing, access) : NULL;

	if (!memo->touched || memo->block != block || memo->area != access->area) {
		struct touched touched = { access->area, NO_ID };

		TRY(block ? find_stack(placing, block, &touched.stack) : NULL);
		*memo = (struct block_memo){ block, access->area,
					     interner_add(&placing->touched, &touched, sizeof(touched)) + 1 };
		TRY_ALLOC(memo->touched);
	}
	access->area = memo->touched - 1;
	summary->on_heap += may_be_heap;
	summary->tracked +=
		((const struct touched *)interner_get(&placing->touched, access->area).bytes)->stack != NO_ID;
	return NULL;
}

static struct error *add_lines(struct placing *placing)
{
	placing->ids.count = 0;
	vector_for_each(stack, &placing->stacks.entries)
		for (size_t i = 0; i < stack->size / sizeof(uint32_t); i++)
			TRY_ALLOC(vector_push(&placing->ids, ((const uint32_t *)stack->bytes)[i]));
	TRY(access_frames_add_lines(placing->accesses->engine, &placing->ids,
				    !placing->accesses->options.hides_inlines));
	return program_names_update(&placing->programs, placing->accesses->engine, &(bool){ false });
}

static struct error *find_area(struct placing *placing, const struct touched *touched, uint32_t *id)
{
	struct data_areas *areas = &placing->accesses->areas;
	struct data_area area = *areas->all.values.items[touched->area];

	*id = touched->area;
	if (touched->stack == NO_ID)
		return NULL;

	struct interned stack = interner_get(&placing->stacks, touched->stack);

	TRY(origins_name(&placing->accesses->origins, areas->engine, &placing->programs,
			 &(u32_vector){ (uint32_t *)stack.bytes, stack.size / sizeof(uint32_t) },
			 &area.allocation));
	return data_areas_number(areas, &area, id);
}

static void free_parts(struct origins *origins)
{
	vector_for_each(part, &origins->parts) {
		if (!*part)
			continue;
		map_free(&(*part)->blocks);
		interner_free(&(*part)->stacks);
		free(*part);
	}
	vector_free(&origins->parts);
}

struct error *origins_place(struct accesses *accesses)
{
	CLEANUP(placing_free)
	struct placing placing = { accesses, timeline_heap(engine_timeline(accesses->engine)) };
	CLEANUP(vector_cleanup) u32_vector areas = { 0 };

	accesses->summary.has_origins = accesses->origins.parts.count;
	if (!accesses->summary.has_origins)
		return NULL;
	TRY_ALLOC(placing.memos = calloc(accesses->accessors.values.count + 1, sizeof(*placing.memos)));
	vector_for_each(run, &accesses->runs)
		for (size_t i = 0; i < run->count; i++)
			TRY(touch(&placing, &run->items[i]));
	free_parts(&accesses->origins);
	TRY(add_lines(&placing));
	TRY_ALLOC(vector_resize(&areas, interner_count(&placing.touched)));
	for (uint32_t i = 0; i < areas.count; i++)
		TRY(find_area(&placing, interner_get(&placing.touched, i).bytes, &areas.items[i]));
	vector_for_each(run, &accesses->runs)
		for (size_t i = 0; i < run->count; i++)
			run->items[i].area = areas.items[run->items[i].area];
	return NULL;
}

void origins_free(struct origins *origins)
{
	free_parts(origins);
	interner_free(&origins->texts);
	map_free(&origins->allocations);
	arena_free(&origins->arena);
}
