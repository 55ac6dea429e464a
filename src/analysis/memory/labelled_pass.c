#include "analysis/memory/labelled_pass.h"

#include <inttypes.h>

#include "analysis/memory/access_labels.h"
#include "profile/builder.h"

struct relabeller {
	struct profile plain; /* as the collector made it */
	struct access_labeller labeller;
	u32_vector classes; /* by the sample's number; plus 1 */
	MAP(uint32_t) entries; /* by plain entry and class; plus 1 */
	struct profile_builder builder;
};

static void relabeller_free(struct relabeller *relabeller)
{
	profile_builder_finish(&relabeller->builder);
	map_free(&relabeller->entries);
	vector_free(&relabeller->classes);
	access_labeller_free(&relabeller->labeller);
	profile_free(&relabeller->plain);
}

static struct error *classify(struct relabeller *relabeller, const struct accesses *accesses)
{
	u32_vector *classes = &relabeller->classes;
	uint32_t class;

	TRY(access_labeller_start(&relabeller->labeller));
	vector_for_each(run, &accesses->runs) {
		for (size_t i = 0; i < run->count; i++) {
			size_t number = run->extras[i].sample_number;

			TRY(access_labeller_classify(&relabeller->labeller, &run->items[i], &class));
			TRY_ALLOC(number < classes->count || vector_resize(classes, number + 1));
			classes->items[number] = class + 1;
		}
	}
	return NULL;
}

static struct error *move_sample(struct relabeller *relabeller, struct profile_sample *sample)
{
	struct profile *profile = relabeller->builder.profile;
	uint32_t class_plus_one =
		sample->number < relabeller->classes.count ? relabeller->classes.items[sample->number] : 0;
	uint32_t *known =
		map_put(&relabeller->entries, &(uint64_t){ (uint64_t)sample->entry << 32 | class_plus_one });
	struct profile_entry entry = relabeller->plain.entries.items[sample->entry];
	struct profile_context context = *entry.context;
	struct weight weight = { 1, sample->period };

	TRY_ALLOC(known);
	if (!*known) {
		if (class_plus_one)
			TRY(access_labeller_apply(&relabeller->labeller, class_plus_one - 1,
						  &context.labels));
		TRY(profile_builder_add(&relabeller->builder,
					&(struct profile_entry){ &context, entry.frames, entry.depth },
					known));
		++*known;
	}
	sample->entry = *known - 1;
	weight_add(&profile->entries.items[sample->entry].weight, weight);
	weight_add(&profile->totals.items[context.event], weight);
	return NULL;
}

static struct error *relabel(struct labelled_pass *pass, struct profile *profile)
{
	CLEANUP(relabeller_free) struct relabeller relabeller = { .builder = { profile } };
	struct profile *plain = &relabeller.plain;

	TRY(collector_take(pass->collector, plain));
	TRY(profile_reset_like(profile, plain));
	relabeller.labeller =
		(struct access_labeller){ &pass->accesses, profile, pass->options->among_several };
	TRY(classify(&relabeller, &pass->accesses));
	vector_for_each(sample, &plain->samples)
		TRY(move_sample(&relabeller, sample));
	if (collector_lists_samples(pass->options, engine_metadata(pass->accesses.engine))) {
		profile->samples = plain->samples;
		plain->samples = (profile_samples){ 0 };
	}
	return NULL;
}

/* A key such as size or page may have been meant as a tracepoint's field. */
static struct error *explain_refusal(const struct metadata *metadata, struct error *error)
{
	vector_for_each(event, &metadata->events)
		if (error && error->kind == ERROR_UNAVAILABLE && (*event)->attr.type == PERF_TYPE_TRACEPOINT)
			return error_with_cure(error,
					       "for a tracepoint's field that has the name of a key, put a "
					       "dot in front, as in .size; "
					       "for data addresses, record with `sonde mem -- COMMAND`");
	return error;
}

struct error *labelled_pass_start(struct engine *engine, const struct collect_options *options,
				  struct labelled_pass *pass)
{
	struct collect_options collect = *options;

	pass->options = options;
	for (size_t i = 0; i < options->labels.count && !pass->visitor_count; i++)
		if (options->labels.items[i]->identify)
			TRY(explain_refusal(
				engine_metadata(engine),
				accesses_start(engine,
					       &(struct access_options){ SOURCE_ANY,
									 .is_beside_collector = true,
									 .is_for_labels = true },
					       &pass->accesses, &pass->visitors[pass->visitor_count++])));
	collect.samples |= pass->visitor_count != 0;
	collect.slices &= !pass->visitor_count;
	TRY(collector_create(engine, &collect, &pass->collector));
	pass->visitors[pass->visitor_count++] = collector_visitor(pass->collector);
	return NULL;
}

struct error *labelled_pass_finish(struct labelled_pass *pass, struct profile *profile)
{
	struct engine *engine = pass->accesses.engine;
	const struct access_summary *summary = &pass->accesses.summary;

	if (!engine)
		return collector_take(pass->collector, profile);
	TRY(accesses_finish(&pass->accesses));
	TRY(access_summary_judge(summary, engine));
	if (summary->count < summary->samples)
		notes_add(engine_notes(engine),
			  "%" PRIu64 " of %" PRIu64 " samples have no data address; `sonde mem` says why",
			  summary->samples - summary->count, summary->samples);
	return relabel(pass, profile);
}

void labelled_pass_free(struct labelled_pass *pass)
{
	collector_destroy(&pass->collector);
	accesses_free(&pass->accesses);
}

struct error *labelled_pass_run(struct engine *engine, const struct collect_options *options,
				struct profile *profile)
{
	CLEANUP(labelled_pass_free) struct labelled_pass pass = { 0 };

	TRY(labelled_pass_start(engine, options, &pass));
	TRY(engine_visit(engine, pass.visitors, pass.visitor_count));
	TRY(labelled_pass_finish(&pass, profile));
	engine_stop_placing(engine);
	return NULL;
}
