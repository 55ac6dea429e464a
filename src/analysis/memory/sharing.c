/* Sorts accesses by cache line and user. Most lines have one task or no writer, and a sieve drops those
 * first. */
#include "analysis/memory/sharing_lines.h"

enum {
	RECENT_USERS = 1024,
	PREFETCHED = 32,
	SEVERAL_TASKS = (1 << 13) - 1,
	MIN_SAMPLES = 4, /* two of each of two users */
	NEAR_TICKS = 2,
	MIN_NEAR = 3, /* fewer may be handovers */
	CHANCE_FACTOR = 4, /* tasks with this many times fewer near samples than expected take turns */
	TELLING_EXPECTATION = 8 /* of near samples: chance hardly ever gives that few then */
};

/* What the sieve knows of a line. Lines that share a cell only get a closer look than they need. */
struct cell {
	uint32_t tag : 15; /* of the line's hash; 0 in a free cell */
	uint32_t task : 13;
	uint32_t samples : 3; /* up to MIN_SAMPLES */
	uint32_t is_written : 1;
};

/* Has no padding, so that it can be interned. */
struct user_key {
	uint64_t line;
	uint32_t memory; /* NO_ID for physical memory */
	uint32_t task_and_write;
};

struct recent_user {
	struct user_key key;
	uint32_t number; /* plus 1 */
};

struct finder {
	const struct accesses *accesses;
	bool by_physical;
	unsigned line_bits;
	struct cell *cells;
	uint32_t cell_mask;

	MAP(uint32_t) users; /* their counts */
	struct recent_user recent[RECENT_USERS];
	uint32_t *numbers; /* for each access its cell, and later its user or NO_ID */
	struct timed_access *sorted;
	struct overlap overlap;
};

/* Private memory keeps its own identity, so that a page that awaits its copy is not taken for shared. */
static inline struct user_key user_of(const struct finder *finder, const struct access *access)
{
	const struct accessor *accessor = accessor_of(finder->accesses, access);
	const struct data_area *area = access_area(finder->accesses, access);
	uint32_t task = accessor->task << 1 | !!(accessor->key.flags & ACCESS_WRITE);

	if (finder->by_physical && access->physical_page && area->is_shared)
		return (struct user_key){ access_physical(access) >> finder->line_bits, NO_ID, task };
	return (struct user_key){ area_position(area, access->address) >> finder->line_bits, area->memory,
				  task };
}

static inline uint32_t sift_access(const struct finder *finder, const struct accessor *accessor,
				   uint64_t hash)
{
	uint32_t tag = hash >> 49 | 1, number = hash & finder->cell_mask;

	while (finder->cells[number].tag && finder->cells[number].tag != tag)
		number = (number + 1) & finder->cell_mask;

	struct cell cell = finder->cells[number];
	uint32_t task = min_u64(accessor->task, SEVERAL_TASKS);

	if (cell.task != SEVERAL_TASKS || cell.samples < MIN_SAMPLES || !cell.is_written)
		finder->cells[number] =
			(struct cell){ tag, cell.tag && cell.task != task ? SEVERAL_TASKS : task,
				       min_u64(cell.samples + 1, MIN_SAMPLES),
				       cell.is_written || accessor->key.flags & ACCESS_WRITE ||
					       accessor_is_hitm(accessor) };
	return number;
}

static void sift_some(const struct finder *finder, const struct access *accesses, size_t count,
		      uint32_t *numbers)
{
	uint64_t hashes[PREFETCHED];

	for (size_t i = 0; i < count; i++) {
		struct user_key key = user_of(finder, &accesses[i]);

		hashes[i] = hash_pair(key.line, key.memory);
		__builtin_prefetch(&finder->cells[hashes[i] & finder->cell_mask]);
	}
	for (size_t i = 0; i < count; i++)
		numbers[i] = sift_access(finder, accessor_of(finder->accesses, &accesses[i]), hashes[i]);
}

static struct error *sift(struct finder *finder)
{
	const struct accesses *accesses = finder->accesses;
	uint64_t size = 1024, done = 0;

	while (size < accesses->summary.count + accesses->summary.count / 2)
		size *= 2;
	TRY_ALLOC(size <= UINT32_MAX);
	finder->cells = calloc(size, sizeof(struct cell));
	finder->cell_mask = size - 1;
	finder->numbers = calloc(accesses->summary.count + 1, sizeof(uint32_t));
	TRY_ALLOC(finder->cells && finder->numbers);
	vector_for_each(run, &accesses->runs) {
		for (size_t i = 0; i < run->count; i += PREFETCHED)
			sift_some(finder, run->items + i, min_u64(run->count - i, PREFETCHED),
				  finder->numbers + done + i);
		done += run->count;
	}
	return NULL;
}

static uint32_t count_user(struct finder *finder, struct user_key key)
{
	struct recent_user *recent = &finder->recent[(key.line * 31 + key.task_and_write) % RECENT_USERS];

	if (!recent->number || recent->key.line != key.line || recent->key.memory != key.memory ||
	    recent->key.task_and_write != key.task_and_write) {
		const uint32_t *count = map_put(&finder->users, &key);

		if (!count)
			return NO_ID;
		*recent = (struct recent_user){ key, count - finder->users.values.items + 1 };
	}
	finder->users.values.items[recent->number - 1]++;
	return recent->number - 1;
}

static struct error *count_users(struct finder *finder)
{
	uint32_t *number = finder->numbers;

	vector_for_each(run, &finder->accesses->runs) {
		for (size_t i = 0; i < run->count; i++, number++) {
			struct cell cell = finder->cells[*number];
			bool passes =
				cell.task == SEVERAL_TASKS && cell.is_written && cell.samples == MIN_SAMPLES;

			*number = passes ? count_user(finder, user_of(finder, &run->items[i])) : NO_ID;
			TRY_ALLOC(!passes || *number != NO_ID);
		}
	}
	return NULL;
}

/* Users are numbered in the order of the file, and so are lines. */
struct placed_user {
	uint32_t line, number;
};

static int compare_placed(const void *left, const void *right)
{
	const struct placed_user *a = left, *b = right;

	return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->number, b->number);
}

typedef VECTOR(struct placed_user) placed_users;

static const struct user_key *key_of(const struct finder *finder, uint32_t user)
{
	return interner_get(&finder->users.keys, user).bytes;
}

/* A user with one sample cannot be shown to overlap another, so only those with more are placed. */
static struct error *place_users(const struct finder *finder, placed_users *placed)
{
	struct interner lines = { 0 };
	bool succeeded = true;

	for (uint32_t user = 0; succeeded && user < finder->users.values.count; user++) {
		if (finder->users.values.items[user] < 2)
			continue;

		uint32_t line =
			interner_add(&lines, key_of(finder, user), offsetof(struct user_key, task_and_write));

		succeeded = line != NO_ID && vector_push(placed, (struct placed_user){ line, user });
	}
	interner_free(&lines);
	TRY_ALLOC(succeeded);
	vector_sort(placed, compare_placed);
	return NULL;
}

/* Fills `users`, which has an item for each placed one. */
static struct error *deal_out(struct finder *finder, const placed_users *placed, struct line_user *users)
{
	CLEANUP(free_pointer)
	struct line_user **by_number = calloc(finder->users.values.count + 1, sizeof(struct line_user *));
	const uint32_t *user = finder->numbers;
	size_t total = 0, used = 0;

	vector_for_each(each, placed)
		total += finder->users.values.items[each->number];
	finder->sorted = malloc((total + 1) * sizeof(struct timed_access));
	TRY_ALLOC(by_number && finder->sorted);
	for (size_t i = 0; i < placed->count; i++) {
		uint32_t number = placed->items[i].number, task = key_of(finder, number)->task_and_write;

		users[i] = (struct line_user){ finder->sorted + used, 0, task >> 1, task & 1 };
		used += finder->users.values.items[number];
		by_number[number] = &users[i];
	}
	vector_for_each(run, &finder->accesses->runs) {
		for (const struct access *access = run->items; access < run->items + run->count;
		     access++, user++) {
			struct line_user *owner = *user == NO_ID ? NULL : by_number[*user];

			if (owner)
				owner->accesses[owner->count++] =
					(struct timed_access){ access->time, access };
		}
	}
	return NULL;
}

static struct error *find_lines(struct finder *finder, struct sharing *sharing)
{
	CLEANUP(vector_cleanup) placed_users placed = { 0 };
	CLEANUP(free_pointer) struct line_user *users = NULL;

	if (finder->accesses->task_cpus.count < 2)
		return NULL;
	TRY(sift(finder));
	TRY(count_users(finder));
	TRY(place_users(finder, &placed));
	if (!placed.count)
		return NULL;
	users = calloc(placed.count, sizeof(*users));
	TRY_ALLOC(users);
	TRY(deal_out(finder, &placed, users));
	for (size_t first = 0, end = 0; first < placed.count; first = end) {
		bool has_several = false, contended = false;

		for (; end < placed.count && placed.items[end].line == placed.items[first].line; end++)
			has_several |= users[end].task != users[first].task;
		if (has_several)
			TRY(overlap_find(&finder->overlap, users + first, end - first, &contended));
		if (contended)
			TRY(sharing_add_line(sharing, &finder->overlap));
		else
			sharing->on_one_cpu += has_several && finder->overlap.met_on_one_cpu;
	}
	return NULL;
}

/* A line with too few samples of its own is judged together with the like lines of its object. */
static struct error *drop_turns(const struct accesses *accesses, struct sharing *sharing)
{
	CLEANUP(free_pointer)
	struct nearness *pools = calloc(interner_count(&accesses->areas.objects) + 1, sizeof(*pools));
	size_t kept = 0;

	TRY_ALLOC(pools);
	vector_for_each(line, &sharing->lines) {
		if (nearness_is_proof(&line->nearness) || line->nearness.expected >= TELLING_EXPECTATION)
			continue;
		pools[line->area->object].seen += line->nearness.seen;
		pools[line->area->object].expected += line->nearness.expected;
	}
	vector_for_each(line, &sharing->lines) {
		const struct nearness *near = line->nearness.expected >= TELLING_EXPECTATION
						      ? &line->nearness
						      : &pools[line->area->object];

		if (nearness_is_proof(&line->nearness) ||
		    (near->seen >= MIN_NEAR && near->seen * CHANCE_FACTOR >= near->expected))
			sharing->lines.items[kept++] = *line;
		else
			sharing->undecided += near->expected < TELLING_EXPECTATION;
	}
	sharing->lines.count = kept;
	return NULL;
}

struct error *sharing_find(struct accesses *accesses, const struct sharing_options *options,
			   struct sharing *sharing)
{
	CLEANUP(free_pointer) struct finder *finder = calloc(1, sizeof(*finder));
	uint32_t recorded_size = metadata_cache_line_size(engine_metadata(accesses->engine));

	TRY_ALLOC(finder);
	sharing->line_size = options->line_size
				     ?: is_line_size(recorded_size) ? recorded_size
								    : DEFAULT_LINE_SIZE;
	finder->accesses = accesses;
	finder->by_physical = options->by_physical;
	finder->line_bits = __builtin_ctz(sharing->line_size);
	finder->overlap = (struct overlap){ accesses, sharing->line_size,
					    min_u64(accesses->summary.tick, UINT32_MAX) * NEAR_TICKS };

	struct error *error = find_lines(finder, sharing);

	free(finder->cells);
	map_free(&finder->users);
	free(finder->numbers);
	free(finder->sorted);
	overlap_free(&finder->overlap);
	if (!error && accesses->summary.tick)
		error = drop_turns(accesses, sharing);
	return error ? error : sharing_describe(sharing, accesses);
}

void sharing_free(struct sharing *sharing)
{
	vector_free(&sharing->lines);
	arena_free(&sharing->arena);
}
