#include "record/jit/queue.h"

#include "base/clock.h"

enum {
	MAX_READY_BYTES = 4 << 20,
	NANOSECONDS_BETWEEN_POINTS = 200000000,
	TRIES_FOR_A_POINT = 4
};

static uint64_t read_counter(void)
{
	uint64_t counter = 0;

#if defined(__x86_64__)
	__builtin_ia32_lfence();
	counter = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(counter)::"memory");
#endif
	return counter;
}

/* Returns the narrowest of a few measurements, since any one can be interrupted. */
static struct clock_point_chunk measure_point(clockid_t clock)
{
	struct clock_point_chunk best = { 0 };
	uint64_t narrowest = UINT64_MAX;

	for (int i = 0; i < TRIES_FOR_A_POINT; i++) {
		uint64_t before = clock_now(clock), counter = read_counter();
		uint64_t monotonic = clock_now(CLOCK_MONOTONIC), width = clock_now(clock) - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct clock_point_chunk){ before + width / 2, monotonic, counter };
		}
	}
	return best;
}

void jit_queue_start(struct jit_queue *queue, clockid_t clock)
{
	queue->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	queue->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	queue->clock = clock;
	queue->first_point = measure_point(clock);
}

static struct error *publish(struct jit_queue *queue)
{
	TRY_ALLOC(!queue->made.failed);
	pthread_mutex_lock(&queue->lock);
	while (queue->ready.size >= MAX_READY_BYTES)
		pthread_cond_wait(&queue->changed, &queue->lock);
	buffer_append(&queue->ready, queue->made.bytes, queue->made.size);

	bool failed = queue->ready.failed;

	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	queue->made.size = 0;
	TRY_ALLOC(!failed);
	return NULL;
}

struct error *jit_queue_add_process(struct jit_queue *queue, struct jit_process_chunk process)
{
	jit_chunk_encode(&queue->made, CHUNK_JIT_PROCESS, &process, sizeof(process), NULL, 0);
	return publish(queue);
}

struct error *jit_queue_add_source(struct jit_queue *queue, struct jit_source_chunk *source, const char *path)
{
	struct followed_source listed = { .pid = source->pid,
					  .path = arena_string(&queue->paths, path),
					  .is_dump = source->kind == JIT_SOURCE_DUMP,
					  .since = source->since,
					  .device = source->device,
					  .inode = source->inode };

	TRY_ALLOC(listed.path && vector_push(&queue->sources, listed));
	source->number = queue->sources.count - 1;
	jit_chunk_encode(&queue->made, CHUNK_JIT_SOURCE, source, sizeof(*source), path, strlen(path) + 1);
	return publish(queue);
}

struct error *jit_queue_add_piece(struct jit_queue *queue, struct jit_piece_chunk piece,
				  const struct buffer *plain)
{
	TRY(jit_codec_pack(&queue->codec, CHUNK_JIT_PIECE, piece, plain, &queue->made));
	return publish(queue);
}

struct error *jit_queue_add_clock_point(struct jit_queue *queue)
{
	if (clock_now(queue->clock) - queue->last_point_time < NANOSECONDS_BETWEEN_POINTS)
		return NULL;

	struct clock_point_chunk point = measure_point(queue->clock);

	if (!queue->last_point_time)
		jit_chunk_encode(&queue->made, CHUNK_CLOCK_POINT, &queue->first_point, sizeof(point), NULL,
				 0);
	jit_chunk_encode(&queue->made, CHUNK_CLOCK_POINT, &point, sizeof(point), NULL, 0);
	queue->last_point_time = point.time;
	return publish(queue);
}

void jit_queue_end_source(struct jit_queue *queue, size_t number, bool stored_whole)
{
	queue->sources.items[number].stored_whole = stored_whole;
}

void jit_queue_close(struct jit_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

bool jit_queue_take(struct jit_queue *queue, bool wait, struct buffer *records)
{
	pthread_mutex_lock(&queue->lock);
	while (wait && !queue->ready.size && !queue->closed)
		pthread_cond_wait(&queue->changed, &queue->lock);

	size_t size = queue->ready.size;

	if (size) {
		buffer_append(records, queue->ready.bytes, size);
		queue->ready.size = 0;
		pthread_cond_broadcast(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
	return size;
}

void jit_queue_free(struct jit_queue *queue)
{
	buffer_free(&queue->ready);
	buffer_free(&queue->made);
	jit_codec_free(&queue->codec);
	vector_free(&queue->sources);
	arena_free(&queue->paths);
	notes_free(&queue->notes);
}
