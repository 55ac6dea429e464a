#include "engine/findings.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/combined.h"
#include "engine/cures.h"
#include "engine/short_stacks.h"

/* Shares of all samples, in percent, from which something is worth a warning. */
#define MANY_UNNAMED 5.0
#define NOTABLE_GROUP 0.5
#define NOTABLE_DOUBT 0.1
#define MUCH_INTERPRETED 10.0

enum {
	MAX_GROUPS = 5
};

static const struct {
	const char *name;
	const char *explanation; /* NULL where it depends on the object */
} reasons[UNNAMED_COUNT] = {
	[UNNAMED_NOT] = { "named", "" },
	[UNNAMED_UNMAPPED] = { "unmapped", "the recording has no mapping at their addresses" },
	[UNNAMED_OTHER_MACHINE] = { "guest", "they were taken in a virtual machine or the hypervisor; "
					     "profile inside the guest" },
	[UNNAMED_NOT_CODE] = { "not-code", "the recording does not have that memory as code" },
	[UNNAMED_NO_JIT_NAMES] = { "no-jit-names" },
	[UNNAMED_JIT_GAP] = { "not-in-jit-names",
			      "the process's jitdump or perf map has no function there at that time; either "
			      "the runtime does not announce such code, or it had not yet written that part "
			      "when it was killed or the recording ended" },
	[UNNAMED_BINARY_MISSING] = { "binary-missing" },
	[UNNAMED_BINARY_CHANGED] = { "binary-changed" },
	[UNNAMED_BINARY_UNREADABLE] = { "binary-unreadable" },
	[UNNAMED_STRIPPED] = { "stripped" },
	[UNNAMED_NO_SYMBOL] = { "no-symbol", "no symbol covers their addresses; either local symbols were "
					     "discarded, as by `strip -x` or the linker's -x, or it is "
					     "assembly without .type and .size directives" },
};

const char *unnamed_name(enum unnamed reason)
{
	return reasons[reason].name;
}

static int compare_groups(const void *left, const void *right)
{
	const struct unnamed_group *a = left, *b = right;

	if (a->samples != b->samples)
		return COMPARE(b->samples, a->samples);
	if (a->object != b->object)
		return COMPARE(a->object ? a->object->id : NO_ID, b->object ? b->object->id : NO_ID);
	return COMPARE(a->reason, b->reason);
}

struct error *findings_unnamed(const struct engine *engine, unnamed_groups *groups)
{
	CLEANUP(interner_free) struct interner keys = { 0 };

	groups->count = 0;
	vector_for_each(entry, &engine->frames.values) {
		const struct frame *frame = *entry;
		const uintptr_t key[2] = { (uintptr_t)frame->key.object, frame->unnamed };

		if (!frame->samples || frame->unnamed == UNNAMED_NOT)
			continue;

		uint32_t id = interner_add(&keys, key, sizeof(key));

		TRY_ALLOC(id != NO_ID);
		if (id >= groups->count)
			TRY_ALLOC(vector_push(groups,
					      (struct unnamed_group){ frame->key.object, frame->unnamed }));
		groups->items[id].samples += frame->samples;
	}
	vector_sort(groups, compare_groups);
	return NULL;
}

struct phrase {
	char text[64];
};

/* "1 sample", "2 samples". */
static struct phrase counted(uint64_t count, const char *noun)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
	return phrase;
}

static const char *verb(uint64_t count, const char *singular, const char *plural)
{
	return count == 1 ? singular : plural;
}

static uint64_t unmapped_in_kernel(const struct engine *engine)
{
	uint64_t samples = 0;

	vector_for_each(entry, &engine->frames.values) {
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

	if (group->reason == UNNAMED_STRIPPED)
		return cure_explain_stripped(engine, group->object, text);
	if (group->reason == UNNAMED_NO_JIT_NAMES) {
		cure_explain_no_jit_names(engine, group->object, text);
	} else if (!reasons[group->reason].explanation) {
		TRY(binaries_acquire(&engine->binaries, group->object, &binary));
		buffer_string(text, image_problem(binary->image));
	} else if (group->reason == UNNAMED_UNMAPPED && 2 * unmapped_in_kernel(engine) > group->samples) {
		buffer_string(
			text,
			"most are in the kernel, where the recording has no mapping for them; to name "
			"kernel code, record as root and without :u, while no module is being replaced");
	} else if (group->reason == UNNAMED_UNMAPPED || group->reason == UNNAMED_NOT_CODE) {
		buffer_printf(text, "%s; ", reasons[group->reason].explanation);
		cure_explain_no_mapping(engine, text);
	} else {
		buffer_string(text, reasons[group->reason].explanation);
	}
	return NULL;
}

static struct error *note_group(struct engine *engine, const struct unnamed_group *group, uint64_t total)
{
	CLEANUP(buffer_free) struct buffer explanation = { 0 };

	TRY(findings_explain(engine, group, &explanation));
	TRY_ALLOC(!explanation.failed);
	notes_add(&engine->notes, "%s (%.1f%%)%s%s %s no name: %s", counted(group->samples, "sample").text,
		  percentage(group->samples, total), group->object ? " in " : "",
		  group->object ? group->object->name : "", verb(group->samples, "has", "have"),
		  buffer_text(&explanation));
	return NULL;
}

static struct error *note_unnamed(struct engine *engine, uint64_t total)
{
	CLEANUP(vector_cleanup) unnamed_groups groups = { 0 };
	uint64_t unnamed = 0, untold = 0;
	size_t told = 0;

	TRY(findings_unnamed(engine, &groups));
	vector_for_each(group, &groups)
		unnamed += group->samples;

	bool many = percentage(unnamed, total) >= MANY_UNNAMED;

	vector_for_each(group, &groups) {
		bool notable = many && (!told || percentage(group->samples, total) >= NOTABLE_GROUP);

		/* A binary that has changed surprises people however little it ran. */
		if (told < MAX_GROUPS && (notable || group->reason == UNNAMED_BINARY_CHANGED)) {
			TRY(note_group(engine, group, total));
			told++;
		} else {
			untold += group->samples;
		}
	}
	if (many && percentage(untold, total) >= NOTABLE_GROUP)
		notes_add(&engine->notes,
			  "%s (%.1f%%) %s no name; `sonde report --format json` lists them all under "
			  "\"unnamed\"",
			  counted(untold, "more sample").text, percentage(untold, total),
			  verb(untold, "has", "have"));
	return NULL;
}

static void note_ambiguous(struct engine *engine, uint64_t total)
{
	CLEANUP(buffer_free) struct buffer cure = { 0 };
	const struct frame *worst = NULL;
	uint64_t samples = 0;

	vector_for_each(entry, &engine->frames.values) {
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
	engine->notes.failed |= cure.failed;
	notes_add(&engine->notes,
		  "%" PRIu64 " samples (%.1f%%) may be misnamed: their JIT addresses are ambiguous, since "
		  "several functions used them and there are no exact times to tell which, so "
		  "they got the later name; %s",
		  samples, percentage(samples, total), buffer_text(&cure));
}

/* HotSpot generates its interpreter, and reports it as one piece of code under this name. */
static void note_interpreted(struct engine *engine, uint64_t total)
{
	uint64_t samples = 0;

	vector_for_each(frame, &engine->frames.values)
		if ((*frame)->key.jit && !strcmp(frame_symbol(*frame), "Interpreter"))
			samples += (*frame)->samples;
	if (percentage(samples, total) >= MUCH_INTERPRETED)
		notes_add(&engine->notes,
			  "%s (%.1f%%) %s in `Interpreter`, which stands for all Java methods that HotSpot "
			  "had not compiled; record a longer run, or have it compile sooner with "
			  "-XX:CompileThresholdScaling=0.1",
			  counted(samples, "sample").text, percentage(samples, total),
			  verb(samples, "is", "are"));
}

static void note_damaged_samples(struct engine *engine)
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
		notes_add(&engine->notes,
			  "%s: at offset %#" PRIx64 " (%" PRIu64
			  "): a sample is damaged: it is too short for its fields; %s %s skipped",
			  first->first_file, first->first_origin, first->first_origin,
			  counted(count, "such sample").text, verb(count, "was", "were"));
}

static void note_losses(struct engine *engine)
{
	const struct scan_counts *counts = &engine->scanner.counts;
	uint64_t lost = engine_lost_samples(engine), throttles = counts->by_type[PERF_RECORD_THROTTLE];
	const char *rate = cure_for_rate(engine, true), *rings = cure_for_recorded_rings(engine);
	const char *copies = cure_for_copies(engine->records_itself, engine->metadata->unwound_copy_size);

	if (lost && counts->by_type[PERF_RECORD_LOST])
		notes_add(&engine->notes, "%s (%.1f%%) %s lost while recording; record again with %s or %s%s",
			  counted(lost, "sample").text,
			  percentage(lost, lost + counts->by_type[PERF_RECORD_SAMPLE]),
			  verb(lost, "was", "were"), rings, rate, copies);
	else if (lost)
		notes_add(&engine->notes,
			  "%s (%.1f%%) %s lost while recording; record again with %s, or with %s if the "
			  "recorder said that its ring buffers were full%s",
			  counted(lost, "sample").text,
			  percentage(lost, lost + counts->by_type[PERF_RECORD_SAMPLE]),
			  verb(lost, "was", "were"), rate, rings, copies);
	/* sonde's recorder looks the mappings up again: see record/stages/gaps.h. */
	if (counts->by_type[PERF_RECORD_LOST] && !timeline_was_followed(engine->timeline))
		notes_add(&engine->notes,
			  "records of mappings may have been lost too, so code that was loaded or started "
			  "meanwhile can have the names of what was there before; `sonde record` guards "
			  "against that");
	if (throttles)
		notes_add(&engine->notes,
			  "the kernel throttled sampling %s, so busy stretches count too little; record "
			  "again with %s",
			  counted(throttles, "time").text, rate);
}

static void note_skipped(struct engine *engine)
{
	const struct scan_counts *counts = &engine->scanner.counts;
	const struct metadata *metadata = engine->metadata;
	struct notes *notes = &engine->notes;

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

struct error *findings_note(struct engine *engine)
{
	uint64_t total = 0;

	if (engine->combined) {
		combined_note(engine);
		TRY_ALLOC(!engine->notes.failed);
		return NULL;
	}
	vector_for_each(frame, &engine->frames.values)
		total += (*frame)->samples;
	image_shared_take_notes(engine->binaries.search.shared, &engine->notes);
	note_damaged_samples(engine);
	note_skipped(engine);
	note_losses(engine);
	note_ambiguous(engine, total);
	note_interpreted(engine, total);
	TRY(short_stacks_note(engine, total));
	TRY(note_unnamed(engine, total));
	TRY_ALLOC(!engine->notes.failed);
	return NULL;
}

struct error *findings_so_far(struct engine *engine, struct notes *notes)
{
	struct notes kept = engine->notes;

	engine->notes = *notes;

	struct error *error = findings_note(engine);

	*notes = engine->notes;
	engine->notes = kept;
	return error;
}
