/* The files that a thread waits for. Nothing here opens one, or asks a file system that might not answer. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/remote_memory.h"
#include "base/text.h"
#include "record/waits/wait_object.h"

enum {
	MAX_FILES = 8, /* of those that one call waits for, only so many are looked at */
	LINK_SIZE = 64,
	MIN_EPOLL_NANOSECONDS = 20000000,
	EPOLL_TIME_DIVISOR = 2000
};

struct file_set {
	int fds[MAX_FILES];
	size_t count;
};

static enum wait_kind kind_of_path(const char *link, const char *name, uint64_t *inode)
{
	struct statx status;

	if (text_starts_with(name, "/dev/pts/") || text_starts_with(name, "/dev/tty") ||
	    text_is_any(name, "/dev/ptmx", "/dev/console"))
		return WAIT_TERMINAL;
	if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status))
		return WAIT_OTHER;
	*inode = status.stx_ino;
	if (S_ISFIFO(status.stx_mode))
		return WAIT_PIPE;
	return S_ISCHR(status.stx_mode) ? WAIT_OTHER : WAIT_DISK;
}

static const char *link_of(const struct blocked_thread *thread, int fd, char link[LINK_SIZE])
{
	snprintf(link, LINK_SIZE, "/proc/%d/fd/%d", thread->tid, fd);
	return link;
}

/* A socket gets its name only if `objects` is not NULL. */
void wait_object_of_file(struct wait_objects *objects, const struct blocked_thread *thread, uint64_t fd,
			 struct wait_object *object)
{
	char link[LINK_SIZE], *name = object->name;
	uint64_t inode;
	ssize_t length = readlink(link_of(thread, (int)fd, link), name, sizeof(object->name) - 1);

	name[length < 0 ? 0 : length] = '\0';
	if (*name == '/') {
		object->kind = kind_of_path(link, name, &inode);
	} else if (text_starts_with(name, "socket:[")) {
		object->kind = WAIT_NETWORK;
		inode = strtoull(name + strlen("socket:["), NULL, 10);
		if (objects)
			socket_names_find(&objects->sockets, thread->tid, link, inode, name,
					  sizeof(object->name));
	} else {
		object->kind = text_starts_with(name, "pipe:") ? WAIT_PIPE
			       : strstr(name, "timerfd")       ? WAIT_SLEEP
			       : strstr(name, "signalfd")      ? WAIT_SIGNAL
			       : strstr(name, "pidfd")	       ? WAIT_CHILD
							       : WAIT_OTHER;
	}
}

/* Returns the only socket, or the only one beside local ones; else -1. */
static int choose_socket(const struct blocked_thread *thread, const struct file_set *sockets)
{
	char link[LINK_SIZE];
	int chosen = -1;

	if (sockets->count == 1)
		return sockets->fds[0];
	for (size_t i = 0; i < sockets->count; i++) {
		if (socket_is_local(link_of(thread, sockets->fds[i], link)))
			continue;
		if (chosen >= 0)
			return -1;
		chosen = sockets->fds[i];
	}
	return chosen;
}

/*
 * An event loop has a pipe or a local socket beside its sockets, only to be woken by. So the others decide.
 */
static void describe_set(struct wait_objects *objects, const struct blocked_thread *thread,
			 const struct file_set *set, struct wait_object *object)
{
	struct file_set sockets = { 0 };
	enum wait_kind kind = WAIT_SLEEP;

	for (size_t i = 0; i < set->count && set->count > 1; i++) {
		wait_object_of_file(NULL, thread, set->fds[i], object);
		kind = !i || object->kind == kind ? object->kind : WAIT_POLL;
		if (object->kind == WAIT_NETWORK)
			sockets.fds[sockets.count++] = set->fds[i];
	}

	int chosen = set->count == 1	      ? set->fds[0]
		     : set->count < MAX_FILES ? choose_socket(thread, &sockets)
					      : -1;

	object->kind = sockets.count ? WAIT_NETWORK : kind;
	object->name[0] = '\0';
	if (chosen >= 0)
		wait_object_of_file(objects, thread, chosen, object);
	if (object->kind == WAIT_OTHER)
		object->kind = WAIT_POLL;
}

void wait_object_of_poll(struct wait_objects *objects, const struct blocked_thread *thread,
			 struct wait_object *object)
{
	struct pollfd files[MAX_FILES];
	struct file_set set = { 0 };
	size_t count = min_u64((uint32_t)thread->arguments[1], MAX_FILES);
	size_t size = count ? remote_memory_read(remote_memory_of_task(thread->tid), thread->arguments[0],
						 files, count * sizeof(*files))
			    : 0;

	for (size_t i = 0; i < size / sizeof(*files); i++)
		if (files[i].fd >= 0)
			set.fds[set.count++] = files[i].fd;
	describe_set(objects, thread, &set, object);
	if (!set.count && (size < count * sizeof(*files) || count == MAX_FILES))
		object->kind = WAIT_POLL;
}

void wait_object_of_select(struct wait_objects *objects, const struct blocked_thread *thread,
			   struct wait_object *object)
{
	size_t limit = min_u64((uint32_t)thread->arguments[0], FD_SETSIZE);
	struct file_set set = { 0 };
	fd_set reads = { 0 }, writes = { 0 };

	for (size_t i = 1; i <= 2 && limit; i++)
		if (thread->arguments[i])
			remote_memory_read(remote_memory_of_task(thread->tid), thread->arguments[i],
					   i == 1 ? &reads : &writes, align_up(limit, 64) / 8);
	for (size_t fd = 0; fd < limit && set.count < MAX_FILES; fd++)
		if (FD_ISSET(fd, &reads) || FD_ISSET(fd, &writes))
			set.fds[set.count++] = (int)fd;
	describe_set(objects, thread, &set, object);
	if (!set.count && limit == FD_SETSIZE)
		object->kind = WAIT_POLL;
}

void wait_object_of_epoll(struct wait_objects *objects, const struct blocked_thread *thread,
			  struct wait_object *object)
{
	int fd = (int)thread->arguments[0];
	struct known_epoll *known = &objects->epolls[hash_pair(thread->pid, fd) % KNOWN_EPOLLS];
	struct file_set set = { 0 };
	char name[32], text[2048];

	if (known->pid == thread->pid && known->fd == fd && thread->time < known->until) {
		*object = known->object;
		return;
	}
	snprintf(name, sizeof(name), "fdinfo/%d", fd);

	uint64_t cost = -clock_now(CLOCK_THREAD_CPUTIME_ID);
	int length = thread_file_read(thread->pid, thread->tid, name, text, sizeof(text));

	cost += clock_now(CLOCK_THREAD_CPUTIME_ID);
	for (char *at = text; set.count < MAX_FILES && (at = strstr(at, "\ntfd:"));)
		set.fds[set.count++] = (int)strtol(at + strlen("\ntfd:"), &at, 10);
	describe_set(objects, thread, &set, object);
	if (length < 0)
		object->kind = WAIT_POLL;
	*known = (struct known_epoll){ thread->pid, fd,
				       thread->time +
					       max_u64(cost * EPOLL_TIME_DIVISOR, MIN_EPOLL_NANOSECONDS),
				       *object };
}
