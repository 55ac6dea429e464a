/* System calls, memory and the lock, all without libc. */
#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <time.h>

#include "agent.h"

enum {
	LOCK_SPINS = 200,
	FUTEX_WAIT_NANOSECONDS = 10000000,
	SECOND = 1000000000,
	LOCK_WAITS = 300 /* longer than its holder waits for the recorder */
};

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

static uint32_t lock;
static bool is_jammed; /* a wait has timed out, and the holder still has the lock */
static PER_THREAD bool is_locking;

long system_call(long number, long a, long b, long c, long d, long e, long f)
{
	if (!seccomp_tolerates(number, (const long[]){ a, b, c, d, e, f }))
		return -EPERM;
#if defined(__x86_64__)
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
#endif
}

bool futex_wait(uint32_t *futex, uint32_t value, bool is_private)
{
	struct timespec end = { 0 };
	long result;

	SYSTEM_CALL(clock_gettime, CLOCK_MONOTONIC, &end);
	end.tv_nsec += FUTEX_WAIT_NANOSECONDS;
	end.tv_sec += end.tv_nsec / SECOND;
	end.tv_nsec %= SECOND;
	do
		result = SYSTEM_CALL(futex, futex, FUTEX_WAIT_BITSET | (is_private ? FUTEX_PRIVATE_FLAG : 0),
				     value, &end, NULL, FUTEX_BITSET_MATCH_ANY);
	while (result == -EINTR);
	return !result || result == -EAGAIN;
}

void *pages_create(size_t size)
{
	long pages = SYSTEM_CALL(mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	return pages < 0 ? NULL : (void *)pages;
}

void pages_destroy(void *pages, size_t size)
{
	if (pages)
		SYSTEM_CALL(munmap, pages, size);
}

static bool try_lock(void)
{
	return __atomic_compare_exchange_n(&lock, &(uint32_t){ UNLOCKED }, LOCKED, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static bool await_lock(void)
{
	for (int spin = 0; spin < LOCK_SPINS; spin++)
		if (LOAD(lock) == UNLOCKED && try_lock())
			return true;
	for (int waits = 0; __atomic_exchange_n(&lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED;) {
		if (waits == LOCK_WAITS)
			STORE(is_jammed, true);
		if (LOAD(is_jammed))
			return false;
		waits += !futex_wait(&lock, CONTENDED, true);
	}
	return true;
}

bool lock_take(void)
{
	if (is_locking)
		return false;
	is_locking = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (try_lock() || await_lock())
		return true;
	is_locking = false;
	return false;
}

void lock_release(void)
{
	STORE(is_jammed, false);
	if (__atomic_exchange_n(&lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		SYSTEM_CALL(futex, &lock, FUTEX_WAKE_PRIVATE, 1);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	is_locking = false;
}

bool lock_reset(void)
{
	bool was_free = lock == UNLOCKED;

	lock = UNLOCKED;
	is_jammed = false;
	return was_free;
}
