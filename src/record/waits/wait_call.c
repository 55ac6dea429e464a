/* The kind of a wait, by its system call. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/remote_memory.h"
#include "record/waits/wait_object.h"

/* Where a call says what it waits for. */
enum source {
	FROM_NOTHING,
	FROM_FILE, /* the first argument, which also decides the kind */
	FROM_LOCKED_FILE,
	FROM_FIRST_PATH,
	FROM_SECOND_PATH,
	FROM_POLL,
	FROM_SELECT,
	FROM_EPOLL,
	FROM_FUTEX,
	FROM_SEMAPHORE,
	FROM_CLONE,
	FROM_RESTART
};

#define ON_FILE(name) { SYS_##name, WAIT_OTHER, FROM_FILE }

static const struct call {
	int64_t number;
	enum wait_kind kind;
	enum source source;
} calls[] = {
	{ SYS_futex, WAIT_LOCK, FROM_FUTEX },
	{ SYS_epoll_pwait, WAIT_POLL, FROM_EPOLL },
	{ SYS_ppoll, WAIT_POLL, FROM_POLL },
	{ SYS_pselect6, WAIT_POLL, FROM_SELECT },
	{ SYS_nanosleep, WAIT_SLEEP },
	{ SYS_clock_nanosleep, WAIT_SLEEP },
	{ SYS_restart_syscall, WAIT_SLEEP, FROM_RESTART },
	{ SYS_wait4, WAIT_CHILD },
	{ SYS_waitid, WAIT_CHILD },
	{ SYS_clone, WAIT_OTHER, FROM_CLONE },
	{ SYS_clone3, WAIT_OTHER, FROM_CLONE },
	{ SYS_rt_sigsuspend, WAIT_SIGNAL },
	{ SYS_rt_sigtimedwait, WAIT_SIGNAL },
	{ SYS_flock, WAIT_LOCK, FROM_LOCKED_FILE },
	{ SYS_fcntl, WAIT_LOCK, FROM_LOCKED_FILE },
	{ SYS_mq_timedreceive, WAIT_PIPE },
	{ SYS_mq_timedsend, WAIT_PIPE },
	{ SYS_sync, WAIT_DISK },
	{ SYS_msync, WAIT_DISK },
	{ SYS_io_getevents, WAIT_DISK },
	{ SYS_io_submit, WAIT_DISK },
	{ SYS_io_uring_enter, WAIT_POLL },
	{ SYS_execve, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_openat, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_openat2, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_faccessat, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_readlinkat, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_statx, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_unlinkat, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_mkdirat, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_renameat2, WAIT_DISK, FROM_SECOND_PATH },
	ON_FILE(read),
	ON_FILE(readv),
	ON_FILE(pread64),
	ON_FILE(preadv),
	ON_FILE(preadv2),
	ON_FILE(write),
	ON_FILE(writev),
	ON_FILE(pwrite64),
	ON_FILE(pwritev),
	ON_FILE(pwritev2),
	ON_FILE(recvfrom),
	ON_FILE(recvmsg),
	ON_FILE(recvmmsg),
	ON_FILE(accept4),
	ON_FILE(connect),
	ON_FILE(sendto),
	ON_FILE(sendmsg),
	ON_FILE(sendmmsg),
	ON_FILE(sendfile),
	ON_FILE(splice),
	ON_FILE(vmsplice),
	ON_FILE(tee),
	ON_FILE(readahead),
	ON_FILE(fsync),
	ON_FILE(fdatasync),
	ON_FILE(syncfs),
	ON_FILE(fallocate),
	ON_FILE(ftruncate),
	ON_FILE(getdents64),
	ON_FILE(copy_file_range),
	ON_FILE(ioctl),
#if __SIZEOF_POINTER__ == 8
	ON_FILE(accept),
	ON_FILE(sync_file_range),
	{ SYS_newfstatat, WAIT_DISK, FROM_SECOND_PATH },
	{ SYS_semop, WAIT_LOCK, FROM_SEMAPHORE },
	{ SYS_semtimedop, WAIT_LOCK, FROM_SEMAPHORE },
	{ SYS_msgrcv, WAIT_PIPE },
	{ SYS_msgsnd, WAIT_PIPE },
#endif
#ifdef SYS_futex_waitv
	{ SYS_futex_waitv, WAIT_LOCK },
	{ SYS_epoll_pwait2, WAIT_POLL, FROM_EPOLL },
#endif
#ifdef __x86_64__
	{ SYS_epoll_wait, WAIT_POLL, FROM_EPOLL },
	{ SYS_poll, WAIT_POLL, FROM_POLL },
	{ SYS_select, WAIT_POLL, FROM_SELECT },
	{ SYS_pause, WAIT_SIGNAL },
	{ SYS_vfork, WAIT_CHILD },
	{ SYS_open, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_stat, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_lstat, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_access, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_readlink, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_rmdir, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_unlink, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_mkdir, WAIT_DISK, FROM_FIRST_PATH },
	{ SYS_rename, WAIT_DISK, FROM_FIRST_PATH },
#endif
};

/*
 * A contended mutex holds 2, in glibc, in Rust and in most others. A robust one has a flag for its waiters.
 */
static bool is_mutex(int operation, uint32_t expected)
{
	return operation == FUTEX_LOCK_PI || (operation == FUTEX_WAIT_BITSET && expected == 2) ||
	       (operation == FUTEX_WAIT && (expected == 2 || expected & FUTEX_WAITERS));
}

/* pthread_join() waits on a shared futex that holds the id of the other thread. */
static void describe_futex(const struct processes *processes, const struct blocked_thread *thread,
			   struct wait_object *object)
{
	int32_t expected = (int32_t)thread->arguments[2];
	const struct tracked_task *other =
		thread->arguments[1] & FUTEX_PRIVATE_FLAG ? NULL : processes_find(processes, expected);

	if (other && other->pid == thread->pid && expected != thread->tid && expected > 2) {
		object->kind = WAIT_CHILD;
		object->address = (uint32_t)expected;
		snprintf(object->name, sizeof(object->name), "thread %d", expected);
	} else {
		object->address = thread->arguments[0];
		object->is_exclusive = is_mutex((int)thread->arguments[1] & FUTEX_CMD_MASK, expected);
	}
}

/* Opening a FIFO waits for its other end. */
static void describe_path(const struct blocked_thread *thread, uint64_t path, struct wait_object *object)
{
	char place[64];
	size_t size = remote_memory_read(remote_memory_of_task(thread->tid), path, object->name,
					 sizeof(object->name) - 1);

	object->name[size] = '\0';
	thread_file_read(thread->pid, thread->tid, "wchan", place, sizeof(place));
	if (strstr(place, "wait_for_partner") || strstr(place, "fifo_open"))
		object->kind = WAIT_PIPE;
}

/* Any other clone waits only for locks in the kernel. The arguments of clone3() begin with the flags. */
static bool is_vfork(const struct blocked_thread *thread)
{
	uint64_t flags = thread->call == SYS_clone ? thread->arguments[0] : 0;

	if (thread->call == SYS_clone3)
		remote_memory_read(remote_memory_of_task(thread->tid), thread->arguments[0], &flags,
				   sizeof(flags));
	return flags & CLONE_VFORK;
}

/* After a stop, as by Ctrl-Z, a timed futex, poll or sleep goes on under another number. */
static void describe_restart(struct wait_objects *objects, const struct processes *processes,
			     const struct blocked_thread *thread, struct wait_object *object)
{
	char place[64];

	thread_file_read(thread->pid, thread->tid, "wchan", place, sizeof(place));
	if (strstr(place, "futex")) {
		object->kind = WAIT_LOCK;
		describe_futex(processes, thread, object);
	} else if (strstr(place, "poll")) {
		wait_object_of_poll(objects, thread, object);
	}
}

static void describe(struct wait_objects *objects, const struct processes *processes,
		     const struct blocked_thread *thread, const struct call *call, struct wait_object *object)
{
	object->kind = call->kind;
	switch (call->source) {
	case FROM_FILE:
	case FROM_LOCKED_FILE:
		wait_object_of_file(objects, thread, thread->arguments[0], object);
		object->kind = call->source == FROM_FILE ? object->kind : call->kind;
		object->is_exclusive = call->source == FROM_LOCKED_FILE;
		break;
	case FROM_FIRST_PATH:
	case FROM_SECOND_PATH:
		describe_path(thread, thread->arguments[call->source == FROM_SECOND_PATH], object);
		break;
	case FROM_POLL:
		wait_object_of_poll(objects, thread, object);
		break;
	case FROM_SELECT:
		wait_object_of_select(objects, thread, object);
		break;
	case FROM_EPOLL:
		wait_object_of_epoll(objects, thread, object);
		break;
	case FROM_FUTEX:
		describe_futex(processes, thread, object);
		break;
	case FROM_CLONE:
		object->kind = is_vfork(thread) ? WAIT_CHILD : WAIT_OTHER;
		break;
	case FROM_RESTART:
		describe_restart(objects, processes, thread, object);
		break;
	case FROM_SEMAPHORE:
		snprintf(object->name, sizeof(object->name), "semaphore set %d", (int)thread->arguments[0]);
		break;
	default:
		break;
	}
}

void wait_object_find(struct wait_objects *objects, const struct processes *processes,
		      const struct blocked_thread *thread, struct wait_object *object)
{
	object->kind = WAIT_OTHER;
	object->address = 0;
	object->is_exclusive = false;
	object->name[0] = '\0';
	if (thread->call == NO_SYSTEM_CALL) {
		char state = thread_state_letter(thread->pid, thread->tid);

		object->kind = state == 'T' || state == 't' ? WAIT_SIGNAL : WAIT_PAGE_FAULT;
		return;
	}
	if (blocked_thread_is_32_bit(thread) && sizeof(void *) > sizeof(uint32_t)) {
		object->kind = WAIT_UNKNOWN;
		return;
	}
	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		if (call->number == thread->call) {
			describe(objects, processes, thread, call, object);
			return;
		}
	}
}
