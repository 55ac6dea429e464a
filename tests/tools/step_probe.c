/*
 * Walks a runtime's frames after every machine instruction: step_probe COMMAND... The command's main thread
 * sends itself SIGUSR1 where that is to start and to end. The first line of output has "layout", the layout's
 * bytes in hex and the version. Then comes a line for each instruction: its address, the number of reads, and
 * "failed" or the frames from the innermost on. Those are "SYMBOL LINE", with "@ANCHOR" at the end of each
 * segment. Tabs separate the fields.
 */
#include <elf.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "image/elf_lookup.h"
#include "runtime/attach.h"
#include "runtime/walk.h"

struct binary {
	struct elf_file *file;
	uint64_t bias;
};

static void require(bool holds, const char *problem)
{
	if (!holds) {
		fprintf(stderr, "step_probe: %s\n", problem);
		exit(1);
	}
}

static uint64_t find_symbol(void *context, const char *name, enum symbol_scope scope)
{
	const struct binary *binary = context;
	uint64_t value = scope == SYMBOL_EXPORTED ? elf_exported_value(binary->file, name) : 0;

	return value ? value + binary->bias : 0;
}

static struct runtime_instance *attach_binary(pid_t pid, const struct runtime *runtime, struct elf_file *file,
					      const char *path, uint64_t base)
{
	struct binary binary = { file, file->type == ET_DYN ? base : 0 };
	CLEANUP(memory_free) struct runtime_memory memory;
	CLEANUP(free_pointer) uint8_t *layout = calloc(1, runtime->layout_size);
	struct runtime_attachment attachment = {
		arch_native(), &memory, { path, base, find_symbol, &binary }, .layout = layout
	};

	require(!memory_create(&memory) && layout, "out of memory");
	memory_begin(&memory, remote_memory_of_task(pid), NULL);
	require(runtime->attach(&attachment) == ATTACH_DONE,
		*attachment.problem ? attachment.problem : "not ready");
	printf("layout\t");
	for (size_t i = 0; i < runtime->layout_size; i++)
		printf("%02x", layout[i]);
	printf("\t%s\n", attachment.version);
	return instance_create(runtime, layout, 1);
}

static struct runtime_instance *attach(pid_t pid)
{
	struct runtime_instance *instance = NULL;
	char line[4096];

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);

	FILE *maps = fopen(line, "re");

	while (maps && !instance && fgets(line, sizeof(line), maps)) {
		char *path = strchr(line, '/');
		struct elf_file *file = NULL;

		line[strcspn(line, "\n")] = '\0';
		if (path && strstr(line, "p 00000000 "))
			error_destroy(elf_file_open(path, &file));

		const struct runtime *runtime = file ? runtime_in_binary(file, path) : NULL;

		if (runtime && runtime->attach)
			instance = attach_binary(pid, runtime, file, path, strtoull(line, NULL, 16));
		elf_file_close(file);
	}
	require(instance, "found no runtime");
	fclose(maps);
	return instance;
}

static struct frame_state registers_of(pid_t pid)
{
	const struct frame_convention *convention = frame_convention(arch_native());
	struct user_regs_struct values;
	struct frame_state state = { 0 };

	require(!ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){ &values, sizeof(values) }),
		"cannot read the registers");
#ifdef __x86_64__
	const uint64_t by_number[] = { values.rax, values.rdx, values.rcx, values.rbx, values.rsi, values.rdi,
				       values.rbp, values.rsp, values.r8,  values.r9,  values.r10, values.r11,
				       values.r12, values.r13, values.r14, values.r15, values.rip };
#else
	uint64_t by_number[FRAME_REGISTERS];

	memcpy(by_number, &values, min_u64(sizeof(values), sizeof(by_number)));
#endif
	for (unsigned number = 0; number <= convention->program_counter; number++)
		frame_state_set(&state, number, by_number[number]);
	return state;
}

static void print_walk(struct runtime_walk *walk, struct runtime_instance *instance, pid_t pid)
{
	struct frame_state registers = registers_of(pid);
	struct runtime_thread *thread = instance_take_thread(instance, pid);
	size_t size;

	require(thread, "out of memory");
	thread->inner_tid = pid;
	syscall(SYS_get_robust_list, pid, &thread->robust_list, &size);
	walk_begin(walk, &registers);

	bool is_whole = walk_run(walk, instance, thread, remote_memory_of_task(pid));

	instance_return_thread(thread);
	printf("%" PRIx64 "\t%" PRIu64 "%s", walk->program_counter,
	       walk->memory.reads + walk->memory.uncached / MEMORY_BLOCK_SIZE, is_whole ? "" : "\tfailed");
	for (size_t i = 0; is_whole && i < walk->segments.count; i++) {
		const struct runtime_segment *segment = &walk->segments.items[i];

		for (uint32_t at = segment->first; at < segment->first + segment->count; at++) {
			const struct runtime_frame *frame = &walk->frames.items[at];

			printf("\t%s %u", frame->function ? frame->function->symbol : "[code]", frame->line);
		}
		printf("\t@%" PRIx64, segment->place);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	require(argc > 1, "usage: step_probe COMMAND...");

	/* Steps are several times faster if they need not wake another CPU. */
	cpu_set_t cpus = { 0 };

	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);

	pid_t pid = fork();

	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[1], argv + 1);
		_exit(127);
	}

	struct runtime_walk *walk = walk_create(arch_native(), CLOCK_MONOTONIC);
	struct runtime_instance *instance = NULL;
	bool is_stepping = false;
	int status = 0;

	require(pid > 0 && walk, "cannot start");
	while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
		long number = WSTOPSIG(status);

		ptrace(PTRACE_SETOPTIONS, pid, NULL, (long)PTRACE_O_EXITKILL);
		is_stepping ^= number == SIGUSR1;
		if (is_stepping && !instance)
			instance = attach(pid);
		if (is_stepping)
			print_walk(walk, instance, pid);
		ptrace(is_stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, pid, NULL,
		       number == SIGUSR1 || number == SIGTRAP ? 0 : number);
	}
	walk_destroy(walk);
	instance_release(instance);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
