#include "runtime/v8/isolate.h"

#include "runtime/v8/survey.h"

enum {
	ISOLATE_SELF = 8,
	ISOLATE_STACK_LIMIT = 16,
	/* V8's C++ goes a little beyond the limit. Node leaves more than this below a worker's. */
	STACK_SLACK = 128 << 10,
	/* Where ThreadLocalTop is looked for. An earlier pointer to the isolate lies in a table. */
	TOP_SEARCH_START = 0x1000,
	TOP_SEARCH_END = 0x6000,

	SCAN_SIZE = 64 << 10,
	SCAN_PIECE = 4096,
	SCAN_SLOTS = 1024,
	SCAN_MAX_PROBES = 16,
	SCAN_MAX_TRIES = 128,
	SCAN_MAX_PAUSE = 512, /* in walks */

	GC_FULL = 2 /* Heap::MARK_COMPACT */
};

enum hint {
	HINT_ISOLATE,
	HINT_IS_OWN, /* the thread has been seen in that isolate's JavaScript */
	HINT_PAUSE,
	HINT_PAUSE_LEFT
};

static uint64_t root_register_bias(const struct v8_walk *v8)
{
	return v8->walk->arch == ARCH_AARCH64 ? 256 : 128;
}

static bool may_be_isolate(const struct v8_walk *v8, uint64_t address)
{
	return address % 8 == 0 && address >> 16 && !(address >> 48) &&
	       address - v8->walk->stack_pointer > SCAN_SIZE && !v8_range_has(v8->layout->binary, address);
}

static uint64_t find_top(struct v8_walk *v8, uint64_t isolate)
{
	struct v8_key key = { FACT_TOP };
	const uint64_t *known = v8->version->top ? NULL : v8_recall(v8, &key);

	if (v8->version->top || known)
		return isolate + (known ? *known : v8->version->top);
	for (uint64_t offset = TOP_SEARCH_START, count = 0; offset < TOP_SEARCH_END; offset += 8) {
		if (v8_peek(v8, isolate + offset) == isolate && ++count == 2) {
			walk_remember(v8->walk, &key, sizeof(key), &offset, sizeof(offset));
			return isolate + offset;
		}
	}
	return 0;
}

static bool runs_here(struct v8_walk *v8, uint64_t isolate)
{
	uint64_t stack_pointer = v8->walk->stack_pointer;

	if (!isolate || v8_peek(v8, isolate + ISOLATE_SELF) != isolate)
		return false;
	v8->isolate = isolate;
	v8->top = find_top(v8, isolate);
	return v8_peek(v8, v8->top) == isolate && stack_pointer <= v8_outermost_entry(v8) &&
	       stack_pointer + STACK_SLACK >= v8_peek(v8, isolate + ISOLATE_STACK_LIMIT);
}

/* Returns the isolate that `pointer` leads to, itself or as a value of the root register; or 0. */
static uint64_t isolate_at(struct v8_walk *v8, uint64_t pointer)
{
	uint64_t bias = root_register_bias(v8), words[256 / 8 + 1];

	if (!may_be_isolate(v8, pointer))
		return 0;
	/* An isolate may be the start of a mapping. */
	if (!memory_peek_uncached(v8->memory, pointer - bias + ISOLATE_SELF, words, bias + 8))
		return v8_peek(v8, pointer + ISOLATE_SELF) == pointer ? pointer : 0;
	return words[0] == pointer - bias ? words[0] : words[bias / 8] == pointer ? pointer : 0;
}

struct candidate {
	uint64_t pointer, count;
};

static void count_pointer(struct candidate *candidates, uint64_t pointer)
{
	for (size_t i = 0; i < SCAN_MAX_PROBES; i++) {
		struct candidate *slot = &candidates[(hash_u64(pointer) + i) % SCAN_SLOTS];

		if (!slot->count || slot->pointer == pointer) {
			*slot = (struct candidate){ pointer, slot->count + 1 };
			return;
		}
	}
}

static int compare_candidates(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)b)->count, ((const struct candidate *)a)->count);
}

/* Returns how many there are. Those that the stack holds most often come first. */
static size_t list_candidates(struct v8_walk *v8, struct candidate *candidates)
{
	uint64_t words[SCAN_PIECE / 8], start = v8->walk->stack_pointer & ~7ULL;
	size_t count = 0;

	for (uint64_t at = start, size; at - start < SCAN_SIZE; at += size) {
		size = SCAN_PIECE - at % SCAN_PIECE;
		if (!memory_peek_uncached(v8->memory, at, words, size))
			break;
		for (size_t i = 0; i < size / 8; i++)
			if (may_be_isolate(v8, words[i]))
				count_pointer(candidates, words[i]);
	}
	for (size_t i = 0; i < SCAN_SLOTS; i++)
		if (candidates[i].count)
			candidates[count++] = candidates[i];
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	return count;
}

/* An isolate that runs elsewhere, or not at all, is remembered too: the thread may be about to enter it. */
static bool scan_stack(struct v8_walk *v8)
{
	struct candidate candidates[SCAN_SLOTS] = { 0 };
	size_t count = min_u64(list_candidates(v8, candidates), SCAN_MAX_TRIES);
	uint64_t first = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t isolate = isolate_at(v8, candidates[i].pointer);

		if (runs_here(v8, isolate))
			return true;
		first = first ?: isolate;
	}
	if (first)
		v8->walk->thread->hints[HINT_ISOLATE] = first;
	return false;
}

static bool search(struct v8_walk *v8)
{
	uint64_t *hints = v8->walk->thread->hints;
	uint64_t root = walk_register(v8->walk, v8->walk->arch == ARCH_AARCH64 ? 26 : 13);

	if (runs_here(v8, hints[HINT_ISOLATE]))
		return true;
	if (root - root_register_bias(v8) != hints[HINT_ISOLATE] && runs_here(v8, isolate_at(v8, root)))
		return true;
	if (hints[HINT_IS_OWN] || hints[HINT_PAUSE_LEFT]--)
		return false;
	hints[HINT_PAUSE] = min_u64(4 * hints[HINT_PAUSE] + 4, SCAN_MAX_PAUSE);
	hints[HINT_PAUSE_LEFT] = hints[HINT_PAUSE];
	return scan_stack(v8);
}

bool v8_find_isolate(struct v8_walk *v8)
{
	if (!search(v8))
		return false;
	v8->walk->thread->hints[HINT_ISOLATE] = v8->isolate;
	v8->walk->thread->hints[HINT_IS_OWN] = true;
	return true;
}

static struct v8_collections read_collections(struct v8_walk *v8, bool is_fresh)
{
	uint8_t bytes[UINT8_MAX + sizeof(struct v8_collections)];
	size_t before = v8->version->gc_state;
	struct v8_collections collections;

	(is_fresh ? memory_read_uncached : memory_read)(v8->memory,
							v8->isolate + v8->survey->collections - before, bytes,
							before + sizeof(collections));
	memcpy(&collections, bytes + before, sizeof(collections));
	memcpy(&collections.state, bytes, sizeof(collections.state));
	collections.unused = 0;
	return collections;
}

bool v8_is_unmoved(struct v8_walk *v8)
{
	struct v8_collections now = read_collections(v8, true);

	v8->has_unchecked_reads = false;
	v8->memory->failed |= memcmp(&now, &v8->collections, sizeof(now)) != 0;
	return !v8->memory->failed;
}

static uint64_t epoch_of(struct v8_collections collections)
{
	return (uint64_t)collections.full_count << 32 |
	       (collections.state == GC_FULL ? collections.count + 1 : 0);
}

bool v8_is_old_unmoved(struct v8_walk *v8)
{
	v8->has_unchecked_reads = true;
	v8->memory->failed |= epoch_of(read_collections(v8, true)) != epoch_of(v8->collections);
	return !v8->memory->failed;
}

bool v8_enter_isolate(struct v8_walk *v8)
{
	v8->survey = v8_survey(v8);
	v8->thread = walk_thread_cache(v8->walk, sizeof(*v8->thread));
	if (!v8->survey || !v8->thread)
		return false;
	v8->collections = read_collections(v8, false);

	struct v8_thread *thread = v8->thread;
	uint64_t identity =
		hash_pair(hash_pair(v8->isolate, v8->walk->thread->tid), v8->collections.random_base);
	uint64_t collections = epoch_of(v8->collections);
	bool is_new = identity != thread->identity || collections != thread->collections;

	if (is_new || thread->was_new) {
		thread->builtins = memory_u64(v8->memory, v8->isolate + v8->survey->blob);
		thread->identity = v8->memory->failed ? 0 : identity;
		thread->collections = collections;
		thread->wasm_module = 0;
		thread->epoch++;
	}
	thread->was_new = is_new;
	thread->walk_count++;
	return !v8->memory->failed;
}
