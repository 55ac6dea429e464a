/* Relates a pthread_t, which is how runtimes name their threads, to the thread of a walk. */
#pragma once

#include "runtime/walk.h"

/*
 * Whether what the walk knows of its thread is about an earlier thread with the same id. The walk should then
 * fail, which has the thread looked up again.
 */
bool libc_thread_is_outdated(struct runtime_walk *walk);

/* Whether `pthread` is what pthread_self() returns in the thread, with glibc or musl. It never fails. */
bool libc_thread_is(struct runtime_walk *walk, uint64_t pthread);

/* Whether an address lies in the used part of the thread's stack. False if that cannot be told. */
bool libc_thread_has_on_stack(const struct runtime_walk *walk, uint64_t address);
