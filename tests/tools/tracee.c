#include "tracee.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "image/elf_lookup.h"
#include "image/elf_symbols.h"

void require(bool condition, const char *format, ...)
{
	va_list arguments;

	if (condition)
		return;
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	_exit(1);
}

static void try_binary(struct tracee *tracee, const char *path, uint64_t base)
{
	struct elf_file *elf = NULL;

	error_destroy(elf_file_open(path, &elf));

	const struct runtime *runtime = elf ? runtime_in_binary(elf, path) : NULL;

	if (!runtime || !runtime->attach) {
		elf_file_close(elf);
		return;
	}
	*tracee = (struct tracee){ tracee->pid, runtime, elf, .base = base };
	snprintf(tracee->path, sizeof(tracee->path), "%s", path);
	vector_for_each(segment, &elf->segments)
		if (segment->type == PT_LOAD && !segment->offset)
			tracee->bias = base - segment->address;
}

static void find_runtime(struct tracee *tracee)
{
	char line[4096];

	snprintf(line, sizeof(line), "/proc/%d/maps", tracee->pid);

	FILE *maps = fopen(line, "re");

	require(maps, "the command has ended");
	while (!tracee->runtime && fgets(line, sizeof(line), maps)) {
		line[strcspn(line, "\n")] = '\0';
		if (strstr(line, "p 00000000 ") && strchr(line, '/'))
			try_binary(tracee, strchr(line, '/'), strtoull(line, NULL, 16));
	}
	fclose(maps);
	require(tracee->runtime, "the command has no runtime that sonde reads");
}

void tracee_start(struct tracee *tracee, char **command)
{
	int ends[2];
	char byte;

	require(!pipe2(ends, O_CLOEXEC), "no pipe");
	*tracee = (struct tracee){ fork() };
	require(tracee->pid >= 0, "cannot fork");
	if (!tracee->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDOUT_FILENO);
		execvp(command[0], command);
		require(false, "cannot run %s", command[0]);
	}
	close(ends[1]);
	require(read(ends[0], &byte, 1) == 1, "the command wrote nothing");
	find_runtime(tracee);
}

void tracee_kill(struct tracee *tracee)
{
	kill(tracee->pid, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		continue;
	elf_file_close(tracee->elf);
}

static bool is_running(pid_t pid, pid_t tid)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/status", pid, tid);
	error_destroy(file_read_all(path, &status));
	return strstr(buffer_text(&status), "\nState:\tR");
}

static pid_t running_thread(pid_t pid, unsigned turn)
{
	pid_t running[64];
	size_t count = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	CLEANUP(file_close_directory) DIR *tasks = opendir(path);

	for (struct dirent *task; tasks && count < ARRAY_SIZE(running) && (task = readdir(tasks));) {
		running[count] = (pid_t)strtol(task->d_name, NULL, 10);
		count += running[count] && is_running(pid, running[count]);
	}
	return count ? running[turn % count] : pid;
}

/* Runtimes use signals, so one that arrives meanwhile is passed on. */
static void wait_for_stop(pid_t tid, int request)
{
	for (int status;;) {
		require(waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status), "the command has ended");
		if (WSTOPSIG(status) == SIGTRAP)
			return;
		ptrace(request, tid, 0L, (long)WSTOPSIG(status));
		if (request == PTRACE_CONT)
			ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
	}
}

pid_t tracee_stop(const struct tracee *tracee, unsigned turn)
{
	pid_t tid = running_thread(tracee->pid, turn);

	require(!ptrace(PTRACE_SEIZE, tid, 0L, 0L) && !ptrace(PTRACE_INTERRUPT, tid, 0L, 0L),
		"cannot stop thread %d", tid);
	wait_for_stop(tid, PTRACE_CONT);
	return tid;
}

void tracee_step(pid_t tid)
{
	require(!ptrace(PTRACE_SINGLESTEP, tid, 0L, 0L), "cannot step");
	wait_for_stop(tid, PTRACE_SINGLESTEP);
}

void tracee_resume(pid_t tid)
{
	require(!ptrace(PTRACE_DETACH, tid, 0L, 0L), "cannot resume");
}

void tracee_registers(pid_t tid, struct frame_state *registers)
{
	/* Where struct user_regs_struct has each of DWARF's. On aarch64 the order is the same. */
	static const uint8_t x86_slots[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };
	bool is_x86 = arch_native() == ARCH_X86_64;
	uint64_t values[64];
	struct iovec room = { values, sizeof(values) };

	require(!ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &room), "cannot read the registers");
	*registers = (struct frame_state){ 0 };
	for (unsigned number = 0; number < (is_x86 ? ARRAY_SIZE(x86_slots) : FRAME_REGISTERS); number++)
		frame_state_set(registers, number, values[is_x86 ? x86_slots[number] : number]);
	registers->sampled = registers->known;
}

static uint64_t find_symbol(void *context, const char *name, enum symbol_scope scope)
{
	const struct tracee *tracee = context;
	uint64_t value =
		(scope == SYMBOL_EXPORTED ? elf_exported_value : elf_symbol_value)(tracee->elf, name);

	return value ? value + tracee->bias : 0;
}

struct saved_image tracee_image(struct tracee *tracee, pid_t tid)
{
	struct saved_image image = { .head = { .arch = arch_native(), .base = tracee->base, .tid = tid },
				     .process = remote_memory_of_task(tid),
				     .binary = { .find = find_symbol, .context = tracee } };
	size_t size;

	snprintf(image.head.runtime, sizeof(image.head.runtime), "%s", tracee->runtime->name);
	memcpy(image.head.path, tracee->path, sizeof(image.head.path));
	syscall(SYS_get_robust_list, tid, &image.head.robust_list, &size);
	tracee_registers(tid, &image.head.registers);
	return image;
}
