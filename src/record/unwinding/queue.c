#include "record/unwinding/queue.h"

void unwind_queue_init(struct unwind_queue *queue, uint64_t bound)
{
	*queue = (struct unwind_queue){ .bound = bound / QUEUE_CHUNK_SIZE };
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->sealed_more, NULL);
	pthread_cond_init(&queue->freed_more, NULL);
}

static void free_chunks(struct queue_chunk *chunk)
{
	for (struct queue_chunk *next; chunk; chunk = next) {
		next = chunk->next;
		buffer_free(&chunk->unwound);
		free(chunk->bytes);
		free(chunk);
	}
}

void unwind_queue_free(struct unwind_queue *queue)
{
	free_chunks(queue->open.first);
	free_chunks(queue->sealed.first);
	free_chunks(queue->spare);
	pthread_cond_destroy(&queue->freed_more);
	pthread_cond_destroy(&queue->sealed_more);
	pthread_mutex_destroy(&queue->lock);
}

static void move_all(struct chunk_list *to, struct chunk_list *from)
{
	if (!from->first)
		return;
	*(to->last ? &to->last->next : &to->first) = from->first;
	to->last = from->last;
	*from = (struct chunk_list){ 0 };
}

/* Waiting helps only while a batch is sealed: the unwinder then frees the batch before it. */
static struct queue_chunk *take_spare(struct unwind_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->in_use >= 2 * queue->bound && queue->has_sealed && !queue->is_abandoned)
		pthread_cond_wait(&queue->freed_more, &queue->lock);

	struct queue_chunk *chunk = queue->spare;

	if (chunk)
		queue->spare = chunk->next;
	queue->is_overloaded = ++queue->in_use > queue->bound;
	pthread_mutex_unlock(&queue->lock);
	return chunk;
}

static bool open_chunk(struct unwind_queue *queue)
{
	struct queue_chunk *chunk = take_spare(queue);

	if (!chunk) {
		chunk = calloc(1, sizeof(*chunk));
		if (!chunk || !(chunk->bytes = malloc(QUEUE_CHUNK_SIZE))) {
			free(chunk);
			return false;
		}
	}
	chunk->next = NULL;
	chunk->size = 0;
	chunk->ends_round = false;
	move_all(&queue->open, &(struct chunk_list){ chunk, chunk });
	queue->open_count++;
	return true;
}

uint8_t *unwind_queue_append(struct unwind_queue *queue, size_t size)
{
	if ((!queue->open.last || queue->open.last->size + size > QUEUE_CHUNK_SIZE) && !open_chunk(queue))
		return NULL;

	struct queue_chunk *chunk = queue->open.last;

	chunk->size += size;
	return chunk->bytes + chunk->size - size;
}

bool unwind_queue_adopt(struct unwind_queue *queue, struct pump_block *block)
{
	if (!open_chunk(queue))
		return false;

	struct queue_chunk *chunk = queue->open.last;
	struct pump_block empty = { chunk->bytes };

	chunk->bytes = block->bytes;
	chunk->size = block->size;
	*block = empty;
	return true;
}

static bool seal(struct unwind_queue *queue, bool closes)
{
	pthread_mutex_lock(&queue->lock);
	move_all(&queue->sealed, &queue->open);
	queue->open_count = 0;
	queue->is_overloaded = queue->in_use > queue->bound;
	queue->has_sealed = true;
	queue->is_closed = closes;

	bool is_wanted = !queue->is_abandoned;

	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->sealed_more);
	return is_wanted;
}

bool unwind_queue_seal(struct unwind_queue *queue)
{
	return seal(queue, false);
}

void unwind_queue_close(struct unwind_queue *queue)
{
	seal(queue, true);
}

struct queue_batch unwind_queue_receive(struct unwind_queue *queue)
{
	struct queue_batch batch = { 0 };

	pthread_mutex_lock(&queue->lock);
	while (!queue->has_sealed)
		pthread_cond_wait(&queue->sealed_more, &queue->lock);
	move_all(&batch.chunks, &queue->sealed);
	batch.is_last = queue->is_closed;
	queue->has_sealed = false;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->freed_more);
	return batch;
}

void unwind_queue_recycle(struct unwind_queue *queue, struct chunk_list *chunks)
{
	pthread_mutex_lock(&queue->lock);
	for (struct queue_chunk *chunk = chunks->first, *next; chunk; chunk = next) {
		next = chunk->next;
		chunk->next = queue->spare;
		queue->spare = chunk;
		queue->in_use--;
	}
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->freed_more);
	*chunks = (struct chunk_list){ 0 };
}

void unwind_queue_abandon(struct unwind_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_abandoned = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->freed_more);
}
