/* scratch_cfa MILLISECONDS: for x86-64, spins below functions that keep their frames in scratch registers. */
#include <stdlib.h>

#include "cpu_time.h"

/* The first has its CFA in rax across a call, as OpenSSL's AES-GCM, and the second its return address
 * in r11. */
void outer(long steps);

__asm__(".text\n"
	".type outer, @function\n"
	"outer: .cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"sub $128, %rsp; and $-128, %rsp; call middle\n"
	"mov %rax, %rsp; .cfi_def_cfa_register %rsp; ret; .cfi_endproc\n"
	".size outer, . - outer\n"
	".type middle, @function\n"
	"middle: .cfi_startproc; mov (%rsp), %r11; .cfi_register %rip, %r11\n"
	"movq $0, (%rsp); call inner; mov %r11, (%rsp); ret; .cfi_endproc\n"
	".size middle, . - middle\n"
	".type inner, @function\n"
	"inner: .cfi_startproc; 1: dec %rdi; jnz 1b; ret; .cfi_endproc\n"
	".size inner, . - inner\n");

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	for (long end = cpu_microseconds() + 1000 * strtol(argv[1], NULL, 10); cpu_microseconds() < end;)
		outer(STEPS_BETWEEN_CLOCKS);
	return 0;
}
