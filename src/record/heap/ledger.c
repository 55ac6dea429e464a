#include "record/heap/ledger.h"

#include "base/sort.h"

enum {
	/* Where these are in a sample of the events, in words. */
	ID_WORD = 1,
	TID_WORD = 3,
	TIME_WORD = 4,
	PERIOD_WORD = 6,

	LIGHT_DIVISOR = 512 /* a weight up to this part of the peak is not cut */
};

/* What is left of a block. */
struct piece {
	uint64_t address, size, weight;
};

struct allocation {
	size_t users;
	uint64_t number; /* from 1 up as they are applied; 0 before */
	uint64_t
		followed; /* what its site allocated during its life, if that is known before it is applied */
	int32_t tid;
	bool is_mapping;
	struct piece only; /* with a size of 0 unless it is live and whole */
	VECTOR(struct piece) pieces; /* of a mapping with holes */
	uint64_t *sample; /* or NULL */
};

struct ledger_share {
	struct allocation *allocation;
	uint64_t weight;
};

struct entry {
	uint64_t time;
	struct allocation *allocation; /* NULL once it has ended */
};

struct ledger_process {
	int32_t pid;
	VECTOR(struct entry) entries; /* by time */
	size_t ended_count; /* among those */
};

static void release(struct allocation *allocation)
{
	if (!allocation || --allocation->users)
		return;
	vector_free(&allocation->pieces);
	free(allocation->sample);
	free(allocation);
}

static struct ledger_process *find_process(struct heap_ledger *ledger, int32_t pid)
{
	for (size_t i = 0; i < ledger->processes.count; i++) {
		size_t at = (ledger->recent + i) % ledger->processes.count;

		if (ledger->processes.items[at]->pid == pid) {
			ledger->recent = at;
			return ledger->processes.items[at];
		}
	}
	return NULL;
}

static struct ledger_process *put_process(struct heap_ledger *ledger, int32_t pid)
{
	struct ledger_process *process = find_process(ledger, pid);

	if (process || !vector_reserve(&ledger->processes, ledger->processes.count + 1) ||
	    !(process = calloc(1, sizeof(*process))))
		return process;
	process->pid = pid;
	return ledger->processes.items[ledger->processes.count++] = process;
}

static void remove_process(struct heap_ledger *ledger, size_t index)
{
	struct ledger_process *process = ledger->processes.items[index];

	vector_for_each(entry, &process->entries)
		release(entry->allocation);
	vector_free(&process->entries);
	free(process);
	ledger->processes.items[index] = ledger->processes.items[--ledger->processes.count];
}

static struct entry *find_entry(struct ledger_process *process, uint64_t time)
{
	size_t count = process ? vector_count_up_to(&process->entries, time) : 0;
	struct entry *entry = count ? &process->entries.items[count - 1] : NULL;

	return entry && entry->time == time && entry->allocation ? entry : NULL;
}

struct error *heap_ledger_preview(struct heap_ledger *ledger, const struct heap_mark *mark)
{
	if (mark->kind == HEAP_MARK_FREE) {
		struct entry *entry = find_entry(find_process(ledger, mark->pid), mark->allocated);

		if (entry)
			entry->allocation->followed = mark->weight;
	}
	if (mark->kind != HEAP_MARK_MALLOC && mark->kind != HEAP_MARK_MMAP)
		return NULL;

	struct ledger_process *process = put_process(ledger, mark->pid);

	TRY_ALLOC(process && vector_reserve(&process->entries, process->entries.count + 1));
	if (!mark->size || (process->entries.count && vector_last(&process->entries)->time >= mark->time))
		return NULL;

	struct allocation *allocation = malloc(sizeof(*allocation));

	TRY_ALLOC(allocation);
	*allocation = (struct allocation){ 1, .tid = mark->tid, .is_mapping = mark->kind == HEAP_MARK_MMAP };
	process->entries.items[process->entries.count++] = (struct entry){ mark->time, allocation };
	return NULL;
}

struct error *heap_ledger_take_sample(struct heap_ledger *ledger, const struct record *record)
{
	const uint64_t *words = (const uint64_t *)record->bytes;
	struct entry *entry = find_entry(find_process(ledger, (int32_t)words[TID_WORD]), words[TIME_WORD]);

	if (!entry || entry->allocation->sample)
		return NULL;
	TRY_ALLOC(entry->allocation->sample = malloc(record->size));
	memcpy(entry->allocation->sample, words, record->size);
	return NULL;
}

static void write_sample(struct heap_ledger *ledger, enum heap_event event, struct ledger_share share)
{
	uint64_t *words = share.allocation->sample;

	if (!words || !share.weight)
		return;
	words[ID_WORD] = ledger->ids[event];
	words[PERIOD_WORD] = share.weight;
	buffer_append(ledger->out, words, record_at((const uint8_t *)words, false).size);
	ledger->sample_count++;
}

static void forget_peak(struct heap_ledger *ledger)
{
	vector_for_each(share, &ledger->ended_since_peak)
		release(share->allocation);
	ledger->ended_since_peak.count = 0;
}

static void begin(struct heap_ledger *ledger, struct allocation *allocation, const struct heap_mark *mark)
{
	uint64_t limit = max_u64(max_u64(allocation->followed, mark->size), ledger->peak / LIGHT_DIVISOR);

	allocation->only =
		(struct piece){ mark->address, mark->size,
				allocation->followed ? min_u64(mark->weight, limit) : mark->weight };
	allocation->number = ++ledger->applied;
	ledger->live += allocation->only.weight;
	if (ledger->live <= ledger->peak)
		return;
	ledger->peak = ledger->live;
	ledger->applied_at_peak = ledger->applied;
	forget_peak(ledger);
}

/* `block` has what the pieces of the allocation have in common. */
static struct error *end_piece(struct heap_ledger *ledger, struct allocation *allocation, struct piece piece,
			       struct heap_block block)
{
	struct ledger_share share = { allocation, piece.weight };

	if (!piece.size)
		return NULL;
	block.address = piece.address;
	block.size = piece.size;
	block.weight = piece.weight;
	ledger->live -= piece.weight;
	TRY_ALLOC(vector_push(&ledger->ended, block));
	if (block.fate == HEAP_LEFT)
		write_sample(ledger, HEAP_EVENT_LIVE, share);
	if (allocation->number > ledger->applied_at_peak)
		return NULL;
	TRY_ALLOC(vector_push(&ledger->ended_since_peak, share));
	allocation->users++;
	return NULL;
}

static struct heap_block block_of(const struct entry *entry, const struct heap_mark *mark,
				  enum heap_fate fate)
{
	return (struct heap_block){ entry->time,      max_u64(mark->time, entry->time),
				    .pid = mark->pid, .tid = entry->allocation->tid,
				    .fate = fate,     .is_mapping = entry->allocation->is_mapping };
}

static struct error *end_whole(struct heap_ledger *ledger, struct ledger_process *process,
			       struct entry *entry, struct heap_block block)
{
	struct allocation *allocation = entry->allocation;

	TRY(end_piece(ledger, allocation, allocation->only, block));
	vector_for_each(piece, &allocation->pieces)
		TRY(end_piece(ledger, allocation, *piece, block));
	release(allocation);
	entry->allocation = NULL;
	process->ended_count++;
	return NULL;
}

/* Takes the first `size` bytes away. */
static struct piece split_off(struct piece *piece, uint64_t size)
{
	struct piece front = { piece->address, size,
			       size ? (unsigned __int128)piece->weight * size / piece->size : 0 };

	*piece = (struct piece){ piece->address + size, piece->size - size, piece->weight - front.weight };
	return front;
}

/* The library gives a range that lies within one piece. */
static struct error *end_range(struct heap_ledger *ledger, struct allocation *allocation,
			       const struct heap_mark *mark, struct heap_block block)
{
	TRY_ALLOC(vector_reserve(&allocation->pieces, allocation->pieces.count + 2));

	struct piece *pieces = allocation->pieces.items;
	size_t *count = &allocation->pieces.count;

	if (allocation->only.size)
		pieces[(*count)++] = allocation->only;
	allocation->only.size = 0;
	for (size_t i = *count; i--;) {
		struct piece rest = pieces[i];

		if (mark->address - rest.address >= rest.size)
			continue;

		struct piece before = split_off(&rest, mark->address - rest.address);
		struct piece hole = split_off(&rest, min_u64(mark->size, rest.size));

		pieces[i] = pieces[--*count];
		if (before.size)
			pieces[(*count)++] = before;
		if (rest.size)
			pieces[(*count)++] = rest;
		return end_piece(ledger, allocation, hole, block);
	}
	return NULL;
}

static void compact(struct ledger_process *process)
{
	size_t kept = 0;

	if (process->ended_count * 2 < process->entries.count)
		return;
	vector_for_each(entry, &process->entries)
		if (entry->allocation)
			process->entries.items[kept++] = *entry;
	process->entries.count = kept;
	process->ended_count = 0;
}

static struct error *apply_free(struct heap_ledger *ledger, struct ledger_process *process,
				struct entry *entry, const struct heap_mark *mark)
{
	struct allocation *allocation = entry->allocation;
	struct heap_block block = block_of(entry, mark, HEAP_FREED);

	if (allocation->is_mapping)
		TRY(end_range(ledger, allocation, mark, block));
	if (!allocation->pieces.count)
		TRY(end_whole(ledger, process, entry, block));
	compact(process);
	return NULL;
}

/* The allocations that are not applied yet are those of the next program. */
static struct error *end_all(struct heap_ledger *ledger, struct ledger_process *process,
			     const struct heap_mark *mark)
{
	enum heap_fate fate = mark->kind == HEAP_MARK_EXIT   ? HEAP_LEFT
			      : mark->kind == HEAP_MARK_EXEC ? HEAP_FREED
							     : HEAP_UNKNOWN;

	vector_for_each(entry, &process->entries)
		if (entry->allocation && entry->allocation->number)
			TRY(end_whole(ledger, process, entry, block_of(entry, mark, fate)));
	compact(process);
	if (!process->entries.count)
		remove_process(ledger, ledger->recent);
	return NULL;
}

struct error *heap_ledger_apply(struct heap_ledger *ledger, const struct heap_mark *mark)
{
	struct ledger_process *process = find_process(ledger, mark->pid);
	struct entry *entry =
		find_entry(process, mark->kind == HEAP_MARK_FREE ? mark->allocated : mark->time);

	switch (mark->kind) {
	case HEAP_MARK_MALLOC:
	case HEAP_MARK_MMAP:
		if (entry && !entry->allocation->number)
			begin(ledger, entry->allocation, mark);
		return NULL;
	case HEAP_MARK_FREE:
		return entry ? apply_free(ledger, process, entry, mark) : NULL;
	case HEAP_MARK_DISOWN:
		TRY_ALLOC(vector_push(&ledger->ended,
				      (struct heap_block){ mark->time, UINT64_MAX, mark->address, mark->size,
							   .pid = mark->pid, .fate = HEAP_DISOWNED }));
		return NULL;
	default:
		return process ? end_all(ledger, process, mark) : NULL;
	}
}

void heap_ledger_write_blocks(struct heap_ledger *ledger)
{
	heap_blocks_chunk_encode(ledger->out, ledger->ended.items, ledger->ended.count);
	ledger->ended.count = 0;
}

struct error *heap_ledger_close(struct heap_ledger *ledger, uint64_t time)
{
	for (size_t i = ledger->processes.count; i--;)
		TRY(heap_ledger_apply(ledger,
				      &(struct heap_mark){ time, .pid = ledger->processes.items[i]->pid,
							   .kind = HEAP_MARK_EXIT }));
	heap_ledger_write_blocks(ledger);
	vector_for_each(share, &ledger->ended_since_peak)
		write_sample(ledger, HEAP_EVENT_PEAK, *share);
	forget_peak(ledger);
	ledger->peak = ledger->applied_at_peak = 0;
	return NULL;
}

void heap_ledger_free(struct heap_ledger *ledger)
{
	forget_peak(ledger);
	while (ledger->processes.count)
		remove_process(ledger, 0);
	vector_free(&ledger->processes);
	vector_free(&ledger->ended_since_peak);
	vector_free(&ledger->ended);
}
