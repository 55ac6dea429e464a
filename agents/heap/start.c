/*
 * The library starts at the first call of any of its functions, which can come before its constructor and
 * from within the allocator. So that part allocates nothing: dlsym() does only where it fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <pthread.h>
#include <time.h>

#include "agent.h"

/* Every sanitizer with an allocator has this. */
extern int __sanitizer_get_ownership(const volatile void *) __attribute__((weak)); /* NOLINT: its name */

struct code_range {
	uintptr_t inside, start, size;
};

bool has_own_malloc;

static struct code_range allocator;
static bool has_started;
static PER_THREAD bool is_starting;

static void *first_malloc(size_t size)
{
	return agent_start() ? next.malloc(size) : NULL;
}

static void first_free(void *block)
{
	if (agent_start())
		next.free(block);
}

/* The others are called only after agent_start(), since a thread's first allocation is never skipped. */
struct next_functions next = { first_malloc, first_free };

static int find_code(struct dl_phdr_info *object, size_t size, void *context)
{
	struct code_range *range = context;

	(void)size;
	for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
	     segment++) {
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && range->inside - start < segment->p_memsz) {
			*range = (struct code_range){ range->inside, start, segment->p_memsz };
			return true;
		}
	}
	return false;
}

static struct code_range code_around(const void *function)
{
	struct code_range range = { (uintptr_t)function };

	dl_iterate_phdr(find_code, &range);
	return range;
}

static bool holds(struct code_range range, const void *function)
{
	return (uintptr_t)function - range.start < range.size;
}

bool is_in_allocator(uintptr_t address)
{
	return address - allocator.start < allocator.size;
}

/* A program that is not position-independent has an address for a function that it only imports. */
static bool is_overridden(const char *name)
{
	const void *function = dlsym(RTLD_DEFAULT, name);
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	return !holds(code_around(agent_start), function) &&
	       dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	       symbol->st_shndx != SHN_UNDEF;
}

static void find_next_functions(void)
{
#define FIND(name) STORE(next.name, dlsym(RTLD_NEXT, #name))
	FIND(calloc);
	FIND(realloc);
	FIND(reallocarray);
	FIND(memalign);
	FIND(aligned_alloc);
	FIND(posix_memalign);
	FIND(valloc);
	FIND(pvalloc);
	FIND(mmap);
	FIND(munmap);
	FIND(mremap);
	FIND(mprotect);
	FIND(prctl);
	FIND(syscall);
	FIND(free);
	FIND(malloc);
#undef FIND
}

/* Another library, such as libfaketime, may have replaced the clock. */
static void join_recording(void)
{
	struct code_range libc = code_around(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
	Dl_info info;

	if (!holds(libc, next.malloc))
		allocator = code_around(next.malloc);
	has_own_malloc = is_overridden("malloc");
	if (!dladdr(agent_start, &info))
		return;

	const char *name = strrchr(info.dli_fname, '/');
	const char *platform = name ? memrchr(info.dli_fname, '/', name - info.dli_fname) : NULL;

	sampler_start();
	stack_start();
	if (platform)
		channel_open(info.dli_fname, platform + 1 - info.dli_fname, holds(libc, clock_gettime));
}

/* There is only one thread yet, since starting another one allocates. */
bool agent_start(void)
{
	if (LIKELY(LOAD(has_started)) || is_starting)
		return has_started;

	int saved_errno = errno;

	is_starting = true;
	find_next_functions();
	/* A sanitizer would check the copies of the stack, and has its own account of the heap. */
	if (__sanitizer_get_ownership)
		has_own_malloc = true;
	else
		join_recording();
	is_starting = false;
	STORE(has_started, true);
	errno = saved_errno;
	return true;
}

/* The lock is not held over a fork, so that no order among the handlers can lead to a deadlock. */
static void after_fork(void)
{
	bool is_whole = lock_reset();

	if (!is_whole) {
		blocks_forget();
		mappings_forget();
	}
	sampler_after_fork();
	channel_after_fork(is_whole);
}

__attribute__((constructor)) static void construct(void)
{
	agent_start();
	operators_start();
	if (channel_ring())
		pthread_atfork(channel_before_fork, NULL, after_fork);
}

/* AddressSanitizer would refuse to run behind this library, which passes all calls on to it. */
EXPORTED const char *__asan_default_options(void); /* NOLINT: its name */

const char *__asan_default_options(void) /* NOLINT */
{
	return "verify_asan_link_order=0";
}
