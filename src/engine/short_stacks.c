#include "engine/short_stacks.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/cures.h"
#include "engine/internal.h"
#include "format/heap.h"
#include "timeline/jit/compilers.h"

#define NOTABLE_PERCENT 2.0
#define COPY_SIZE_MAX 65528
#define MIN_UNVERIFIED 30 /* a runtime has a few such samples as it starts */

/* Has no padding, so that it can be a key. */
struct ending {
	const struct object *object; /* NULL for stacks that get no warning */
	uint32_t end;
	uint16_t is_generated, stays_in_go;
};

/* rustc leaves its `main` without tables under panic=abort, and the C library keeps no frame pointers. */
static bool lacks_only_start_up(const struct frame *outermost)
{
	return outermost->key.is_return &&
	       text_is_any(frame_symbol(outermost), "main", "__libc_start_call_main", "__libc_start_main",
			   "start_thread");
}

/*
 * From Go 1.26 on it clears the frame pointer, so nothing leads back. It is then a root like the scheduler.
 */
static bool is_growing_go_stack(const struct engine *engine, const struct frame *outermost)
{
	return engine->metadata->unwound_copy_size &&
	       text_starts_with(frame_symbol(outermost), "runtime.morestack");
}

/* These switch stacks to run no C code of the user's. */
static bool stays_in_go(const struct frame *outermost)
{
	return text_starts_with_any(frame_symbol(outermost), "runtime.morestack", "runtime.systemstack",
				    "runtime.nanotime1", "time.now");
}

/*
 * During exec the kernel has the registers of a program that is gone. Unless a mapping was lost, nothing else
 * enters the kernel from outside every mapping without having samples there too.
 */
static bool is_in_exec(const struct engine *engine, enum unwind_end end, const struct frame *callee)
{
	return end == UNWIND_UNMAPPED && callee && callee->kind == CODE_KERNEL &&
	       !engine->scanner.counts.by_type[PERF_RECORD_LOST];
}

struct error *short_stacks_count(struct engine *engine, enum unwind_end end, const struct frame *outermost,
				 const struct frame *callee, uint64_t samples)
{
	bool in_exec = !outermost->key.executable && is_in_exec(engine, end, callee);

	if (end == UNWIND_NO_FRAME_POINTER || (!outermost->key.object && !in_exec) ||
	    outermost->kind == CODE_KERNEL)
		return NULL;

	struct ending key = { NULL, end };

	if (!in_exec && !lacks_only_start_up(outermost) && !is_growing_go_stack(engine, outermost))
		key = (struct ending){ outermost->key.object, end, outermost->kind == CODE_JIT,
				       end == UNWIND_STACK_SWITCH && stays_in_go(outermost) };

	uint64_t *count = map_put(&engine->short_stack_places, &key);

	TRY_ALLOC(count);
	*count += samples;
	return NULL;
}

/* Without an object, unless more than half of these stacks end in one. */
static struct ending usual_ending(const struct engine *engine, enum unwind_end end, uint64_t count)
{
	uint32_t number = 0;

	vector_for_each(stacks, &engine->short_stack_places.values) {
		const struct ending *ending = interner_get(&engine->short_stack_places.keys, number++).bytes;

		if (ending->end == end && ending->object && *stacks > count / 2)
			return *ending;
	}
	return (struct ending){ NULL, end };
}

static void append_build_step(const char *step, struct buffer *cure)
{
	if (step)
		buffer_printf(cure, "build it %s", step);
}

static void cure_small_copy(const struct engine *engine, enum language language, struct buffer *cure)
{
	const struct metadata *metadata = engine->metadata;
	const char *step = language_keep_frame_pointers(language);
	uint32_t size = metadata->unwound_copy_size;

	vector_for_each(event, &metadata->events)
		size = max_u64(size, (*event)->attr.sample_stack_user);
	if (size < COPY_SIZE_MAX && metadata->unwound_copy_size != HEAP_COPY_SIZE) {
		cure_explain_copy_limit(metadata->copy_limit, engine->records_itself, cure);
		if (metadata->copy_limit.was_cut && cure->size)
			return;
		buffer_string(cure, cure->size ? ", and take a larger copy, up to "
					       : "record with a larger copy, up to ");
		cure_append_record_option(engine,
					  metadata->unwound_copy_size ? "--call-graph auto,65528"
								      : "--call-graph dwarf,65528",
					  cure);
		return;
	}
	buffer_string(cure, size < COPY_SIZE_MAX ? "--heap copies no more" : "the kernel copies no more");
	if (step)
		buffer_printf(cure, ", but a stack goes on beyond the copy in code that is built %s", step);
}

static void cure_by_frame_pointers(const struct engine *engine, enum language language, struct buffer *cure)
{
	const char *step = language_keep_frame_pointers(language);

	if (step)
		buffer_printf(cure, "build it %s and ", step);
	buffer_string(cure, "record with ");
	cure_append_record_option(engine, "--call-graph fp", cure);
}

static struct error *cure_missing_binary(const struct engine *engine, const struct object *object,
					 struct buffer *cure)
{
	CLEANUP(binary_release) struct binary *binary = NULL;

	if (engine->metadata->unwound_copy_size) {
		buffer_string(cure, "the recorder could not read it while it ran, so keep the file in place "
				    "and record again");
		return NULL;
	}
	if (object && object->kind == OBJECT_BINARY)
		TRY(binaries_acquire(&engine->binaries, object, &binary));
	buffer_string(
		cure,
		binary && image_problem(binary->image)
			? image_problem(binary->image)
			: "put a copy of the file that ran at the same path under DIR, and pass --symfs DIR");
	return NULL;
}

static struct error *append_cure(const struct engine *engine, struct ending ending, struct buffer *cure)
{
	enum language language;

	TRY(object_language(engine, ending.object, &language));
	switch (ending.end) {
	case UNWIND_COPY_TOO_SMALL:
		cure_small_copy(engine, language, cure);
		break;
	case UNWIND_STACK_UNREADABLE:
	case UNWIND_UNSUPPORTED:
		cure_by_frame_pointers(engine, language, cure);
		break;
	case UNWIND_SIGNAL_STACK:
		/* Go's runtime crashes if a handler runs on a goroutine's small stack. */
		if (language != LANG_GO && !ending.is_generated)
			buffer_string(cure, "if the handler is your own, install it without SA_ONSTACK");
		break;
	case UNWIND_NO_INFORMATION:
		if (ending.is_generated)
			cure_append_for_jit_frames(engine, ending.object, cure);
		else
			append_build_step(language_add_unwind_tables(language), cure);
		break;
	case UNWIND_MISSING_BINARY:
		return cure_missing_binary(engine, ending.object, cure);
	case UNWIND_UNMAPPED:
		cure_explain_no_mapping(engine, cure);
		break;
	case UNWIND_BAD_RULE:
		if (language != LANG_GO && !ending.is_generated)
			buffer_string(cure,
				      "check the .cfi directives of the last function, if it is assembly; a "
				      "wait that began before the recording can end so too");
		break;
	case UNWIND_STACK_SWITCH:
		if (!engine->metadata->unwound_copy_size) {
			buffer_string(cure, "record with ");
			cure_append_record_option(engine, "--call-graph auto", cure);
		} else if (!ending.stays_in_go && engine->metadata->arch == ARCH_X86_64) {
			buffer_string(cure,
				      "build the C code that it calls with -fno-omit-frame-pointer, as by "
				      "CGO_CFLAGS='-O2 -g -fno-omit-frame-pointer'");
		}
		break;
	case UNWIND_OVERLOADED:
		buffer_printf(cure, "record with %s, or write to a faster disk or reader",
			      cure_for_rate(engine, true));
		break;
	case UNWIND_SKID:
		buffer_string(cure, "record without :p or :P, as with ");
		cure_append_record_option(engine, "-g -e cycles", cure);
		break;
	case UNWIND_MANAGED_UNVERIFIED:
		buffer_string(cure,
			      "unless the program ran for only a moment or another warning gives the "
			      "cause, record as root, or on a less busy machine with Linux 6.12 or later");
		break;
	default:
		break;
	}
	return NULL;
}

static const struct object *most_frameless(const struct engine *engine)
{
	struct frameless_object max = { 0 };

	for (uint32_t id = 0; id < timeline_object_count(engine->timeline); id++) {
		struct frameless_object sum = { 0 };

		vector_for_each(worker, &engine->workers) {
			const frameless_objects *objects = &(*worker)->frame_pointers.objects;

			if (id < objects->count && objects->items[id].stacks)
				sum = (struct frameless_object){ objects->items[id].object,
								 sum.stacks + objects->items[id].stacks };
		}
		max = sum.stacks > max.stacks ? sum : max;
	}
	return max.object;
}

/* These stacks can lack callers in their middle too, so where they end says little. */
static struct error *note_frameless(const struct engine *engine, struct notes *notes, uint64_t total)
{
	CLEANUP(buffer_free) struct buffer cure = { 0 };
	const struct object *object = most_frameless(engine);
	uint64_t count = engine->dictionary.stack_ends[UNWIND_NO_FRAME_POINTER];

	if (!object || percentage(count, total) < NOTABLE_PERCENT)
		return NULL;
	cure_append_record_option(engine, "--call-graph auto", &cure);
	TRY_ALLOC(!cure.failed);
	notes_add(notes,
		  "%" PRIu64 " stack%s (%.1f%%) %s through code without frame pointers, most often in %s, so "
		  "callers may be missing and inclusive shares too low; sonde finds them if it records "
		  "with %s",
		  count, plural(count), percentage(count, total), count == 1 ? "passes" : "pass",
		  object->kind == OBJECT_JIT ? "JIT code" : object->name, buffer_text(&cure));
	return NULL;
}

/* The hottest frame in generated code whose instructions the recording lacks, and the samples of all such. */
static const struct frame *hottest_unseen(const struct engine *engine, uint64_t *samples)
{
	const struct frame *hottest = NULL;

	*samples = 0;
	vector_for_each(entry, &engine->dictionary.frames) {
		const struct frame *frame = *entry;

		if (frame->kind != CODE_JIT || (frame->key.jit && frame->key.jit->code.size))
			continue;
		*samples += frame->samples;
		if (!hottest || frame->samples > hottest->samples ||
		    (frame->samples == hottest->samples && frame->key.object->id < hottest->key.object->id))
			hottest = frame;
	}
	return hottest;
}

/* Unwinding takes such code to keep frame pointers. Where it does not, the stacks can still look whole. */
static struct error *note_unseen_code(const struct engine *engine, struct notes *notes, uint64_t total)
{
	CLEANUP(buffer_free) struct buffer cure = { 0 };
	uint64_t samples;
	const struct frame *hottest = metadata_samples(engine->metadata, PERF_SAMPLE_STACK_USER)
					      ? hottest_unseen(engine, &samples)
					      : NULL;

	if (!hottest || percentage(samples, total) < NOTABLE_PERCENT)
		return NULL;

	const struct jit_compiler_traits *traits =
		jit_compiler_traits(jit_compiler_of(engine->timeline, hottest->key.object));

	if (!traits->hides_callers)
		return NULL;
	cure_append_record_option(engine, "--call-graph auto", &cure);
	TRY_ALLOC(!cure.failed);
	notes_add(notes,
		  "%.1f%% of the samples are in JIT code whose instructions the recording lacks, so callers "
		  "are missing unless %s ran with %s; sonde finds them if it records with %s",
		  percentage(samples, total), traits->name, traits->for_frame_pointers, buffer_text(&cure));
	return NULL;
}

static bool is_fault_of_code(enum unwind_end end)
{
	return end == UNWIND_NO_INFORMATION || end == UNWIND_MISSING_BINARY || end == UNWIND_BAD_RULE;
}

struct error *short_stacks_note(const struct engine *engine, struct notes *notes, uint64_t total)
{
	for (int end = UNWIND_COMPLETE + 1; end < UNWIND_END_COUNT; end++) {
		CLEANUP(buffer_free) struct buffer cure = { 0 };
		const uint64_t *harmless =
			map_get(&engine->short_stack_places, &((struct ending){ NULL, end }));
		uint64_t count = engine->dictionary.stack_ends[end] - (harmless ? *harmless : 0);

		if (percentage(count, total) < NOTABLE_PERCENT || end == UNWIND_NO_FRAME_POINTER ||
		    end == UNWIND_NOT_SAMPLED || (end == UNWIND_MANAGED_UNVERIFIED && count < MIN_UNVERIFIED))
			continue;

		struct ending ending = usual_ending(engine, end, count);
		bool names_place = ending.object && is_fault_of_code(end);

		TRY(append_cure(engine, ending, &cure));
		TRY_ALLOC(!cure.failed);
		if (end == UNWIND_MANAGED_UNVERIFIED) {
			notes_add(notes,
				  "%" PRIu64 " samples (%.1f%%) have only native frames, because %s; %s",
				  count, percentage(count, total), unwind_end_text(end)->explanation,
				  buffer_text(&cure));
			continue;
		}
		notes_add(notes, "%" PRIu64 " stack%s (%.1f%%) %s early because %s%s%s%s%s", count,
			  plural(count), percentage(count, total), count == 1 ? "ends" : "end",
			  unwind_end_text(end)->explanation, names_place ? ", mostly in " : "",
			  names_place ? ending.object->name : "", cure.size ? "; " : "", buffer_text(&cure));
	}
	TRY(note_unseen_code(engine, notes, total));
	return note_frameless(engine, notes, total);
}
