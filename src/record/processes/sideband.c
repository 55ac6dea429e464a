#include "record/processes/sideband.h"

#include "base/sort.h"

static struct sideband decode_task(const struct record *record, const struct task_record *task)
{
	bool is_main = task->pid == task->tid;
	enum sideband_kind start = is_main ? SIDEBAND_FORK : SIDEBAND_NEW_THREAD;
	enum sideband_kind end = is_main ? SIDEBAND_EXIT : SIDEBAND_THREAD_EXIT;

	return (struct sideband){ .kind = record->type == PERF_RECORD_FORK ? start : end,
				  .is_synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC,
				  .pid = task->pid,
				  .tid = task->tid,
				  .parent_pid = task->parent_pid,
				  .parent_tid = task->parent_tid };
}

struct sideband sideband_decode(const struct metadata *metadata, const struct record *record)
{
	struct sideband sideband = { .kind = SIDEBAND_OTHER };
	struct task_record task;
	struct comm_record comm;
	struct mmap_record mmap;
	uint32_t type = record->type;

	if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) && record_read_task(record, &task))
		sideband = decode_task(record, &task);
	else if (type == PERF_RECORD_COMM && record_read_comm(record, &comm))
		sideband = (struct sideband){ .kind = comm.exec ? SIDEBAND_EXEC : SIDEBAND_RENAME,
					      .pid = comm.pid,
					      .tid = comm.tid };
	else if (type == PERF_RECORD_MMAP2 && record_read_mmap(record, &mmap))
		sideband = (struct sideband){
			.kind = SIDEBAND_MMAP, .pid = mmap.pid, .tid = mmap.tid, .mmap = mmap
		};
	else if (type == PERF_RECORD_LOST && record_read_lost(record, &sideband.lost))
		sideband.kind = SIDEBAND_LOST;
	sideband.record = record;
	record_time(record, metadata_event_of(metadata, record), &sideband.time);
	return sideband;
}

struct error *sideband_queue_push(struct sideband_queue *queue, const struct sideband *sideband)
{
	struct sideband queued = *sideband;

	queued.record = NULL;
	if (sideband->kind == SIDEBAND_MMAP)
		TRY_ALLOC(queued.mmap.path = arena_string(&queue->paths, sideband->mmap.path));
	TRY_ALLOC(vector_push(&queue->list, queued));
	return NULL;
}

struct error *sideband_queue_flush(struct sideband_queue *queue,
				   struct error *(*visit)(void *context, const struct sideband *),
				   void *context)
{
	TRY_ALLOC(vector_sort_by_key(&queue->list));
	vector_for_each(queued, &queue->list)
		TRY(visit(context, queued));
	queue->list.count = 0;
	arena_free(&queue->paths);
	return NULL;
}

struct error *sideband_queue_drop_first(struct sideband_queue *queue, size_t count)
{
	CLEANUP(sideband_queue_free) struct sideband_queue all = *queue;

	*queue = (struct sideband_queue){ 0 };
	for (size_t i = count; i < all.list.count; i++)
		TRY(sideband_queue_push(queue, &all.list.items[i]));
	return NULL;
}

void sideband_queue_free(struct sideband_queue *queue)
{
	vector_free(&queue->list);
	arena_free(&queue->paths);
}
