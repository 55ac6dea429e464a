/*
 * frameless_jit MILLISECONDS: for x86-64, runs each of some generated loops for that long. None sets a frame
 * pointer or has unwind tables, and only a perf map names them. It prints its pid.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu_time.h"

/* Each is a void (long steps), and lies in data, to be copied. */
extern const char plain[], saving[], calling[], large[], code_end[];

__asm__(".section .rodata\n"
	"plain: dec %rdi; jnz plain; ret\n"
	"saving: push %rbp; push %rbx; sub $40, %rsp\n"
	"1: lea (%rdi, %rdi, 2), %rbp; movq %rbp, %xmm4; pshufd $1, %xmm4, %xmm5; mov %rbp, 8(%rsp)\n"
	"push %rbx; pop %rbx; dec %rdi; jz 2f; .fill 200, 1, 0x90; jmp 1b\n"
	"2: add $40, %rsp; pop %rbx; pop %rbp; ret\n"
	"calling: push %rbx; xor %ebx, %ebx; call plain; pop %rbx; ret\n"
	"large: sub $200, %rsp; mov %rbx, (%rsp); mov %rdi, %rbx; call plain\n"
	"test %rbx, %rbx; js 4f; 3: dec %rbx; jnz 3b; .fill 1500, 1, 0x90\n"
	"mov $1, %edi; call plain; mov (%rsp), %rbx; add $200, %rsp; ret; 4: call plain\n"
	"code_end:\n"
	".text\n");

static __attribute__((noinline)) void run(void (*generated)(long), long milliseconds)
{
	for (long end = cpu_microseconds() + 1000 * milliseconds; cpu_microseconds() < end;)
		generated(STEPS_BETWEEN_CLOCKS);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "plain", "saving", "calling", "large" };
	const char *const starts[] = { plain, saving, calling, large, code_end };
	char path[32], *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = argc == 2 && page != MAP_FAILED ? fopen(path, "w") : NULL;

	if (!map)
		return 2;
	printf("%d\n", getpid());
	memcpy(page, plain, (uintptr_t)code_end - (uintptr_t)plain);
	for (size_t i = 0; i < 4; i++)
		fprintf(map, "%lx %lx %s\n", (uintptr_t)page + (uintptr_t)starts[i] - (uintptr_t)plain,
			(uintptr_t)starts[i + 1] - (uintptr_t)starts[i], names[i]);
	if (fclose(map) || mprotect(page, 4096, PROT_READ | PROT_EXEC))
		return 1;
	for (size_t i = 0; i < 4; i++)
		run((void (*)(long))(page + ((uintptr_t)starts[i] - (uintptr_t)plain)),
		    strtol(argv[1], NULL, 10));
	return 0;
}
