#include "engine/frame_filter.h"

#include "engine/internal.h"
#include "engine/own_code.h"
#include "format/jit_name.h"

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

static struct error *judge(struct engine *engine, enum kept_frames frames, const struct frame *frame,
			   struct frame_verdict *verdict)
{
	struct frame_filter *filter = &engine->frame_filter;

	*verdict = (struct frame_verdict){ filter->kept.count, .is_judged = true };
	for (uint32_t level = engine->filter->hides_inlines ? frame->inlined_count : 0;
	     level <= frame->inlined_count; level++) {
		const struct frame *part = frame;
		bool is_kept = frames == FRAMES_ALL || frame->language || frame->kind == CODE_LABEL;

		if (frames == FRAMES_OWN)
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
	for (size_t i = 0; i < ARRAY_SIZE(filter->verdicts); i++)
		filter->verdicts[i].count = 0;
	filter->kept.count = 0;
	map_free(&filter->own);
}

static struct error *catch_up(struct engine *engine, enum kept_frames frames, const struct located *stack,
			      size_t depth)
{
	struct frame_filter *filter = &engine->frame_filter;
	bool grew = false;

	if (frames == FRAMES_OWN) {
		if (filter->verdicts[frames].count < engine->dictionary.frames.count)
			TRY(program_names_update(&filter->programs, engine, &grew));
		TRY(program_names_add_stack(&filter->programs, stack, depth, &grew));
	}
	if (grew)
		forget_verdicts(filter);
	TRY_ALLOC(vector_resize(&filter->verdicts[frames], engine->dictionary.frames.count));
	return NULL;
}

struct error *frame_filter_role(struct engine *engine, const struct located *stack, size_t depth,
				const char *comm, enum native_role *role)
{
	struct frame_filter *filter = &engine->frame_filter;

	*role = ROLE_OTHER;
	TRY_ALLOC(vector_resize(&filter->roles, engine->dictionary.frames.count));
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
		struct frame_role *known = &filter->roles.items[stack[depth].frame->id];

		if (!known->is_known) {
			TRY(frame_native_role(engine, stack[depth].frame, role));
			*known = (struct frame_role){ true, *role };
		}
		*role = known->role;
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
	TRY(frame_filter_role(engine, stack, depth, comm, &role));

	const struct frame **known = &engine->frame_filter.stand_ins[role];
	struct frame made = { { .mode = PERF_RECORD_MISC_USER },
			      .location = { names[role] },
			      names[role],
			      .kind = CODE_LABEL };

	TRY_ALLOC(*known || (*known = dictionary_add_frame(&engine->dictionary, &made)));
	*frame = *known;
	return NULL;
}

struct error *frame_filter_keep(struct engine *engine, enum kept_frames frames, const struct located *stack,
				size_t depth, const char *comm, located_vector *kept)
{
	struct frame_filter *filter = &engine->frame_filter;
	struct located stand_in = { 0 };
	size_t start = kept->count;

	TRY(catch_up(engine, frames, stack, depth));
	for (const struct located *place = stack; place < stack + depth; place++) {
		struct frame_verdict *verdict = &filter->verdicts[frames].items[place->frame->id];

		/* A built-in function stays as a caller, but its own time is that of the function that called
		 * it. */
		if (frames != FRAMES_ALL && kept->count == start && place->frame->kind == CODE_LABEL &&
		    !frame_is_activity(place->frame))
			continue;
		if (!verdict->is_judged)
			TRY(judge(engine, frames, place->frame, verdict));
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

struct error *frame_filter_keeps(struct engine *engine, enum kept_frames frames, const struct frame *frame,
				 bool *keeps)
{
	*keeps = frames == FRAMES_ALL || frame->language || frame->kind == CODE_LABEL;
	return frames == FRAMES_OWN ? is_own(engine, frame, frame_innermost(frame), keeps) : NULL;
}

struct error *frame_filter_preview(struct engine *engine, const struct profile *profile)
{
	struct frame_filter *filter = &engine->frame_filter;
	bool grew = false;

	TRY(program_names_update(&filter->programs, engine, &grew));
	TRY(program_names_add_profile(&filter->programs, profile, &grew));
	if (grew)
		forget_verdicts(filter);
	return NULL;
}

void frame_filter_free(struct frame_filter *filter)
{
	program_names_free(&filter->programs);
	for (size_t i = 0; i < ARRAY_SIZE(filter->verdicts); i++)
		vector_free(&filter->verdicts[i]);
	vector_free(&filter->roles);
	vector_free(&filter->kept);
	map_free(&filter->own);
	map_free(&filter->parts);
	map_free(&filter->threads);
}
