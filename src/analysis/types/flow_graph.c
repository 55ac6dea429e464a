#include "analysis/types/flow_graph.h"

#include "base/sort.h"
#include "image/code.h"

enum {
	MAX_CODE_SIZE = 512 << 10,
	MAX_DOMINATOR_ROUNDS = 64
};

/* An edge has its source in the upper half. */
static bool add_edge(u64_vector *edges, uint32_t from, uint32_t to)
{
	return vector_push(edges, (uint64_t)from << 32 | to);
}

static struct error *decode_part(struct flow_graph *graph, struct image *image, struct code_range part)
{
	CLEANUP(free_pointer) uint8_t *code = malloc(part.end - part.start + 1);

	TRY_ALLOC(code && vector_reserve(&graph->steps, graph->steps.count + (part.end - part.start) / 4));

	size_t size = image_read_code(image, ELF_ADDRESS(part.start), code, part.end - part.start);

	for (size_t at = 0; at < size; at += vector_last(&graph->steps)->lifted.size) {
		TRY_ALLOC(vector_reserve(&graph->steps, graph->steps.count + 1));

		struct flow_step *step = &graph->steps.items[graph->steps.count];

		if (!(graph->arch == ARCH_X86_64 ? lift_x86 : lift_aarch64)(code + at, size - at,
									    part.start + at, &step->lifted))
			break;
		step->address = part.start + at;
		step->block = 0;
		graph->steps.count++;
	}
	return NULL;
}

uint32_t flow_graph_step_at(const struct flow_graph *graph, uint64_t address)
{
	size_t count = vector_count_up_to(&graph->steps, address);

	return count && graph->steps.items[count - 1].address == address ? count - 1 : NO_ID;
}

static bool runs_on(const struct flow_graph *graph, const struct flow_step *step)
{
	return step->lifted.flow <= FLOW_BRANCH && step < vector_last(&graph->steps) &&
	       step[1].address == step->address + step->lifted.size;
}

static uint32_t target_of(const struct flow_graph *graph, const struct flow_step *step)
{
	return step->lifted.flow == FLOW_BRANCH || step->lifted.flow == FLOW_JUMP
		       ? flow_graph_step_at(graph, step->lifted.target)
		       : NO_ID;
}

/* Padding after a jump is a block of its own. */
static struct error *cut_blocks(struct flow_graph *graph, uint32_t entry)
{
	struct flow_step *steps = graph->steps.items;
	bool starts = true, is_idle = true;

	steps[entry].block = 1;
	vector_for_each(step, &graph->steps)
		if (target_of(graph, step) != NO_ID)
			steps[target_of(graph, step)].block = 1;
	TRY_ALLOC(vector_resize(&graph->blocks, HUB_BLOCK + 1));
	for (uint32_t i = 0; i < graph->steps.count; i++) {
		bool pads = steps[i].lifted.flow == FLOW_PADDING;

		if (starts || steps[i].block || (is_idle && !pads))
			TRY_ALLOC(vector_push(&graph->blocks, (struct flow_block){ i }));
		steps[i].block = graph->blocks.count - 1;
		vector_last(&graph->blocks)->end = i + 1;
		is_idle = (is_idle && pads) || !runs_on(graph, &steps[i]);
		starts = !runs_on(graph, &steps[i]) || steps[i].lifted.flow == FLOW_BRANCH;
	}
	return NULL;
}

/* An indirect jump that follows an epilogue is a call. */
static bool leaves_frame(const struct flow_graph *graph, const struct flow_block *block)
{
	for (uint32_t i = block->first; i < block->end; i++) {
		const struct lifted *lifted = &graph->steps.items[i].lifted;

		for (const struct lifted_operation *at = lifted->operations;
		     at < lifted->operations + lifted->count; at++)
			if (at->kind == LIFT_SET && at->subject == graph->convention->stack_pointer &&
			    at->sum.constant > 0)
				return true;
	}
	return false;
}

static struct error *find_edges(struct flow_graph *graph, uint32_t entry, u64_vector *edges)
{
	CLEANUP(free_pointer) bool *is_entered = calloc(graph->blocks.count + 1, sizeof(bool));
	const struct flow_step *steps = graph->steps.items;

	TRY_ALLOC(is_entered && add_edge(edges, ENTRY_BLOCK, steps[entry].block));
	is_entered[steps[entry].block] = true;
	vector_for_each(step, &graph->steps)
		if (target_of(graph, step) != NO_ID)
			is_entered[steps[target_of(graph, step)].block] = true;
	for (uint32_t i = HUB_BLOCK + 1; i < graph->blocks.count; i++) {
		const struct flow_block *block = &graph->blocks.items[i];
		const struct flow_step *last = &steps[block->end - 1];

		if (!is_entered[i] && steps[block->first].lifted.flow == FLOW_PADDING)
			continue;
		is_entered[i + 1] |= runs_on(graph, last);
		TRY_ALLOC(is_entered[i] || add_edge(edges, HUB_BLOCK, i));
		TRY_ALLOC(!runs_on(graph, last) || add_edge(edges, i, i + 1));
		TRY_ALLOC(target_of(graph, last) == NO_ID ||
			  add_edge(edges, i, steps[target_of(graph, last)].block));
		TRY_ALLOC(last->lifted.flow != FLOW_ANYWHERE || leaves_frame(graph, block) ||
			  add_edge(edges, i, HUB_BLOCK));
	}
	TRY_ALLOC(vector_sort_by_key(edges));
	return NULL;
}

static size_t first_edge(const u64_vector *edges, uint32_t from)
{
	return search_boundary(i, 0, edges->count, edges->items[i] >> 32 < from);
}

/* Appends the blocks in postorder. Each gets the span of the walk in which it was open. */
static struct error *walk(struct flow_graph *graph, const u64_vector *edges, u32_vector *postorder)
{
	CLEANUP(vector_cleanup) u64_vector open = { 0 }; /* a block and its next edge */
	uint32_t clock = 1;

	vector_for_each(block, &graph->blocks)
		block->enter = block->leave = 0;
	graph->blocks.items[ENTRY_BLOCK].enter = clock++;
	TRY_ALLOC(add_edge(&open, ENTRY_BLOCK, 0));
	while (open.count) {
		uint32_t from = *vector_last(&open) >> 32, next = (uint32_t)(*vector_last(&open))++;

		if (next >= edges->count || edges->items[next] >> 32 != from) {
			graph->blocks.items[from].leave = clock;
			open.count--;
			TRY_ALLOC(!postorder || vector_push(postorder, from));
			continue;
		}

		uint32_t to = (uint32_t)edges->items[next];

		if (graph->blocks.items[to].enter)
			continue;
		graph->blocks.items[to].enter = clock++;
		TRY_ALLOC(add_edge(&open, to, first_edge(edges, to)));
	}
	return NULL;
}

static struct error *rank_blocks(struct flow_graph *graph, const u64_vector *edges)
{
	CLEANUP(vector_cleanup) u32_vector postorder = { 0 };
	struct flow_block *blocks = graph->blocks.items;
	uint32_t total = 0;

	TRY(walk(graph, edges, &postorder));
	TRY_ALLOC(vector_resize(&graph->order, postorder.count) &&
		  vector_resize(&graph->sources, edges->count));
	vector_for_each(block, &graph->blocks)
		block->rank = block->dominator = NO_ID;
	for (uint32_t rank = 0; rank < postorder.count; rank++) {
		graph->order.items[rank] = postorder.items[postorder.count - 1 - rank];
		blocks[graph->order.items[rank]].rank = rank;
	}
	vector_for_each(edge, edges)
		blocks[(uint32_t)*edge].source_count++;
	vector_for_each(block, &graph->blocks) {
		block->first_source = total;
		total += block->source_count;
		block->source_count = 0;
	}
	/* By rank, so that a block's first source comes before it. */
	vector_for_each(from, &graph->order) {
		for (size_t i = first_edge(edges, *from); i < edges->count && edges->items[i] >> 32 == *from;
		     i++) {
			struct flow_block *to = &blocks[(uint32_t)edges->items[i]];

			graph->sources.items[to->first_source + to->source_count++] = *from;
		}
	}
	return NULL;
}

static uint32_t common_dominator(const struct flow_block *blocks, uint32_t one, uint32_t other)
{
	while (one != other) {
		if (blocks[one].rank > blocks[other].rank)
			one = blocks[one].dominator;
		else
			other = blocks[other].dominator;
	}
	return one;
}

/* The iteration of Cooper, Harvey and Kennedy. */
static struct error *find_dominators(struct flow_graph *graph)
{
	CLEANUP(vector_cleanup) u64_vector tree = { 0 };
	struct flow_block *blocks = graph->blocks.items;
	bool changed = true;

	blocks[ENTRY_BLOCK].dominator = ENTRY_BLOCK;
	for (unsigned round = 0; changed && round < MAX_DOMINATOR_ROUNDS; round++) {
		changed = false;
		for (size_t rank = 1; rank < graph->order.count; rank++) {
			struct flow_block *block = &blocks[graph->order.items[rank]];
			const uint32_t *sources = &graph->sources.items[block->first_source];
			uint32_t dominator = sources[0];

			for (uint32_t i = 1; i < block->source_count; i++)
				if (blocks[sources[i]].dominator != NO_ID)
					dominator = common_dominator(blocks, dominator, sources[i]);
			changed |= dominator != block->dominator;
			block->dominator = dominator;
		}
	}
	for (size_t rank = 1; !changed && rank < graph->order.count; rank++)
		TRY_ALLOC(add_edge(&tree, blocks[graph->order.items[rank]].dominator,
				   graph->order.items[rank]));
	TRY_ALLOC(vector_sort_by_key(&tree));
	return walk(graph, &tree, NULL);
}

struct error *flow_graph_build(struct flow_graph *graph, struct image *image, const struct locals *locals,
			       uint64_t entry)
{
	CLEANUP(vector_cleanup) u64_vector edges = { 0 };
	uint64_t size = 0, end = 0;

	graph->arch = image_arch(image);
	graph->convention = frame_convention(graph->arch);
	vector_for_each(part, &locals->parts)
		size = saturating_add(size, part->end - part->start);
	if (size > MAX_CODE_SIZE || !graph->convention)
		return NULL;
	vector_for_each(part, &locals->parts) {
		if (part->start >= end)
			TRY(decode_part(graph, image, *part));
		end = max_u64(end, part->end);
	}

	uint32_t first = flow_graph_step_at(graph, entry);

	if (first == NO_ID) {
		graph->steps.count = 0;
		return NULL;
	}
	TRY(cut_blocks(graph, first));
	TRY(find_edges(graph, first, &edges));
	TRY(rank_blocks(graph, &edges));
	TRY(find_dominators(graph));
	return flow_graph_find_frame(graph);
}

void flow_graph_free(struct flow_graph *graph)
{
	vector_free(&graph->steps);
	vector_free(&graph->blocks);
	vector_free(&graph->sources);
	vector_free(&graph->order);
}
