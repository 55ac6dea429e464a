#include "analysis/memory/data_areas.h"

#include <sys/mman.h>

#include "base/sort.h"
#include "engine/cures.h"

enum {
	RED_ZONE = 128, /* what a function may use below the stack pointer */
	MAX_MERGES = 64,
	MAX_GUARD_SIZE = 1 << 20,
	TYPICAL_FRAMES = 4096 /* how far above it a stack is assumed to reach, where nothing marks its end */
};

/* How far beyond a program the kernel may start its heap. */
#define BREAK_REACH ((1ULL << 30) + (32ULL << 20))

struct thread_stack {
	int32_t tid;
	uint64_t since;
	uint64_t start, end;
	const struct mapping *mapping;
};

/* What is worked out once for an address space. */
struct space_plan {
	u64_vector edges; /* each address at which one of its mappings ever began or ended, sorted */
	VECTOR(const struct mapping *) code; /* the executable mappings of binaries, the program's first */
	VECTOR(struct thread_stack) stacks;
	enum language language; /* of the program; known once it has a stack */
};

enum memory_kind {
	MEMORY_KERNEL,
	MEMORY_PRIVATE,
	MEMORY_THREAD,
	MEMORY_INODE,
	MEMORY_SEGMENT, /* System V: its inode is its id, which a file on the same device can have too */
	MEMORY_PATH
};

/* Has no padding, so that it can be interned. */
struct memory_key {
	uint64_t kind, owner, number, generation;
};

/* One question on its way to an answer. */
struct search {
	struct data_areas *areas;
	const struct area_question *question;
	const struct space_plan *plan;
	const struct mapping *mapping; /* or NULL */
	uint64_t first, last; /* the addresses that have the same answer so far */
	struct lifetime valid;
	struct data_area area;
	struct memory_key memory;
};

static struct error *fill_plan(const struct space *space, struct space_plan *plan)
{
	CLEANUP(vector_cleanup) VECTOR(const struct space *) line = { 0 };

	for (; space; space = space->parent)
		TRY_ALLOC(vector_push(&line, space));
	for (size_t i = line.count; i--;) {
		vector_for_each(listed, &line.items[i]->listed) {
			const struct mapping *mapping = *listed;

			if (i && mapping->range.born > line.items[i - 1]->born)
				continue;
			TRY_ALLOC(vector_push(&plan->edges, mapping->range.start) &&
				  vector_push(&plan->edges, mapping->range.end));
			if (mapping->object && mapping->record.executable && !mapping->may_hold_jit &&
			    mapping->object->identity.kind == IMAGE_FILE)
				TRY_ALLOC(vector_push(&plan->code, mapping));
		}
	}
	TRY_ALLOC(vector_sort_by_key(&plan->edges));
	return NULL;
}

static struct error *find_plan(struct data_areas *areas, const struct space *space, struct space_plan **plan)
{
	uint32_t id = space ? space->id : NO_ID;
	struct space_plan **slot = map_put(&areas->plans, &id);

	TRY_ALLOC(slot);
	if (!*slot) {
		*slot = calloc(1, sizeof(**slot));
		TRY_ALLOC(*slot);
		TRY(fill_plan(space, *slot));
	}
	*plan = *slot;
	return NULL;
}

static const struct mapping *mapping_at(const struct space *space, uint64_t address, uint64_t time)
{
	return space_place(space, RUNTIME_ADDRESS(address), time).mapping;
}

static bool is_inaccessible(const struct mapping *mapping)
{
	return mapping && mapping->record.has_protection && !mapping->record.protection;
}

/*
 * The kernel may merge a stack with the memory above it. But a thread library first reserves the stack and
 * its guard without any access, and that record shows where it ends.
 */
static uint64_t reserved_end(const struct stack_use *use, const struct mapping *mapping)
{
	const struct mapping *earlier = mapping;
	uint64_t end = mapping->range.end;

	for (unsigned i = 0; i < MAX_MERGES && earlier->range.born; i++) {
		earlier = mapping_at(use->space, use->lowest, earlier->range.born - 1);
		if (is_inaccessible(earlier) && earlier->range.start < mapping->range.start &&
		    use->highest < earlier->range.end)
			return min_u64(end, earlier->range.end);
		if (!earlier || earlier->range.start != mapping->range.start)
			break;
	}
	return end;
}

/* A thread library puts a guard below each stack. Without one, the stack may be part of the heap. Go's is,
 * and that heap starts anywhere in a larger reservation. */
static struct thread_stack stack_around(const struct stack_use *use, const struct mapping *mapping,
					enum language language)
{
	const struct mapping *below = mapping_at(use->space, mapping->range.start - 1, use->time);
	struct thread_stack stack = { use->tid, use->time, mapping->range.start, mapping->range.end,
				      mapping };

	if (is_inaccessible(below) &&
	    (language != LANG_GO || mapping->range.start - below->range.start <= MAX_GUARD_SIZE)) {
		stack.end = reserved_end(use, mapping);
		return stack;
	}
	stack.start = max_u64(stack.start, use->lowest - RED_ZONE);
	stack.end = min_u64(stack.end, saturating_add(use->highest < stack.end ? use->highest : use->lowest,
						      TYPICAL_FRAMES));
	return stack;
}

struct error *data_areas_note_stack(struct data_areas *areas, const struct stack_use *use)
{
	const struct mapping *mapping = mapping_at(use->space, use->lowest, use->time);
	struct space_plan *plan;

	if (!mapping || mapping->object->kind != OBJECT_MEMORY || mapping->kind == MAPPING_STACK)
		return NULL;
	TRY(find_plan(areas, use->space, &plan));
	if (!plan->stacks.count && plan->code.count)
		TRY(object_language(areas->engine, plan->code.items[0]->object, &plan->language));

	struct thread_stack stack = stack_around(use, mapping, plan->language);

	vector_for_each(known, &plan->stacks) {
		if (known->tid == stack.tid && known->mapping == mapping && known->start == stack.start &&
		    known->end == stack.end) {
			known->since = min_u64(known->since, stack.since);
			return NULL;
		}
	}
	TRY_ALLOC(vector_push(&plan->stacks, stack));
	return NULL;
}

/* Keeps the answer on the question's side of both ends, and tells whether that is between them. */
static bool lies_within(struct search *search, uint64_t start, uint64_t end)
{
	uint64_t address = search->question->address, edges[] = { start, end };

	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		if (edges[i] <= address)
			search->first = max_u64(search->first, edges[i]);
		else
			search->last = min_u64(search->last, edges[i] - 1);
	}
	return start <= address && address < end;
}

/* Sets an empty layout if the binary is not to be had. */
static struct error *find_layout(struct data_areas *areas, const struct mapping *code,
				 struct image_layout *layout)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	uintptr_t key = (uintptr_t)code;
	struct image_layout *known = map_get(&areas->layouts, &key);

	if (!known) {
		known = map_put(&areas->layouts, &key);
		TRY_ALLOC(known);
		TRY(binaries_acquire(engine_binaries(areas->engine), code->object, &binary));
		if (!image_layout(binary->image, RUNTIME_ADDRESS(code->range.start),
				  FILE_OFFSET(code->record.offset), code->record.length, known))
			*known = (struct image_layout){ 0 };
	}
	*layout = *known;
	return NULL;
}

static bool is_file(const struct mapping *mapping)
{
	return mapping && mapping->object->kind == OBJECT_BINARY;
}

/* The code of the image that may hold the address: the same file, or for a .bss the nearest below. */
static const struct mapping *nearest_code(struct search *search)
{
	const struct area_question *question = search->question;
	const char *file = search->mapping && is_file(search->mapping) ? search->mapping->record.path : NULL;
	const struct mapping *nearest = NULL;
	uint64_t min = UINT64_MAX;

	vector_for_each(listed, &search->plan->code) {
		const struct mapping *code = *listed;
		bool is_below = code->range.start <= question->address;
		uint64_t distance = is_below ? question->address - code->range.start
					     : code->range.start - question->address;

		if (file ? code->record.path != file : !is_below)
			continue;
		lifetime_cut(&search->valid, code->range.born, question->time);
		if (code->range.born <= question->time && distance <= min) {
			nearest = code;
			min = distance;
		}
	}

	const struct mapping *still =
		nearest ? mapping_at(question->space, nearest->range.start, question->time) : NULL;

	return still && still->record.path == nearest->record.path ? nearest : NULL;
}

static struct error *try_image(struct search *search, bool *found)
{
	const struct mapping *code = nearest_code(search);
	struct image_layout layout;

	*found = false;
	if (!code)
		return NULL;
	TRY(find_layout(search->areas, code, &layout));
	*found = lies_within(search, layout.start, layout.end);
	if (*found)
		search->area = (struct data_area){ code->object->path, code->object, layout.bias,
						   .pid = -1,	       .tid = -1,    .kind = AREA_GLOBAL };
	return NULL;
}

/* Of two threads that had the same stack: the one that asks, else the last to have started. */
static bool owns_rather(const struct area_question *question, const struct thread_stack *stack,
			const struct thread_stack *other)
{
	if ((stack->tid == question->tid) != (other->tid == question->tid))
		return stack->tid == question->tid;
	if (stack->since == other->since)
		return stack->tid < other->tid;
	return max_u64(stack->since, other->since) <= question->time ? stack->since > other->since
								     : stack->since < other->since;
}

static bool try_stack(struct search *search)
{
	const struct range *range = &search->mapping->range;
	const struct thread_stack *owner = NULL;

	vector_for_each(stack, &search->plan->stacks) {
		/* Its addresses may have been other memory before, or be so by now. */
		if (range->start != stack->mapping->range.start || range->born < stack->mapping->range.born ||
		    !lies_within(search, stack->start, stack->end))
			continue;
		lifetime_cut(&search->valid, stack->since, search->question->time);
		if (!owner || owns_rather(search->question, stack, owner))
			owner = stack;
	}
	if (owner)
		search->area = (struct data_area){ "[stack]", .origin = search->mapping->range.start,
						   .pid = search->question->pid, .tid = owner->tid,
						   .kind = AREA_STACK };
	return owner;
}

/* The kernel reports the first piece of the heap before it knows that it is one. */
static struct error *is_heap(struct search *search, bool *found)
{
	const struct mapping *mapping = search->mapping;
	struct image_layout program = { 0 };

	if (search->plan->code.count)
		TRY(find_layout(search->areas, search->plan->code.items[0], &program));
	*found = mapping->kind == MAPPING_HEAP ||
		 (program.end && !mapping->record.executable && mapping->range.end > program.end &&
		  mapping->range.end - program.end < BREAK_REACH &&
		  mapping->range.end - mapping->range.start < (1 << 20));
	return NULL;
}

static struct error *name_private(struct search *search)
{
	const struct mapping *mapping = search->mapping;
	int32_t pid = search->question->pid;
	bool found;

	TRY(try_image(search, &found));
	if (found)
		return NULL;
	if (!mapping) {
		search->area =
			(struct data_area){ UNKNOWN_NAME, .pid = pid, .tid = -1, .kind = AREA_UNKNOWN };
	} else if (mapping->kind == MAPPING_STACK) {
		search->area = (struct data_area){ "[stack]", .origin = mapping->range.start, .pid = pid,
						   .tid = pid, .kind = AREA_STACK };
	} else if (mapping->object->has_file_offsets) {
		search->area = (struct data_area){ mapping->record.path,
						   .origin = mapping->range.start - mapping->record.offset,
						   .pid = -1, .tid = -1, .kind = AREA_FILE };
	} else if (!try_stack(search)) {
		TRY(is_heap(search, &found));
		search->area = (struct data_area){ found ? "[heap]" : "[anon]",
						   .origin = mapping->range.start, .pid = pid, .tid = -1,
						   .kind = found ? AREA_HEAP : AREA_ANONYMOUS };
	}
	return NULL;
}

static struct memory_key inode_of(const struct mapping *mapping)
{
	const struct mmap_record *record = &mapping->record;

	return (struct memory_key){ mapping->kind == MAPPING_SEGMENT ? MEMORY_SEGMENT : MEMORY_INODE,
				    (uint64_t)record->major << 32 | record->minor, record->inode };
}

static struct error *list_generations(struct data_areas *areas)
{
	const struct space *space;

	areas->has_generations = true;
	for (size_t i = 0; (space = timeline_space_at(engine_timeline(areas->engine), i)); i++) {
		vector_for_each(mapping, &space->listed) {
			struct memory_key key = inode_of(*mapping);

			if (!(*mapping)->record.generation)
				continue;

			const struct mapping **first = map_put(&areas->generations, &key);

			TRY_ALLOC(first);
			if (!*first || (*mapping)->range.born < (*first)->range.born)
				*first = *mapping;
		}
	}
	return NULL;
}

/*
 * /proc gives no generation. A mapping that was there from the start keeps its inode from being reused, so
 * the first generation that the recording shows for it is its own.
 */
static struct error *identify_file(struct search *search, struct memory_key *key)
{
	const struct mmap_record *record = &search->mapping->record;

	*key = inode_of(search->mapping);
	if (!record->has_inode || (!key->owner && !key->number && key->kind != MEMORY_SEGMENT)) {
		/* Without a name either, only a fork can have passed it on. */
		bool has_name = is_file(search->mapping) && !search->mapping->is_deleted;

		*key = (struct memory_key){ MEMORY_PATH,
					    has_name ? (uintptr_t)record->path : (uintptr_t)search->mapping };
		return NULL;
	}
	if (!record->generation && !search->areas->has_generations)
		TRY(list_generations(search->areas));

	const struct mapping **first = record->generation ? NULL : map_get(&search->areas->generations, key);

	key->generation = first ? (*first)->record.generation : record->generation;
	return NULL;
}

static bool is_kernel_address(enum arch arch, uint64_t address)
{
	return arch == ARCH_I386 || arch == ARCH_ARM ? address >> 30 == 3 : address >> 63;
}

/* The kernel reports neither munmap() nor mremap(), so the last mapping that it told of may be long gone. */
static bool refuses(const struct mapping *mapping, uint32_t needs)
{
	return needs && mapping && mapping->record.has_protection &&
	       !(mapping->record.protection & (needs == PROT_WRITE ? PROT_WRITE : ~0U));
}

static struct error *describe(struct search *search)
{
	const struct area_question *question = search->question;
	struct placement placement =
		space_place(question->space, RUNTIME_ADDRESS(question->address), question->time);
	const struct mapping *mapping =
		refuses(placement.mapping, question->needs) ? NULL : placement.mapping;

	search->memory =
		(struct memory_key){ MEMORY_PRIVATE, (uintptr_t)question->space, (uint32_t)question->pid };
	if (question->is_thread_local) {
		search->memory = (struct memory_key){ MEMORY_THREAD, (uintptr_t)question->space,
						      (uint32_t)question->tid };
		search->area = (struct data_area){
			"[tls]", search->plan->code.count ? search->plan->code.items[0]->object : NULL,
			.pid = question->pid, .tid = question->tid, .kind = AREA_THREAD_LOCAL
		};
		return NULL;
	}
	search->mapping = mapping;
	search->valid = placement.valid;
	lies_within(search, 3ULL << 30, 1ULL << 32);
	lies_within(search, 0, 1ULL << 63);
	if (!mapping && is_kernel_address(engine_metadata(search->areas->engine)->arch, question->address)) {
		search->memory = (struct memory_key){ MEMORY_KERNEL };
		search->area = (struct data_area){ "[kernel]", .pid = -1, .tid = -1, .kind = AREA_KERNEL };
		return NULL;
	}
	if (!mapping || !(mapping->record.flags & MAP_SHARED))
		return name_private(search);
	search->area = (struct data_area){ mapping->record.path,
					   .origin = mapping->range.start - mapping->record.offset,
					   .pid = -1,
					   .tid = -1,
					   .kind = AREA_FILE,
					   .is_shared = true,
					   .is_nameless = mapping->kind == MAPPING_SHARED_ANONYMOUS };
	return identify_file(search, &search->memory);
}

/* A stack or a heap is one object however its mapping grows. */
static struct error *number_object(struct search *search)
{
	struct data_area *area = &search->area;
	struct {
		struct memory_key memory;
		uint64_t kind, detail;
	} key = { search->memory, area->kind,
		  area->kind == AREA_ANONYMOUS ? area->origin : (uint32_t)area->tid };

	if (area->kind == AREA_GLOBAL)
		key.memory = (struct memory_key){ .owner = area->image->id };
	else if (area->kind == AREA_FILE)
		TRY(identify_file(search, &key.memory));
	if (area->kind == AREA_FILE && !area->is_shared && !is_file(search->mapping))
		key.memory = (struct memory_key){ MEMORY_PATH, (uintptr_t)area->name };
	area->object = interner_add(&search->areas->objects, &key, sizeof(key));
	area->memory = interner_add(&search->areas->memories, &search->memory, sizeof(search->memory));
	TRY_ALLOC(area->object != NO_ID && area->memory != NO_ID);
	return NULL;
}

struct error *data_areas_number(struct data_areas *areas, const struct data_area *area, uint32_t *id)
{
	const struct data_area **known = map_put(&areas->all, area);

	TRY_ALLOC(known);
	*id = known - areas->all.values.items;
	*known = interner_get(&areas->all.keys, *id).bytes;
	return NULL;
}

struct error *data_areas_find(struct data_areas *areas, const struct area_question *question,
			      struct area_answer *answer)
{
	struct space_plan *plan;

	TRY(find_plan(areas, question->space, &plan));

	size_t below = vector_count_up_to(&plan->edges, question->address);
	const int64_t key[] = { (intptr_t)plan, question->pid, question->tid, question->needs,
				question->is_thread_local ? -1 : (int64_t)below };
	struct area_answer *known = map_put(&areas->answers, &key);

	TRY_ALLOC(known);
	if (!area_answer_holds(known, question->address, question->time)) {
		struct search search = { areas,
					 question,
					 plan,
					 .valid = FOREVER,
					 .first = below ? plan->edges.items[below - 1] : 0,
					 .last = below < plan->edges.count ? plan->edges.items[below] - 1
									   : UINT64_MAX };

		TRY(describe(&search));
		TRY(number_object(&search));

		uint32_t id;

		TRY(data_areas_number(areas, &search.area, &id));
		*known = (struct area_answer){ search.first, saturating_add(search.last - search.first, 1),
					       search.valid, id, search.area.kind == AREA_UNKNOWN };
	}
	*answer = *known;
	return NULL;
}

void data_areas_free(struct data_areas *areas)
{
	vector_for_each(plan, &areas->plans.values) {
		if (!*plan)
			continue;
		vector_free(&(*plan)->edges);
		vector_free(&(*plan)->code);
		vector_free(&(*plan)->stacks);
		free(*plan);
	}
	map_free(&areas->plans);
	map_free(&areas->all);
	map_free(&areas->layouts);
	map_free(&areas->generations);
	map_free(&areas->answers);
	interner_free(&areas->memories);
	interner_free(&areas->objects);
	interner_free(&areas->names);
}
