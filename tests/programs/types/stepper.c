/*
 * Runs a program, and steps through what its first thread does between two SIGUSR1. Writes where the program
 * was loaded, and then for each step "step" and the registers, in perf's order.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static int print_base(pid_t child)
{
	char path[64], line[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", child);

	FILE *maps = fopen(path, "r");

	return maps && fgets(line, sizeof(line), maps) && printf("base %s\n", line) > 0;
}

int main(int argc, char **argv)
{
	pid_t child = argc > 1 ? fork() : -1;
	struct user_regs_struct r;
	int status, marks = 0;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execv(argv[1], argv + 1);
		return 1;
	}
	while (child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		marks += WSTOPSIG(status) == SIGUSR1;
		if (marks == 2 || WSTOPSIG(status) == SIGSEGV)
			return !print_base(child) + kill(child, SIGKILL) + (marks != 2);
		if (marks && !ptrace(PTRACE_GETREGS, child, 0, &r))
			printf("step %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx %llx "
			       "%llx %llx %llx\n",
			       r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.r8, r.r9,
			       r.r10, r.r11, r.r12, r.r13, r.r14, r.r15);
		ptrace(marks ? PTRACE_SINGLESTEP : PTRACE_CONT, child, 0, 0);
	}
	return 1;
}
