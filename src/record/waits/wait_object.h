/* What a blocked thread waits for, from its system call and the files that the call names. */
#pragma once

#include "record/processes/processes.h"
#include "record/waits/blocked_thread.h"
#include "record/waits/socket_names.h"

enum {
	WAIT_OBJECT_SIZE = 512, /* a longer path is cut */
	KNOWN_EPOLLS = 64
};

struct wait_object {
	enum wait_kind kind;
	uint64_t address; /* of a lock; the id of a thread that is joined; or 0 */
	bool is_exclusive; /* the lock has one holder */
	char name[WAIT_OBJECT_SIZE]; /* or "" */
};

/* Listing an epoll's files takes time for each, so the answer is kept for a while. */
struct known_epoll {
	int32_t pid, fd;
	uint64_t until;
	struct wait_object object;
};

/* Zeroed, it is ready. */
struct wait_objects {
	struct socket_names sockets;
	struct known_epoll epolls[KNOWN_EPOLLS];
};

/* wait_call.c */
void wait_object_find(struct wait_objects *objects, const struct processes *processes,
		      const struct blocked_thread *thread, struct wait_object *object);

/* wait_file.c has the rest. Each takes an object that is of WAIT_OTHER, and has no name. */
void wait_object_of_file(struct wait_objects *objects, const struct blocked_thread *thread, uint64_t fd,
			 struct wait_object *object);

/* These are for calls of poll(), select() and epoll_wait(), with the usual first arguments. */
void wait_object_of_poll(struct wait_objects *objects, const struct blocked_thread *thread,
			 struct wait_object *object);
void wait_object_of_select(struct wait_objects *objects, const struct blocked_thread *thread,
			   struct wait_object *object);
void wait_object_of_epoll(struct wait_objects *objects, const struct blocked_thread *thread,
			  struct wait_object *object);
