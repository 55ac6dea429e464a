/*
 * Copies the stack without a fault, and as a rule without a system call.
 *
 * The top of a thread's own stack is known: libc tells that of the main thread, and any other has its TLS
 * there. The pages below the top are probed once, as far down as the thread has come. A stack pointer that
 * they do not reach is on a fiber's or a signal's stack, which the kernel copies. Probing never leaves the
 * block that libc knows as the stack, since without a guard page the memory below is not the thread's to rely
 * on.
 */
#include <errno.h>
#include <pthread.h>
#include <sys/uio.h>

#include "agent.h"

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* which leaves out aarch64's authentication codes */

enum {
	MAX_CHAIN = 512, /* of a stack that is larger than the copy */
	SMALLEST_PAGE = 4096,
	MAX_STACK_SIZE = 64 << 20, /* less than the gap that the kernel leaves below the main stack */
	DESCRIPTOR_WORDS = 288, /* of glibc's struct pthread */
	MAX_ABOVE_TLS = 1 << 20,
	TOP_WORDS = 2 /* that the outermost frame has beyond __libc_stack_end */
};

extern void *__libc_stack_end; /* NOLINT: its name */

static PER_THREAD struct {
	uintptr_t top, readable_from, bottom;
} own;

static uintptr_t main_tls;

void stack_start(void)
{
	main_tls = (uintptr_t)&own;
}

/* The kernel reads the set before it refuses the request. Sandboxes allow this call. */
static bool is_readable(uintptr_t address)
{
	return SYSTEM_CALL(rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

/*
 * The thread's descriptor has the block's start and then its size, at an offset that varies with glibc.
 * pthread_getattr_np() would tell too, but it allocates while it holds a lock that it would need again.
 */
static uintptr_t find_thread_bottom(uintptr_t tls)
{
	const uintptr_t *words = (const uintptr_t *)pthread_self();

	for (size_t i = 0; i + 1 < DESCRIPTOR_WORDS; i++) {
		if (!((uintptr_t)&words[i + 1] % SMALLEST_PAGE) && !is_readable((uintptr_t)&words[i + 1]))
			break;
		if (words[i] >= SMALLEST_PAGE && words[i] < tls - SMALLEST_PAGE && words[i + 1] < words[i] &&
		    words[i] + words[i + 1] - tls < MAX_ABOVE_TLS)
			return words[i];
	}
	return 0;
}

void stack_exclude(uintptr_t start, uintptr_t end)
{
	if (start < own.top && end > own.readable_from)
		own.top = 0;
}

static bool is_on_own_stack(uintptr_t stack_pointer)
{
	uintptr_t main_top = (uintptr_t)__libc_stack_end + TOP_WORDS * sizeof(void *), tls = (uintptr_t)&own;

	if (!own.top) {
		own.top = (tls == main_tls ? main_top : tls) & ~7UL;
		own.readable_from = own.top;
		own.bottom = max_u64(own.top - min_u64(own.top, MAX_STACK_SIZE),
				     tls == main_tls ? 0 : find_thread_bottom(tls));
	}
	while (stack_pointer < own.readable_from && stack_pointer >= own.bottom) {
		uintptr_t page = (own.readable_from - 1) & -(uintptr_t)SMALLEST_PAGE;

		if (is_readable(page))
			own.readable_from = page;
		else
			own.bottom = own.readable_from;
	}
	return stack_pointer >= own.readable_from && stack_pointer < own.top;
}

/* Each frame record lies above the last, and has the next one's address and a return address. */
static size_t follow_frame_pointers(const struct heap_caller *caller, uint64_t *chain)
{
	size_t count = 0;

	for (uintptr_t at = caller->frame_pointer, min = caller->stack_pointer;
	     count < MAX_CHAIN && at >= min && at <= own.top - 2 * sizeof(at) && !(at % sizeof(at));
	     min = at + 2 * sizeof(at), at = *(const uintptr_t *)at)
		chain[count++] = ((const uintptr_t *)at)[1] & ADDRESS_MASK;
	return count;
}

static size_t copy_by_kernel(uintptr_t stack_pointer, void *copy, size_t capacity)
{
	long size = SYSTEM_CALL(process_vm_readv, SYSTEM_CALL(gettid, 0), (&(struct iovec){ copy, capacity }),
				1, (&(struct iovec){ (void *)stack_pointer, capacity }), 1);

	return size < 0 ? 0 : size & ~7L;
}

size_t stack_copy(struct heap_allocation *allocation, size_t capacity)
{
	uintptr_t stack_pointer = allocation->caller.stack_pointer;
	uint64_t *copy = (uint64_t *)(allocation + 1);

	if (stack_pointer % sizeof(*copy) || !is_on_own_stack(stack_pointer)) {
		size_t size = copy_by_kernel(stack_pointer, copy, capacity);

		allocation->is_whole = size && size < capacity;
		return size;
	}
	allocation->is_whole = own.top - stack_pointer <= capacity;

	size_t size = allocation->is_whole ? own.top - stack_pointer : capacity - MAX_CHAIN * sizeof(*copy);

	memcpy(copy, (const void *)stack_pointer, size);
	if (!allocation->is_whole)
		allocation->chain_count =
			follow_frame_pointers(&allocation->caller, copy + size / sizeof(*copy));
	return size + allocation->chain_count * sizeof(*copy);
}
