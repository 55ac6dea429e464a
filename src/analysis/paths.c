#include "analysis/paths.h"

/* The steps of one frame, in `builder.steps`: its inlined functions, its own, and then the one for `self`. */
struct frame_steps {
	uint32_t first, count;
};

struct builder {
	struct paths *paths;
	const struct engine *engine;
	const struct paths_options *options;
	unsigned row_aspects;
	VECTOR(struct frame_steps) frames;
	u32_vector steps;
	u32_vector key;
	struct profile_context last_context;
	uint32_t last_context_id;
};

static struct error *add_step(struct builder *builder, const struct site *site)
{
	const struct paths_options *options = builder->options;
	struct paths *paths = builder->paths;
	const char *symbol = site->function->symbol;
	struct step step = {
		.row_label = labels_add(&paths->labels, site, builder->row_aspects),
		.graph_label =
			options->graph_aspects ? labels_add(&paths->labels, site, options->graph_aspects) : 0,
		.admitted = (symbol || !options->hide_unnamed) &&
			    filter_admits_frame(builder->engine->filter, site->frame,
						symbol ? symbol : UNKNOWN_NAME),
		.inlined = site->function != &site->frame->site,
	};
	uint32_t id = interner_add(&paths->steps, &step, sizeof(step));

	TRY_ALLOC(step.row_label != NO_ID && step.graph_label != NO_ID && id != NO_ID &&
		  vector_push(&builder->steps, id));
	return NULL;
}

static struct error *add_frame(struct builder *builder, const struct frame *frame)
{
	TRY_ALLOC(vector_push(&builder->frames,
			      (struct frame_steps){ builder->steps.count, frame->inlined_count + 1 }));
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		TRY(add_step(builder, &(struct site){ frame, &frame->inlined[i], &frame->inlined[i] }));
	TRY(add_step(builder, &(struct site){ frame, &frame->site, &frame->site }));
	if (frame->inlined_count)
		return add_step(builder, &(struct site){ frame, &frame->site, frame_innermost(frame) });

	uint32_t own = *vector_last(&builder->steps);

	TRY_ALLOC(vector_push(&builder->steps, own));
	return NULL;
}

/* Returns NO_ID without memory. */
static uint32_t add_context(struct builder *builder, const struct profile_entry *entry)
{
	const struct profile_context *sampled = entry->context;
	const struct sort_keys *sort = &builder->options->sort;
	struct paths *paths = builder->paths;
	const char *comm = timeline_comm(builder->engine->timeline, sampled->comm);
	char room[TASK_NAME_SIZE];
	struct row_context context = {
		.event = sampled->event,
		.pid = sort_keys_have(sort, SORT_PID) ? sampled->pid : 0,
		.tid = sort_keys_have(sort, SORT_TID) ? sampled->tid : 0,
		.cpu = sort_keys_have(sort, SORT_CPU) ? sampled->cpu : 0,
		.branch_cycles = sort_keys_have(sort, SORT_CYCLES) ? sampled->branch_cycles : 0,
		.branch_prediction = sort_keys_have(sort, SORT_MISPREDICT) ? sampled->branch_prediction : 0,
		.admitted = filter_admits_task(builder->engine->filter, sampled->pid, sampled->tid, comm),
	};

	if (sort_keys_have(sort, SORT_COMM)) {
		comm = task_name(comm, sampled->tid, room);
		context.comm = interner_text(&paths->labels.texts, comm, strlen(comm));
		if (!context.comm)
			return NO_ID;
	}
	if (builder->options->branches) {
		const struct frame *source = engine_frame(builder->engine, entry->frames[0]);

		context.branch_source = labels_add(
			&paths->labels, &(struct site){ source, &source->site, frame_innermost(source) },
			sort_keys_aspects(sort, true));
	}
	return context.branch_source == NO_ID ? NO_ID
					      : interner_add(&paths->contexts, &context, sizeof(context));
}

static struct error *add_entry(struct builder *builder, const struct profile_entry *entry)
{
	bool branch = builder->options->branches;
	u32_vector *key = &builder->key;

	if (branch || builder->last_context_id == NO_ID ||
	    memcmp(entry->context, &builder->last_context, sizeof(builder->last_context)) != 0) {
		builder->last_context = *entry->context;
		builder->last_context_id = add_context(builder, entry);
		TRY_ALLOC(builder->last_context_id != NO_ID);
	}

	/* A branch is charged to its target. */
	struct frame_steps leaf = builder->frames.items[entry->frames[branch]];

	key->count = 0;
	TRY_ALLOC(vector_push(key, builder->last_context_id) &&
		  vector_push(key, builder->steps.items[leaf.first + leaf.count]));
	for (uint32_t level = branch; level < entry->depth; level++) {
		struct frame_steps steps = builder->frames.items[entry->frames[level]];

		TRY_ALLOC(vector_reserve(key, key->count + steps.count));
		for (uint32_t i = 0; i < steps.count; i++)
			key->items[key->count++] = builder->steps.items[steps.first + i];
	}

	struct weight *weight =
		map_put_bytes(&builder->paths->all, key->items, key->count * sizeof(*key->items));

	TRY_ALLOC(weight);
	weight_add(weight, entry->weight);
	return NULL;
}

static struct error *build(struct builder *builder, const struct profile *profile)
{
	for (uint32_t id = 0; id < engine_frame_count(builder->engine); id++)
		TRY(add_frame(builder, engine_frame(builder->engine, id)));
	vector_for_each(entry, &profile->entries)
		TRY(add_entry(builder, entry));
	return NULL;
}

struct error *paths_build(struct paths *paths, const struct engine *engine, const struct profile *profile,
			  const struct paths_options *options)
{
	struct builder builder = { paths, engine, options, sort_keys_aspects(&options->sort, false),
				   .last_context_id = NO_ID };

	paths->labels.by_name = options->by_name;

	struct error *error = build(&builder, profile);

	vector_free(&builder.frames);
	vector_free(&builder.steps);
	vector_free(&builder.key);
	return error;
}

void paths_free(struct paths *paths)
{
	labels_free(&paths->labels);
	interner_free(&paths->contexts);
	interner_free(&paths->steps);
	map_free(&paths->all);
}
