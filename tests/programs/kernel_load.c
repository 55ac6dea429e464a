/*
 * kernel_load WHAT MILLISECONDS [COMMAND...]: spends that much CPU time in the kernel.
 * WHAT is "zero" to read /dev/zero, "bpf" to run a socket filter named "spinner", or a hash such as "wp512".
 * A COMMAND is started once the load is set up, and is waited for.
 */
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu_time.h"

enum {
	STEPS = 3000
};

static char bytes[1 << 16];

static int open_filter(void)
{
	static struct bpf_insn code[STEPS];
	static union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = STEPS,
				       .prog_name = "spinner" };

	code[0] = (struct bpf_insn){ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_1 };
	for (int i = 1; i < STEPS - 1; i++)
		code[i] = (struct bpf_insn){ BPF_ALU | BPF_DIV | BPF_K, .imm = 3 };
	code[STEPS - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
	attr.insns = (uintptr_t)code;
	attr.license = (uintptr_t)"MIT";
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static long run_filter(int fd)
{
	static union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = fd;
	attr.test.data_in = (uintptr_t)bytes;
	attr.test.data_size_in = 64;
	attr.test.repeat = 100;
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr));
}

static int open_hash(const char *name)
{
	struct sockaddr_alg address = { AF_ALG, "hash" };
	int fd = socket(AF_ALG, SOCK_SEQPACKET, 0);

	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", name);
	return bind(fd, (struct sockaddr *)&address, sizeof(address)) ? -1 : accept(fd, NULL, NULL);
}

int main(int argc, char **argv)
{
	int is_zero = !strcmp(argv[1], "zero"), is_bpf = !strcmp(argv[1], "bpf");
	int fd = is_zero ? open("/dev/zero", O_RDONLY) : is_bpf ? open_filter() : open_hash(argv[1]);
	long end = cpu_microseconds() + 1000 * strtol(argv[2], NULL, 10);
	pid_t command = fd >= 0 && argc > 3 ? fork() : -1;
	int status = 0;

	if (!command)
		return execvp(argv[3], argv + 3);
	while (cpu_microseconds() < end || (command > 0 && !waitpid(command, &status, WNOHANG))) {
		if ((is_zero  ? read(fd, bytes, sizeof(bytes))
		     : is_bpf ? run_filter(fd)
			      : write(fd, bytes, sizeof(bytes))) < 0) {
			perror(argv[1]);
			return 1;
		}
	}
	return status != 0;
}
