/*
 * calling_stub MILLISECONDS DEPTH: spins below DEPTH levels of a generated stub that no dump or map
 * describes. On x86-64 the stub is that of CPython's perf trampolines, and keeps no frame pointer. A secret
 * lies on the stack meanwhile, laid out as a frame record, and in the frame pointer.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cpu_time.h"

#define SECRET 0x00005ec2e75ec2e7 /* could be an address */

#ifdef __x86_64__
/* sub rsp, 8; call rcx; add rsp, 8; ret */
static const uint8_t code[] = { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3 };
#else
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x3; ldp x29, x30, [sp], 16; ret */
static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0060, 0xa8c17bfd, 0xd65f03c0 };
#endif

typedef void interpreter(long milliseconds, long depth);
static void (*stub)(long milliseconds, long depth, long unused, interpreter *next);

SPINNER(spin)

static __attribute__((noinline)) void interpret(long milliseconds, long depth)
{
	volatile uint64_t secrets[32];

	for (size_t i = 0; i < sizeof(secrets) / sizeof(secrets[0]); i++)
		secrets[i] = i % 2 ? SECRET : (uintptr_t)&secrets[i + 2];
#ifdef __x86_64__
	__asm__ volatile("mov %0, %%rbp" : : "r"(secrets) : "rbp");
#endif
	if (depth)
		stub(milliseconds, depth - 1, 0, interpret);
	else
		spin(milliseconds);
	__asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc != 3 || page == MAP_FAILED)
		return 2;
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	if (mprotect(page, sizeof(code), PROT_READ | PROT_EXEC))
		return 1;
	stub = (void *)page;
	interpret(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
	return 0;
}
