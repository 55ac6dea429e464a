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

#include "record/events/event.h"

/* Adds the kernel's event, named as perf names its own. It must be the recording's first event. */
MUST_USE struct error *off_cpu_add_event(event_list *events);
