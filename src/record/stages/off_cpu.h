/*
 * --off-cpu: turns the samples of context switches into samples of waiting.
 *
 *	sample, switch out ........ blocked ........ switch in
 *	└ held here                                  └ written, with the nanoseconds between as its period
 *
 * The file then holds ordinary samples, which every command and perf add up rightly. A thread can wake on
 * another CPU, so switches are put in order of time, a round late. A wait whose end is not certain, because
 * records were lost, is dropped and counted. A thread that was preempted is not waiting for anything.
 */
#pragma once

#include "base/notes.h"
#include "format/writer.h"
#include "record/counters/counters.h"
#include "record/drain.h"
#include "record/sink.h"

/* The kernel's event, named as perf names its own. */
MUST_USE struct error *off_cpu_add_event(event_list *events);

/* Says what is needed if this user cannot sample context switches, or not all that matter. */
MUST_USE struct error *off_cpu_check(const struct scope *scope, const struct sampling *sampling);

struct off_cpu;

/* `header` has the events as they are stored; the first is that of off_cpu_add_event(). */
MUST_USE struct error *off_cpu_create(const struct writer_header *header, bool keeps_switches,
				      struct off_cpu **stage);

struct record_sink off_cpu_sink(struct off_cpu *stage, struct record_sink next);

/*
 * At the end of a file: writes all waits as far as `now`. Those that go on continue in the next file.
 * Corrects `totals`, which are of what the kernel delivered, to the waits that were written.
 */
MUST_USE struct error *off_cpu_flush(struct off_cpu *stage, uint64_t now, struct drain_totals *totals,
				     struct notes *notes);

/* Accepts NULL. */
void off_cpu_destroy(struct off_cpu *stage);
