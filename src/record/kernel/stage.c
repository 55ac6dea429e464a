#include "record/kernel/stage.h"

#include "base/clock.h"
#include "base/privilege.h"
#include "format/kallsyms.h"
#include "format/metadata.h"
#include "format/sample.h"
#include "record/kernel/bpf_programs.h"
#include "record/kernel/symbols.h"

struct kernel_stage {
	struct identities *identities;
	struct record_sink next;
	struct metadata metadata; /* only its events */
	struct record_stamp stamp;
	clockid_t clock;
	bool samples_kernel, keeps_symbols;
	struct kernel_boot_chunk boot;
	kernel_parts parts; /* empty if the kernel hides its addresses */
	struct kernel_symbols symbols;
	uint64_t samples;
	struct interner unplaced; /* this round's addresses outside the kernel proper */
	uint64_t first_unplaced_time;
	struct buffer records, chunks;
};

static struct error *read_layout(struct kernel_stage *stage)
{
	struct build_id id = kallsyms_running_build_id(NULL);

	TRY(kernel_parts_read(&stage->parts, &stage->boot));
	return stage->identities ? identities_name(stage->identities, KERNEL_PATH, &id, true) : NULL;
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
	if (part->base_symbol || !part->id.size || !stage->identities)
		encode_kernel_mmap(out, name, part->start, size, part->base_symbol ? part->start : 0, &stamp);
	else
		encode_module_mmap(out, name, part->start, size, &part->id, &stamp);
	return stage->identities ? identities_name(stage->identities, part->name, &part->id, true) : NULL;
}

static struct error *encode_opening(struct kernel_stage *stage, struct buffer *out)
{
	vector_for_each(part, &stage->parts)
		TRY(announce(stage, *part, 0, out));
	if (stage->samples_kernel && stage->parts.count)
		bpf_programs_encode(out, &stage->stamp);
	if (stage->identities)
		encode_chunk(out, CHUNK_KERNEL_BOOT, KERNEL_BOOT_VERSION, &stage->boot, sizeof(stage->boot));
	TRY_ALLOC(!out->failed);
	return NULL;
}

struct error *kernel_stage_create(const struct kernel_stage_plan *plan, struct buffer *opening,
				  struct notes *notes, struct kernel_stage **result)
{
	struct kernel_stage *stage = *result = calloc(1, sizeof(*stage));
	const struct counter *first = plan->counters->events.items;

	TRY_ALLOC(stage);
	stage->identities = plan->identities;
	stage->keeps_symbols = plan->identities && !plan->is_read_here;
	stage->stamp =
		(struct record_stamp){ .sample_type = first->attr.sample_type, .id = first->ids.items[0] };
	stage->clock = first->attr.use_clockid ? first->attr.clockid : CLOCK_MONOTONIC;
	stage->metadata.path = "the recording";
	vector_for_each(counter, &plan->counters->events)
		stage->samples_kernel |= !counter->attr.exclude_kernel;
	TRY(counters_describe(plan->counters, &stage->metadata));
	if (plan->is_read_here && !stage->samples_kernel)
		return NULL;
	TRY(read_layout(stage));
	if (!stage->parts.count && stage->samples_kernel)
		notes_add(notes, "the kernel hides its addresses, so its functions will have no names; %s",
			  privilege_cure_for_kernel_addresses());
	return encode_opening(stage, opening);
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

static struct error *note_sample(struct kernel_stage *stage, const struct record *record)
{
	const struct event *event = metadata_event_of(&stage->metadata, record);
	struct sample sample;

	if (!event || !sample_decode(record, event, &sample))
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

static struct error *take(void *context, const void *records, size_t size)
{
	struct kernel_stage *stage = context;

	for (struct record record = { 0 }; records_next(records, size, &record);)
		if (record.type == PERF_RECORD_SAMPLE && record_mode(&record) == PERF_RECORD_MISC_KERNEL)
			TRY(note_sample(stage, &record));
	return sink_take(&stage->next, records, size);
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
	uint64_t early = stage->first_unplaced_time, now = max_u64(clock_now(stage->clock), early);

	vector_for_each(part, before) {
		if ((*part)->is_loaded)
			continue;

		struct record_stamp stamp =
			stamp_at(stage, overlaps_any(*part, &stage->parts, true) ? early : now);

		encode_ksymbol(&stage->records,
			       &(struct kernel_symbol){ (*part)->name, (*part)->start,
							kernel_part_extent(&stage->parts, *part),
							.is_gone = true },
			       &stamp);
	}
	vector_for_each(part, &stage->parts)
		if ((*part)->is_new)
			TRY(announce(stage, *part, overlaps_any(*part, before, false) ? now : early,
				     &stage->records));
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

static struct error *pass_on_symbols(struct kernel_stage *stage, bool waits)
{
	struct buffer *records = &stage->records;
	size_t size = records->size;

	if (stage->keeps_symbols && stage->samples >= KERNEL_SAMPLES_WORTH_SYMBOLS)
		TRY(kernel_symbols_keep(&stage->symbols, &stage->parts, waits, records));
	TRY_ALLOC(!records->failed);
	if (!records->size)
		return NULL;
	buffer_append(&stage->chunks, records->bytes + size, records->size - size);
	size = records->size;
	records->size = 0;
	return sink_take(&stage->next, records->bytes, size);
}

static struct error *end_round(void *context)
{
	struct kernel_stage *stage = context;

	if (interner_count(&stage->unplaced))
		TRY(follow_modules(stage));
	TRY(pass_on_symbols(stage, false));
	return sink_end_round(&stage->next);
}

static struct error *end_pass(void *context)
{
	struct kernel_stage *stage = context;

	return sink_end_pass(&stage->next);
}

struct record_sink kernel_stage_sink(struct kernel_stage *stage, struct record_sink next)
{
	stage->next = next;
	if (!stage->parts.count || !stage->samples_kernel)
		return next;
	return (struct record_sink){ take, end_round, stage, end_pass };
}

struct error *kernel_stage_finish(struct kernel_stage *stage)
{
	size_t before = stage->chunks.size;

	TRY(pass_on_symbols(stage, true));
	return stage->chunks.size > before ? sink_end_round(&stage->next) : NULL;
}

const struct buffer *kernel_stage_chunks(const struct kernel_stage *stage)
{
	return &stage->chunks;
}

void kernel_stage_destroy(struct kernel_stage *stage)
{
	if (!stage)
		return;
	kernel_symbols_free(&stage->symbols);
	kernel_parts_free(&stage->parts);
	interner_free(&stage->unplaced);
	buffer_free(&stage->records);
	buffer_free(&stage->chunks);
	metadata_free(&stage->metadata);
	free(stage);
}
