#include "record/resident/stacks.h"

#include "base/search.h"
#include "format/encode.h"

#define WORD sizeof(uint64_t)

enum {
	BARE_CHAIN_COUNT = 2, /* the context and the instruction */
	MAX_CANDIDATES = 1024 /* on either side of a fault */
};

static struct error *fill(struct fault_stack *stack, struct stack_head head, const void *chain,
			  struct words managed)
{
	stack->size = sizeof(head) + WORD * (head.chain_count + managed.count);
	TRY_ALLOC(stack->head = malloc(stack->size));
	*stack->head = head;

	void *at = mempcpy(stack->head + 1, chain, WORD * head.chain_count);

	if (managed.count)
		memcpy(at, managed.bytes, WORD * managed.count);
	return NULL;
}

struct error *fault_stacks_add(struct fault_stacks *stacks, const struct sample *sample)
{
	bool is_partial = sample->data_page_size == PARTIAL_STACK_MARK;
	uint32_t end =
		is_partial && sample->stack_end != UNWIND_COMPLETE ? UNWIND_NOT_SAMPLED : sample->stack_end;
	struct stack_head head = { sample->ip, sample->pid,  sample->tid,
				   end,	       sample->mode, sample->callchain.count };
	struct fault_stack stack = { .time = sample->time,
				     step_stack_pointer_of(sample),
				     sample->cpu,
				     is_partial,
				     sample->data_page_size > PARTIAL_STACK_MARK,
				     .used = sample->time };

	/* A fault on the stack itself leaves nothing to copy. */
	if (end == UNWIND_STACK_UNREADABLE)
		return NULL;
	TRY_ALLOC(vector_reserve(&stacks->sampled, stacks->sampled.count + 1));
	TRY(fill(&stack, head, sample->callchain.bytes, sample->managed));
	stacks->sampled.items[stacks->sampled.count++] = stack;
	return NULL;
}

static int compare_place(const struct fault_stack *stack, int32_t tid, uint64_t ip)
{
	return COMPARE(stack->head->tid, tid) ?: COMPARE(stack->head->ip, ip);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct fault_stack *a = left, *b = right;

	return compare_place(a, b->head->tid, b->head->ip) ?: COMPARE(a->time, b->time);
}

void fault_stacks_sort(struct fault_stacks *stacks)
{
	vector_sort(&stacks->sampled, compare_stacks);
}

/*
 * An instruction's small pages are many, so the nearest stack is a fair sample of them. Its huge pages can be
 * a few among those, so their stack must have the callers that are known, or else be as deep.
 */
static bool suits(const struct fault_stack *stack, const struct step *fault,
		  const struct fault_stack *partial)
{
	if (stack->is_partial || fault->kind != STEP_HUGE_STORE)
		return !stack->is_partial;

	bool is_as_deep = stack->stack_pointer == fault->stack_pointer;
	bool has_managed_frames = stack->size > sizeof(*stack->head) + WORD * stack->head->chain_count;

	/* The top of a stack is not enough to unwind a runtime's frames. */
	if (!partial || partial->head->chain_count <= BARE_CHAIN_COUNT || (has_managed_frames && is_as_deep))
		return is_as_deep;
	return stack->head->chain_count >= partial->head->chain_count &&
	       !memcmp(stack->head + 1, partial->head + 1, WORD * partial->head->chain_count);
}

static struct fault_stack *search(struct fault_stacks *stacks, const struct step *fault,
				  const struct fault_stack *partial, uint64_t since, size_t index,
				  ptrdiff_t direction)
{
	for (size_t tries = 0; index < stacks->sampled.count && tries < MAX_CANDIDATES;
	     index += direction, tries++) {
		struct fault_stack *stack = &stacks->sampled.items[index];

		if (compare_place(stack, fault->tid, fault->ip) || stack->time < since)
			break;
		if (suits(stack, fault, partial))
			return stack;
	}
	return NULL;
}

static struct error *find_bare(struct fault_stacks *stacks, const struct step *fault,
			       struct fault_stack **found)
{
	uint64_t chain[BARE_CHAIN_COUNT] = { fault->mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER
										  : PERF_CONTEXT_KERNEL,
					     fault->ip };
	struct stack_head head = { fault->ip,	       fault->pid,  fault->tid,
				   UNWIND_NOT_SAMPLED, fault->mode, ARRAY_SIZE(chain) };

	TRY_ALLOC(*found = map_put(&stacks->bare, &head));
	(*found)->time = fault->time;
	(*found)->cpu = fault->cpu;
	(*found)->is_partial = true;
	return (*found)->head ? NULL : fill(*found, head, chain, (struct words){ 0 });
}

struct error *fault_stacks_find(struct fault_stacks *stacks, const struct step *fault, uint64_t since,
				struct fault_stack **found)
{
	struct fault_stack *all = stacks->sampled.items;
	size_t next = search_boundary(
		i, 0, stacks->sampled.count,
		(compare_place(&all[i], fault->tid, fault->ip) ?: COMPARE(all[i].time, fault->time)) < 0);
	struct fault_stack *partial = next < stacks->sampled.count && all[next].is_partial &&
						      all[next].time == fault->time &&
						      !compare_place(&all[next], fault->tid, fault->ip)
					      ? &all[next]
					      : NULL;
	struct fault_stack *before = search(stacks, fault, partial, since, next - 1, -1),
			   *after = search(stacks, fault, partial, since, next, 1);

	*found = !after || (before && fault->time - before->time <= after->time - fault->time) ? before
											       : after;
	*found = *found ?: partial;
	if (!*found)
		return find_bare(stacks, fault, found);
	(*found)->used = max_u64((*found)->used, fault->time);
	(*found)->has_huge_pages |= fault->kind == STEP_HUGE_STORE;
	return NULL;
}

static void free_bare(struct fault_stacks *stacks)
{
	vector_for_each(stack, &stacks->bare.values)
		free(stack->head);
	map_free(&stacks->bare);
}

/* The latest stack with huge pages stays as well. */
void fault_stacks_carry(struct fault_stacks *stacks, uint64_t oldest)
{
	struct fault_stack *all = stacks->sampled.items;
	size_t count = stacks->sampled.count, first = count;
	struct stack_head later = { 0 };
	bool keeps_huge = false;

	for (size_t i = count; i-- > 0;) {
		bool is_latest = !all[i].is_partial && compare_place(&all[i], later.tid, later.ip);

		later = is_latest ? *all[i].head : later;
		keeps_huge &= !is_latest;
		if (all[i].is_partial || all[i].used < oldest ||
		    (!is_latest && (keeps_huge || !all[i].has_huge_pages))) {
			free(all[i].head);
			continue;
		}
		keeps_huge |= all[i].has_huge_pages;
		all[i].is_carried = true;
		all[i].bytes = 0;
		all[--first] = all[i];
	}
	vector_drop_first(&stacks->sampled, first);
	free_bare(stacks);
}

void fault_stacks_free(struct fault_stacks *stacks)
{
	vector_for_each(stack, &stacks->sampled)
		free(stack->head);
	vector_free(&stacks->sampled);
	free_bare(stacks);
}

void fault_stack_encode(struct buffer *out, uint64_t id, const struct fault_stack *stack)
{
	const struct stack_head *head = stack->head;
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, head->mode);

	encode_u64(out, id);
	encode_u64(out, head->ip);
	encode_u32(out, head->pid);
	encode_u32(out, head->tid);
	encode_u64(out, stack->is_carried ? stack->used : stack->time);
	encode_u32(out, stack->cpu);
	encode_u32(out, head->end);
	encode_u64(out, stack->bytes);
	encode_u64(out, head->chain_count);
	buffer_append(out, head + 1, stack->size - sizeof(*head));
	encode_end(out, start);
}
