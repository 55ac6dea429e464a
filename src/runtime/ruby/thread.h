/*
 * Which Ruby thread a native thread is running. It is the one whose current fiber has the machine stack that
 * the stack pointer is on. That needs no thread id, so it holds after a fork, in a pid namespace, and where
 * Ruby threads take turns on a native one.
 */
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/walk.h"

struct ruby_thread {
	uint64_t address;
	uint64_t context; /* the rb_execution_context_t of its current fiber */
	uint64_t machine_end; /* of that fiber's machine stack; 0 while the thread switches from or to it */
};

/* Returns false if the native thread runs none. */
bool ruby_thread_find(struct runtime_walk *walk, struct ruby_thread *thread);

bool ruby_thread_waits_for_lock(struct runtime_walk *walk, const struct ruby_thread *thread);
