/*
 * The library that --heap preloads. It needs libc alone.
 *
 *	malloc.c, operators.c, mappings.c ─ sampler.c ─ blocks.c ─ channel.c ═ ring ═ recorder
 *	                                    budget.c               stack.c
 *
 * An allocation that is not sampled takes one subtraction, and its free one test of a bit. A sampled one
 * copies its caller's stack to the ring, and the recorder unwinds that.
 *
 * The program must not notice. So the library makes its system calls itself, which leaves errno alone and is
 * no point of cancellation. It takes its memory from the kernel, uses no floating point, and keeps no
 * descriptor. It has one lock, which it never holds while it calls the allocator. Every wait is bounded, also
 * that for the lock, whose holder a signal may have stopped. What is given up is counted as lost.
 */
#pragma once

#include <sys/syscall.h>

#include "base/common.h"
#include "record/heap/protocol.h"

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

/* These are only for an exported function itself. */
#define RETURN_ADDRESS() ((uintptr_t)__builtin_return_address(0))
#define CALLER()                                                                          \
	(&(const struct heap_caller){ RETURN_ADDRESS(), (uintptr_t)__builtin_dwarf_cfa(), \
				      *(const uintptr_t *)__builtin_frame_address(0) })
#define SITE() site_of(RETURN_ADDRESS(), (uintptr_t)__builtin_dwarf_cfa())

/* system.c */

/* Returns a negative errno on failure. A call that the program's seccomp filters would punish is not made. */
long system_call(long number, long a, long b, long c, long d, long e, long f);

#define SYSTEM_CALL_(number, a, b, c, d, e, f, ...) \
	system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSTEM_CALL(name, ...) SYSTEM_CALL_(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* Returns false if it was not woken in time, however many signals came meanwhile, or if it cannot wait. */
bool futex_wait(uint32_t *futex, uint32_t value, bool is_private);

/* Returns zeroed memory, or NULL. */
void *pages_create(size_t size);
void pages_destroy(void *pages, size_t size);

/* Returns false if the lock cannot be had, as in a signal handler that has interrupted its holder. */
MUST_USE bool lock_take(void);
void lock_release(void);

/* In the child of a fork. Returns whether the data that the lock guards is whole. */
bool lock_reset(void);

/* seccomp.c */

bool seccomp_tolerates(long number, const long arguments[6]);

/* Whether the process is certain to have no filter. */
bool seccomp_is_absent(void);

/* start.c */

/* The functions that the program would have called without this library. */
extern struct next_functions {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void *(*reallocarray)(void *, size_t, size_t);
	void *(*memalign)(size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
	void *(*mmap)(void *, size_t, int, int, int, long);
	int (*munmap)(void *, size_t);
	void *(*mremap)(void *, size_t, size_t, int, ...);
	int (*mprotect)(void *, size_t, int);
	int (*prctl)(int, ...);
	long (*syscall)(long, ...);
} next;

/* The program has another malloc ahead of this one, or a sanitizer's behind it. */
extern bool has_own_malloc;

/* Fills in `next`, and joins the recording. Returns false only to the functions that this calls itself. */
bool agent_start(void);

/* Whether the code is that of a replacement for libc's allocator, whose own calls do not count. */
bool is_in_allocator(uintptr_t address);

/* operators.c */

void operators_start(void);

/* channel.c. The functions that write need the lock. */

/* These two return NULL while the process is not recorded. */
struct heap_control *channel_control(void);
struct heap_ring *channel_ring(void);

/* Maps the control file in that directory, and sends a ring. */
void channel_open(const char *directory, size_t length, bool has_libc_clock);
void channel_before_fork(void);
void channel_after_fork(bool inherits);

/* Makes no system call. The blocks so far count as lost. */
void channel_leave(void);

uint64_t channel_now(void);

/* Returns the time that stands for the block, or 0 if it is not recorded. Adds its nanoseconds to `*cost`. */
uint64_t channel_write_allocation(struct heap_message message, const struct heap_caller *caller,
				  uint64_t *cost);

/* Takes the time itself if the message has none. */
void channel_write_free(struct heap_message message);

/* These two need no lock. */
void channel_lose_allocation(uint64_t weight);
void channel_lose_free(void);

/* stack.c */

/* On the main thread. */
void stack_start(void);

/* The program has made that range unreadable. */
void stack_exclude(uintptr_t start, uintptr_t end);

/* Adds the stack of the allocation's caller in at most `capacity` bytes, and returns how many it took. */
size_t stack_copy(struct heap_allocation *allocation, size_t capacity);

/* budget.c */

enum budget_account {
	BUDGET_VOLUME,
	BUDGET_SITES,
	BUDGET_LARGE
};

/* Returns the bytes between two samples at a site that has allocated so many, and says who pays for those. */
uint64_t budget_interval(uint64_t site_bytes, bool only_churns, enum budget_account *account);
bool budget_allows_large(void);
void budget_charge(enum budget_account account, uint64_t cost);

/* sampler.c */

enum {
	SITE_BITS = 10,
	SITE_COUNT = 1 << SITE_BITS
};

/* For each site of this thread: the sampler wants to see an allocation of at least so many bytes. */
extern PER_THREAD uint16_t *countdowns;

static inline size_t site_of(uintptr_t return_address, uintptr_t stack_pointer)
{
	return (uint32_t)(return_address + (stack_pointer << 3) * 5) * 0x9e3779b1U >> (32 - SITE_BITS);
}

/* Counts an allocation. If this returns false it has not, and sampler_pick() must. */
static inline bool sampler_skips(size_t site, size_t size)
{
	uint16_t *countdown = &countdowns[site];

	if (UNLIKELY(size >= *countdown))
		return false;
	*countdown -= size;
	return true;
}

struct pick {
	uint64_t weight; /* 0 if the allocation is not sampled */
	enum budget_account account;
	struct site *site;
	uint64_t site_bytes; /* before the allocation */
};

struct pick sampler_pick(const struct heap_caller *caller, size_t size);

/* Any thread may call it, with the lock. Returns all that the site has allocated. */
uint64_t sampler_count_free(struct site *site);

/* This needs the lock. Returns as channel_write_allocation() does. */
uint64_t sampler_report(const struct pick *pick, enum heap_message_kind kind, uintptr_t address, size_t size,
			const struct heap_caller *caller);

/* For what this thread allocates on the library's behalf. */
void sampler_pause(bool pauses);

void sampler_start(void);
void sampler_after_fork(void);

/* blocks.c */

enum {
	FILTER_BITS = 26
};

/* A bit for each 16 bytes of a gigabyte. It is set if a tracked block starts there, in any gigabyte. */
extern uint64_t block_filter[(1 << FILTER_BITS) / 64];

static inline size_t filter_bit(uintptr_t address)
{
	return address >> 4 & ((1 << FILTER_BITS) - 1);
}

static inline bool block_may_be_tracked(const void *block)
{
	size_t bit = filter_bit((uintptr_t)block);

	return UNLIKELY(LOAD(block_filter[bit / 64]) >> bit % 64 & 1);
}

struct tracked_block {
	uintptr_t address; /* 0 for none */
	size_t size;
	uint64_t allocated;
	struct site *site;
	uint64_t site_bytes;
};

/* For an allocation that sampler_skips() has not counted. Returns `block`, which may be NULL. */
void *block_allocated(void *block, size_t size, const struct heap_caller *caller);

/* Comes before the allocator's free, which lets another thread have the address. */
void block_freed(const void *block);

/* For a realloc, which may fail: stops tracking the block, and then reports its free or tracks it again. */
struct tracked_block block_suspend(const void *block, uint64_t *time);
void block_resolve(struct tracked_block block, uint64_t time, bool was_freed);

/* These two forget what a fork cannot rely on. */
void blocks_forget(void);
void mappings_forget(void);

#pragma GCC visibility pop
