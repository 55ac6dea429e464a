/*
 * C++'s operators, by their mangled names. What becomes of one depends on whose it would have been:
 *
 *	the allocator's, as with jemalloc   it takes its block from that allocator's malloc here
 *	the standard library's              likewise the plain new, so that its callers are the sites; the
 *	                                    others call that one or malloc, and are passed on
 *	any other                           it is passed on
 *
 * A new that gets no block is passed on too, for the new_handler and for bad_alloc.
 *
 * A program without C++ may load some later, into a scope of its own. Those libraries must get the operators
 * that they would have had, so the library then withdraws its own from its table of symbols.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent.h"

/* The second and third arguments are those that follow the size or the block. */
#define NEWS(NEW)                                       \
	NEW(_Znwm, 0)                                   \
	NEW(_Znam, 0)                                   \
	NEW(_ZnwmRKSt9nothrow_t, 0)                     \
	NEW(_ZnamRKSt9nothrow_t, 0)                     \
	NEW(_ZnwmSt11align_val_t, second)               \
	NEW(_ZnamSt11align_val_t, second)               \
	NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, second) \
	NEW(_ZnamSt11align_val_tRKSt9nothrow_t, second)

#define DELETES(DELETE)                             \
	DELETE(_ZdlPv)                              \
	DELETE(_ZdaPv)                              \
	DELETE(_ZdlPvm)                             \
	DELETE(_ZdaPvm)                             \
	DELETE(_ZdlPvRKSt9nothrow_t)                \
	DELETE(_ZdaPvRKSt9nothrow_t)                \
	DELETE(_ZdlPvSt11align_val_t)               \
	DELETE(_ZdaPvSt11align_val_t)               \
	DELETE(_ZdlPvmSt11align_val_t)              \
	DELETE(_ZdaPvmSt11align_val_t)              \
	DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
	DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define INDEX(name, ...) INDEX##name,
#define NAME(name, ...) #name,

enum {
	NEWS(INDEX) DELETES(INDEX) OPERATOR_COUNT
};

typedef void *new_operator(size_t size, size_t second, size_t third);
typedef void delete_operator(void *block, size_t second, size_t third);

static const char *const names[] = { NEWS(NAME) DELETES(NAME) };
static void *next_operators[OPERATOR_COUNT];
static bool is_direct[OPERATOR_COUNT];
static bool has_started;

static bool is_standard(const void *function)
{
	Dl_info info;

	return dladdr(function, &info) &&
	       (strstr(info.dli_fname, "/libstdc++.so") || strstr(info.dli_fname, "/libc++"));
}

/* The loader passes over a symbol without a value. The table lies in a segment that is only readable. */
static void withdraw(void *const *own)
{
	ElfW(Sym) * symbols[OPERATOR_COUNT] = { 0 };
	uintptr_t start = UINTPTR_MAX, end = 0;
	Dl_info info;

	for (size_t i = 0; i < OPERATOR_COUNT; i++) {
		if (next_operators[i] || !dladdr1(own[i], &info, (void **)&symbols[i], RTLD_DL_SYMENT) ||
		    !symbols[i])
			continue;
		start = min_u64(start, (uintptr_t)symbols[i] & -getauxval(AT_PAGESZ));
		end = max_u64(end, (uintptr_t)(symbols[i] + 1));
	}
	if (!end || SYSTEM_CALL(mprotect, start, end - start, PROT_READ | PROT_WRITE))
		return;
	for (size_t i = 0; i < OPERATOR_COUNT; i++)
		if (symbols[i])
			symbols[i]->st_value = 0;
	SYSTEM_CALL(mprotect, start, end - start, PROT_READ);
}

static void *operator_after(size_t index)
{
	if (UNLIKELY(!has_started))
		operators_start();
	return next_operators[index];
}

static void *allocate_aligned(size_t alignment, size_t size)
{
	void *block = NULL;

	return next.posix_memalign(&block, max_u64(alignment, sizeof(void *)), size) ? NULL : block;
}

/* Only a weak reference can have come to an operator that has no next one. */
#define DEFINE_NEW(name, alignment)                                                                          \
	static void *own##name(size_t size, size_t second, size_t third)                                     \
	{                                                                                                    \
		new_operator *passed_on = operator_after(INDEX##name);                                       \
                                                                                                             \
		if (!is_direct[INDEX##name] && passed_on)                                                    \
			return passed_on(size, second, third);                                               \
                                                                                                             \
		void *block = (alignment) ? allocate_aligned(alignment, size) : next.malloc(size);           \
                                                                                                             \
		if (UNLIKELY(!block))                                                                        \
			return passed_on ? passed_on(size, second, third) : NULL;                            \
		return LIKELY(sampler_skips(SITE(), size)) ? block : block_allocated(block, size, CALLER()); \
	}                                                                                                    \
	EXPORTED new_operator name __attribute__((alias("own" #name)));

#define DEFINE_DELETE(name)                                                                \
	static void own##name(void *block, size_t second, size_t third)                    \
	{                                                                                  \
		delete_operator *passed_on = operator_after(INDEX##name);                  \
                                                                                           \
		if (block_may_be_tracked(block) && (is_direct[INDEX##name] || !passed_on)) \
			block_freed(block);                                                \
		if (passed_on)                                                             \
			passed_on(block, second, third);                                   \
		else                                                                       \
			next.free(block);                                                  \
	}                                                                                  \
	EXPORTED delete_operator name __attribute__((alias("own" #name)));

NEWS(DEFINE_NEW)
DELETES(DEFINE_DELETE)

#define OWN(name, ...) own##name,

/* A dlsym() that fails allocates, and leaves a message that the program must not find. */
void operators_start(void)
{
	static void *const own[] = { NEWS(OWN) DELETES(OWN) };
	int saved_errno = errno;

	if (has_started || !agent_start())
		return;
	sampler_pause(true);
	for (size_t i = 0; i < OPERATOR_COUNT; i++) {
		void *function = i && !next_operators[0] ? NULL : dlsym(RTLD_NEXT, names[i]);

		next_operators[i] = function;
		is_direct[i] =
			function && !has_own_malloc &&
			(is_in_allocator((uintptr_t)function) || (i == INDEX_Znwm && is_standard(function)));
	}
	withdraw(own);
	has_started = true;
	while (dlerror())
		continue;
	sampler_pause(false);
	errno = saved_errno;
}
