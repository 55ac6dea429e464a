/*
 * A stack from here ends early at a function with alloca() that was called through a pointer, and on aarch64
 * at one whose return address is still in its register.
 */
#include "record/waits/blocked_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/remote_memory.h"
#include "format/encode.h"

enum {
	/* With the rest of a sample, a copy of the stack must fit a record's 16-bit size. */
	MAX_COPY_SIZE = 62 * 1024
};

int thread_file_read(int32_t pid, int32_t tid, const char *name, char *text, size_t size)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
	int result = length < 0 ? -errno : (int)length;

	if (fd >= 0)
		close(fd);
	text[length < 0 ? 0 : length] = '\0';
	return result;
}

char thread_state_letter(int32_t pid, int32_t tid)
{
	char text[128];
	int length = thread_file_read(pid, tid, "stat", text, sizeof(text));
	const char *name_end = strrchr(text, ')');

	if (length < 0 && length != -ENOENT && length != -ESRCH)
		return '?';
	if (!name_end || !name_end[1] || name_end[2] == 'Z' || name_end[2] == 'X')
		return '\0';
	return name_end[2];
}

/* The file says "running"; or has the call's number, its arguments unless that is -1, and two registers. */
int blocked_thread_read(struct blocked_thread *thread)
{
	char text[256], *at;
	int length = thread_file_read(thread->pid, thread->tid, "syscall", text, sizeof(text));

	if (length < 0)
		return length;
	thread->call = strtoll(text, &at, 10);
	if (at == text)
		return -EAGAIN;
	for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
		thread->arguments[i] = thread->call < 0 ? 0 : strtoull(at, &at, 16);
	thread->sp = strtoull(at, &at, 16);
	thread->ip = strtoull(at, &at, 16);
	return thread->ip ? 0 : -ENODATA;
}

static uint64_t register_value(const struct blocked_thread *thread, const char *name)
{
	static const char *const x86_64[] = { "di", "si", "dx", "r10", "r8", "r9" };
	static const char *const aarch64[] = { "x0", "x1", "x2", "x3", "x4", "x5" };
	const char *const *arguments = arch_native() == ARCH_AARCH64 ? aarch64 : x86_64;

	if (!strcmp(name, "ip") || !strcmp(name, "pc"))
		return thread->ip;
	for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS && !blocked_thread_is_32_bit(thread); i++)
		if (!strcmp(name, arguments[i]))
			return thread->arguments[i];
	return !strcmp(name, "sp") ? thread->sp : 0;
}

static void encode_registers(struct buffer *out, uint64_t mask, const struct blocked_thread *thread)
{
	encode_u64(out, !thread->ip			   ? PERF_SAMPLE_REGS_ABI_NONE
			: blocked_thread_is_32_bit(thread) ? PERF_SAMPLE_REGS_ABI_32
							   : PERF_SAMPLE_REGS_ABI_64);
	for (; mask && thread->ip; mask &= mask - 1)
		encode_u64(out,
			   register_value(thread,
					  arch_register_name(arch_native(), __builtin_ctzll(mask)) ?: ""));
}

/* As in the kernel's samples, some room stays unfilled if the stack ends within the copy. */
static void encode_stack(struct buffer *out, size_t capacity, const struct blocked_thread *thread)
{
	char *destination = buffer_reserve(out, capacity + 2 * sizeof(uint64_t));

	if (!destination || !capacity || !thread->ip) {
		encode_u64(out, 0);
		return;
	}

	char *copy = destination + sizeof(uint64_t);
	size_t filled = remote_memory_read(remote_memory_of_task(thread->tid), thread->sp, copy, capacity);
	uint64_t size = min_u64(align_up(filled + 1, sizeof(uint64_t)), capacity);

	memcpy(destination, &size, sizeof(size));
	memset(copy + filled, 0, size - filled);
	out->size += sizeof(size) + size;
	encode_u64(out, filled);
}

void blocked_thread_encode(struct buffer *out, const struct perf_event_attr *attr, uint64_t id,
			   const struct blocked_thread *thread, const struct wall_sample *wall)
{
	const struct {
		uint64_t field, value;
	} words[] = {
		{ PERF_SAMPLE_IDENTIFIER, id },
		{ PERF_SAMPLE_IP, thread->ip },
		{ PERF_SAMPLE_TID, (uint64_t)thread->tid << 32 | (uint32_t)thread->pid },
		{ PERF_SAMPLE_TIME, thread->time },
		{ PERF_SAMPLE_ADDR, 0 },
		{ PERF_SAMPLE_ID, id },
		{ PERF_SAMPLE_STREAM_ID, id },
		{ PERF_SAMPLE_CPU, thread->cpu },
		{ PERF_SAMPLE_PERIOD, BLOCKED_THREAD_PERIOD },
		{ PERF_SAMPLE_CALLCHAIN, thread->ip ? 2 : 0 },
		{ thread->ip ? PERF_SAMPLE_CALLCHAIN : 0, PERF_CONTEXT_USER },
		{ thread->ip ? PERF_SAMPLE_CALLCHAIN : 0, thread->ip },
		{ wall ? 0 : PERF_SAMPLE_RAW, sizeof(uint32_t) }, /* the size, and as much padding */
	};
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	uint64_t rest = attr->sample_type &
			~(uint64_t)(PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (attr->sample_type & words[i].field)
			encode_u64(out, words[i].value);
		rest &= ~words[i].field;
	}
	if (wall)
		wall_sample_encode(out, wall);
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		encode_registers(out, attr->sample_regs_user, thread);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		encode_stack(out, min_u64(attr->sample_stack_user, MAX_COPY_SIZE), thread);

	/* Each later field is one word, or says with a zero that it is empty. */
	for (; rest; rest &= rest - 1)
		encode_u64(out, 0);
	encode_end(out, start);
}
