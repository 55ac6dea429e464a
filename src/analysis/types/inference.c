#include "analysis/types/inference.h"

#include "analysis/types/callers.h"
#include "analysis/types/calls.h"
#include "analysis/types/evaluation.h"
#include "base/sort.h"

enum {
	PATIENT_ROUNDS = 12, /* a root that still changes after these is given up */
	MAX_ROUNDS = 32
};

static struct access_site site_of(const struct inference *inference, uint32_t step)
{
	return (struct access_site){ inference->reader, &inference->claims, inference->function,
				     inference->flow.steps.items[step].address };
}

static void find_step(const struct inference *inference, uint32_t phi, uint64_t *step, uint64_t *bias)
{
	const struct flow_graph *flow = &inference->flow;
	const struct flow_block *block = &flow->blocks.items[value_graph_block(&inference->values, phi)];

	*step = *bias = 0;
	for (uint32_t i = 0; i < block->source_count; i++) {
		uint32_t source = flow->sources.items[block->first_source + i];
		struct linear form = value_graph_form(&inference->values,
						      value_graph_input(&inference->values, phi, source));

		if (form.count == 1 && form.terms[0].root == phi && form.terms[0].scale == 1)
			*step = common_divisor(*step, magnitude(form.constant));
		else if (form.count && !*bias && flow->blocks.items[source].rank < block->rank)
			*bias = form.constant;
	}
	*bias = *step ? *bias : 0;
}

static bool solve_phi(const struct inference *inference, uint32_t phi, struct meaning *meaning)
{
	const struct flow_graph *flow = &inference->flow;
	const struct flow_block *block = &flow->blocks.items[value_graph_block(&inference->values, phi)];
	uint64_t step, bias;
	bool is_set = false;

	find_step(inference, phi, &step, &bias);
	for (uint32_t i = 0; i < block->source_count; i++) {
		uint32_t source = flow->sources.items[block->first_source + i];
		bool is_later = flow->blocks.items[source].rank >= block->rank;
		struct meaning input;

		if (!evaluate_value(inference, value_graph_input(&inference->values, phi, source),
				    (struct vantage){ source, bias && !is_later }, is_set ? &input : meaning))
			continue;
		if (is_set)
			meaning_meet(meaning, &input, is_later);
		is_set = true;
	}
	meaning->step = step;
	meaning->bias = bias;
	return is_set || !block->source_count;
}

static bool solve_load(const struct inference *inference, const struct value_node *node, struct vantage from,
		       struct meaning *meaning)
{
	struct access_site site = site_of(inference, node->step);
	struct meaning address, stored = MEANING_UNKNOWN;

	if (!evaluate_value(inference, node->operands[0], from, &address) ||
	    (node->operands[1] != NO_ID && !evaluate_value(inference, node->operands[1], from, &stored)))
		return false;
	*meaning = verdict_on_load(&site, &address);
	meaning->number = stored.number;
	meaning->doubt = max_u64(meaning->doubt, stored.doubt);
	for (unsigned i = 0; i < stored.count; i++)
		meaning_add(meaning, stored.views[i]);
	return true;
}

static bool solve_root(const struct inference *inference, uint32_t value, struct meaning *meaning)
{
	const struct value_node *node = value_graph_node(&inference->values, value);
	struct vantage from = { value_graph_block(&inference->values, value) };
	struct meaning other;

	*meaning = MEANING_UNKNOWN;
	if (value == inference->flow.convention->arguments[0]) /* a phi of the entry block */
		callers_agree_on_argument(inference, meaning);
	if (!node)
		return solve_phi(inference, value, meaning);
	switch (node->kind) {
	case VALUE_ANCHOR:
		meaning_add(meaning, (struct view){ .base = node->constant });
		return true;
	case VALUE_MULTIPLE:
		meaning->number.stride = magnitude(node->constant);
		return true;
	case VALUE_RESULT:
		*meaning = call_result(inference->reader, inference->function,
				       &inference->flow.steps.items[node->step]);
		return true;
	case VALUE_LOAD:
		return solve_load(inference, node, from, meaning);
	case VALUE_SELECT:
		if (!evaluate_value(inference, node->operands[0], from, meaning))
			return evaluate_value(inference, node->operands[1], from, meaning);
		if (evaluate_value(inference, node->operands[1], from, &other))
			meaning_meet(meaning, &other, false);
		return true;
	default:
		return true;
	}
}

static struct error *need(struct inference *inference, uint32_t value)
{
	struct linear form = value_graph_form(&inference->values, value);

	for (const struct linear_term *term = form.terms; term < form.terms + form.count; term++) {
		if (inference->root_numbers.items[term->root])
			continue;
		TRY_ALLOC(vector_push(&inference->roots, (struct root){ term->root }));
		inference->root_numbers.items[term->root] = inference->roots.count;
	}
	return NULL;
}

static struct error *need_inputs(struct inference *inference, uint32_t value)
{
	const struct value_node *node = value_graph_node(&inference->values, value);
	const struct flow_block *block =
		&inference->flow.blocks.items[value_graph_block(&inference->values, value)];

	for (uint32_t i = 0; !node && i < block->source_count; i++)
		TRY(need(inference,
			 value_graph_input(&inference->values, value,
					   inference->flow.sources.items[block->first_source + i])));
	for (uint32_t i = 0; node && (node->kind == VALUE_LOAD || node->kind == VALUE_SELECT) && i < 2; i++)
		TRY(need(inference, node->operands[i]));
	return NULL;
}

static bool update(struct inference *inference, struct root *root, unsigned round)
{
	const struct value_node *node = value_graph_node(&inference->values, root->value);
	struct meaning meaning;

	if (root->is_final || !solve_root(inference, root->value, &meaning) ||
	    (root->is_set && meanings_equal(&root->meaning, &meaning)))
		return false;
	root->is_set = true;
	root->is_final = round >= PATIENT_ROUNDS || root->value < inference->values.width ||
			 (node && node->kind != VALUE_LOAD && node->kind != VALUE_SELECT);
	root->meaning = round >= PATIENT_ROUNDS ? MEANING_UNKNOWN : meaning;
	return true;
}

/* Solves the roots that the value depends on and no earlier question did, in the order of the code. */
static struct error *solve(struct inference *inference, uint32_t value)
{
	CLEANUP(vector_cleanup) u64_vector order = { 0 };
	size_t first = inference->roots.count;
	bool changed = true;

	TRY(need(inference, value));
	for (size_t i = first; i < inference->roots.count; i++) {
		uint32_t root = inference->roots.items[i].value;
		const struct value_node *node = value_graph_node(&inference->values, root);
		uint64_t rank =
			inference->flow.blocks.items[value_graph_block(&inference->values, root)].rank;

		TRY(need_inputs(inference, root));
		TRY_ALLOC(vector_push(&order, (node && node->kind < VALUE_SUM ? 0 : rank << 32) | root));
	}
	TRY_ALLOC(vector_sort_by_key(&order));
	for (unsigned round = 0; changed && round < MAX_ROUNDS; round++) {
		changed = false;
		vector_for_each(key, &order)
			changed |= update(
				inference,
				&inference->roots.items[inference->root_numbers.items[(uint32_t)*key] - 1],
				round);
	}
	for (struct root *root = inference->roots.items + first; first < inference->roots.count;
	     first++, root++)
		if (changed || !root->is_set)
			*root = (struct root){ root->value, true, true, MEANING_UNKNOWN };
	return NULL;
}

struct error *inference_start(struct inference *inference, struct type_reader *reader, struct binary *binary,
			      const struct routine *function)
{
	CLEANUP(locals_free) struct locals locals = { 0 };
	struct location frame_base = image_frame_base_at(reader->image, function, function->entry);

	inference->reader = reader;
	inference->binary = binary;
	inference->function = function;
	TRY(image_locals(reader->image, function, &locals));
	TRY(flow_graph_build(&inference->flow, reader->image, &locals, function->entry.value));
	if (!inference->flow.steps.count)
		return NULL;
	inference->lacks_variables = !locals.items.count && !function->is_described;
	TRY(claims_read(&inference->claims, reader, &inference->flow, &locals, &frame_base));
	inference->values = (struct value_graph){ &inference->flow, &inference->claims, reader, function };
	TRY(value_graph_build(&inference->values));
	TRY_ALLOC(vector_resize(&inference->root_numbers, inference->values.first_facts.count));
	return NULL;
}

struct error *inference_operand(struct inference *inference, uint64_t address, struct meaning *meaning)
{
	uint32_t number = flow_graph_step_at(&inference->flow, address);
	uint32_t value = number == NO_ID ? NO_ID : inference->values.addresses.items[number];

	*meaning = MEANING_UNKNOWN;
	if (value == NO_ID)
		return NULL;
	TRY(solve(inference, value));
	evaluate_value(inference, value, (struct vantage){ inference->flow.steps.items[number].block },
		       meaning);
	return NULL;
}

struct error *inference_ask(struct inference *inference, uint64_t address, struct access_type *type)
{
	uint32_t number = flow_graph_step_at(&inference->flow, address);
	const struct lifted *lifted = number == NO_ID ? NULL : &inference->flow.steps.items[number].lifted;
	struct meaning meaning;

	*type = (struct access_type){ lifted && lifted->is_stack_step ? TYPE_TEMPORARY : TYPE_UNSUPPORTED };
	if (!lifted || lifted->is_stack_step || !lifted->access_size)
		return NULL;

	struct access_site site = site_of(inference, number);

	TRY(inference_operand(inference, address, &meaning));
	*type = verdict_on_access(&site, &meaning, lifted->access_size);
	if (inference->lacks_variables && !type->outer_name)
		type->doubt = TYPE_NO_DEBUG_INFO;
	TRY_ALLOC(!inference->reader->failed);
	return NULL;
}

void inference_free(struct inference *inference)
{
	flow_graph_free(&inference->flow);
	claims_free(&inference->claims);
	value_graph_free(&inference->values);
	vector_free(&inference->root_numbers);
	vector_free(&inference->roots);
	*inference = (struct inference){ 0 };
}
