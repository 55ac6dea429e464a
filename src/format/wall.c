#include "format/wall.h"

#include "format/chunk.h"
#include "format/encode.h"

enum {
	STORED_STRETCH_SIZE = 16,
	WALL_KIND_AT = 1,
	WALL_START_AT = 4,
	WALL_ADDRESS_AT = 12,
	/* Up to the object, and with the field's own size before it. */
	WALL_FIELDS_SIZE = 28
};

const char *thread_state_name(unsigned state)
{
	static const char *const names[THREAD_STATE_COUNT] = { "unknown", "running", "runnable", "blocked" };

	return names[state < THREAD_STATE_COUNT ? state : THREAD_UNKNOWN];
}

const char *wait_kind_name(unsigned kind)
{
	static const char *const names[WAIT_KIND_COUNT] = { "unknown", "lock",	 "sleep",    "disk",
							    "network", "pipe",	 "child",    "page fault",
							    "poll",    "signal", "terminal", "other",
							    "lock" };

	return names[kind < WAIT_KIND_COUNT ? kind : WAIT_OTHER];
}

const char *stack_origin_name(enum stack_origin origin)
{
	return origin == STACK_OWN ? "own" : origin == STACK_BORROWED ? "borrowed" : "none";
}

bool thread_states_chunk_read(const struct record *record, struct thread_states_chunk *head,
			      struct cursor *stretches)
{
	if (!chunk_read_kind(record, CHUNK_THREAD_STATES, THREAD_STATES_VERSION, stretches))
		return false;
	head->start = cursor_u64(stretches);
	head->end = cursor_u64(stretches);
	head->pid = (int32_t)cursor_u32(stretches);
	head->tid = (int32_t)cursor_u32(stretches);
	head->parent_tid = (int32_t)cursor_u32(stretches);
	head->flags = cursor_u16(stretches);
	head->count = cursor_u16(stretches);
	return !stretches->overrun && stretches->left / STORED_STRETCH_SIZE >= head->count;
}

struct stretch thread_states_chunk_next(struct cursor *stretches, uint64_t start)
{
	struct stretch stretch = { start, saturating_add(start, cursor_u64(stretches)) };

	stretch.waker = (int32_t)cursor_u32(stretches);
	stretch.state = cursor_u8(stretches);
	stretch.wait_kind = cursor_u8(stretches);
	stretch.flags = cursor_u8(stretches);
	cursor_u8(stretches);
	if (stretch.state >= THREAD_STATE_COUNT)
		stretch.state = THREAD_UNKNOWN;
	if (stretch.wait_kind >= WAIT_KIND_COUNT)
		stretch.wait_kind = WAIT_OTHER;
	return stretch;
}

static void encode_one_chunk(struct buffer *out, struct thread_states_chunk head,
			     const struct stretch *stretches)
{
	size_t start = encode_chunk_begin(out, CHUNK_THREAD_STATES, THREAD_STATES_VERSION,
					  sizeof(head) + (size_t)head.count * STORED_STRETCH_SIZE);

	head.start = stretches[0].start;
	head.end = stretches[head.count - 1].end;
	buffer_append(out, &head, sizeof(head));
	for (const struct stretch *stretch = stretches; stretch < stretches + head.count; stretch++) {
		const struct {
			uint64_t length;
			int32_t waker;
			uint8_t state, wait_kind, flags, reserved;
		} stored = { stretch->end - stretch->start, stretch->waker, stretch->state,
			     stretch->wait_kind, stretch->flags };

		buffer_append(out, &stored, STORED_STRETCH_SIZE);
	}
	encode_end(out, start);
}

void thread_states_chunk_encode(struct buffer *out, struct thread_states_chunk head,
				const struct stretch *stretches, size_t count)
{
	for (size_t done = 0; done < count; done += MAX_CHUNK_STRETCHES) {
		struct thread_states_chunk part = head;

		part.count = min_u64(count - done, MAX_CHUNK_STRETCHES);
		part.flags &=
			~((done ? STATES_FROM_BIRTH : 0) | (done + part.count < count ? STATES_TO_EXIT : 0));
		encode_one_chunk(out, part, stretches + done);
	}
}

bool wall_sample_read(const struct sample *sample, struct wall_sample *wall)
{
	struct cursor raw = cursor_over(sample->raw.bytes, sample->raw.size, sample->event->swapped);

	if (!event_is_wall(sample->event))
		return false;
	wall->state = cursor_u8(&raw);
	wall->wait_kind = cursor_u8(&raw);
	wall->flags = cursor_u8(&raw);
	wall->origin = cursor_u8(&raw);
	wall->start = cursor_u64(&raw);
	wall->address = cursor_u64(&raw);
	wall->is_in_kernel = cursor_u32(&raw) & 1;
	wall->object = cursor_string(&raw);
	return !raw.overrun && wall->state < THREAD_STATE_COUNT && wall->origin <= STACK_NONE;
}

bool sample_is_of_running_thread(const struct sample *sample)
{
	struct wall_sample wall;

	if (event_is_wall(sample->event))
		return wall_sample_read(sample, &wall) && wall.state == THREAD_RUNNING;
	return !event_is_off_cpu(sample->event) && sample->tid > 0;
}

void wall_sample_set_kind(const struct sample *sample, enum wait_kind kind)
{
	((uint8_t *)sample->raw.bytes)[WALL_KIND_AT] = kind;
	if (kind == WAIT_SLEEP)
		memset((uint8_t *)sample->raw.bytes + WALL_ADDRESS_AT, 0, sizeof(uint64_t));
}

void wall_sample_set_start(const struct sample *sample, uint64_t start)
{
	memcpy((uint8_t *)sample->raw.bytes + WALL_START_AT, &start, sizeof(start));
}

void wall_sample_encode(struct buffer *out, const struct wall_sample *wall)
{
	static const uint8_t zeros[8];
	const uint8_t bytes[] = { wall->state, wall->wait_kind, wall->flags, wall->origin };
	const char *object = wall->object ? wall->object : "";
	size_t length = strlen(object), padding = 8 - (WALL_FIELDS_SIZE + length) % 8;

	encode_u32(out, WALL_FIELDS_SIZE - sizeof(uint32_t) + length + padding);
	buffer_append(out, bytes, sizeof(bytes));
	encode_u64(out, wall->start);
	encode_u64(out, wall->address);
	encode_u32(out, wall->is_in_kernel);
	buffer_append(out, object, length);
	buffer_append(out, zeros, padding);
}
