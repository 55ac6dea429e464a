/*
 * fibers MILLISECONDS: for x86-64, spends that long on each of three new stacks, which end as those of fiber
 * libraries do, and as long again in switching to and from one.
 */
#include <stdint.h>
#include <stdlib.h>

#include "cpu_time.h"

/* Boost.Context's own functions, which have no unwind tables. */
struct transfer {
	void *context, *data;
};

void *make_fcontext(void *top, size_t size, void (*function)(struct transfer));
struct transfer jump_fcontext(void *context, void *data);

/* Neither has tables either. The second is entered as a new stack's first function, and calls another. */
void switch_stack(void **save, void *next);
void call_entry(void);

__asm__(".text\n"
	".type switch_stack, @function\n"
	"switch_stack: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov %rsi, %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
	".size switch_stack, . - switch_stack\n"
	".type call_entry, @function\n"
	"call_entry: mov %r13, %rdi; call *%r12; ud2\n"
	".size call_entry, . - call_entry\n");

enum {
	WORDS = 8192,
	SAVED = 6,
	R12 = 3
};

static _Alignas(16) uintptr_t stack[WORDS];
static void *main_stack;
static long milliseconds;

SPINNER(spin)

static __attribute__((noinline)) void leave(void)
{
	void *unused;

	switch_stack(&unused, main_stack);
}

static void called(void)
{
	spin(milliseconds);
	leave();
}

static void returning(void)
{
	spin(milliseconds);
	leave();
	__asm__ volatile("" ::: "memory");
}

static void on_return(void)
{
	abort();
}

static void boosted(struct transfer from)
{
	spin(milliseconds);
	for (;;)
		from = jump_fcontext(from.context, NULL);
}

/* `top` is where the address that `switch_stack` returns to goes. */
static void run(uintptr_t *top, void (*first)(void))
{
	*top = (uintptr_t)first;
	switch_stack(&main_stack, top - SAVED);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	milliseconds = strtol(argv[1], NULL, 10);

	stack[WORDS - 3 - SAVED + R12] = (uintptr_t)called;
	run(&stack[WORDS - 3], call_entry);

	stack[WORDS - 1] = (uintptr_t)on_return;
	run(&stack[WORDS - 2], returning);

	void *fiber = jump_fcontext(make_fcontext(stack + WORDS, sizeof(stack), boosted), NULL).context;

	for (long end = cpu_microseconds() + 1000 * milliseconds; cpu_microseconds() < end;)
		for (int i = 0; i < 10000; i++)
			fiber = jump_fcontext(fiber, NULL).context;
	return 0;
}
