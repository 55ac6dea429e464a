#include "record/jit/outbox.h"

#include "base/clock.h"

enum {
	MOST_READY = 4 << 20,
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

/* The narrowest of a few tries, since any one can be interrupted. */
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

void jit_outbox_start(struct jit_outbox *outbox, clockid_t clock)
{
	outbox->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	outbox->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	outbox->clock = clock;
	outbox->first_point = measure_point(clock);
}

static struct error *publish(struct jit_outbox *outbox)
{
	TRY_ALLOC(!outbox->made.failed);
	pthread_mutex_lock(&outbox->lock);
	while (outbox->ready.size >= MOST_READY)
		pthread_cond_wait(&outbox->changed, &outbox->lock);
	buffer_append(&outbox->ready, outbox->made.bytes, outbox->made.size);

	bool failed = outbox->ready.failed;

	pthread_cond_broadcast(&outbox->changed);
	pthread_mutex_unlock(&outbox->lock);
	outbox->made.size = 0;
	TRY_ALLOC(!failed);
	return NULL;
}

struct error *jit_outbox_add_process(struct jit_outbox *outbox, struct jit_process_chunk process)
{
	jit_chunk_encode(&outbox->made, CHUNK_JIT_PROCESS, &process, sizeof(process), NULL, 0);
	return publish(outbox);
}

struct error *jit_outbox_add_source(struct jit_outbox *outbox, struct jit_source_chunk *source,
				    const char *path)
{
	struct followed_source listed = { .pid = source->pid,
					  .path = arena_string(&outbox->paths, path),
					  .is_dump = source->kind == JIT_SOURCE_DUMP,
					  .device = source->device,
					  .inode = source->inode };

	pthread_mutex_lock(&outbox->lock);

	bool has_room = listed.path && vector_push(&outbox->sources, listed);

	pthread_mutex_unlock(&outbox->lock);
	TRY_ALLOC(has_room);
	source->number = outbox->sources.count - 1;
	jit_chunk_encode(&outbox->made, CHUNK_JIT_SOURCE, source, sizeof(*source), path, strlen(path) + 1);
	return publish(outbox);
}

struct error *jit_outbox_add_piece(struct jit_outbox *outbox, struct jit_piece_chunk piece,
				   const struct buffer *plain)
{
	TRY(jit_codec_pack(&outbox->codec, piece, plain, &outbox->made));
	return publish(outbox);
}

struct error *jit_outbox_add_clock_point(struct jit_outbox *outbox)
{
	if (clock_now(outbox->clock) - outbox->last_point_time < NANOSECONDS_BETWEEN_POINTS)
		return NULL;

	struct clock_point_chunk point = measure_point(outbox->clock);

	if (!outbox->last_point_time)
		jit_chunk_encode(&outbox->made, CHUNK_CLOCK_POINT, &outbox->first_point, sizeof(point), NULL,
				 0);
	jit_chunk_encode(&outbox->made, CHUNK_CLOCK_POINT, &point, sizeof(point), NULL, 0);
	outbox->last_point_time = point.time;
	return publish(outbox);
}

void jit_outbox_end_source(struct jit_outbox *outbox, size_t number, bool stored_whole)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->sources.items[number].stored_whole = stored_whole;
	pthread_mutex_unlock(&outbox->lock);
}

bool jit_outbox_get_source(struct jit_outbox *outbox, size_t number, struct followed_source *source)
{
	pthread_mutex_lock(&outbox->lock);

	bool exists = number < outbox->sources.count;

	if (exists)
		*source = outbox->sources.items[number];
	pthread_mutex_unlock(&outbox->lock);
	return exists;
}

void jit_outbox_close(struct jit_outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->closed = true;
	pthread_cond_broadcast(&outbox->changed);
	pthread_mutex_unlock(&outbox->lock);
}

bool jit_outbox_take(struct jit_outbox *outbox, bool wait, struct buffer *records)
{
	pthread_mutex_lock(&outbox->lock);
	while (wait && !outbox->ready.size && !outbox->closed)
		pthread_cond_wait(&outbox->changed, &outbox->lock);

	size_t size = outbox->ready.size;

	if (size) {
		buffer_append(records, outbox->ready.bytes, size);
		outbox->ready.size = 0;
		pthread_cond_broadcast(&outbox->changed);
	}
	pthread_mutex_unlock(&outbox->lock);
	return size;
}

void jit_outbox_free(struct jit_outbox *outbox)
{
	buffer_free(&outbox->ready);
	buffer_free(&outbox->made);
	jit_codec_free(&outbox->codec);
	vector_free(&outbox->sources);
	arena_free(&outbox->paths);
	notes_free(&outbox->notes);
}
