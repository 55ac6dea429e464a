#include "analysis/memory/sharing_lines.h"

#include "analysis/memory/access_types.h"
#include "base/text.h"

enum {
	RECENT_ACCESSES = 64,
	RARITY = 4 /* what has this many times fewer samples than something else is rare beside it */
};

/* The accesses of one line while they are added up. */
struct tally {
	MAP(struct line_access) accesses; /* by accessor, offset and allocation */
	struct {
		uint64_t key[2];
		uint32_t number; /* plus 1 */
	} recent[RECENT_ACCESSES];
	const struct access *first;
};

static void tally_free(struct tally *tally)
{
	map_free(&tally->accesses);
}

static void counts_add(struct sharing_counts *sum, const struct sharing_counts *more)
{
	sum->samples += more->samples;
	sum->truly_shared += more->truly_shared;
	sum->hitm += more->hitm;
	sum->remote_hitm += more->remote_hitm;
	latency_merge(&sum->latency, more->latency);
}

static struct line_access *find_entry(struct tally *tally, const struct accesses *accesses,
				      const struct access *access, uint8_t offset)
{
	const struct allocation *allocation = access_area(accesses, access)->allocation;
	const uint64_t key[] = { (uint64_t)access->accessor << 8 | offset, (uintptr_t)allocation };
	__auto_type recent = &tally->recent[(access->accessor * 5 + offset) % RECENT_ACCESSES];

	if (recent->number && recent->key[0] == key[0] && recent->key[1] == key[1])
		return &tally->accesses.values.items[recent->number - 1];

	const struct accessor_key *accessor = &accessor_of(accesses, access)->key;
	struct line_access *entry = map_put(&tally->accesses, &key);

	if (!entry)
		return NULL;
	if (!entry->frame)
		*entry = (struct line_access){ accessor->pid,
					       accessor->tid,
					       timeline_comm(engine_timeline(accesses->engine),
							     accessor->comm),
					       access_frame(accesses, access),
					       access->address,
					       0,
					       offset,
					       accessor->size,
					       accessor->flags,
					       .allocation = allocation,
					       accessor_of(accesses, access) };
	memcpy(recent->key, key, sizeof(key));
	recent->number = entry - tally->accesses.values.items + 1;
	return entry;
}

/* Adds an access and those that repeat it. */
static struct error *add_alike(struct tally *tally, const struct overlap *overlap, const struct burst *burst,
			       const struct access *access, struct sharing_counts counts)
{
	const struct accessor *accessor = accessor_of(overlap->accesses, access);
	uint8_t offset = access->address & (overlap->line_size - 1);
	struct line_access *entry = find_entry(tally, overlap->accesses, access, offset);

	TRY_ALLOC(entry);
	counts.truly_shared =
		line_bytes_of(offset, accessor->key.size) & burst->rival_bytes ? counts.samples : 0;
	counts.hitm = accessor_is_hitm(accessor) ? counts.samples : 0;
	counts.remote_hitm = counts.hitm && accessor_is_remote(accessor) ? counts.samples : 0;
	counts_add(&entry->counts, &counts);
	if (access->physical_page)
		entry->physical = access_physical(access);
	if (!tally->first || (access->physical_page && !tally->first->physical_page))
		tally->first = access;
	return NULL;
}

static struct error *add_burst(struct tally *tally, const struct overlap *overlap, const struct burst *burst)
{
	const struct timed_access *timed = burst->accesses, *end = timed + burst->count;

	while (timed < end && timed->time < burst->first_conflict)
		timed++;
	while (timed < end && end[-1].time > burst->last_conflict)
		end--;
	while (timed < end) {
		const struct access *access = timed->access;
		struct sharing_counts counts = { 0 };

		for (; timed < end && access_repeats(access, timed->access); timed++, counts.samples++)
			latency_add(&counts.latency, timed->access->latency);
		TRY(add_alike(tally, overlap, burst, access, counts));
	}
	return NULL;
}

/* The samples on each byte of a line. */
struct byte_use {
	uint64_t all[MAX_LINE_SIZE], written[MAX_LINE_SIZE];
};

static unsigned end_in_line(const struct line_access *access, unsigned line_size)
{
	return min_u64(access->offset + max_u64(access->size, 1), line_size);
}

static void count_use(struct byte_use *use, const struct line_access *first, const struct line_access *end,
		      unsigned line_size)
{
	*use = (struct byte_use){ 0 };
	for (const struct line_access *access = first; access < end; access++) {
		bool writes = access->flags & ACCESS_WRITE || access->counts.hitm;

		for (unsigned byte = access->offset; byte < end_in_line(access, line_size); byte++) {
			use->all[byte] += access->counts.samples;
			use->written[byte] += writes ? access->counts.samples : 0;
		}
	}
}

/* Whether others only visit these bytes, as to add up counters, and mostly keep to bytes of their own. */
static bool is_only_visited(const struct line_access *access, const struct byte_use *own,
			    const struct byte_use *total, unsigned line_size)
{
	uint64_t mine = 0, visits = 0, theirs = 0;

	for (unsigned byte = 0; byte < line_size; byte++) {
		uint64_t rivals = access->flags & ACCESS_WRITE ? total->all[byte] - own->all[byte]
							       : total->written[byte] - own->written[byte];

		if (byte >= access->offset && byte < end_in_line(access, line_size)) {
			mine = max_u64(mine, own->all[byte]);
			visits = max_u64(visits, rivals);
		} else if (own->all[byte] * RARITY < rivals) {
			theirs = max_u64(theirs, rivals);
		}
	}
	return visits * RARITY < min_u64(mine, theirs);
}

static int compare_threads(const void *left, const void *right)
{
	return COMPARE(((const struct line_access *)left)->tid, ((const struct line_access *)right)->tid);
}

static void discount_visits(struct tally *tally, unsigned line_size)
{
	struct line_access *first = tally->accesses.values.items, *end = first + tally->accesses.values.count;
	struct byte_use total, own;

	vector_sort(&tally->accesses.values, compare_threads);
	count_use(&total, first, end, line_size);
	for (struct line_access *next = first; first < end;) {
		while (next < end && next->tid == first->tid)
			next++;
		count_use(&own, first, next, line_size);
		for (; first < next; first++)
			if (first->counts.truly_shared && is_only_visited(first, &own, &total, line_size))
				first->counts.truly_shared = 0;
	}
}

struct error *sharing_add_line(struct sharing *sharing, const struct overlap *overlap)
{
	CLEANUP(tally_free) struct tally tally = { 0 };
	uint64_t start_mask = ~(uint64_t)(sharing->line_size - 1);

	vector_for_each(burst, &overlap->bursts)
		if (burst->evidence)
			TRY(add_burst(&tally, overlap, burst));
	if (!tally.first)
		return NULL;
	discount_visits(&tally, sharing->line_size);

	struct contended_line line = {
		.nearness = overlap->nearness,
		.area = access_area(overlap->accesses, tally.first),
		.address = tally.first->address & start_mask,
		.physical = access_physical(tally.first) & start_mask,
		.node = access_node(overlap->accesses, tally.first),
		.accesses = arena_copy(&sharing->arena, tally.accesses.values.items,
				       tally.accesses.values.count * sizeof(struct line_access)),
		.access_count = tally.accesses.values.count,
	};

	vector_for_each(entry, &tally.accesses.values)
		counts_add(&line.counts, &entry->counts);
	line.offset = line.address - line.area->origin;
	line.is_true_sharing = 2 * line.counts.truly_shared > line.counts.samples;
	TRY_ALLOC(line.accesses && vector_push(&sharing->lines, line));
	return NULL;
}

static int64_t allocation_rank(const struct line_access *access)
{
	return access->allocation ? (int64_t)access->allocation->number : -1;
}

/* Equal for two accesses that a reader would not tell apart. */
static int compare_meanings(const struct line_access *a, const struct line_access *b)
{
	const struct source_location *here = frame_own_location(a->frame),
				     *there = frame_own_location(b->frame);
	const int64_t left[] = {
		a->offset, a->pid, a->tid, a->size, -a->flags, here->line, allocation_rank(a)
	};
	const int64_t right[] = { b->offset,	     b->pid, b->tid, b->size, -b->flags, there->line,
				  allocation_rank(b) };
	int order = 0;

	for (size_t i = 0; !order && i < ARRAY_SIZE(left); i++)
		order = COMPARE(left[i], right[i]);
	order = order ? order : text_compare(a->frame->function, b->frame->function);
	order = order ? order : text_compare(here->file, there->file);
	return order ? order : text_compare(frame_object_path(a->frame), frame_object_path(b->frame));
}

static int compare_accesses(const void *left, const void *right)
{
	const struct line_access *a = left, *b = right;
	int order = compare_meanings(a, b);

	order = order ? order : COMPARE(b->counts.samples, a->counts.samples);
	order = order ? order : COMPARE(a->frame->key.offset, b->frame->key.offset);
	return order ? order : text_compare(a->comm, b->comm);
}

static bool has_field(const struct line_access *access)
{
	return access->accessor->type && access->accessor->type->field;
}

static void join_accesses(struct contended_line *line, struct line_access *accesses)
{
	size_t count = 0;

	qsort(accesses, line->access_count, sizeof(*accesses), compare_accesses);
	for (size_t i = 0; i < line->access_count; i++) {
		if (count && !compare_meanings(&accesses[count - 1], &accesses[i])) {
			counts_add(&accesses[count - 1].counts, &accesses[i].counts);
			if (!has_field(&accesses[count - 1]))
				accesses[count - 1].accessor = accesses[i].accessor;
		} else {
			accesses[count++] = accesses[i];
		}
	}
	line->access_count = count;
}

static void choose_allocation(struct contended_line *line)
{
	uint64_t max = 0;

	for (const struct line_access *access = line->accesses; access < line->accesses + line->access_count;
	     access++) {
		if (!access->allocation || access->counts.samples <= max)
			continue;
		line->allocation = access->allocation;
		max = access->counts.samples;
	}
}

static struct error *count_tasks(struct contended_line *line)
{
	CLEANUP(interner_free) struct interner threads = { 0 }, processes = { 0 };

	for (const struct line_access *access = line->accesses; access < line->accesses + line->access_count;
	     access++)
		TRY_ALLOC(interner_add(&threads, &access->tid, sizeof(access->tid)) != NO_ID &&
			  interner_add(&processes, &access->pid, sizeof(access->pid)) != NO_ID);
	line->threads = interner_count(&threads);
	line->processes = interner_count(&processes);
	return NULL;
}

static int compare_lines(const void *left, const void *right)
{
	const struct contended_line *a = left, *b = right;
	int order = COMPARE(b->counts.hitm, a->counts.hitm);

	order = order ? order : COMPARE(b->counts.samples, a->counts.samples);
	order = order ? order : COMPARE(a->area->memory, b->area->memory);
	return order ? order : COMPARE(a->address, b->address);
}

struct error *sharing_describe(struct sharing *sharing, struct accesses *accesses)
{
	CLEANUP(vector_cleanup) u32_vector frames = { 0 };
	CLEANUP(vector_cleanup) u32_vector accessors = { 0 };

	vector_for_each(line, &sharing->lines)
		for (size_t i = 0; i < line->access_count; i++)
			TRY_ALLOC(vector_push(&frames, line->accesses[i].frame->id) &&
				  vector_push(&accessors,
					      line->accesses[i].accessor - accesses->accessors.values.items));
	TRY(accesses_find_some_types(accesses, &accessors));
	TRY(access_frames_add_lines(accesses->engine, &frames, !accesses->options.hides_inlines));
	vector_for_each(line, &sharing->lines) {
		join_accesses(line, (struct line_access *)line->accesses);
		choose_allocation(line);
		TRY(count_tasks(line));
		TRY(sharing_name_fields(sharing, accesses, line));
		TRY(sharing_advise(sharing, accesses->engine, line));
	}
	vector_sort(&sharing->lines, compare_lines);
	return NULL;
}
