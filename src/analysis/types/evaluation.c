#include "analysis/types/evaluation.h"

enum {
	LOWEST_FIXED_ADDRESS = 0x200000 /* of a program that is not position-independent */
};

static const struct root *root_of(const struct inference *inference, uint32_t value)
{
	return &inference->roots.items[inference->root_numbers.items[value] - 1];
}

static struct progression number_of(const struct inference *inference, const struct linear *form)
{
	struct progression sum = { form->constant };

	for (const struct linear_term *term = form->terms; term < form->terms + form->count; term++) {
		struct progression part = root_of(inference, term->root)->meaning.number;

		sum.offset += part.offset * term->scale;
		sum.stride = common_divisor(sum.stride, part.stride * magnitude(term->scale));
	}
	return sum;
}

/* Adds a view of some value, from which the address is `distance` away. */
static void add_moved(const struct inference *inference, struct view view, const struct linear *distance,
		      struct meaning *meaning)
{
	view.at.offset += number_of(inference, distance).offset;
	for (const struct linear_term *term = distance->terms; term < distance->terms + distance->count;
	     term++)
		view_add_stride(&view, root_of(inference, term->root)->meaning.number.stride *
					       magnitude(term->scale));
	meaning_add(meaning, view);
}

static bool has_roots_of(const struct linear *form, const struct linear *part)
{
	uint32_t found = 0;

	for (uint32_t i = 0; i < part->count; i++)
		for (uint32_t j = 0; j < form->count; j++)
			found += part->terms[i].root == form->terms[j].root;
	return found == part->count;
}

static struct view view_of_claim(const struct claim *claim, const struct linear *claimed, uint64_t step)
{
	struct view view = view_of_pointee(claim->pointee, claim->is_inlined ? NULL : claim->name,
					   claim->is_variable ? ORIGIN_VARIABLE : ORIGIN_POINTER);
	struct view walking = view;

	/* An inlined function's pointer, or one with a constant in it, is often to a member of something
	 * larger. */
	if (view.extent == EXTENT_UNKNOWN && (claim->is_variable || claim->is_inlined || claimed->constant))
		view.extent = EXTENT_SINGLE;
	view_add_stride(&walking, step);
	view.extent = walking.extent == EXTENT_ELEMENT ? EXTENT_ELEMENT : view.extent;
	return view;
}

/*
 * When LLVM moves the pointer of a loop to a member, it often leaves the variable's location as it was. So in
 * a loop and on the way into it, no claim is believed that puts an object at an odd distance from where the
 * pointer came from.
 */
static bool is_stale(const struct claim *claim, const struct linear *claimed, const struct meaning *root,
		     bool enters_loop)
{
	uint64_t size = claim->pointee.type->size;

	return (root->bias || enters_loop) && size && magnitude(root->bias + claimed->constant) % size;
}

static void add_facts(const struct inference *inference, const struct linear *form, uint32_t root,
		      struct vantage from, struct meaning *meaning)
{
	const struct value_graph *values = &inference->values;

	for (uint32_t next = values->first_facts.items[root] - 1; next != NO_ID;
	     next = values->facts.items[next].next) {
		const struct value_fact *fact = &values->facts.items[next];

		if (!flow_graph_dominates(&inference->flow, fact->block, from.block))
			continue;

		const struct claim *claim = &inference->claims.items.items[fact->claim];
		struct linear claimed = value_graph_form(values, fact->value), distance = *form;

		if (!has_roots_of(form, &claimed) || !linear_add(&distance, &claimed, -1))
			continue;
		meaning->doubt = max_u64(meaning->doubt, claim->pointee.doubt);
		if (claim->pointee.type &&
		    !is_stale(claim, &claimed, &root_of(inference, root)->meaning, from.enters_loop))
			add_moved(inference,
				  view_of_claim(claim, &claimed, root_of(inference, root)->meaning.step),
				  &distance, meaning);
	}
}

bool evaluate_value(const struct inference *inference, uint32_t value, struct vantage from,
		    struct meaning *meaning)
{
	struct linear form = value_graph_form(&inference->values, value);

	for (uint32_t i = 0; i < form.count; i++)
		if (!root_of(inference, form.terms[i].root)->is_set)
			return false;
	meaning->number = number_of(inference, &form);
	meaning->step = meaning->bias = meaning->count = 0;
	meaning->doubt = TYPE_NO_VARIABLE;
	for (uint32_t i = 0; i < form.count; i++) {
		const struct meaning *own = &root_of(inference, form.terms[i].root)->meaning;
		struct linear rest = form;

		if (form.terms[i].scale != 1)
			continue;
		rest.terms[i] = rest.terms[--rest.count];
		meaning->doubt = max_u64(meaning->doubt, own->doubt);
		for (unsigned j = 0; j < own->count; j++)
			add_moved(inference, own->views[j], &rest, meaning);
		add_facts(inference, &form, form.terms[i].root, from, meaning);
	}
	if (!meaning->count && meaning->number.stride != 1 &&
	    (int64_t)meaning->number.offset >= LOWEST_FIXED_ADDRESS)
		meaning_add(meaning, (struct view){ .at = meaning->number, .base = VIEW_IMAGE });
	return true;
}
