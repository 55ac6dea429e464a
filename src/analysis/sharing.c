/* Sorts accesses by cache line and user. Most lines have one task or no writer, and a sieve drops those
 * first. */
#include "analysis/sharing_lines.h"

enum {
	RECENT_USERS = 1024,

	/* A cell of the sieve. Lines that collide there only get a closer look than they need. */
	CELL_TASK = 0x3fff, /* a task's number plus 1, or all ones for several */
	CELL_WRITTEN = 0x4000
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
	uint16_t *cells;
	uint64_t cell_mask;

	MAP(uint32_t) users; /* their counts */
	struct recent_user recent[RECENT_USERS];
	u32_vector user_of_access; /* NO_ID for one that the sieve dropped */
	VECTOR(struct timed_access) sorted;
	struct overlap overlap;
};

/* Private memory keeps its own identity, so that a page that awaits its copy is not taken for shared. */
static inline struct user_key user_of(const struct finder *finder, const struct access *access)
{
	const struct access_site *site = access_site(finder->accesses, access);
	const struct data_area *area = access_area(finder->accesses, access);
	uint32_t task = site->task << 1 | !!(site->key.flags & ACCESS_WRITE);

	if (finder->by_physical && access->physical_page && area->is_shared)
		return (struct user_key){ access_physical(access) >> finder->line_bits, NO_ID, task };
	return (struct user_key){ area_position(area, access->address) >> finder->line_bits, area->memory,
				  task };
}

/* Neighbouring lines get neighbouring cells, which keeps a sweep through an array cheap. */
static inline uint16_t *cell_of(const struct finder *finder, struct user_key key)
{
	return &finder->cells[(key.line + hash_pair(key.line >> 12, key.memory)) & finder->cell_mask];
}

static struct error *sift(struct finder *finder)
{
	const struct accesses *accesses = finder->accesses;
	uint64_t size = 1024;

	while (size < 2 * accesses->count)
		size *= 2;
	finder->cells = calloc(size, sizeof(*finder->cells));
	finder->cell_mask = size - 1;
	TRY_ALLOC(finder->cells);
	vector_for_each(run, &accesses->runs) {
		for (const struct access *access = run->items; access < run->items + run->count; access++) {
			struct user_key key = user_of(finder, access);
			uint16_t *cell = cell_of(finder, key);
			uint16_t task = min_u64((key.task_and_write >> 1) + 1, CELL_TASK),
				 before = *cell & CELL_TASK;
			bool written =
				key.task_and_write & 1 || access_site_is_hitm(access_site(accesses, access));

			*cell |= (before && before != task ? CELL_TASK : task) | (written ? CELL_WRITTEN : 0);
		}
	}
	return NULL;
}

static uint32_t count_user(struct finder *finder, struct user_key key)
{
	struct recent_user *recent = &finder->recent[(key.line * 31 + key.task_and_write) % RECENT_USERS];

	if (!recent->number || memcmp(&recent->key, &key, sizeof(key)) != 0) {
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
	TRY_ALLOC(vector_reserve(&finder->user_of_access, finder->accesses->count));
	vector_for_each(run, &finder->accesses->runs) {
		for (const struct access *access = run->items; access < run->items + run->count; access++) {
			struct user_key key = user_of(finder, access);
			uint32_t user = NO_ID;

			if (*cell_of(finder, key) == (CELL_TASK | CELL_WRITTEN)) {
				user = count_user(finder, key);
				TRY_ALLOC(user != NO_ID);
			}
			finder->user_of_access.items[finder->user_of_access.count++] = user;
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
	const uint32_t *user = finder->user_of_access.items;
	size_t total = 0;

	vector_for_each(each, placed)
		total += finder->users.values.items[each->number];
	TRY_ALLOC(by_number && vector_reserve(&finder->sorted, total));
	for (size_t i = 0; i < placed->count; i++) {
		uint32_t number = placed->items[i].number, task = key_of(finder, number)->task_and_write;

		users[i] = (struct line_user){ finder->sorted.items + finder->sorted.count, 0, task >> 1,
					       task & 1 };
		finder->sorted.count += finder->users.values.items[number];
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
	}
	return NULL;
}

struct error *sharing_find(struct accesses *accesses, const struct sharing_options *options,
			   struct sharing *sharing)
{
	CLEANUP(free_pointer) struct finder *finder = calloc(1, sizeof(*finder));

	TRY_ALLOC(finder);
	sharing->line_size = options->line_size ? options->line_size : USUAL_LINE_SIZE;
	finder->accesses = accesses;
	finder->by_physical = options->by_physical;
	finder->line_bits = __builtin_ctz(sharing->line_size);
	finder->overlap = (struct overlap){ accesses, sharing->line_size };

	struct error *error = find_lines(finder, sharing);

	free(finder->cells);
	map_free(&finder->users);
	vector_free(&finder->user_of_access);
	vector_free(&finder->sorted);
	overlap_free(&finder->overlap);
	return error ? error : sharing_describe(sharing, accesses);
}

void sharing_free(struct sharing *sharing)
{
	vector_free(&sharing->lines);
	arena_free(&sharing->arena);
}
