#include "record/kernel/watch.h"

#include "base/clock.h"
#include "base/privilege.h"
#include "format/kallsyms.h"
#include "format/metadata.h"
#include "format/sample.h"
#include "record/kernel/bpf_programs.h"
#include "record/kernel/symbols.h"

struct kernel_watch {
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
	struct interner strays; /* this round's addresses outside the kernel proper */
	uint64_t first_stray_time;
	struct buffer records, chunks;
};

static struct error *survey(struct kernel_watch *watch)
{
	struct build_id id = kallsyms_running_build_id(NULL);

	TRY(kernel_parts_survey(&watch->parts, &watch->boot));
	return watch->identities ? identities_name(watch->identities, KERNEL_PATH, &id, true) : NULL;
}

static struct record_stamp stamp_at(const struct kernel_watch *watch, uint64_t time)
{
	struct record_stamp stamp = watch->stamp;

	stamp.time = time;
	return stamp;
}

/* A module's mapping carries its id, since two builds of it may be loaded in turn. */
static struct error *announce(struct kernel_watch *watch, struct kernel_part *part, uint64_t time,
			      struct buffer *out)
{
	struct record_stamp stamp = stamp_at(watch, time);
	uint64_t size = kernel_part_extent(&watch->parts, part);
	char name[sizeof(part->name) + 16];

	part->is_new = false;
	snprintf(name, sizeof(name), "%s%s", part->name, part->base_symbol ? part->base_symbol : "");
	if (part->base_symbol || !part->id.size || !watch->identities)
		encode_kernel_mmap(out, name, part->start, size, part->base_symbol ? part->start : 0, &stamp);
	else
		encode_module_mmap(out, name, part->start, size, &part->id, &stamp);
	return watch->identities ? identities_name(watch->identities, part->name, &part->id, true) : NULL;
}

static struct error *encode_opening(struct kernel_watch *watch, struct buffer *out)
{
	vector_for_each(part, &watch->parts)
		TRY(announce(watch, *part, 0, out));
	if (watch->samples_kernel && watch->parts.count)
		bpf_programs_encode(out, &watch->stamp);
	if (watch->identities)
		encode_chunk(out, CHUNK_KERNEL_BOOT, KERNEL_BOOT_VERSION, &watch->boot, sizeof(watch->boot));
	TRY_ALLOC(!out->failed);
	return NULL;
}

struct error *kernel_watch_create(const struct kernel_watch_plan *plan, struct buffer *opening,
				  struct notes *notes, struct kernel_watch **result)
{
	struct kernel_watch *watch = *result = calloc(1, sizeof(*watch));
	const struct counter *first = plan->counters->events.items;

	TRY_ALLOC(watch);
	watch->identities = plan->identities;
	watch->keeps_symbols = plan->identities && !plan->is_read_here;
	watch->stamp =
		(struct record_stamp){ .sample_type = first->attr.sample_type, .id = first->ids.items[0] };
	watch->clock = first->attr.use_clockid ? first->attr.clockid : CLOCK_MONOTONIC;
	watch->metadata.path = "the recording";
	vector_for_each(counter, &plan->counters->events)
		watch->samples_kernel |= !counter->attr.exclude_kernel;
	TRY(counters_describe(plan->counters, &watch->metadata));
	if (plan->is_read_here && !watch->samples_kernel)
		return NULL;
	TRY(survey(watch));
	if (!watch->parts.count && watch->samples_kernel)
		notes_add(notes, "the kernel hides its addresses, so its functions will have no names; %s",
			  privilege_cure_for_kernel_addresses());
	return encode_opening(watch, opening);
}

static struct error *note_address(struct kernel_watch *watch, uint64_t address, uint64_t time)
{
	struct kernel_part *kernel = watch->parts.items[0];
	/* Where its size is unknown, the kernel's range takes in the modules. */
	bool is_inside = address - kernel->start < kernel->size && kernel->size <= UINT32_MAX;

	if (((int64_t)address >= 0 && kernel->start > INT64_MAX) || (is_inside && !watch->keeps_symbols))
		return NULL;
	if (!is_inside && (!interner_count(&watch->strays) || time < watch->first_stray_time))
		watch->first_stray_time = time;
	TRY_ALLOC(interner_add(is_inside ? &kernel->addresses : &watch->strays, &address, sizeof(address)) !=
		  NO_ID);
	return NULL;
}

static struct error *note_sample(struct kernel_watch *watch, const struct record *record)
{
	const struct event *event = metadata_event_of(&watch->metadata, record);
	struct sample sample;

	if (!event || !sample_decode(record, event, &sample))
		return NULL;
	watch->samples++;
	TRY(note_address(watch, sample.ip, sample.time));
	for (size_t i = 0; i < sample.callchain.count; i++) {
		uint64_t address = words_get(sample.callchain, i);

		if (address < (uint64_t)PERF_CONTEXT_MAX)
			TRY(note_address(watch, address, sample.time));
		else if (address != (uint64_t)PERF_CONTEXT_KERNEL)
			break;
	}
	for (size_t i = 0; i < sample_branch_count(&sample); i++) {
		TRY(note_address(watch, sample_branch(&sample, i).from, sample.time));
		TRY(note_address(watch, sample_branch(&sample, i).to, sample.time));
	}
	return NULL;
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct kernel_watch *watch = context;

	for (struct record record = { 0 }; records_next(records, size, &record);)
		if (record.type == PERF_RECORD_SAMPLE && record_mode(&record) == PERF_RECORD_MISC_KERNEL)
			TRY(note_sample(watch, &record));
	return sink_take(&watch->next, records, size);
}

static uint64_t stray(const struct kernel_watch *watch, uint32_t index)
{
	return *(const uint64_t *)interner_get(&watch->strays, index).bytes;
}

/* /proc/modules does not tell a module from another build of it that was loaded in its place. */
static struct error *drop_rebuilt(struct kernel_watch *watch)
{
	CLEANUP(interner_free) struct interner checked = { 0 };

	for (uint32_t i = 0; i < interner_count(&watch->strays); i++) {
		struct kernel_part *part = kernel_parts_find(&watch->parts, stray(watch, i));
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

static struct error *announce_changes(struct kernel_watch *watch, const kernel_parts *before)
{
	uint64_t early = watch->first_stray_time, now = max_u64(clock_now(watch->clock), early);

	vector_for_each(part, before) {
		if ((*part)->is_loaded)
			continue;

		struct record_stamp stamp =
			stamp_at(watch, overlaps_any(*part, &watch->parts, true) ? early : now);

		encode_ksymbol(&watch->records,
			       &(struct kernel_symbol){ (*part)->name, (*part)->start,
							kernel_part_extent(&watch->parts, *part),
							.is_gone = true },
			       &stamp);
	}
	vector_for_each(part, &watch->parts)
		if ((*part)->is_new)
			TRY(announce(watch, *part, overlaps_any(*part, before, false) ? now : early,
				     &watch->records));
	return NULL;
}

static struct error *place_strays(struct kernel_watch *watch)
{
	for (uint32_t i = 0; i < interner_count(&watch->strays); i++) {
		uint64_t address = stray(watch, i);
		struct kernel_part *part = kernel_parts_find(&watch->parts, address);

		TRY_ALLOC(!part || interner_add(&part->addresses, &address, sizeof(address)) != NO_ID);
	}
	return NULL;
}

static struct error *follow_modules(struct kernel_watch *watch)
{
	CLEANUP(vector_cleanup) kernel_parts before = { 0 };

	vector_for_each(part, &watch->parts)
		if ((*part)->is_loaded)
			TRY_ALLOC(vector_push(&before, *part));
	/* The addresses go both to the modules that may have gone and to those that came. */
	TRY(place_strays(watch));
	TRY(drop_rebuilt(watch));
	TRY(kernel_parts_refresh(&watch->parts));
	TRY(announce_changes(watch, &before));
	TRY(place_strays(watch));
	interner_free(&watch->strays);
	return NULL;
}

static struct error *pass_on_news(struct kernel_watch *watch, bool waits)
{
	struct buffer *records = &watch->records;
	size_t size = records->size;

	if (watch->keeps_symbols && watch->samples >= KERNEL_SAMPLES_WORTH_SYMBOLS)
		TRY(kernel_symbols_keep(&watch->symbols, &watch->parts, waits, records));
	TRY_ALLOC(!records->failed);
	if (!records->size)
		return NULL;
	buffer_append(&watch->chunks, records->bytes + size, records->size - size);
	size = records->size;
	records->size = 0;
	return sink_take(&watch->next, records->bytes, size);
}

static struct error *end_round(void *context)
{
	struct kernel_watch *watch = context;

	if (interner_count(&watch->strays))
		TRY(follow_modules(watch));
	TRY(pass_on_news(watch, false));
	return sink_end_round(&watch->next);
}

static struct error *end_pass(void *context)
{
	struct kernel_watch *watch = context;

	return sink_end_pass(&watch->next);
}

struct record_sink kernel_watch_sink(struct kernel_watch *watch, struct record_sink next)
{
	watch->next = next;
	if (!watch->parts.count || !watch->samples_kernel)
		return next;
	return (struct record_sink){ take, end_round, watch, end_pass };
}

struct error *kernel_watch_finish(struct kernel_watch *watch)
{
	size_t before = watch->chunks.size;

	TRY(pass_on_news(watch, true));
	return watch->chunks.size > before ? sink_end_round(&watch->next) : NULL;
}

const struct buffer *kernel_watch_chunks(const struct kernel_watch *watch)
{
	return &watch->chunks;
}

void kernel_watch_destroy(struct kernel_watch *watch)
{
	if (!watch)
		return;
	kernel_symbols_free(&watch->symbols);
	kernel_parts_free(&watch->parts);
	interner_free(&watch->strays);
	buffer_free(&watch->records);
	buffer_free(&watch->chunks);
	metadata_free(&watch->metadata);
	free(watch);
}
