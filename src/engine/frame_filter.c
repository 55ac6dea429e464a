#include "engine/frame_filter.h"

#include "engine/internal.h"
#include "engine/own_code.h"
#include "format/jit_name.h"
#include "profile/builder.h"

/* `level` counts from the innermost function, and the last is the frame's own. */
static struct error *part_of(struct engine *engine, const struct frame *frame, uint32_t level,
			     const struct frame **part)
{
	const struct frame **known =
		map_put(&engine->frame_filter.parts, &(uint64_t){ (uint64_t)frame->id << 32 | level });
	struct frame made = *frame;
	const char *tier;

	TRY_ALLOC(known);
	if (!*known) {
		made.host = frame;
		made.inlined = NULL;
		made.inlined_count = made.samples = 0;
		made.is_inlined = level < frame->inlined_count;
		if (made.is_inlined) {
			made.location = frame->inlined[level];
			made.function = made.location.symbol;
			made.unnamed = UNNAMED_NOT;
		}
		if (made.is_inlined && frame->key.jit)
			TRY_ALLOC(
				jit_name_split(made.location.symbol, &engine->arena, &made.function, &tier));
		TRY_ALLOC(*known = dictionary_add_frame(&engine->dictionary, &made));
	}
	*part = *known;
	return NULL;
}

static struct error *is_own(struct engine *engine, const struct frame *frame,
			    const struct source_location *function, bool *own)
{
	struct frame_filter *filter = &engine->frame_filter;
	const uintptr_t key[] = { (uintptr_t)function->symbol, (uintptr_t)function->file,
				  (uintptr_t)frame->key.object, (uintptr_t)frame->language, frame->kind };
	size_t count = filter->own.values.count;
	bool *known = map_put(&filter->own, &key);

	TRY_ALLOC(known);
	if (filter->own.values.count > count)
		TRY(own_code_judge(engine, &filter->programs, frame, function, known));
	*own = *known;
	return NULL;
}

static struct error *judge(struct engine *engine, const struct frame *frame, struct frame_verdict *verdict)
{
	struct frame_filter *filter = &engine->frame_filter;

	*verdict = (struct frame_verdict){ filter->kept.count, .is_judged = true };
	for (uint32_t level = engine->filter->hides_inlines ? frame->inlined_count : 0;
	     level <= frame->inlined_count; level++) {
		const struct frame *part = frame;
		bool is_kept = frame->language || frame->kind == CODE_LABEL;

		if (engine->filter->frames == FRAMES_OWN)
			TRY(is_own(engine, frame,
				   level < frame->inlined_count ? &frame->inlined[level] : &frame->location,
				   &is_kept));
		if (!is_kept)
			continue;
		if (frame->inlined_count)
			TRY(part_of(engine, frame, level, &part));
		TRY_ALLOC(vector_push(&filter->kept, part));
		verdict->count++;
	}
	return NULL;
}

/* A program's name that is new can make a package the user's, so all is judged again. */
static void forget_verdicts(struct frame_filter *filter)
{
	filter->verdicts.count = filter->kept.count = 0;
	map_free(&filter->own);
}

static struct error *catch_up(struct engine *engine, const struct located *stack, size_t depth)
{
	struct frame_filter *filter = &engine->frame_filter;
	bool grew = false;

	if (engine->filter->frames == FRAMES_OWN) {
		if (filter->verdicts.count < engine->dictionary.frames.count)
			TRY(program_names_update(&filter->programs, engine, &grew));
		TRY(program_names_add_stack(&filter->programs, stack, depth, &grew));
	}
	if (grew)
		forget_verdicts(filter);
	TRY_ALLOC(vector_resize(&filter->verdicts, engine->dictionary.frames.count));
	return NULL;
}

static struct error *role_of_stack(struct engine *engine, const struct located *stack, size_t depth,
				   const char *comm, enum native_role *role)
{
	struct frame_filter *filter = &engine->frame_filter;

	*role = ROLE_OTHER;
	if (comm) {
		size_t known = filter->threads.values.count;
		enum native_role *of_thread = map_put_bytes(&filter->threads, comm, strlen(comm));

		TRY_ALLOC(of_thread);
		if (filter->threads.values.count > known)
			*of_thread = runtime_role_of_thread(comm);
		*role = *of_thread;
	}
	/*
	 * The outermost function says whose work it is: a compiler may allocate, and a collector deoptimize.
	 */
	while (depth-- && *role != ROLE_COLLECTOR && *role != ROLE_COMPILER) {
		struct frame_verdict *verdict = &filter->verdicts.items[stack[depth].frame->id];

		if (!verdict->has_role) {
			TRY(frame_native_role(engine, stack[depth].frame, role));
			verdict->role = *role;
			verdict->has_role = true;
		}
		*role = verdict->role;
	}
	*role = *role == ROLE_COLLECTOR || *role == ROLE_COMPILER ? *role : ROLE_OTHER;
	return NULL;
}

static struct error *find_stand_in(struct engine *engine, const struct located *stack, size_t depth,
				   const char *comm, const struct frame **frame)
{
	static const char *const names[ROLE_COUNT] = {
		[ROLE_OTHER] = "[other]", [ROLE_COLLECTOR] = "[GC]", [ROLE_COMPILER] = "[compiler]"
	};
	enum native_role role;

	for (size_t i = 0; i < depth; i++)
		if (frame_is_activity(*frame = stack[i].frame))
			return NULL;
	TRY(role_of_stack(engine, stack, depth, comm, &role));

	const struct frame **known = &engine->frame_filter.stand_ins[role];
	struct frame made = { { .mode = PERF_RECORD_MISC_USER },
			      .location = { names[role] },
			      names[role],
			      .kind = CODE_LABEL };

	TRY_ALLOC(*known || (*known = dictionary_add_frame(&engine->dictionary, &made)));
	*frame = *known;
	return NULL;
}

struct error *frame_filter_stack(struct engine *engine, const struct located *stack, size_t depth,
				 const char *comm, located_vector *kept)
{
	struct frame_filter *filter = &engine->frame_filter;
	struct located stand_in = { 0 };
	size_t start = kept->count;

	TRY(catch_up(engine, stack, depth));
	for (const struct located *place = stack; place < stack + depth; place++) {
		struct frame_verdict *verdict = &filter->verdicts.items[place->frame->id];

		/* A built-in function stays as a caller, but its own time is that of the function that called
		 * it. */
		if (kept->count == start && place->frame->kind == CODE_LABEL &&
		    !frame_is_activity(place->frame))
			continue;
		if (!verdict->is_judged)
			TRY(judge(engine, place->frame, verdict));
		for (uint32_t i = verdict->first; i < verdict->first + verdict->count; i++)
			TRY_ALLOC(vector_push(
				kept, (struct located){ place->address, .frame = filter->kept.items[i] }));
	}
	if (kept->count > start)
		return NULL;
	TRY(find_stand_in(engine, stack, depth, comm, &stand_in.frame));
	TRY_ALLOC(vector_push(kept, stand_in));
	return NULL;
}

struct rewriter {
	struct profile whole;
	struct profile_builder builder;
	located_vector stack, kept;
	u32_vector frames, numbers;
};

static void rewriter_free(struct rewriter *rewriter)
{
	profile_builder_finish(&rewriter->builder);
	profile_free(&rewriter->whole);
	vector_free(&rewriter->stack);
	vector_free(&rewriter->kept);
	vector_free(&rewriter->frames);
	vector_free(&rewriter->numbers);
}

static struct error *rewrite_entry(struct engine *engine, struct rewriter *rewriter, uint32_t max_depth,
				   const struct profile_entry *entry, uint32_t *number)
{
	struct frame *sampled = engine->dictionary.frames.items[entry->frames[0]];
	struct profile_context context = *entry->context;

	rewriter->kept.count = 0;
	TRY_ALLOC(vector_resize(&rewriter->stack, entry->depth));
	for (uint32_t level = 0; level < entry->depth; level++)
		rewriter->stack.items[level].frame = engine_frame(engine, entry->frames[level]);
	TRY(frame_filter_stack(engine, rewriter->stack.items, entry->depth,
			       profile_comm(&rewriter->whole, context.comm), &rewriter->kept));
	TRY_ALLOC(vector_resize(&rewriter->frames, min_u64(rewriter->kept.count, max_depth ?: UINT32_MAX)));
	for (size_t level = 0; level < rewriter->frames.count; level++)
		rewriter->frames.items[level] = rewriter->kept.items[level].frame->id;
	/* That a sample has no name matters only if nothing else of it is shown. */
	if (!frame_is_stand_in(rewriter->kept.items[0].frame)) {
		sampled->samples -= entry->weight.samples;
		engine->dictionary.frames.items[rewriter->frames.items[0]]->samples += entry->weight.samples;
	}
	context.mode = sampled->key.mode;
	return profile_builder_add(&rewriter->builder,
				   &(struct profile_entry){ &context, rewriter->frames.items,
							    rewriter->frames.count, entry->weight },
				   number);
}

struct error *frame_filter_profile(struct engine *engine, uint32_t max_depth, struct profile *profile)
{
	CLEANUP(rewriter_free) struct rewriter rewriter = { *profile, { profile } };
	struct profile *whole = &rewriter.whole;
	bool grew = false;

	*profile = (struct profile){ 0 };
	/* First, so that the order of the entries changes nothing. */
	if (engine->filter->frames == FRAMES_OWN)
		TRY(program_names_add_profile(&engine->frame_filter.programs, whole, &grew));
	if (grew)
		forget_verdicts(&engine->frame_filter);
	TRY(profile_reset_like(profile, whole));
	profile->wants_slicing = whole->wants_slicing;
	TRY_ALLOC(vector_resize(&rewriter.numbers, whole->entries.count));
	for (size_t i = 0; i < whole->entries.count; i++)
		TRY(rewrite_entry(engine, &rewriter, max_depth, &whole->entries.items[i],
				  &rewriter.numbers.items[i]));
	vector_for_each(sample, &whole->samples)
		sample->entry = rewriter.numbers.items[sample->entry];
	profile->samples = whole->samples;
	whole->samples = (profile_samples){ 0 };
	return NULL;
}

void frame_filter_free(struct frame_filter *filter)
{
	program_names_free(&filter->programs);
	vector_free(&filter->verdicts);
	vector_free(&filter->kept);
	map_free(&filter->own);
	map_free(&filter->parts);
	map_free(&filter->threads);
}
