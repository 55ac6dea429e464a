#include "record/managed/reading.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "format/managed.h"
#include "record/system/proc.h"
#include "record/system/process_file.h"

#define WORD sizeof(uint64_t)

enum {
	CALLER_WORDS = 4,
	/* Of the native stack between two machine segments, or beyond the last. */
	MAX_PIECE_SIZE = 16 << 10
};

struct encoder {
	struct walker *walker;
	const struct sample *sample;
	size_t room; /* in words */
	size_t spare; /* of those, what the frames leave for pieces of the stack */
};

struct error *walker_init(struct walker *walker, clockid_t clock)
{
	*walker = (struct walker){ walk_create(arch_native(), clock) };
	TRY_ALLOC(walker->walk && vector_reserve(&walker->words, PERF_MAX_RECORD_SIZE / WORD + 1) &&
		  vector_reserve(&walker->references, WALK_MAX_FRAMES));
	walker->walk->read_file = process_file_read;
	return NULL;
}

void walker_free(struct walker *walker)
{
	walk_destroy(walker->walk);
	vector_free(&walker->words);
	vector_free(&walker->references);
	*walker = (struct walker){ 0 };
}

void reading_destroy(struct managed_reading *reading)
{
	if (reading)
		instances_release(&reading->instances);
	free(reading);
}

static void identify_thread(struct runtime_thread *thread)
{
	struct proc_status status;
	void *head = NULL;
	size_t size;

	thread->inner_tid = proc_read_status(thread->tid, &status) ? (int32_t)status.inner_tid : thread->tid;
	syscall(SYS_get_robust_list, thread->tid, &head, &size);
	thread->robust_list = (uintptr_t)head;
}

/* A walk may have failed because the id has gone to another thread, or the thread was only starting. */
static bool walk_thread(struct runtime_walk *walk, struct runtime_instance *instance, int32_t tid)
{
	struct runtime_thread *thread = instance_take_thread(instance, tid);

	if (!thread)
		return false;
	if (!thread->inner_tid)
		identify_thread(thread);

	bool is_whole = walk_run(walk, instance, thread, remote_memory_of_task(tid));

	if (!is_whole)
		thread->inner_tid = 0;
	instance_return_thread(thread);
	return is_whole;
}

/* The segments of several runtimes go by their places, where all have one. */
static void interleave(struct runtime_walk *walk)
{
	struct runtime_segment *segments = walk->segments.items;

	vector_for_each(segment, &walk->segments)
		if (!segment->place && !segment->is_machine)
			return;
	for (size_t i = 1; i < walk->segments.count; i++) {
		struct runtime_segment moved = segments[i];
		size_t at = i;

		for (; at && segments[at - 1].place > moved.place; at--)
			segments[at] = segments[at - 1];
		segments[at] = moved;
	}
}

static void put(struct encoder *encoder, uint64_t word)
{
	u64_vector *words = &encoder->walker->words;

	words->items[words->count++] = word;
}

static void put_frame(struct encoder *encoder, const struct runtime_frame *frame)
{
	struct walker *walker = encoder->walker;

	if (frame->function || frame->code)
		walker->references.items[walker->references.count++] =
			(struct reading_reference){ walker->words.count, frame->function, frame->code };
	if (frame->function)
		put(encoder, managed_word(MANAGED_FUNCTION, frame->line));
	else
		put(encoder, managed_word(frame->is_return ? MANAGED_RETURN : MANAGED_EXACT, frame->address));
}

/* The native frames from the caller on reach up to `limit`, or if that is 0 to the end of the stack. */
static void put_caller(struct encoder *encoder, struct native_caller caller, uint64_t limit)
{
	const struct sample *sample = encoder->sample;
	u64_vector *words = &encoder->walker->words;
	uint64_t copy_end = encoder->walker->walk->stack_pointer + sample->user_stack.size;
	size_t size = min_u64(limit > caller.stack_pointer ? limit - caller.stack_pointer : SIZE_MAX,
			      MAX_PIECE_SIZE);
	bool has_stack_end =
		sample->user_stack.size < sample->user_stack_capacity && caller.stack_pointer < copy_end;
	bool is_copied = caller.stack_pointer >= encoder->walker->walk->stack_pointer &&
			 (has_stack_end || caller.stack_pointer + size <= copy_end);
	size_t count = 0;

	put(encoder, managed_word(MANAGED_CALLER, caller.return_address));
	put(encoder, caller.stack_pointer);
	put(encoder, caller.frame_pointer);
	if (caller.return_address && sample->user_stack_capacity && !is_copied)
		count = remote_memory_read(remote_memory_of_task(sample->tid), caller.stack_pointer,
					   words->items + words->count + 1,
					   min_u64(size, WORD * encoder->spare)) /
			WORD;
	put(encoder, count);
	words->count += count;
	encoder->spare -= count;
}

/* Returns false if the segment had to be cut. */
static bool put_segment(struct encoder *encoder, const struct runtime_segment *segment, uint64_t limit)
{
	const struct runtime_frame *frames = encoder->walker->walk->frames.items + segment->first;
	size_t used = encoder->walker->words.count + 1 + (segment->is_machine ? CALLER_WORDS : 0);
	size_t count = min_u64(segment->count, encoder->room - min_u64(used, encoder->room));

	if (count)
		put(encoder,
		    managed_word(segment->is_machine ? MANAGED_MACHINE : MANAGED_ANCHOR, segment->place));
	for (size_t i = 0; i < count; i++)
		put_frame(encoder, &frames[i]);
	if (count == segment->count && segment->is_machine)
		put_caller(encoder, segment->caller, limit);
	return count == segment->count;
}

static void encode(struct walker *walker, const struct sample *sample, size_t room)
{
	const struct runtime_walk *walk = walker->walk;
	const struct runtime_segment *first = walk->segments.items, *last = vector_last(&walk->segments);
	size_t needed = 1 + walk->frames.count;
	bool is_whole = true;

	vector_for_each(segment, &walk->segments)
		needed += 1 + (segment->is_machine ? CALLER_WORDS : 0);

	struct encoder encoder = { walker, sample, room / WORD, room / WORD - min_u64(needed, room / WORD) };
	bool names_leaf = first->is_machine && !first->place && walk->frames.items[first->first].function;

	walker->words.count = 1;
	for (const struct runtime_segment *segment = first; segment <= last && is_whole; segment++)
		is_whole = put_segment(&encoder, segment,
				       segment < last && segment[1].is_machine ? segment[1].place : 0);
	walker->words.items[0] = managed_head((is_whole && !walk->is_cut ? 0 : MANAGED_CUT) |
					      (names_leaf ? MANAGED_NAMES_LEAF : 0));
}

static bool walk_all(struct runtime_walk *walk, const struct sample *sample,
		     const struct instances *instances)
{
	struct frame_state registers = { 0 };

	if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64)
		return false;
	frame_state_take_registers(&registers, frame_convention(walk->arch), sample->user_registers.mask,
				   sample->user_registers.values.bytes);
	walk_begin(walk, &registers);
	for (size_t i = 0; i < MAX_RUNTIMES && instances->items[i]; i++)
		if (!walk_thread(walk, instances->items[i], sample->tid))
			return false;
	if (instances->items[1])
		interleave(walk);
	return true;
}

struct managed_reading *reading_take(struct walker *walker, const struct sample *sample, size_t room,
				     struct instances *instances)
{
	bool is_whole = room >= WORD && walk_all(walker->walk, sample, instances);

	walker->words.count = walker->references.count = 0;
	if (is_whole && walker->walk->segments.count)
		encode(walker, sample, room);

	size_t words_size = WORD * walker->words.count;
	size_t references_size = sizeof(struct reading_reference) * walker->references.count;
	struct managed_reading *reading =
		is_whole ? malloc(sizeof(*reading) + words_size + references_size) : NULL;

	if (!reading) {
		instances_release(instances);
		return NULL;
	}
	*reading = (struct managed_reading){ sample->time,
					     sample->id,
					     sample->tid,
					     walker->walk->released,
					     *instances,
					     walker->words.count,
					     walker->references.count };
	reading->references = mempcpy(reading->words, walker->words.items, words_size);
	memcpy(reading->references, walker->references.items, references_size);
	return reading;
}
