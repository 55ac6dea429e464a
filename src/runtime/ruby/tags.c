#include "runtime/ruby/tags.h"

enum {
	TAG_VALUE = 8, /* the loop sets this to nil; others leave it as it is */
	MAX_KINDS = 16
};

/* Ruby is built with the compiler's setjmp() where that works, and else with the C library's. */
struct jump_buffer {
	uint32_t size, program_counter;
};

static const struct jump_buffer builtin_buffer = { 40, 8 };

static size_t read_list(struct runtime_walk *walk, const struct ruby_thread *thread,
			struct jump_buffer buffer, struct ruby_tag *tags)
{
	const struct ruby_layout *layout = walk->layout;
	struct runtime_memory *memory = &walk->memory;
	uint64_t nil = layout->version.has_fixed_slots ? 8 : 4, below = walk->stack_pointer;
	size_t count = 0;

	for (uint64_t tag = memory_u64(memory, thread->context + CONTEXT_TAG); tag && count < RUBY_MAX_TAGS;
	     tag = memory_u64(memory, tag + TAG_BUFFER + buffer.size)) {
		if (tag < below || tag >= thread->machine_end)
			return 0;
		tags[count++] =
			(struct ruby_tag){ tag, memory_u64(memory, tag + TAG_BUFFER + buffer.program_counter),
					   memory_u64(memory, tag + TAG_VALUE) == nil };
		below = tag + TAG_BUFFER + buffer.size;
	}
	return count;
}

/* Of the kinds of tags that all look like the loop's, it is the one whose number fits best. */
static uint64_t choose_kind(const struct ruby_tag *tags, size_t count, size_t expected, uint64_t usual)
{
	struct kind {
		uint64_t resumes_at;
		size_t count, others;
	} kinds[MAX_KINDS + 1] = { 0 };
	uint64_t best = 0, best_distance = UINT64_MAX;

	for (size_t i = 0; i < count; i++) {
		struct kind *kind = kinds;

		while (kind < kinds + MAX_KINDS && kind->count && kind->resumes_at != tags[i].resumes_at)
			kind++;
		*kind = (struct kind){ tags[i].resumes_at, kind->count + 1,
				       kind->others + !tags[i].may_be_loop };
	}
	for (const struct kind *kind = kinds; kind < kinds + MAX_KINDS && kind->count; kind++) {
		uint64_t distance = max_u64(kind->count, expected) - min_u64(kind->count, expected);

		if (kind->resumes_at == usual && distance <= 1)
			return usual;
		if (!kind->others && distance < best_distance && (distance <= 1 || expected == SIZE_MAX)) {
			best = kind->resumes_at;
			best_distance = distance;
		}
	}
	return best;
}

struct ruby_tags ruby_tags_read(struct runtime_walk *walk, const struct ruby_thread *thread, size_t expected)
{
	struct jump_buffer library_buffer = walk->arch == ARCH_AARCH64 ? (struct jump_buffer){ 312, 88 }
								       : (struct jump_buffer){ 200, 56 };
	struct ruby_tag *tags =
		(struct ruby_tag *)buffer_reserve(&walk->scratch[2], RUBY_MAX_TAGS * sizeof(*tags));
	struct ruby_tags found = { tags };

	if (!tags || !thread->machine_end)
		return found;

	size_t count = read_list(walk, thread, builtin_buffer, tags);

	if (!count || !ruby_is_in_binary(walk->layout, tags[count - 1].resumes_at))
		count = read_list(walk, thread, library_buffer, tags);
	if (!count)
		return found;

	uint64_t *usual = &walk->thread->hints[HINT_LOOP];
	uint64_t loop = choose_kind(tags, count, count == RUBY_MAX_TAGS ? SIZE_MAX : expected, *usual);

	found.outermost = tags[count - 1].address;
	for (size_t i = 0; loop && i < count; i++)
		if (tags[i].resumes_at == loop)
			tags[found.count++] = tags[i];

	/* A kind that did not fit exactly has to prove itself again. */
	*usual = found.count == expected ? loop : 0;
	return found;
}
