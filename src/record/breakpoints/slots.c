#include "record/breakpoints/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "record/breakpoints/misses.h"
#include "record/counters/open.h"
#include "record/counters/refusal.h"
#include "record/system/machine.h"
#include "record/system/proc.h"

enum {
	MAX_ATTEMPTS = 8,
	IDLE_ADDRESS = 4096 /* where nothing is mapped */
};

void slot_context_init(struct slot_context *context, const struct counters *counters, uint32_t event)
{
	struct perf_event_attr *attr = &context->attr;

	*context = (struct slot_context){ counters, counters->events.items[event].attr };
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->config = 0;
	attr->bp_type = HW_BREAKPOINT_X;
	attr->bp_addr = IDLE_ADDRESS;
	attr->bp_len = arch_native() == ARCH_AARCH64 ? HW_BREAKPOINT_LEN_4 : sizeof(long);
	attr->disabled = attr->inherit = attr->remove_on_exec = true;
	attr->mmap = attr->mmap2 = attr->mmap_data = attr->comm = attr->comm_exec = attr->task =
		attr->ksymbol = attr->bpf_event = attr->build_id = attr->enable_on_exec =
			attr->context_switch = false;
}

bool slot_context_owns(const struct slot_context *context, const struct record *record,
		       const struct event *event)
{
	uint64_t id;

	return !context->keeps_ids ||
	       !record_peek(record, event->sample_id_word, event->stamp_id_word, &id) ||
	       map_get(&context->ids, &id);
}

static bool has_address(const u64_vector *addresses, uint64_t address)
{
	vector_for_each(known, addresses)
		if (*known == address)
			return true;
	return false;
}

bool stop_rule_applies(const struct stop_rule *rule, uint64_t address)
{
	return has_address(&rule->entries, address) ||
	       (rule->at_returns && !has_address(&rule->no_returns, address));
}

void stop_rule_free(struct stop_rule *rule)
{
	vector_free(&rule->entries);
	vector_free(&rule->no_returns);
}

static void close_descriptor(struct slot_context *context, int fd)
{
	uint64_t reading[3]; /* the count, the id, and what was lost */

	if (read(fd, reading, sizeof(reading)) == sizeof(reading))
		context->lost += reading[2];
	close(fd);
}

static void close_slot(struct slot_context *context, struct breakpoint_slot *slot)
{
	vector_for_each(descriptor, &slot->fds)
		close_descriptor(context, descriptor->fd);
	vector_free(&slot->fds);
	*slot = (struct breakpoint_slot){ 0 };
}

static ERROR_RESULT struct error *explain(const struct slot_context *context, int errnum)
{
	if (errnum == EINVAL)
		return error_with_cure(error_system(errnum, "cannot set a hardware breakpoint"),
				       "--function needs Linux 5.13; sampled mode works without it");
	if (errnum == ENOSPC)
		return error_with_cure(
			error_system(errnum, "the target has no hardware breakpoint free"),
			"end the debugger or profiler that holds them, or name fewer functions");
	return refusal_explain(&(struct refusal){ errnum, "a breakpoint", &context->attr,
						  machine_setting("perf_event_paranoid", 2) });
}

/* The switches of a thread with stops tell the pairing when it went on. */
static struct perf_event_attr attr_of(const struct slot_context *context,
				      const struct breakpoint_slots *slots, uint64_t address, bool on)
{
	struct perf_event_attr attr = context->attr;

	attr.bp_addr = address & ~SLOT_WATCHES_DATA ?: IDLE_ADDRESS;
	attr.bp_type = address & SLOT_WATCHES_DATA ? HW_BREAKPOINT_RW : HW_BREAKPOINT_X;
	attr.disabled = !on;
	if (slots->tracer) {
		attr.inherit = attr.inherit_thread = false;
		attr.context_switch = context->keeps_ids;
	}
	return attr;
}

/* Returns false if the thread is gone. */
static bool own(int fd, uint32_t tid)
{
	return !fcntl(fd, F_SETSIG, SIGSTOP) &&
	       !fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, (pid_t)tid });
}

static struct error *set_stops(int fd, bool stops)
{
	return fcntl(fd, F_SETFL, stops ? O_ASYNC : 0)
		       ? error_system(errno, "cannot have a breakpoint stop its thread")
		       : NULL;
}

/* The thread gets the slot as the others have it. */
static struct error *open_thread(struct slot_context *context, struct breakpoint_slots *slots, uint32_t tid,
				 struct breakpoint_slot *slot)
{
	struct perf_event_attr attr = attr_of(context, slots, slot->address, slot->is_on);
	uint32_t *misses = &slots->misses;

	vector_for_each(ring, &context->counters->rings) {
		TRY_ALLOC(vector_reserve(&slot->fds, slot->fds.count + 1));

		int fd = counter_open_attr(&attr,
					   (struct open_args){ (int32_t)tid, (int32_t)ring->cpu, -1, -1 });

		/* sonde may not open events on a program that has gained privileges. */
		*misses |= (uint32_t)(fd == -EACCES) << MISS_DENIED;
		if (fd == -ESRCH || fd == -EACCES)
			return NULL;
		if (fd < 0)
			return explain(context, -fd);
		if (slots->tracer && !own(fd, tid)) {
			close(fd);
			return NULL;
		}
		slot->fds.items[slot->fds.count++] = (struct slot_descriptor){ fd, tid };
		TRY(slot->stops ? set_stops(fd, true) : NULL);
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return error_system(errno, "cannot record a breakpoint's samples");

		uint64_t id;

		if (context->keeps_ids && !ioctl(fd, PERF_EVENT_IOC_ID, &id))
			TRY_ALLOC(map_put(&context->ids, &id));
	}
	return NULL;
}

static struct error *list_threads(const struct breakpoint_slots *slots, u32_vector *tids)
{
	tids->count = 0;
	vector_for_each(pid, &slots->pids)
		TRY(slots->tracer ? tracer_list_threads(slots->tracer, *pid, tids)
				  : proc_list_threads(*pid, tids));
	return NULL;
}

/* A thread that is born meanwhile may or may not have inherited the slot, so that means starting over. */
struct error *breakpoint_slots_open(struct slot_context *context, struct breakpoint_slots *slots,
				    size_t index)
{
	CLEANUP(vector_cleanup) u32_vector before = { 0 };
	CLEANUP(vector_cleanup) u32_vector after = { 0 };
	struct breakpoint_slot *slot = &slots->items[index];
	bool is_steady = false;

	for (int attempt = 0; attempt < MAX_ATTEMPTS && !is_steady; attempt++) {
		close_slot(context, slot);
		TRY(list_threads(slots, &before));
		vector_for_each(tid, &before)
			TRY(open_thread(context, slots, *tid, slot));
		TRY(list_threads(slots, &after));
		is_steady = true;
		vector_for_each(tid, &after)
			is_steady &= u32_vector_has(&before, *tid);
	}
	slot->opened_at = clock_now(CLOCK_MONOTONIC);
	slots->misses |= (uint32_t)!is_steady << MISS_THREADS;
	return NULL;
}

static struct error *change(struct slot_context *context, struct breakpoint_slots *slots, size_t index,
			    uint64_t address, bool on)
{
	struct breakpoint_slot *slot = &slots->items[index];
	struct perf_event_attr attr = attr_of(context, slots, address, on);

	if (address && !slot->fds.count && address != slot->address)
		TRY(breakpoint_slots_open(context, slots, index));

	bool stops = address ? slots->tracer && stop_rule_applies(&slots->rule, address) : slot->stops;

	/* A stop too many does no harm, but one that is missing would be waited for. */
	vector_for_each(descriptor, &slot->fds) {
		TRY(stops && !slot->stops ? set_stops(descriptor->fd, true) : NULL);
		if (address && address != slot->address) {
			if (ioctl(descriptor->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr))
				return explain(context, errno);
			descriptor->own_address = 0;
		} else if (on != slot->is_on) {
			ioctl(descriptor->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		}
		TRY(!stops && slot->stops ? set_stops(descriptor->fd, false) : NULL);
	}
	slot->stops = stops;
	if (address != slot->address || on != slot->is_on)
		slot->armed_at = clock_now(CLOCK_MONOTONIC);
	slot->address = address;
	slot->is_on = on;
	return NULL;
}

struct error *breakpoint_slots_set(struct slot_context *context, struct breakpoint_slots *slots,
				   const uint64_t *addresses, size_t count, bool on)
{
	uint64_t wanted[BREAKPOINT_SLOTS] = { 0 };
	bool is_placed[BREAKPOINT_SLOTS] = { 0 };

	for (size_t i = 0; i < count; i++)
		for (size_t slot = 0; slot < BREAKPOINT_SLOTS; slot++)
			if (slots->items[slot].address == addresses[i]) {
				wanted[slot] = addresses[i];
				is_placed[i] = true;
			}
	for (size_t i = 0, slot = 0; i < count; i++) {
		while (slot < BREAKPOINT_SLOTS && wanted[slot])
			slot++;
		if (!is_placed[i] && slot < BREAKPOINT_SLOTS)
			wanted[slot] = addresses[i];
	}
	for (size_t slot = 0; slot < BREAKPOINT_SLOTS; slot++)
		TRY(change(context, slots, slot, wanted[slot], on && wanted[slot]));
	return NULL;
}

uint64_t breakpoint_slots_spare_address(size_t index)
{
	return IDLE_ADDRESS + (index + 1) * sizeof(uint64_t);
}

static bool is_spare(const struct breakpoint_slot *slot)
{
	return slot->address > IDLE_ADDRESS &&
	       slot->address < breakpoint_slots_spare_address(BREAKPOINT_SLOTS);
}

void breakpoint_slots_set_own(const struct slot_context *context, struct breakpoint_slots *slots,
			      uint32_t tid, const uint64_t *addresses, size_t count)
{
	size_t next = 0;

	for (struct breakpoint_slot *slot = slots->items; slot < slots->items + BREAKPOINT_SLOTS; slot++) {
		if (!is_spare(slot))
			continue;

		uint64_t address = next < count ? addresses[next++] : 0;
		struct perf_event_attr attr = attr_of(context, slots, address, true);

		vector_for_each(descriptor, &slot->fds) {
			if (descriptor->tid != tid || descriptor->own_address == address)
				continue;
			/*
			 * A return address that the kernel refuses is damaged, and its call stays unpaired.
			 */
			if (!ioctl(descriptor->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr))
				descriptor->own_address = address;
		}
	}
}

static void close_thread(struct slot_context *context, struct breakpoint_slot *slot, uint32_t tid)
{
	size_t kept = 0;

	vector_for_each(descriptor, &slot->fds)
		if (descriptor->tid == tid)
			close_descriptor(context, descriptor->fd);
		else
			slot->fds.items[kept++] = *descriptor;
	slot->fds.count = kept;
}

static bool has_thread(const struct breakpoint_slot *slot, uint32_t tid)
{
	vector_for_each(descriptor, &slot->fds)
		if (descriptor->tid == tid)
			return true;
	return false;
}

struct error *breakpoint_slots_follow_threads(struct slot_context *context, struct breakpoint_slots *slots)
{
	for (struct breakpoint_slot *slot = slots->items; slot < slots->items + BREAKPOINT_SLOTS; slot++) {
		vector_for_each(tid, &slots->tracer->gone)
			close_thread(context, slot, *tid);
		vector_for_each(tracee, &slots->tracer->born)
			if (slot->opened_at && u32_vector_has(&slots->pids, tracee->pid) &&
			    !has_thread(slot, tracee->tid))
				TRY(open_thread(context, slots, tracee->tid, slot));
	}
	return NULL;
}

bool breakpoint_slots_opened_after(const struct breakpoint_slots *slots, uint64_t time)
{
	for (size_t i = 0; i < BREAKPOINT_SLOTS; i++)
		if (slots->items[i].opened_at > time)
			return true;
	return false;
}

void breakpoint_slots_close(struct slot_context *context, struct breakpoint_slots *slots)
{
	/* The jumps back to an entry have the first slots, and must stay open as long as the entry's slot. */
	for (size_t i = BREAKPOINT_SLOTS; i--;)
		close_slot(context, &slots->items[i]);
}
