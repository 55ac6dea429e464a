/*
 * A stage that makes a recording name kernel code on any machine. It registers the kernel, each module and
 * each BPF program, notices modules that come and go, and keeps the symbols that were sampled.
 *
 * The kernel announces no modules. So at the end of each round that has a sample outside the kernel proper,
 * the list is read again. Where one module took another's place within a round, that round's samples there
 * get neither's names.
 */
#include "record/stages/stage.h"
#include "base/clock.h"
#include "base/privilege.h"
#include "format/kallsyms.h"
#include "format/sample.h"
#include "record/kernel/bpf_programs.h"
#include "record/kernel/symbols.h"

enum {
	/* With fewer samples, reading kallsyms would take longer than the recording did. */
	SAMPLES_WORTH_SYMBOLS = 100
};

struct kernel_stage {
	struct stage base;
	struct record_stamp stamp;
	bool samples_kernel, has_build_ids, keeps_symbols;
	struct kernel_boot_chunk boot;
	kernel_parts parts; /* empty if the kernel hides its addresses */
	struct kernel_symbols symbols;
	uint64_t samples;
	struct interner unplaced; /* this round's addresses outside the kernel proper */
	uint64_t first_unplaced_time;
};

static struct error *name_build(struct kernel_stage *stage, const char *path, struct build_id id,
				struct buffer *out)
{
	struct path_identity identity = { id, .is_kernel = true };

	return stage->has_build_ids ? build_ids_set(&stage->base.context->build_ids, path, identity, out)
				    : NULL;
}

static struct record_stamp stamp_at(const struct kernel_stage *stage, uint64_t time)
{
	struct record_stamp stamp = stage->stamp;

	stamp.time = time;
	return stamp;
}

/* A module's mapping carries its id, since two builds of it may be loaded in turn. */
static struct error *announce(struct kernel_stage *stage, struct kernel_part *part, uint64_t time,
			      struct buffer *out)
{
	struct record_stamp stamp = stamp_at(stage, time);
	uint64_t size = kernel_part_extent(&stage->parts, part);
	char name[sizeof(part->name) + 16];

	part->is_new = false;
	snprintf(name, sizeof(name), "%s%s", part->name, part->base_symbol ? part->base_symbol : "");
	if (part->base_symbol || !part->id.size || !stage->has_build_ids)
		encode_kernel_mmap(out, name, part->start, size, part->base_symbol ? part->start : 0, &stamp);
	else
		encode_module_mmap(out, name, part->start, size, &part->id, &stamp);
	return name_build(stage, part->name, part->id, out);
}

static struct error *encode_opening(struct kernel_stage *stage, struct buffer *out)
{
	vector_for_each(part, &stage->parts)
		TRY(announce(stage, *part, 0, out));
	if (stage->samples_kernel && stage->parts.count)
		bpf_programs_encode(out, &stage->stamp);
	if (stage->has_build_ids)
		encode_chunk(out, CHUNK_KERNEL_BOOT, KERNEL_BOOT_VERSION, &stage->boot, sizeof(stage->boot));
	return NULL;
}

static struct error *start(void *state)
{
	struct kernel_stage *stage = state;
	struct stage_context *context = stage->base.context;
	const struct counter *first = context->counters.events.items;

	stage->has_build_ids = !context->plan->no_build_ids;
	/* The reader of a live recording can ask the kernel itself. */
	stage->keeps_symbols = stage->has_build_ids && !context->plan->live;
	stage->stamp = (struct record_stamp){ first->attr.sample_type, .id = first->ids.items[0] };
	vector_for_each(counter, &context->counters.events)
		stage->samples_kernel |= !counter->attr.exclude_kernel;
	if (context->plan->live && !stage->samples_kernel)
		return NULL;
	TRY(kernel_parts_read(&stage->parts, &stage->boot));
	if (!stage->parts.count && stage->samples_kernel)
		notes_add(context->notes,
			  "the kernel hides its addresses, so its functions will have no names; %s",
			  privilege_cure_for_kernel_addresses());
	TRY(encode_opening(stage, &context->opening));
	return name_build(stage, KERNEL_PATH, kallsyms_running_build_id(NULL), &context->opening);
}

static struct error *note_address(struct kernel_stage *stage, uint64_t address, uint64_t time)
{
	struct kernel_part *kernel = stage->parts.items[0];
	/* Where its size is unknown, the kernel's range takes in the modules. */
	bool is_inside = address - kernel->start < kernel->size && kernel->size <= UINT32_MAX;

	if (((int64_t)address >= 0 && kernel->start > INT64_MAX) || (is_inside && !stage->keeps_symbols))
		return NULL;
	if (!is_inside && (!interner_count(&stage->unplaced) || time < stage->first_unplaced_time))
		stage->first_unplaced_time = time;
	TRY_ALLOC(interner_add(is_inside ? &kernel->addresses : &stage->unplaced, &address,
			       sizeof(address)) != NO_ID);
	return NULL;
}

static struct error *observe_sample(void *state, const struct sample_head *head)
{
	struct kernel_stage *stage = state;
	struct sample sample;

	if (record_mode(head->record) != PERF_RECORD_MISC_KERNEL || !stage->samples_kernel ||
	    !stage->parts.count || !stage_decode_sample(&stage->base, head->record, &sample))
		return NULL;
	stage->samples++;
	TRY(note_address(stage, sample.ip, sample.time));
	for (size_t i = 0; i < sample.callchain.count; i++) {
		uint64_t address = words_get(sample.callchain, i);

		if (address < (uint64_t)PERF_CONTEXT_MAX)
			TRY(note_address(stage, address, sample.time));
		else if (address != (uint64_t)PERF_CONTEXT_KERNEL)
			break;
	}
	for (size_t i = 0; i < sample_branch_count(&sample); i++) {
		TRY(note_address(stage, sample_branch(&sample, i).from, sample.time));
		TRY(note_address(stage, sample_branch(&sample, i).to, sample.time));
	}
	return NULL;
}

static uint64_t unplaced_address(const struct kernel_stage *stage, uint32_t index)
{
	return *(const uint64_t *)interner_get(&stage->unplaced, index).bytes;
}

/* /proc/modules does not tell a module from another build of it that was loaded in its place. */
static struct error *drop_rebuilt(struct kernel_stage *stage)
{
	CLEANUP(interner_free) struct interner checked = { 0 };

	for (uint32_t i = 0; i < interner_count(&stage->unplaced); i++) {
		struct kernel_part *part = kernel_parts_find(&stage->parts, unplaced_address(stage, i));
		uint32_t known = interner_count(&checked);

		if (!part || part->base_symbol)
			continue;
		TRY_ALLOC(interner_add(&checked, &part->start, sizeof(part->start)) != NO_ID);
		if (interner_count(&checked) == known)
			continue;

		struct build_id id = kernel_part_running_id(part);

		part->is_loaded = !id.size || build_id_equal(&id, &part->id);
	}
	return NULL;
}

static bool overlaps_any(const struct kernel_part *part, const kernel_parts *others, bool only_new)
{
	vector_for_each(other, others)
		if ((only_new ? (*other)->is_new : !(*other)->is_loaded) &&
		    ((*other)->start - part->start < part->size ||
		     part->start - (*other)->start < (*other)->size))
			return true;
	return false;
}

static struct error *announce_changes(struct kernel_stage *stage, const kernel_parts *before)
{
	uint64_t early = stage->first_unplaced_time,
		 now = max_u64(clock_now(stage->base.context->sampling.clock), early);

	vector_for_each(part, before) {
		if ((*part)->is_loaded)
			continue;

		struct record_stamp stamp =
			stamp_at(stage, overlaps_any(*part, &stage->parts, true) ? early : now);

		encode_ksymbol(&stage->base.out,
			       &(struct kernel_symbol){ (*part)->name, (*part)->start,
							kernel_part_extent(&stage->parts, *part),
							.is_gone = true },
			       &stamp);
	}
	vector_for_each(part, &stage->parts)
		if ((*part)->is_new)
			TRY(announce(stage, *part, overlaps_any(*part, before, false) ? now : early,
				     &stage->base.out));
	return NULL;
}

static struct error *place_addresses(struct kernel_stage *stage)
{
	for (uint32_t i = 0; i < interner_count(&stage->unplaced); i++) {
		uint64_t address = unplaced_address(stage, i);
		struct kernel_part *part = kernel_parts_find(&stage->parts, address);

		TRY_ALLOC(!part || interner_add(&part->addresses, &address, sizeof(address)) != NO_ID);
	}
	return NULL;
}

static struct error *follow_modules(struct kernel_stage *stage)
{
	CLEANUP(vector_cleanup) kernel_parts before = { 0 };

	vector_for_each(part, &stage->parts)
		if ((*part)->is_loaded)
			TRY_ALLOC(vector_push(&before, *part));
	/* The addresses go both to the modules that may have gone and to those that came. */
	TRY(place_addresses(stage));
	TRY(drop_rebuilt(stage));
	TRY(kernel_parts_refresh(&stage->parts));
	TRY(announce_changes(stage, &before));
	TRY(place_addresses(stage));
	interner_free(&stage->unplaced);
	return NULL;
}

/* The trailer repeats the chunks of symbols. */
static struct error *add_symbols(struct kernel_stage *stage, bool waits)
{
	struct buffer *out = &stage->base.out;
	size_t start = out->size;

	if (stage->keeps_symbols && stage->samples >= SAMPLES_WORTH_SYMBOLS)
		TRY(kernel_symbols_keep(&stage->symbols, &stage->parts, waits, out));
	if (out->size > start)
		buffer_append(&stage->base.context->trailer_chunks, out->bytes + start, out->size - start);
	return NULL;
}

static struct error *end_round(void *state)
{
	struct kernel_stage *stage = state;

	if (interner_count(&stage->unplaced))
		TRY(follow_modules(stage));
	return add_symbols(stage, false);
}

static struct error *finish(void *state)
{
	struct kernel_stage *stage = state;

	if (stage->base.context->has_failed)
		return NULL;
	TRY(add_symbols(stage, true));
	if (!stage->base.out.size)
		return NULL;
	TRY(stage_flush(&stage->base));
	return stage_end_pass(&stage->base, true);
}

static void destroy(void *state)
{
	struct kernel_stage *stage = state;

	kernel_symbols_free(&stage->symbols);
	kernel_parts_free(&stage->parts);
	interner_free(&stage->unplaced);
}

const struct stage_ops kernel_stage = {
	sizeof(struct kernel_stage), .start = start,   .observe_sample = observe_sample,
	.end_round = end_round,	     .finish = finish, .restart = stage_reset,
	.destroy = destroy,
};
