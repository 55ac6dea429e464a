#include "format/sample.h"

#define COMMON_FIELDS                                                                                       \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |  \
	 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | \
	 PERF_SAMPLE_CALLCHAIN)

static inline uint64_t word_if(struct cursor *body, uint64_t present)
{
	return present ? cursor_u64(body) : 0;
}

static size_t words_per_counter(uint64_t format)
{
	return 1 + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST);
}

/* Outside a group the times stand between the value and its id. */
static size_t words_after_value(uint64_t format)
{
	if (format & PERF_FORMAT_GROUP)
		return 0;
	return !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

void sample_read_counters(struct cursor *cursor, uint64_t read_format, struct sample_counters *counters)
{
	struct cursor single = *cursor;
	uint64_t first = cursor_u64(cursor);
	bool group = read_format & PERF_FORMAT_GROUP;
	uint64_t count = group ? min_u64(first, PERF_MAX_RECORD_SIZE) : 1;

	counters->format = read_format;
	counters->time_enabled = word_if(cursor, read_format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	counters->time_running = word_if(cursor, read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	if (!group)
		*cursor = single;
	counters->words =
		cursor_words(cursor, count * words_per_counter(read_format) + words_after_value(read_format));
	counters->count = cursor->overrun ? 0 : count;
}

struct sample_counter sample_counter(const struct sample_counters *counters, size_t index)
{
	size_t word = index * words_per_counter(counters->format);
	struct sample_counter counter = { .value = words_get(counters->words, word) };

	word += words_after_value(counters->format);
	if (counters->format & PERF_FORMAT_ID)
		counter.id = words_get(counters->words, ++word);
	if (counters->format & FORMAT_LOST)
		counter.lost = words_get(counters->words, ++word);
	return counter;
}

/* A big-endian compiler lays out bit fields from the top of the word. */
static unsigned take_bits(uint64_t word, unsigned *position, unsigned width, bool from_top)
{
	unsigned shift = from_top ? 64 - *position - width : *position;

	*position += width;
	return (word >> shift) & ((1U << width) - 1);
}

struct sample_branch sample_branch(const struct sample *sample, size_t index)
{
	struct sample_branch branch = { words_get(sample->branches, 3 * index),
					words_get(sample->branches, 3 * index + 1) };
	uint64_t flags = words_get(sample->branches, 3 * index + 2);
	bool from_top = sample->branches.swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	unsigned position = 0;

	branch.mispredicted = take_bits(flags, &position, 1, from_top);
	branch.predicted = take_bits(flags, &position, 1, from_top);
	branch.in_transaction = take_bits(flags, &position, 1, from_top);
	branch.aborted = take_bits(flags, &position, 1, from_top);
	branch.cycles = take_bits(flags, &position, 16, from_top);
	branch.type = take_bits(flags, &position, 4, from_top);
	branch.speculation = take_bits(flags, &position, 2, from_top);
	branch.new_type = take_bits(flags, &position, 4, from_top);
	branch.privilege = take_bits(flags, &position, 3, from_top);
	return branch;
}

static inline struct sample_bytes read_bytes(struct cursor *body, uint64_t size)
{
	const uint8_t *bytes = cursor_bytes(body, size);

	return (struct sample_bytes){ bytes, bytes ? (uint32_t)size : 0 };
}

/* In place: copying a struct whose members were just stored makes the CPU wait for those stores. */
static inline void read_registers(struct cursor *body, uint64_t mask, struct sample_registers *registers)
{
	registers->abi = cursor_u64(body);
	if (registers->abi != PERF_SAMPLE_REGS_ABI_NONE) {
		registers->mask = mask;
		registers->values = cursor_words(body, __builtin_popcountll(mask));
	}
}

static inline void read_branches(struct cursor *body, uint64_t branch_type, struct sample *sample)
{
	uint64_t count = min_u64(cursor_u64(body), PERF_MAX_RECORD_SIZE);

	sample->branch_hardware_index = word_if(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	sample->branches = cursor_words(body, 3 * count);
	if (branch_type & SAMPLE_BRANCH_COUNTERS)
		sample->branch_counters = cursor_words(body, count);
}

static inline void read_user_stack(struct cursor *body, struct sample *sample)
{
	sample->user_stack = read_bytes(body, cursor_u64(body));
	sample->user_stack_capacity = sample->user_stack.size;
	if (sample->user_stack_capacity)
		sample->user_stack.size = min_u64(cursor_u64(body), sample->user_stack_capacity);
}

static inline bool decode_rest(const struct cursor *body, struct sample *sample)
{
	if (UNLIKELY(body->left >= sizeof(uint64_t)) && !body->overrun) {
		struct words rest = { body->at, body->left / sizeof(uint64_t), body->swapped };

		if (words_get(rest, 0) >> 16 == SAMPLE_MANAGED_MAGIC)
			sample->managed = rest;
		else if (words_get(rest, 0) >> 16 == SAMPLE_CAPTURE_MAGIC)
			sample->capture = rest;
	}
	return !body->overrun;
}

static inline bool decode_rare_fields(struct cursor *body, const struct perf_event_attr *attr,
				      struct sample *sample)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_RAW)
		sample->raw = read_bytes(body, cursor_u32(body));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		read_branches(body, attr->branch_sample_type, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		read_registers(body, attr->sample_regs_user, &sample->user_registers);
	if (type & PERF_SAMPLE_STACK_USER)
		read_user_stack(body, sample);
	sample->weight = word_if(body, type & PERF_SAMPLE_WEIGHT_TYPE);
	if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
		sample->weight3 = sample->weight >> 48;
		sample->weight2 = sample->weight >> 32;
		sample->weight &= UINT32_MAX;
	}
	sample->data_source = word_if(body, type & PERF_SAMPLE_DATA_SRC);
	sample->transaction = word_if(body, type & PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		read_registers(body, attr->sample_regs_intr, &sample->interrupt_registers);
	sample->phys_addr = word_if(body, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup = word_if(body, type & PERF_SAMPLE_CGROUP);
	sample->data_page_size = word_if(body, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = word_if(body, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (type & PERF_SAMPLE_AUX)
		sample->aux = read_bytes(body, cursor_u64(body));
	return decode_rest(body, sample);
}

/* In pieces: for the whole, gcc chooses `rep stos`, which takes as long as all the decoding. */
static inline void clear(struct sample *sample)
{
#pragma GCC unroll 16
	for (size_t done = 0; done < sizeof(*sample); done += 32)
		memset((char *)sample + done, 0, min_u64(32, sizeof(*sample) - done));
}

_Static_assert(offsetof(struct sample, tid) == offsetof(struct sample, pid) + sizeof(int32_t),
	       "as in a record");

bool sample_decode(const struct record *record, const struct event *event, struct sample *sample)
{
	const struct perf_event_attr *attr = &event->attr;
	struct cursor body = record_body(record);
	uint64_t type = attr->sample_type;

	clear(sample);
	sample->pid = sample->tid = sample->cpu = -1;
	sample->event = event;
	sample->mode = record_mode(record);
	sample->has_exact_ip = record->misc & PERF_RECORD_MISC_EXACT_IP;
	sample->id = word_if(&body, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = word_if(&body, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID) {
		/* In one store, since callers load both at once, and would wait for two. */
		uint64_t ids = cursor_u64(&body);

		ids = body.swapped ? ids << 32 | ids >> 32 : ids;
		memcpy((char *)sample + offsetof(struct sample, pid), &ids, sizeof(ids));
	}
	sample->time = word_if(&body, type & PERF_SAMPLE_TIME);
	sample->addr = word_if(&body, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_ID)
		sample->id = cursor_u64(&body);
	sample->stream_id = word_if(&body, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (int32_t)cursor_u32(&body);
		sample->stack_end = cursor_u32(&body);
	}
	sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attr->sample_period;
	if (UNLIKELY(type & PERF_SAMPLE_READ)) {
		/* With a copy, the cursor can stay in registers. */
		struct cursor rest = body;

		sample_read_counters(&rest, attr->read_format, &sample->counters);
		body = rest;
	}
	if (type & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = cursor_words(&body, cursor_u64(&body));
	return type & ~COMMON_FIELDS ? decode_rare_fields(&body, attr, sample) : decode_rest(&body, sample);
}

/* The copy is its size, and unless that is 0, its bytes and the number of those that are filled. */
static size_t copy_field_size(size_t room)
{
	return sizeof(uint64_t) + (room ? room + sizeof(uint64_t) : 0);
}

size_t sample_size_with_copy(const struct record *record, const struct sample *sample, size_t room)
{
	return record->size - copy_field_size(sample->user_stack_capacity) + copy_field_size(room);
}

void sample_put_with_copy(const struct record *record, const struct sample *sample, size_t room, uint8_t *out)
{
	const uint8_t *field = sample->user_stack.bytes - sizeof(uint64_t);
	const uint8_t *rest = field + copy_field_size(sample->user_stack_capacity);
	uint8_t *at = mempcpy(mempcpy(out, record->bytes, field - record->bytes), &(uint64_t){ room },
			      sizeof(uint64_t));

	if (room)
		at = mempcpy(mempcpy(at, sample->user_stack.bytes, room),
			     &(uint64_t){ sample->user_stack.size }, sizeof(uint64_t));
	at = mempcpy(at, rest, record->bytes + record->size - rest);
	memcpy(out + offsetof(struct perf_event_header, size), &(uint16_t){ at - out }, sizeof(uint16_t));
}
