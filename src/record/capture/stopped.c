#include "record/capture/stopped.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
	X86_VECTORS = 16,
	X86_FIRST_VECTOR_WORD = 20, /* in the FXSAVE area */
	AARCH64_VECTORS = 32
};

static bool get_registers(pid_t tid, uintptr_t set, void *registers, size_t size)
{
	return !ptrace(PTRACE_GETREGSET, tid, (void *)set, &(struct iovec){ registers, size });
}

bool stopped_thread_is_at(const struct stopped_thread *thread, const struct frame_state *sampled)
{
	/* For each DWARF number, the word in x86's user_regs_struct. aarch64 has them in order. */
	static const uint8_t x86_words[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };
	const struct frame_convention *convention = frame_convention(arch_native());
	uint64_t words[FRAME_REGISTERS + 1], value;

	if (!get_registers(thread->tid, NT_PRSTATUS, words, sizeof(words)))
		return false;
	for (unsigned number = 0; number <= convention->program_counter; number++)
		if (frame_state_register(sampled, number, &value) ||
		    value != words[arch_native() == ARCH_X86_64 ? x86_words[number] : number])
			return false;
	return true;
}

bool stopped_thread_vector(void *context, uint32_t number, uint64_t *value)
{
	struct stopped_thread *thread = context;
	bool is_x86 = arch_native() == ARCH_X86_64;
	uint32_t index = number - frame_convention(arch_native())->first_vector;

	if (index >= (is_x86 ? X86_VECTORS : AARCH64_VECTORS))
		return false;
	thread->has_vectors = thread->has_vectors || get_registers(thread->tid, NT_PRFPREG, thread->registers,
								   sizeof(thread->registers));
	*value = thread->registers[(is_x86 ? X86_FIRST_VECTOR_WORD : 0) + 2 * index];
	return thread->has_vectors;
}
