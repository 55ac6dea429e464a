/*
 * Which breakpoints stop their thread, so that its memory and vector registers are read as they were.
 *
 *	hit ─ the descriptor's owner gets SIGSTOP ─ the tracer holds it ─ capture ─ it goes on, with no signal
 *
 * A reader that preempts the thread, as for runtimes, is only likely to come before its next instruction, and
 * a few of those can refill a buffer. A signal is certain. SIGSTOP cannot be blocked or handled, and unlike
 * SIGTRAP it can be undone if sonde dies; see record/capture/guard.h.
 *
 * The owner of a descriptor is one thread, so such breakpoints are not inherited. The tracer holds each new
 * thread and child until it has its own. A thread has them only while it is traced, in a guarded process.
 */
#pragma once

#include "format/sample.h"
#include "record/breakpoints/tree.h"

/* Decides which groups have stops, and keeps their slots in step with the threads. It precedes the arming. */
MUST_USE struct error *stops_update(struct breakpoint_tree *tree);

/* How a thread in a group with stops is resumed. */
enum resume_mode stops_resume_mode(const struct breakpoint_member *member, const struct tracee *tracee);

/* If the hit stops its thread, waits for that and returns the process. Otherwise returns NULL. */
const struct breakpoint_process *stops_await(struct breakpoint_tree *tree, const struct sample *hit);

/* Says why some threads were not stopped. */
void stops_note(const struct breakpoint_tree *tree, struct notes *notes);
