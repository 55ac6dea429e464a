#include "record/unwinding/queue.h"

void unwind_queue_init(struct unwind_queue *queue, uint64_t bound)
{
	*queue = (struct unwind_queue){ .bound = bound / PARCEL_SIZE };
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->sealed_more, NULL);
	pthread_cond_init(&queue->freed_more, NULL);
}

static void free_parcels(struct parcel *parcel)
{
	for (struct parcel *next; parcel; parcel = next) {
		next = parcel->next;
		buffer_free(&parcel->unwound);
		free(parcel);
	}
}

void unwind_queue_free(struct unwind_queue *queue)
{
	free_parcels(queue->open.first);
	free_parcels(queue->sealed.first);
	free_parcels(queue->spare);
	pthread_cond_destroy(&queue->freed_more);
	pthread_cond_destroy(&queue->sealed_more);
	pthread_mutex_destroy(&queue->lock);
}

static void move_all(struct parcel_list *to, struct parcel_list *from)
{
	if (!from->first)
		return;
	*(to->last ? &to->last->next : &to->first) = from->first;
	to->last = from->last;
	*from = (struct parcel_list){ 0 };
}

/* Waiting helps only while there is news: the unwinder then frees the delivery before it. */
static struct parcel *take_spare(struct unwind_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->in_use >= 2 * queue->bound && queue->has_news && !queue->is_abandoned)
		pthread_cond_wait(&queue->freed_more, &queue->lock);

	struct parcel *parcel = queue->spare;

	if (parcel)
		queue->spare = parcel->next;
	queue->is_crowded = ++queue->in_use > queue->bound;
	pthread_mutex_unlock(&queue->lock);
	return parcel;
}

static bool open_parcel(struct unwind_queue *queue)
{
	struct parcel *parcel = take_spare(queue);

	if (!parcel) {
		parcel = malloc(sizeof(*parcel));
		if (!parcel)
			return false;
		parcel->unwound = (struct buffer){ 0 };
	}
	parcel->next = NULL;
	parcel->size = 0;
	parcel->ends_round = false;
	move_all(&queue->open, &(struct parcel_list){ parcel, parcel });
	queue->open_count++;
	return true;
}

uint8_t *unwind_queue_append(struct unwind_queue *queue, size_t size)
{
	if ((!queue->open.last || queue->open.last->size + size > PARCEL_SIZE) && !open_parcel(queue))
		return NULL;

	struct parcel *parcel = queue->open.last;

	parcel->size += size;
	return (uint8_t *)parcel->words + parcel->size - size;
}

static bool seal(struct unwind_queue *queue, bool closes)
{
	pthread_mutex_lock(&queue->lock);
	move_all(&queue->sealed, &queue->open);
	queue->open_count = 0;
	queue->is_crowded = queue->in_use > queue->bound;
	queue->has_news = true;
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

struct delivery unwind_queue_receive(struct unwind_queue *queue)
{
	struct delivery delivery = { 0 };

	pthread_mutex_lock(&queue->lock);
	while (!queue->has_news)
		pthread_cond_wait(&queue->sealed_more, &queue->lock);
	move_all(&delivery.parcels, &queue->sealed);
	delivery.is_last = queue->is_closed;
	queue->has_news = false;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->freed_more);
	return delivery;
}

void unwind_queue_recycle(struct unwind_queue *queue, struct parcel_list *parcels)
{
	pthread_mutex_lock(&queue->lock);
	for (struct parcel *parcel = parcels->first, *next; parcel; parcel = next) {
		next = parcel->next;
		parcel->next = queue->spare;
		queue->spare = parcel;
		queue->in_use--;
	}
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->freed_more);
	*parcels = (struct parcel_list){ 0 };
}

void unwind_queue_abandon(struct unwind_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_abandoned = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->freed_more);
}
