/*
 * Runs an x86-64 program that is not position-independent one instruction at a time, from its first int3.
 * At each of its own instructions it writes the registers, in perf's order, and a copy of the stack.
 *
 *	values_stepper STACK-BYTES PROGRAM [ARGUMENT...] >STEPS
 */
#define _GNU_SOURCE
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_step(pid_t child, size_t stack_size)
{
	struct user_regs_struct r;
	char stack[stack_size];

	if (ptrace(PTRACE_GETREGS, child, NULL, &r))
		err(1, "registers");
	if (r.rip >> 32)
		return;

	unsigned long long words[] = { r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
				       r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };

	if (process_vm_readv(child, &(struct iovec){ stack, stack_size }, 1,
			     &(struct iovec){ (void *)r.rsp, stack_size }, 1, 0) <= 0)
		err(1, "stack");
	fwrite(words, sizeof(words), 1, stdout);
	fwrite(stack, stack_size, 1, stdout);
}

static int stops(pid_t child, enum __ptrace_request request)
{
	int status;

	if (ptrace(request, child, NULL, NULL) || waitpid(child, &status, 0) != child)
		err(1, "step");
	if (WIFSTOPPED(status) ? WSTOPSIG(status) != SIGTRAP : status)
		errx(1, "the program failed with status %#x", status);
	return WIFSTOPPED(status);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	pid_t child = fork();

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[2], argv + 2);
		err(1, "%s", argv[2]);
	}
	waitpid(child, NULL, 0);
	for (int running = stops(child, PTRACE_CONT); running; running = stops(child, PTRACE_SINGLESTEP))
		write_step(child, strtoul(argv[1], NULL, 10));
	return 0;
}
