/* Allocates, forks and execs under a seccomp filter that kills for calls which it never makes itself. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KILL(name) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)

static void *volatile sink;

__attribute__((noipa)) static void in_sandbox(void)
{
	sink = malloc(100000);
}

int main(int count, char **words)
{
	struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
				       KILL(socket), KILL(gettid), KILL(process_vm_readv),
				       BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	int status;

	if (count < 2)
		return 0;
	sink = malloc(1);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (!strcmp(words[1], "strict")) {
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
			return 2;
		in_sandbox();
		syscall(SYS_exit, 0);
	}
	if (!strcmp(words[1], "prctl") ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
				       : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))
		return 2;
	in_sandbox();
	if (!fork())
		execl(words[0], words[0], NULL);
	return wait(&status) < 0 || status;
}
