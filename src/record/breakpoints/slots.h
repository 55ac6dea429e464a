/*
 * The breakpoints of a process. Its later threads inherit them, and so may its forked children; a change
 * reaches all of those at once. An exec removes them.
 */
#pragma once

#include "base/interner.h"
#include "format/metadata.h"
#include "record/breakpoints/breakpoints.h"
#include "record/breakpoints/tracer.h"
#include "record/counters/counters.h"

/* Marks an address whose word is watched for reads and writes. */
#define SLOT_WATCHES_DATA (UINT64_C(1) << 63)

struct slot_descriptor {
	int fd;
	uint32_t tid;
	uint64_t own_address; /* in a spare slot, what its thread watches; or 0 */
};

/* The addresses at which a slot stops its thread; see record/breakpoints/stops.h. */
struct stop_rule {
	u64_vector entries;
	bool at_returns; /* also any address that is not in `no_returns` */
	u64_vector no_returns;
};

struct breakpoint_slot {
	VECTOR(struct slot_descriptor)
	fds; /* for each CPU and each thread that was there when it was opened */
	uint64_t address; /* or 0 */
	uint64_t opened_at; /* a child that was forked earlier has not inherited it; 0 while it is closed */
	uint64_t armed_at; /* since when it has been on at that address */
	bool is_on, stops;
};

/* The struct starts out zeroed. */
struct breakpoint_slots {
	struct breakpoint_slot items[BREAKPOINT_SLOTS];
	u32_vector pids; /* the processes in which a slot is to be opened */
	const struct tracer *tracer; /* if there are stops: then each tracee has its own, and none inherits */
	struct stop_rule rule;
	uint32_t misses; /* a bit for each enum breakpoint_miss */
};

/* What all slots share. */
struct slot_context {
	const struct counters *counters;
	struct perf_event_attr attr;
	bool keeps_ids;
	MAP(bool) ids; /* then, of all descriptors so far */
	uint64_t lost; /* by the slots that are closed */
};

/* Forked children inherit the slots unless `attr.inherit_thread` is set afterwards. `event` is the dummy. */
void slot_context_init(struct slot_context *context, const struct counters *counters, uint32_t event);

/* Opens a disabled slot. A process that has ended is no error. Fails with ENOSPC if no slot is free. */
MUST_USE struct error *breakpoint_slots_open(struct slot_context *context, struct breakpoint_slots *slots,
					     size_t index);

/* Gives the slots these addresses, at most BREAKPOINT_SLOTS. A slot that keeps its address is left alone. */
MUST_USE struct error *breakpoint_slots_set(struct slot_context *context, struct breakpoint_slots *slots,
					    const uint64_t *addresses, size_t count, bool on);

/* A slot that is set to one of these is spare: it watches nothing but what each thread is given. */
uint64_t breakpoint_slots_spare_address(size_t index);

/* With stops: gives the spare slots of a held thread these addresses, as many as fit. */
void breakpoint_slots_set_own(const struct slot_context *context, struct breakpoint_slots *slots,
			      uint32_t tid, const uint64_t *addresses, size_t count);

/*
 * With stops: gives the tracer's new threads the open slots, and closes those of the threads that are gone.
 */
MUST_USE struct error *breakpoint_slots_follow_threads(struct slot_context *context,
						       struct breakpoint_slots *slots);

bool stop_rule_applies(const struct stop_rule *rule, uint64_t address);
void stop_rule_free(struct stop_rule *rule);

/* Returns whether a sample or a switch comes from a slot. `event` is the dummy. */
bool slot_context_owns(const struct slot_context *context, const struct record *record,
		       const struct event *event);

bool breakpoint_slots_opened_after(const struct breakpoint_slots *slots, uint64_t time);

/* Closes the slots, which can be set again afterwards. */
void breakpoint_slots_close(struct slot_context *context, struct breakpoint_slots *slots);
