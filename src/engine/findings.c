#include "engine/findings.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "engine/cures.h"
#include "engine/internal.h"
#include "engine/own_code.h"
#include "engine/short_stacks.h"
#include "format/jit_name.h"

/* Shares of all samples, in percent, from which something is worth a warning. */
#define MANY_UNNAMED 5.0
#define NOTABLE_GROUP 0.5
#define NOTABLE_DOUBT 0.1
#define MUCH_INTERPRETED 10.0

enum {
	MAX_GROUPS = 5
};

/* NULL where it depends on the object. */
static const char *const explanations[UNNAMED_COUNT] = {
	[UNNAMED_NOT] = "",
	[UNNAMED_UNMAPPED] = "the recording has no mapping at their addresses",
	[UNNAMED_OTHER_MACHINE] =
		"they were taken in a virtual machine or the hypervisor; profile inside the guest",
	[UNNAMED_NOT_CODE] = "the recording does not have that memory as code",
	[UNNAMED_JIT_GAP] = ("the process's jitdump or perf map has no function there at that time; either "
			     "the runtime does not announce such code, or it had not yet written that part "
			     "when it was killed or the recording ended"),
	[UNNAMED_NO_SYMBOL] = ("no symbol covers their addresses; either local symbols were "
			       "discarded, as by `strip -x` or the linker's -x, or it is "
			       "assembly without .type and .size directives"),
};

struct phrase {
	char text[64];
};

/* "1 sample", "2 samples". */
static struct phrase counted(uint64_t count, const char *noun)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 " %s%s", count, noun, plural(count));
	return phrase;
}

static const char *verb(uint64_t count, const char *of_one, const char *of_several)
{
	return count == 1 ? of_one : of_several;
}

static uint64_t unmapped_in_kernel(const struct engine *engine)
{
	uint64_t samples = 0;

	vector_for_each(entry, &engine->dictionary.frames) {
		const struct frame *frame = *entry;

		/* A sample can skid into the kernel and still be marked as the user's. */
		if (frame->unnamed == UNNAMED_UNMAPPED &&
		    (frame->key.mode == PERF_RECORD_MISC_KERNEL || frame->key.offset >> 48 == 0xffff))
			samples += frame->samples;
	}
	return samples;
}

struct error *findings_explain(const struct engine *engine, const struct unnamed_group *group,
			       struct buffer *text)
{
	CLEANUP(binary_release) struct binary *binary = NULL;

	if (group->frame->unnamed == UNNAMED_STRIPPED)
		return cure_explain_stripped(engine, group->frame->key.object, text);
	if (group->frame->unnamed == UNNAMED_NO_JIT_NAMES) {
		cure_explain_no_jit_names(engine, group->frame->key.object, text);
	} else if (!explanations[group->frame->unnamed]) {
		TRY(binaries_acquire(&engine->binaries, group->frame->key.object, &binary));
		buffer_string(text, image_problem(binary->image));
	} else if (group->frame->unnamed == UNNAMED_UNMAPPED &&
		   2 * unmapped_in_kernel(engine) > group->samples) {
		buffer_string(
			text,
			"most are in the kernel, where the recording has no mapping for them; to name "
			"kernel code, record as root and without :u, while no module is being replaced");
	} else if (group->frame->unnamed == UNNAMED_UNMAPPED || group->frame->unnamed == UNNAMED_NOT_CODE) {
		buffer_printf(text, "%s; ", explanations[group->frame->unnamed]);
		cure_explain_no_mapping(engine, text);
	} else {
		buffer_string(text, explanations[group->frame->unnamed]);
	}
	return NULL;
}

static struct error *note_group(const struct engine *engine, struct notes *notes,
				const struct unnamed_group *group, uint64_t total)
{
	CLEANUP(buffer_free) struct buffer explanation = { 0 };

	TRY(findings_explain(engine, group, &explanation));
	TRY_ALLOC(!explanation.failed);
	notes_add(notes, "%s (%.1f%%)%s%s %s no name: %s", counted(group->samples, "sample").text,
		  percentage(group->samples, total), group->frame->key.object ? " in " : "",
		  group->frame->key.object ? group->frame->key.object->name : "",
		  verb(group->samples, "has", "have"), buffer_text(&explanation));
	return NULL;
}

static struct error *note_unnamed(const struct engine *engine, struct notes *notes, uint64_t total)
{
	CLEANUP(vector_cleanup) unnamed_groups groups = { 0 };
	uint64_t unnamed = 0, untold = 0;
	size_t told = 0;

	TRY(unnamed_groups_find(&engine->dictionary, &groups));
	vector_for_each(group, &groups)
		unnamed += group->samples;

	bool many = percentage(unnamed, total) >= MANY_UNNAMED;

	vector_for_each(group, &groups) {
		bool notable = many && (!told || percentage(group->samples, total) >= NOTABLE_GROUP);

		/* A binary that has changed surprises people however little it ran. */
		if (told < MAX_GROUPS && (notable || group->frame->unnamed == UNNAMED_BINARY_CHANGED)) {
			TRY(note_group(engine, notes, group, total));
			told++;
		} else {
			untold += group->samples;
		}
	}
	if (many && percentage(untold, total) >= NOTABLE_GROUP)
		notes_add(notes,
			  "%s (%.1f%%) %s no name; `sonde report --format json` lists them all under "
			  "\"unnamed\"",
			  counted(untold, "more sample").text, percentage(untold, total),
			  verb(untold, "has", "have"));
	return NULL;
}

static void note_ambiguous(const struct engine *engine, struct notes *notes, uint64_t total)
{
	CLEANUP(buffer_free) struct buffer cure = { 0 };
	const struct frame *worst = NULL;
	uint64_t samples = 0;

	vector_for_each(entry, &engine->dictionary.frames) {
		const struct frame *frame = *entry;

		if (!frame->key.jit || !frame->key.jit->ambiguous)
			continue;
		samples += frame->samples;
		if (!worst || frame->samples > worst->samples ||
		    (frame->samples == worst->samples && frame->key.object->id < worst->key.object->id))
			worst = frame;
	}
	if (!worst || percentage(samples, total) < NOTABLE_DOUBT)
		return;
	cure_append_for_ambiguity(engine, worst->key.object, &cure);
	notes->failed |= cure.failed;
	notes_add(notes,
		  "%" PRIu64 " samples (%.1f%%) may be misnamed: their JIT addresses are ambiguous, since "
		  "several functions used them and there are no exact times to tell which, so "
		  "they got the later name; %s",
		  samples, percentage(samples, total), buffer_text(&cure));
}

static void note_interpreted(const struct engine *engine, struct notes *notes, uint64_t total)
{
	uint64_t samples = 0;

	vector_for_each(frame, &engine->dictionary.frames)
		if ((*frame)->samples && (*frame)->key.jit &&
		    jit_name_frame_role(frame_symbol(*frame)) == JIT_FRAME_INTERPRETER)
			samples += (*frame)->samples;
	if (percentage(samples, total) >= MUCH_INTERPRETED)
		notes_add(notes,
			  "%s (%.1f%%) %s in `Interpreter`, which stands for all Java methods that HotSpot "
			  "had not compiled; %s",
			  counted(samples, "sample").text, percentage(samples, total),
			  verb(samples, "is", "are"),
			  timeline_was_followed(engine->timeline)
				  ? "sonde names them unless it has --jit=off or cannot read that JVM, which "
				    "compiles sooner with -XX:CompileThresholdScaling=0.1"
				  : "`sonde record` names them");
}

struct error *findings_suggest_frames(const struct engine *engine, struct notes *notes)
{
	const struct managed_functions *functions = timeline_managed_functions(engine->timeline);
	CLEANUP(vector_cleanup) VECTOR(uint8_t) verdicts = { 0 }; /* by object; plus 1 */
	uint64_t total = 0, samples = 0;

	if (!functions->all.count || engine_filters_frames(engine))
		return NULL;
	TRY_ALLOC(vector_resize(&verdicts, timeline_object_count(engine->timeline)));
	vector_for_each(each, &engine->dictionary.frames) {
		const struct frame *frame = *each;
		bool is_of_runtime;

		total += frame->samples;
		if (!frame->samples || frame->kind != CODE_NATIVE || !frame->key.object)
			continue;

		uint8_t *verdict = &verdicts.items[frame->key.object->id];

		if (!*verdict) {
			TRY(binary_is_runtime(engine, frame->key.object, &is_of_runtime));
			*verdict = 1 + is_of_runtime;
		}
		samples += *verdict > 1 ? frame->samples : 0;
	}
	if (2 * samples > total)
		notes_add(notes,
			  "%.0f%% of the samples are in the runtime's own functions; `--frames managed` "
			  "charges them to the program's",
			  percentage(samples, total));
	return NULL;
}

static void note_damaged_samples(const struct engine *engine, struct notes *notes)
{
	const struct damage *first = NULL;
	uint64_t count = 0;

	vector_for_each(worker, &engine->workers) {
		const struct damage *damage = &(*worker)->damage;

		count += damage->count;
		if (damage->count && (!first || damage->first_position < first->first_position))
			first = damage;
	}
	if (first)
		notes_add(notes,
			  "%s: at offset %#" PRIx64 " (%" PRIu64
			  "): a sample is damaged: it is too short for its fields; %s %s skipped",
			  first->first_file, first->first_origin, first->first_origin,
			  counted(count, "such sample").text, verb(count, "was", "were"));
}

static void note_losses(const struct engine *engine, struct notes *notes)
{
	const struct scan_counts *counts = &engine->scanner.counts;
	uint64_t lost = engine_lost_samples(engine), throttles = counts->by_type[PERF_RECORD_THROTTLE];
	const char *rate = cure_for_rate(engine, true), *rings = cure_for_recorded_rings(engine);
	const char *copies = cure_for_copies(engine->records_itself, engine->metadata->unwound_copy_size);

	if (lost && counts->by_type[PERF_RECORD_LOST])
		notes_add(notes, "%s (%.1f%%) %s lost while recording; record again with %s or %s%s",
			  counted(lost, "sample").text,
			  percentage(lost, lost + counts->by_type[PERF_RECORD_SAMPLE]),
			  verb(lost, "was", "were"), rings, rate, copies);
	else if (lost)
		notes_add(notes,
			  "%s (%.1f%%) %s lost while recording; record again with %s, or with %s if the "
			  "recorder said that its ring buffers were full%s",
			  counted(lost, "sample").text,
			  percentage(lost, lost + counts->by_type[PERF_RECORD_SAMPLE]),
			  verb(lost, "was", "were"), rate, rings, copies);
	/* sonde's recorder looks the mappings up again: see record/stages/gaps.c. */
	if (counts->by_type[PERF_RECORD_LOST] && !timeline_was_followed(engine->timeline))
		notes_add(notes,
			  "records of mappings may have been lost too, so code that was loaded or started "
			  "meanwhile can have the names of what was there before; `sonde record` guards "
			  "against that");
	if (throttles)
		notes_add(notes,
			  "the kernel throttled sampling %s, so busy stretches count too little; record "
			  "again with %s",
			  counted(throttles, "time").text, rate);
}

static void note_skipped(const struct engine *engine, struct notes *notes)
{
	const struct scan_counts *counts = &engine->scanner.counts;
	const struct metadata *metadata = engine->metadata;

	if (counts->by_type[RECORD_AUXTRACE] || counts->by_type[RECORD_AUXTRACE_INFO])
		notes_add(notes,
			  "%s holds an AUX trace (Intel PT, CoreSight or the like), which is not decoded; "
			  "`perf inject --itrace` turns it into samples",
			  metadata->path);
	if (counts->unknown || metadata->unknown_features)
		notes_add(notes, "%s: skipped %s%s%s from another or a newer tool", metadata->path,
			  counts->unknown ? counted(counts->unknown, "unknown record").text : "",
			  counts->unknown && metadata->unknown_features ? " and " : "",
			  metadata->unknown_features
				  ? counted(metadata->unknown_features, "unknown feature section").text
				  : "");
	if (counts->without_event)
		notes_add(notes,
			  "%s: at offset %#" PRIx64 ": a sample has an id that no event has; %s %s skipped",
			  metadata->path, counts->first_without_event,
			  counted(counts->without_event, "such sample").text,
			  verb(counts->without_event, "was", "were"));
	if (counts->late)
		notes_add(notes,
			  "%s: %s came later than its round marks promised, so the order is not exact; for "
			  "an exact result, save it uncompressed to a file",
			  metadata->path, counted(counts->late, "record").text);
}

struct error *findings_add(const struct engine *engine, struct notes *notes)
{
	uint64_t total = 0;

	vector_for_each(frame, &engine->dictionary.frames)
		total += (*frame)->samples;
	image_shared_take_notes(engine->binaries.search.shared, notes);
	note_damaged_samples(engine, notes);
	note_skipped(engine, notes);
	note_losses(engine, notes);
	note_ambiguous(engine, notes, total);
	note_interpreted(engine, notes, total);
	TRY(short_stacks_note(engine, notes, total));
	TRY(note_unnamed(engine, notes, total));
	TRY_ALLOC(!notes->failed);
	return NULL;
}
