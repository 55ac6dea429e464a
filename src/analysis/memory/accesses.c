#include "analysis/memory/accesses.h"

#include "analysis/memory/access_gathering.h"
#include "analysis/memory/access_places.h"

struct error *accesses_start(struct engine *engine, const struct access_options *options,
			     struct accesses *accesses, struct visitor *visitor)
{
	accesses->options = *options;
	accesses->engine = accesses->areas.engine = engine;
	TRY(access_source_choose(engine_metadata(engine), options->source, &accesses->summary));
	TRY_ALLOC(vector_resize(&accesses->parts, engine_jobs(engine)));
	for (unsigned i = 0; i < engine_jobs(engine); i++)
		TRY_ALLOC(accesses->parts.items[i] = gathering_create(accesses, i));
	*visitor = gathering_visitor(accesses);
	return origins_start(&accesses->origins, engine);
}

/* Gives the part's accessors and runs to the whole. */
static struct error *merge_part(struct accesses *accesses, struct gathering *part,
				u32_vector *accessor_numbers)
{
	const struct profile *labelled = accesses->options.labelled;
	CLEANUP(vector_cleanup) u32_vector label_sets = { 0 };

	gathering_finish(part);
	if (labelled)
		TRY(label_reader_publish(&part->labels, labelled->labels.count, labelled->dictionary,
					 &label_sets));
	vector_for_each(own, &part->accessors.values) {
		TRY(gathering_frame_id(part, &own->key, &own->key.frame));
		if (own->key.instruction)
			own->key.instruction =
				part->reader.worker->frames.items[own->key.instruction - 1]->id + 1;
		if (own->key.labels && label_sets.count)
			own->key.labels = label_sets.items[own->key.labels - 1] + 1;

		struct accessor *accessor = map_put(&accesses->accessors, &own->key);

		TRY_ALLOC(accessor &&
			  vector_push(accessor_numbers, accessor - accesses->accessors.values.items));
		accessor->key = own->key;
		accessor->samples += own->samples;
	}
	vector_for_each(run, &part->runs)
		TRY_ALLOC(vector_push(&accesses->runs, *run));
	return NULL;
}

/* The workers' shares are joined first, so that their number changes nothing. */
static struct error *merge_stacks(struct accesses *accesses)
{
	struct gathering *first = accesses->parts.items[0];

	for (size_t i = 1; i < accesses->parts.count; i++)
		TRY(gathering_add_stacks(first, accesses->parts.items[i]));
	vector_for_each(use, &first->stacks.values)
		TRY(data_areas_note_stack(&accesses->areas, use));
	return NULL;
}

/* A precise event of another kind has a data source too, which says "not available" throughout. */
static bool tells_something(uint64_t source)
{
	return source && !(source >> PERF_MEM_OP_SHIFT & PERF_MEM_OP_NA &&
			   source >> PERF_MEM_LVL_SHIFT & PERF_MEM_LVL_NA);
}

static int32_t only_cpu_of(const struct accesses *accesses, int32_t tid)
{
	const int32_t *found = NULL;

	vector_for_each(part, &accesses->parts) {
		const int32_t *own = map_get(&(*part)->cpus, &tid);

		if (own && found && *own != *found)
			return -1;
		found = own ? own : found;
	}
	return found ? *found : -1;
}

static struct error *settle_accessor(struct accesses *accesses, struct interner *tasks,
				     struct accessor *accessor)
{
	const struct engine *engine = accesses->engine;
	const struct accessor_key *key = &accessor->key;
	struct frame *frame = engine_dictionary(engine)->frames.items[key->frame];
	const int64_t task[] = { key->space ? key->space->id : 0, key->pid, key->tid, key->idle_cpu };

	accessor->task = interner_add(tasks, task, sizeof(task));
	TRY_ALLOC(accessor->task != NO_ID &&
		  (accessor->task < accesses->task_cpus.count ||
		   vector_push(&accesses->task_cpus, only_cpu_of(accesses, key->tid))));
	accessor->is_admitted = accesses->options.is_for_labels ||
				(filter_admits_task(engine_filter(engine), key->pid, key->tid,
						    timeline_comm(engine_timeline(engine), key->comm)) &&
				 filter_admits_frame(engine_filter(engine), frame, frame_symbol(frame)));
	if (!accessor->is_admitted)
		return NULL;
	frame->samples += accesses->options.is_beside_collector ? 0 : accessor->samples;
	accesses->summary.samples += accessor->samples;
	accesses->summary.dropped[key->doubt] += key->doubt ? accessor->samples : 0;
	accesses->summary.has_levels |= !key->doubt && tells_something(key->data_source);
	return NULL;
}

static int compare_runs(const void *left, const void *right)
{
	return COMPARE(((const struct access_run *)left)->position,
		       ((const struct access_run *)right)->position);
}

/* `accessor_numbers` gets, for each part, what its accessors are called in the whole. */
static struct error *join_parts(struct accesses *accesses, u32_vector *accessor_numbers)
{
	CLEANUP(interner_free) struct interner tasks = { 0 };

	for (size_t i = 0; i < accesses->parts.count; i++)
		TRY(merge_part(accesses, accesses->parts.items[i], &accessor_numbers[i]));
	TRY(merge_stacks(accesses));
	vector_sort(&accesses->runs, compare_runs);
	vector_for_each(accessor, &accesses->accessors.values)
		TRY(settle_accessor(accesses, &tasks, accessor));
	vector_for_each(part, &accesses->parts)
		gathering_trim(*part);
	TRY(accesses_place(accesses, accessor_numbers));
	return origins_place(accesses);
}

struct error *accesses_finish(struct accesses *accesses)
{
	u32_vector accessor_numbers[PARALLEL_MAX_JOBS] = { 0 };
	struct error *error = join_parts(accesses, accessor_numbers);

	for (size_t i = 0; i < accesses->parts.count; i++)
		vector_free(&accessor_numbers[i]);
	return error;
}

struct error *accesses_collect(struct engine *engine, const struct access_options *options,
			       struct accesses *accesses)
{
	struct visitor visitor;

	TRY(accesses_start(engine, options, accesses, &visitor));
	TRY(engine_visit(engine, &visitor, 1));
	TRY(accesses_finish(accesses));
	return access_summary_judge(&accesses->summary, engine);
}

void accesses_free(struct accesses *accesses)
{
	vector_for_each(part, &accesses->parts)
		gathering_destroy(*part);
	vector_free(&accesses->parts);
	vector_free(&accesses->runs);
	map_free(&accesses->accessors);
	vector_free(&accesses->task_cpus);
	origins_free(&accesses->origins);
	data_areas_free(&accesses->areas);
	interner_free(&accesses->types);
}

int32_t access_node(const struct accesses *accesses, const struct access *access)
{
	if (!access->physical_page)
		return -1;
	return physical_node(metadata_feature(engine_metadata(accesses->engine), FEATURE_MEM_TOPOLOGY),
			     access_physical(access));
}
