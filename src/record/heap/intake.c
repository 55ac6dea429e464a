#include "record/heap/intake.h"

#include <inttypes.h>

#include "record/managed/lender.h"
#include "record/stages/emit.h"

enum {
	FLUSHED_SIZE = 256 << 10
};

struct error *heap_intake_flush(struct heap_intake *stage)
{
	CLEANUP(buffer_free) struct buffer chunks = { 0 };

	emit_list(&chunks, CHUNK_HEAP_MARKS, &stage->marks);
	stage->marks.count = 0;
	TRY_ALLOC(!chunks.failed);
	stage->base.context->needs_round |= chunks.size || stage->base.out.size;
	/* A sample must find its block in the ledger. */
	TRY(stage_send(&stage->base, chunks.bytes, chunks.size));
	return stage_flush(&stage->base);
}

/* As in the kernel's samples, some room stays unfilled if the stack ends within the copy. */
static void encode_sample(struct heap_intake *stage, const struct heap_mark *mark,
			  const struct heap_allocation *allocation, const uint8_t *copy)
{
	struct buffer *out = &stage->base.out;
	uint64_t address = arch_within_call(arch_native(), allocation->caller.return_address), registers[64];
	uint64_t filled = heap_copy_size(allocation);
	uint64_t spare = allocation->is_whole || !filled ? sizeof(uint64_t) : 0;
	const uint64_t words[] = { stage->event->ids.items[0],
				   address,
				   (uint64_t)mark->tid << 32 | (uint32_t)mark->pid,
				   mark->time,
				   allocation->cpu,
				   mark->weight,
				   2 + allocation->chain_count,
				   PERF_CONTEXT_USER,
				   address };
	size_t count =
		heap_caller_registers(&allocation->caller, stage->event->attr.sample_regs_user, registers);
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	buffer_append(out, words, sizeof(words));
	buffer_append(out, copy + filled, allocation->chain_count * sizeof(uint64_t));
	encode_u64(out, PERF_SAMPLE_REGS_ABI_64);
	buffer_append(out, registers, count * sizeof(*registers));
	encode_u64(out, filled + spare);
	buffer_append(out, copy, filled);
	buffer_repeat(out, 0, (ptrdiff_t)spare);
	encode_u64(out, filled);
	encode_end(out, start);
}

/* Gives the thread's id, and passes on the frames that a walker has read for that allocation. */
static struct error *take_reading(struct heap_intake *stage, struct heap_client *client,
				  const struct heap_allocation *allocation, int32_t *tid)
{
	struct managed_reading *reading = NULL;

	*tid = allocation->tid;
	if (!client->has_own_ids && !client->instances.items[0])
		return NULL;
	pthread_mutex_lock(&stage->clients.lock);
	*tid = heap_client_tid(client, allocation->tid);
	if (client->readings.count && client->readings.items[0]->time <= allocation->message.time) {
		reading = client->readings.items[0];
		vector_drop_first(&client->readings, 1);
	}
	pthread_mutex_unlock(&stage->clients.lock);
	return reading ? managed_take_reading(stage->managed, reading) : NULL;
}

static struct error *take_message(struct heap_intake *stage, struct heap_client *client,
				  const struct heap_allocation *allocation, const uint8_t *copy)
{
	static const uint8_t kinds[] = { [HEAP_MESSAGE_MALLOC] = HEAP_MARK_MALLOC,
					 [HEAP_MESSAGE_MMAP] = HEAP_MARK_MMAP,
					 [HEAP_MESSAGE_FREE] = HEAP_MARK_FREE,
					 [HEAP_MESSAGE_DISOWN] = HEAP_MARK_DISOWN };
	const struct heap_message *message = &allocation->message;
	struct drain_totals *totals = &stage->base.context->outcome->totals;
	struct heap_mark mark = { message->time,
				  message->address,
				  message->size,
				  message->weight,
				  message->allocated,
				  client->pid,
				  .kind = kinds[message->kind] };

	if (message->kind == HEAP_MESSAGE_PADDING)
		return NULL;
	client->latest = max_u64(client->latest, mark.time);
	if (mark.kind == HEAP_MARK_MALLOC || mark.kind == HEAP_MARK_MMAP) {
		TRY(take_reading(stage, client, allocation, &mark.tid));
		encode_sample(stage, &mark, allocation, copy);
		totals->samples++;
		drain_totals_cover(totals, mark.time);
	}
	TRY_ALLOC(vector_push(&stage->marks, mark));
	return stage->base.out.size >= FLUSHED_SIZE ? heap_intake_flush(stage) : NULL;
}

struct error *heap_intake_mark(struct heap_intake *stage, const struct heap_client *client,
			       enum heap_mark_kind kind, uint64_t time)
{
	TRY_ALLOC(vector_push(&stage->marks, (struct heap_mark){ max_u64(time, client->latest),
								 .pid = client->pid, .kind = kind }));
	return NULL;
}

/* A ring that the program has overwritten counts as a loss. */
struct error *heap_intake_read(struct heap_intake *stage, struct heap_client *client)
{
	struct heap_ring *ring = client->ring;
	struct heap_allocation allocation;
	const uint8_t *copy;

	heap_flag_set(&ring->has_raised_alarm, false);

	uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);

	while (head - client->tail - 1 < HEAP_RING_SIZE &&
	       (copy = heap_client_message(client, client->tail, &allocation))) {
		TRY(take_message(stage, client, &allocation, copy));
		client->tail += allocation.message.length;
	}
	__atomic_store_n(&ring->tail, head, __ATOMIC_SEQ_CST);

	uint64_t lost_frees = __atomic_load_n(&ring->lost_frees, __ATOMIC_SEQ_CST);
	uint64_t lost_bytes = __atomic_load_n(&ring->lost_bytes, __ATOMIC_RELAXED);
	uint64_t new_losses = lost_frees - client->lost_frees + (client->tail != head);

	stage->lost_frees += new_losses;
	stage->lost_bytes += lost_bytes - client->lost_bytes;
	client->lost_frees = lost_frees;
	client->lost_bytes = lost_bytes;
	client->tail = head;
	return new_losses ? heap_intake_mark(stage, client, HEAP_MARK_LOSS, 0) : NULL;
}

void heap_intake_warn(struct heap_intake *stage)
{
	uint32_t processes = __atomic_load_n(&stage->library.control->lost_processes, __ATOMIC_RELAXED);

	if (stage->lost_bytes)
		stage_warn(&stage->base, CHUNK_RUNTIME_NOTE,
			   "the allocations of about %" PRIu64 " bytes were lost while the recorder stood "
			   "still, so all heap events are too low; keep it running, and write to a faster "
			   "disk or reader",
			   stage->lost_bytes);
	if (stage->lost_frees)
		stage_warn(&stage->base, CHUNK_RUNTIME_NOTE,
			   "%" PRIu64 " frees were lost, so the blocks that their processes had at the time "
			   "are left out of heap-live and of a later peak; record again, and do not stop "
			   "the recorder",
			   stage->lost_frees);
	if (processes)
		stage_warn(&stage->base, CHUNK_RUNTIME_NOTE,
			   "the allocations of %u process%s missing; each needs two free descriptors, 5 MB "
			   "under `ulimit -f` and -v, a seccomp filter that allows a Unix socket, and "
			   "sonde's time namespace",
			   processes, processes == 1 ? " are" : "es are");
}
