#include "analysis/memory/access_profile.h"

#include "analysis/memory/access_frames.h"
#include "analysis/memory/access_labels.h"

/* All that most accesses need of their accessor. */
struct entry_memo {
	uint32_t class_plus_one, entry;
	enum access_operation operation;
};

struct converter {
	struct accesses accesses;
	struct access_labeller labeller;
	struct profile *profile;
	struct entry_memo *memos; /* by accessor */
	struct interner entries; /* by accessor and class */
};

static void converter_free(struct converter *converter)
{
	access_labeller_free(&converter->labeller);
	accesses_free(&converter->accesses);
	free(converter->memos);
	interner_free(&converter->entries);
}

/* A frame then ends at its own accessor, so that every column of code shows the user's line. */
static struct error *add_lines(const struct accesses *accesses, struct dictionary *dictionary)
{
	CLEANUP(vector_cleanup) u32_vector frames = { 0 };

	vector_for_each(accessor, &accesses->accessors.values)
		if (accessor->is_admitted && !accessor->key.doubt)
			TRY_ALLOC(vector_push(&frames, accessor->key.frame));
	TRY(access_frames_add_lines(accesses->engine, &frames, !accesses->options.hides_inlines));
	vector_for_each(id, &frames) {
		struct frame *frame = dictionary->frames.items[*id];
		const struct source_location *own = frame_own_location(frame);

		for (; frame->inlined_count && frame->inlined != own; frame->inlined_count--)
			frame->inlined++;
	}
	return NULL;
}

/* Until convert() has counted the samples, `reads` and `writes` are those of one. */
static struct error *add_entry(struct converter *converter, const struct accessor_key *accessor,
			       uint32_t class)
{
	struct profile *profile = converter->profile;
	struct profile_context *context =
		arena_alloc(profile->arenas.items, sizeof(*context) + sizeof(uint32_t));
	uint32_t labels = accessor->labels - 1;

	TRY_ALLOC(context);
	TRY(access_labeller_apply(&converter->labeller, class, &labels));
	*context = (struct profile_context){ .event = converter->accesses.summary.event,
					     .comm = accessor->comm,
					     .pid = accessor->pid,
					     .tid = accessor->tid,
					     .labels = labels };

	uint32_t *frame = (uint32_t *)(context + 1);

	*frame = accessor->frame;
	TRY_ALLOC(vector_push(&profile->entries, (struct profile_entry){ context, frame, 1 }) &&
		  vector_push(&profile->figures,
			      (struct access_figures){
				      .reads = !!(accessor->flags & ACCESS_READ),
				      .writes = !!(accessor->flags & ACCESS_WRITE),
				      .first_offset = UINT64_MAX,
				      .first = converter->labeller.classes.values.items[class] }));
	return NULL;
}

static struct error *find_entry(struct converter *converter, const struct access *access, uint32_t class)
{
	const struct accessor_key *accessor = &accessor_of(&converter->accesses, access)->key;
	uint64_t key = (uint64_t)access->accessor << 32 | class,
		 bits = accessor->data_source >> PERF_MEM_OP_SHIFT;
	uint32_t entry = interner_add(&converter->entries, &key, sizeof(key));

	TRY_ALLOC(entry != NO_ID);
	converter->memos[access->accessor] =
		(struct entry_memo){ class + 1, entry,
				     bits & PERF_MEM_OP_LOAD	? OPERATION_LOAD
				     : bits & PERF_MEM_OP_STORE ? OPERATION_STORE
								: OPERATION_UNKNOWN };
	return entry == converter->profile->entries.count ? add_entry(converter, accessor, class) : NULL;
}

static struct error *add_access(struct converter *converter, const struct access *access, double period)
{
	struct access_summary *summary = &converter->accesses.summary;
	const struct entry_memo *memo = &converter->memos[access->accessor];
	uint64_t offset = access->address - access_area(&converter->accesses, access)->origin;
	uint32_t class;

	TRY(access_labeller_classify(&converter->labeller, access, &class));
	if (memo->class_plus_one != class + 1)
		TRY(find_entry(converter, access, class));

	struct access_figures *figures = &converter->profile->figures.items[memo->entry];

	figures->samples++;
	figures->first_offset = min_u64(figures->first_offset, offset);
	figures->last_offset = max_u64(figures->last_offset, offset);
	figures->costs[memo->operation] += (double)(access->latency ?: 1) * period;
	latency_add(&figures->latency, access->latency);
	summary->counts[memo->operation]++;
	summary->periods[memo->operation] += period;
	return NULL;
}

static struct error *convert(struct converter *converter)
{
	const struct accesses *accesses = &converter->accesses;
	struct profile *profile = converter->profile;
	double tick = (double)(accesses->summary.tick ?: 1);

	converter->memos = calloc(accesses->accessors.values.count + 1, sizeof(*converter->memos));
	TRY_ALLOC(converter->memos && vector_resize(&profile->arenas, 1));
	TRY(access_labeller_start(&converter->labeller));
	vector_for_each(run, &accesses->runs)
		for (size_t i = 0; i < run->count; i++)
			TRY(add_access(converter, &run->items[i],
				       run->extras ? run->extras[i].period : tick));
	for (size_t i = 0; i < profile->entries.count; i++) {
		uint64_t samples = profile->figures.items[i].samples;

		profile->figures.items[i].reads *= samples;
		profile->figures.items[i].writes *= samples;
		profile->entries.items[i].weight = (struct weight){ samples, samples };
		weight_add(&profile->totals.items[accesses->summary.event], profile->entries.items[i].weight);
	}
	return NULL;
}

struct error *access_profile_collect(struct engine *engine, const struct collect_options *options,
				     enum access_source wanted, struct access_summary *summary,
				     struct profile *profile)
{
	CLEANUP(converter_free) struct converter converter = { .profile = profile };

	converter.labeller = (struct access_labeller){ &converter.accesses, profile, options->among_several };
	TRY(engine_start_profile(engine, options, profile));
	TRY(accesses_collect(
		engine,
		&(struct access_options){ wanted, !options->inlines, .labelled = profile,
					  .input = { engine_metadata(engine), .recording = options->recording,
						     .time_quantum = options->time_quantum } },
		&converter.accesses));
	/* A stream has said more of itself by now. */
	TRY(engine_start_profile(engine, options, profile));
	if (options->lines)
		TRY(add_lines(&converter.accesses, profile->dictionary));
	TRY(convert(&converter));
	*summary = converter.accesses.summary;
	return NULL;
}
