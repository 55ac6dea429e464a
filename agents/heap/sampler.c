/*
 * Picks the allocations that are sampled, and says what each stands for.
 *
 * A site is a hash of the caller's return address and stack pointer, which tells most stacks apart at no
 * cost. The bytes that a thread allocates at a site are cut into strata, and one random byte of each is its
 * point. A block stands for the strata whose points it holds. That is unbiased, as Poisson sampling is, and
 * is not misled by any rhythm. But a site's total is off by less than one stratum, and not by the root of
 * their count.
 *
 * A block that is at least as large as a stratum is always picked, stands for itself, and is part of none.
 */
#include <pthread.h>

#include "agent.h"

#define NO_POINT UINT64_MAX

/* The positions count the bytes of all strata so far. */
struct site {
	uint64_t position; /* when the countdown was set */
	uint64_t point, end; /* of the current stratum */
	uint64_t whole_bytes; /* of the blocks that stood for themselves */
	uint16_t *countdown; /* NULL before the first allocation */
	uint32_t tracked, freed; /* counts of its samples */
	uint32_t interval; /* the stratum's length */
	uint16_t armed; /* what the countdown was set to */
	uint8_t account; /* an enum budget_account */
};

/*
 * Blocks refer to their sites, so a sampler is never freed. That of a thread that has ended serves the next.
 */
struct sampler {
	uint16_t countdowns[SITE_COUNT]; /* comes first */
	uint64_t random;
	struct sampler *next;
	bool is_taken;
	struct site sites[SITE_COUNT];
};

enum {
	MIN_CHURNED = 64,
	MAX_LIVE_IN_CHURN = 1,
	LARGE_SIZE = UINT16_MAX /* no countdown is higher */
};

static const uint16_t no_countdowns[SITE_COUNT];
PER_THREAD uint16_t *countdowns = (uint16_t *)no_countdowns;
static PER_THREAD bool is_ending, is_paused;

static struct sampler *samplers; /* a list that only grows */
static pthread_key_t end_key;
static bool has_end_key;

static void give_back(void *sampler)
{
	countdowns = (uint16_t *)no_countdowns;
	is_ending = true;
	__atomic_store_n(&((struct sampler *)sampler)->is_taken, false, __ATOMIC_RELEASE);
}

/* Among the first 32 keys, setting a value allocates nothing. */
void sampler_start(void)
{
	has_end_key = !pthread_key_create(&end_key, give_back) && end_key < 32;
}

static struct sampler *add_sampler(void)
{
	struct sampler *sampler = pages_create(sizeof(*sampler));

	if (!sampler)
		return NULL;
	sampler->random = channel_now() ^ (uintptr_t)sampler;
	sampler->is_taken = true;
	while (!__atomic_compare_exchange_n(&samplers, &sampler->next, sampler, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		continue;
	return sampler;
}

static struct sampler *take_sampler(void)
{
	struct sampler *sampler = __atomic_load_n(&samplers, __ATOMIC_ACQUIRE);

	if (!channel_ring())
		return NULL;
	while (sampler &&
	       (LOAD(sampler->is_taken) || __atomic_exchange_n(&sampler->is_taken, true, __ATOMIC_ACQUIRE)))
		sampler = sampler->next;
	sampler = sampler ?: add_sampler();
	if (sampler && !is_ending) {
		countdowns = sampler->countdowns;
		if (has_end_key)
			pthread_setspecific(end_key, sampler);
	}
	return sampler;
}

void sampler_pause(bool pauses)
{
	is_paused = pauses;
}

void sampler_after_fork(void)
{
	uint64_t pid = SYSTEM_CALL(getpid, 0);

	if (countdowns != no_countdowns)
		((struct sampler *)countdowns)->random += pid << 32;
}

/* This is SplitMix64. */
static uint64_t random_below(struct sampler *sampler, uint64_t limit)
{
	uint64_t value = sampler->random += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return (unsigned __int128)(value ^ value >> 31) * limit >> 64;
}

/* It starts at the site's position. */
static void begin_stratum(struct sampler *sampler, struct site *site, uint64_t min_length)
{
	bool only_churns =
		site->tracked >= MIN_CHURNED && site->tracked - LOAD(site->freed) <= MAX_LIVE_IN_CHURN;
	enum budget_account account;

	site->interval = max_u64(budget_interval(site->position + site->whole_bytes, only_churns, &account),
				 min_length);
	site->account = account;
	site->point = site->position + random_below(sampler, site->interval);
	site->end = site->position + site->interval;
}

/* Goes on within the stratum, and returns the weight that this has met. */
static uint64_t advance(struct site *site, uint64_t size)
{
	site->position += size;
	if (site->point >= site->position)
		return 0;
	site->point = NO_POINT;
	return site->interval;
}

static void pick_at(struct sampler *sampler, struct site *site, size_t size, struct pick *pick)
{
	if (site->position == site->end)
		begin_stratum(sampler, site, 1);
	pick->account = site->account;
	if (size >= site->interval) {
		pick->weight = size;
		site->whole_bytes += size;
		/* Else a site with only such blocks would keep its interval for ever. */
		site->end = site->position;
		return;
	}
	if (size >= LARGE_SIZE && budget_allows_large()) {
		pick->weight = size;
		pick->account = BUDGET_LARGE;
		site->whole_bytes += size;
		return;
	}

	uint64_t within = min_u64(size, site->end - site->position);

	pick->weight = advance(site, within);
	if (within < size) {
		begin_stratum(sampler, site, size - within);
		pick->weight += advance(site, size - within);
	}
}

struct pick sampler_pick(const struct heap_caller *caller, size_t size)
{
	struct sampler *sampler = countdowns == no_countdowns ? take_sampler() : (struct sampler *)countdowns;
	size_t index = site_of(caller->return_address, caller->stack_pointer);

	if (!sampler)
		return (struct pick){ 0 };

	struct site *site = &sampler->sites[index];

	site->countdown = &sampler->countdowns[index];
	site->position += site->armed - *site->countdown;

	struct pick pick = { .site = site, .site_bytes = site->position + site->whole_bytes };

	pick_at(sampler, site, size, &pick);
	site->armed = min_u64(min_u64(site->point, site->end) - site->position, LARGE_SIZE);
	*site->countdown = site->armed;
	if (is_ending)
		give_back(sampler);
	if (is_paused || is_in_allocator(caller->return_address))
		pick.weight = 0;
	return pick;
}

uint64_t sampler_count_free(struct site *site)
{
	STORE(site->freed, site->freed + 1);
	return LOAD(site->position) + LOAD(site->whole_bytes) + LOAD(site->armed) - LOAD(*site->countdown);
}

uint64_t sampler_report(const struct pick *pick, enum heap_message_kind kind, uintptr_t address, size_t size,
			const struct heap_caller *caller)
{
	struct heap_message message = {
		.kind = kind, .address = address, .size = size, .weight = pick->weight
	};
	uint64_t cost = 0, time = channel_write_allocation(message, caller, &cost);

	pick->site->tracked += time != 0;
	budget_charge(pick->account, cost);
	return time;
}
