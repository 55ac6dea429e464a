#include "record/stages/first_waits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/privilege.h"
#include "base/remote_memory.h"
#include "format/encode.h"
#include "format/sample.h"
#include "record/system/proc.h"

enum {
	/* With the rest of a sample, a copy of the stack must fit a record's 16-bit size. */
	MAX_COPY_SIZE = 63 * 1024
};

struct blocked_thread {
	uint32_t pid, tid;
	uint64_t time, sp, ip;
};

/* The file says "running", or ends in the two registers. Returns 0, or a negative errno. */
static int read_blocked_place(struct blocked_thread *thread)
{
	char path[64], text[256];

	snprintf(path, sizeof(path), "/proc/%u/syscall", thread->tid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
	int failure = -errno;

	if (fd >= 0)
		close(fd);
	if (size < 0)
		return failure;
	text[size] = '\0';
	for (const char *word = text; (word = strstr(word, " 0x")); word++) {
		thread->sp = thread->ip;
		thread->ip = strtoull(word, NULL, 16);
	}
	return thread->ip ? 0 : -EAGAIN;
}

static void encode_registers(struct buffer *out, uint64_t mask, const struct blocked_thread *thread)
{
	encode_u64(out, PERF_SAMPLE_REGS_ABI_64);
	for (; mask; mask &= mask - 1) {
		const char *name = arch_register_name(arch_native(), __builtin_ctzll(mask));
		bool is_ip = name && (!strcmp(name, "ip") || !strcmp(name, "pc"));

		encode_u64(out, is_ip ? thread->ip : name && !strcmp(name, "sp") ? thread->sp : 0);
	}
}

static void encode_stack(struct buffer *out, size_t size, const struct blocked_thread *thread)
{
	encode_u64(out, size);

	char *destination = buffer_reserve(out, size);

	if (!destination || !size)
		return;
	memset(destination, 0, size);
	out->size += size;
	encode_u64(out, remote_memory_read(remote_memory_of_task((int32_t)thread->tid), thread->sp,
					   destination, size));
}

static void encode_sample(struct buffer *out, const struct counter *counter,
			  const struct blocked_thread *thread)
{
	const struct perf_event_attr *attr = &counter->attr;
	const struct {
		uint64_t field, value;
	} words[] = {
		{ PERF_SAMPLE_IDENTIFIER, counter->ids.items[0] },
		{ PERF_SAMPLE_IP, thread->ip },
		{ PERF_SAMPLE_TID, (uint64_t)thread->tid << 32 | thread->pid },
		{ PERF_SAMPLE_TIME, thread->time },
		{ PERF_SAMPLE_ADDR, 0 },
		{ PERF_SAMPLE_ID, counter->ids.items[0] },
		{ PERF_SAMPLE_STREAM_ID, counter->ids.items[0] },
		{ PERF_SAMPLE_CPU, 0 },
		{ PERF_SAMPLE_PERIOD, FIRST_WAIT_PERIOD },
		{ PERF_SAMPLE_CALLCHAIN, 2 },
		{ PERF_SAMPLE_CALLCHAIN, PERF_CONTEXT_USER },
		{ PERF_SAMPLE_CALLCHAIN, thread->ip },
		{ PERF_SAMPLE_RAW, sizeof(uint32_t) }, /* the size, and as much padding */
	};
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	uint64_t rest = attr->sample_type & ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (attr->sample_type & words[i].field)
			encode_u64(out, words[i].value);
		rest &= ~words[i].field;
	}
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		encode_registers(out, attr->sample_regs_user, thread);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		encode_stack(out, min_u64(attr->sample_stack_user, MAX_COPY_SIZE), thread);

	/* Each later field is one word, or says with a zero that it is empty. */
	for (; rest; rest &= rest - 1)
		encode_u64(out, 0);
	encode_end(out, start);
}

struct error *first_waits_take(const struct counter *counter, const struct scope *scope,
			       struct buffer *records, struct notes *notes)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	size_t denied = 0;

	TRY(scope_list_threads(scope, &tids));
	vector_for_each(tid, &tids) {
		struct blocked_thread thread = { .tid = *tid, .time = clock_now(counter->attr.clockid) };
		struct proc_status status;
		int failure = read_blocked_place(&thread);

		denied += failure == -EPERM || failure == -EACCES;
		if (failure || !proc_read_status(*tid, &status) || status.ended)
			continue;
		thread.pid = status.pid;
		encode_sample(records, counter, &thread);
	}
	if (denied)
		notes_add(notes,
			  "cannot see where %zu of the threads were waiting as the recording began, so each "
			  "shows only from its next wait on; %s",
			  denied, privilege_cure(PRIVILEGE_PTRACE));
	TRY_ALLOC(!records->failed);
	return NULL;
}

bool first_wait_lasts(const struct sample *sample)
{
	struct blocked_thread thread = { .tid = sample->tid };

	return !read_blocked_place(&thread) && thread.ip == sample->ip;
}
