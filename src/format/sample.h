/* A SAMPLE record taken apart. Arrays stay in the record, so a sample lasts only as long as its bytes. */
#pragma once

#include "format/record.h"

/* 64-bit numbers in the writer's byte order. */
struct words {
	const uint8_t *bytes;
	uint32_t count;
	bool swapped;
};

static inline uint64_t words_get(struct words words, size_t index)
{
	return load_u64(words.bytes + index * 8, words.swapped);
}

static inline struct words cursor_words(struct cursor *cursor, uint64_t count)
{
	const uint8_t *bytes = cursor_array(cursor, count, 8);

	return (struct words){ bytes, bytes ? (uint32_t)count : 0, cursor->swapped };
}

struct sample_bytes {
	const uint8_t *bytes;
	uint32_t size;
};

struct sample_registers {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_NONE if there are none, as in a kernel thread */
	uint64_t mask; /* one value for each set bit, lowest first */
	struct words values;
};

/* The values of PERF_SAMPLE_READ, or of a READ record. */
struct sample_counters {
	uint64_t format; /* the event's read_format */
	uint64_t time_enabled, time_running;
	uint32_t count;
	struct words words;
};

struct sample_counter {
	uint64_t value, id, lost;
};

struct sample_branch {
	uint64_t from, to;
	bool mispredicted, predicted, in_transaction, aborted;
	uint16_t cycles;
	uint8_t type, speculation, new_type, privilege;
};

/* What the event does not sample is 0; pid, tid and cpu are then -1, and the period is the event's own. */
struct sample {
	const struct event *event;
	uint8_t mode; /* PERF_RECORD_MISC_KERNEL, _USER and so on */
	bool has_exact_ip; /* the hardware guarantees that the address is exact */
	int32_t pid, tid, cpu;
	uint32_t stack_end; /* the reserved half of the cpu's word: see CHUNK_UNWOUND_STACKS */
	uint64_t ip, time, addr, id, stream_id, period;
	struct words callchain;
	struct sample_counters counters;
	struct sample_bytes raw;
	struct words branches; /* three words each */
	uint64_t branch_hardware_index;
	struct words branch_counters;
	struct sample_registers user_registers, interrupt_registers;
	struct sample_bytes user_stack; /* the part that the kernel filled */
	uint32_t user_stack_capacity; /* the most that it could have filled */
	uint64_t weight; /* with PERF_SAMPLE_WEIGHT_STRUCT, its first part */
	uint16_t weight2, weight3;
	uint64_t data_source, transaction, phys_addr, cgroup, data_page_size, code_page_size;
	struct sample_bytes aux;
	struct words capture; /* see format/capture.h */
	struct words managed; /* see format/managed.h */
};

/* The top 48 bits of the first word after a sample's fields, if managed frames follow: "sonde", and a
 * version. */
#define SAMPLE_MANAGED_MAGIC 0x736f6e646501ULL

/* Likewise if a capture follows. */
#define SAMPLE_CAPTURE_MAGIC 0x736f6e646581ULL

/* A wait ends at its sample's time and lasts its period. Any other sample is an instant. */
static inline uint64_t sample_start(const struct event *event, uint64_t time, uint64_t period)
{
	return event_is_off_cpu(event) && period < time ? time - period : time;
}

/* Returns false if the record is too short for the event's fields. */
MUST_USE bool sample_decode(const struct record *record, const struct event *event, struct sample *sample);

/* Whether its address is from PEBS or IBS, and so from before the interrupt. The kernel's own events ignore
 * :p. */
static inline bool sample_is_precise(const struct sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;

	return sample->has_exact_ip || (attr->precise_ip && attr_needs_pmu(attr));
}

void sample_read_counters(struct cursor *cursor, uint64_t read_format, struct sample_counters *counters);
struct sample_counter sample_counter(const struct sample_counters *counters, size_t index);

static inline size_t sample_branch_count(const struct sample *sample)
{
	return sample->branches.count / 3;
}

/* Index 0 is the latest branch. */
struct sample_branch sample_branch(const struct sample *sample, size_t index);

/* Whether the callchain ends in a cookie that stands for its user part. */
static inline bool sample_deferred_cookie(const struct sample *sample, uint64_t *cookie)
{
	size_t count = sample->callchain.count;

	if (count < 2 || words_get(sample->callchain, count - 2) != CONTEXT_USER_DEFERRED)
		return false;
	*cookie = words_get(sample->callchain, count - 1);
	return true;
}

/*
 * How much of a stack copy's room tells all that it does: what is filled, and a little more if there was any.
 */
static inline size_t sample_telling_copy_size(const struct sample *sample)
{
	return min_u64(align_up(sample->user_stack.size + 1, sizeof(uint64_t)), sample->user_stack_capacity);
}

/*
 * The size of a record with a stack copy, if the copy had `room` bytes. That is 0, or holds what is filled.
 */
size_t sample_size_with_copy(const struct record *record, const struct sample *sample, size_t room);

/* Writes that record, in this machine's byte order. */
void sample_put_with_copy(const struct record *record, const struct sample *sample, size_t room,
			  uint8_t *out);
