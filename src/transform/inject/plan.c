/*
 * perf takes an image's unwind tables to lie after its code, so it finds them only where no earlier function
 * lies directly after that code in memory.
 */
#include "transform/inject/plan.h"

#include "base/search.h"
#include "base/sort.h"
#include "engine/collector.h"
#include "timeline/fork_index.h"

#define LAST_MOMENT (UINT64_MAX - 1)

/* What a function keeps when it moves. Has no padding. */
struct image_key {
	const struct object *object;
	const char *name;
	uint64_t code_offset, size;
};

struct planner {
	struct inject_plan *plan;
	bool sampled_only;
	MAP(bool) sampled; /* by the function's address in memory */
	MAP(uint32_t) image_numbers; /* counted from 1, by struct image_key */
};

static struct error *find_sampled(struct planner *planner, struct engine *engine)
{
	CLEANUP(profile_free) struct profile profile = { 0 };

	TRY(engine_collect(engine, &(struct collect_options){ .stacks = true, .without_names = true },
			   &profile));
	vector_for_each(frame, &engine_dictionary(engine)->frames) {
		const struct jit_function *function =
			(*frame)->key.jit ? jit_function_original((*frame)->key.jit) : NULL;

		if (function)
			TRY_ALLOC(map_put(&planner->sampled, &function));
	}
	return NULL;
}

/* A map's entry gives way to a dump's, and to a binary that lies there. */
static bool is_in_force(const struct space *space, const struct jit_function *function)
{
	const struct range *range = &function->range;
	const uint64_t ends[] = { range->start, range->end - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		const struct jit_function *found =
			space_place(space, RUNTIME_ADDRESS(ends[i]),
				    range->born ? max_u64(range->born, function->listed) : LAST_MOMENT)
				.jit;

		if (found && found->object == function->object)
			return true;
	}
	return false;
}

static struct error *add_place(struct planner *planner, const struct space *space,
			       const struct jit_function *function)
{
	const struct range *range = &function->range;
	struct inject_plan *plan = planner->plan;

	if (!function->name || range->end <= range->start)
		return NULL;
	if (planner->sampled_only ? !map_get(&planner->sampled, &function) : !is_in_force(space, function))
		return NULL;

	struct image_key key = { function->object, function->name, function->code.offset,
				 range->end - range->start };
	uint32_t *number = map_put(&planner->image_numbers, &key);

	TRY_ALLOC(number);
	if (!*number) {
		TRY_ALLOC(vector_push(&plan->images,
				      (struct inject_image){ function, space->pid, function->code_index }));
		*number = plan->images.count;
	}
	/* A function without a time of its own comes just after the fork or exec. */
	TRY_ALLOC(vector_push(&plan->places,
			      (struct inject_place){ range->start, range->end,
						     max_u64(range->born, saturating_add(space->born, 1)),
						     space, space->pid, *number - 1,
						     .order = plan->places.count }));
	return NULL;
}

/*
 * A map has no code indexes, and an exec or a second runtime starts them anew. Those go on from the highest.
 */
static struct error *make_names_unique(struct inject_plan *plan, struct interner *taken)
{
	uint64_t spare = 0;

	vector_for_each(image, &plan->images)
		if (image->index < UINT32_MAX)
			spare = max_u64(spare, image->index);
	vector_for_each(image, &plan->images) {
		for (uint32_t known = interner_count(taken);; image->index = ++spare) {
			const uint64_t name[] = { image->pid, image->index };
			uint32_t number = interner_add(taken, name, sizeof(name));

			TRY_ALLOC(number != NO_ID);
			if (number == known)
				break;
		}
	}
	return NULL;
}

static struct error *fill(struct planner *planner, struct engine *engine)
{
	CLEANUP(interner_free) struct interner names = { 0 };
	const struct space *space;
	uint64_t reach = 0;

	planner->sampled_only &= !metadata_samples(engine_metadata(engine), PERF_SAMPLE_BRANCH_STACK);
	TRY(planner->sampled_only ? find_sampled(planner, engine) : engine_skip_samples(engine));
	for (size_t i = 0; (space = timeline_space_at(engine_timeline(engine), i)); i++)
		vector_for_each(function, &space->jit.functions)
			TRY(add_place(planner, space, *function));
	TRY_ALLOC(vector_sort_by_key(&planner->plan->places));
	vector_for_each(place, &planner->plan->places)
		place->reach = reach = max_u64(reach, place->end);
	return make_names_unique(planner->plan, &names);
}

struct error *inject_plan_make(struct engine *engine, bool sampled_only, struct inject_plan *plan)
{
	struct planner planner = { plan, sampled_only };
	struct error *error = fill(&planner, engine);

	map_free(&planner.sampled);
	map_free(&planner.image_numbers);
	return error;
}

/* No place before this one ends above the address. */
static size_t first_reaching(const struct inject_plan *plan, uint64_t address)
{
	return search_boundary(i, 0, plan->places.count, plan->places.items[i].reach <= address);
}

bool inject_plan_is_covered_by(const struct inject_plan *plan, const struct space *space,
			       struct runtime_address start, uint64_t size, uint64_t time)
{
	uint64_t end = saturating_add(start.value, size);

	for (size_t i = first_reaching(plan, start.value); i < plan->places.count; i++) {
		const struct inject_place *place = &plan->places.items[i];

		if (place->start >= end)
			break;
		if (place->end > start.value && place->time <= time &&
		    fork_index_descends(space, place->space))
			return true;
	}
	return false;
}

uint64_t inject_plan_mapped_size(const struct inject_plan *plan, const struct inject_place *place)
{
	uint64_t size = place->end - place->start, wanted = plan->images.items[place->image].mapped_size;
	uint64_t end = saturating_add(place->start, wanted);

	if (wanted <= size)
		return size;

	const struct mapping *beyond =
		space_place(place->space, RUNTIME_ADDRESS(end - 1), place->time).mapping;

	if (beyond && !beyond->may_hold_jit)
		return size;
	/* What comes later replaces the tables, which costs perf a stack but no name. */
	return inject_plan_is_covered_by(plan, place->space, RUNTIME_ADDRESS(place->end), end - place->end,
					 place->time)
		       ? size
		       : wanted;
}

void inject_plan_free(struct inject_plan *plan)
{
	vector_free(&plan->images);
	vector_free(&plan->places);
	arena_free(&plan->paths);
}
