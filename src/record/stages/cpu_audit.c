/*
 * Holds the samples against the CPU time that the kernel accounted, and says where they cannot be right.
 *
 * - Each new thread starts a whole sampling period, and what it has used of one ends with it. When a CPU
 *   switches between two threads that inherited the same events, the kernel also swaps their events instead
 *   of reloading them. A short thread then takes over its parent's part of a period, and so its sample.
 *   Nothing lets a thread start within a period, and only events on whole CPUs are free of both faults.
 * - The kernel takes all events from a process that gains privilege by exec.
 * - An ordinary user may have no samples in the kernel.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "format/sample.h"
#include "record/stages/emit.h"
#include "record/system/proc.h"

/* A warning is given from these fractions of the CPU time on. */
#define MUCH_UNSAMPLED 0.04
#define MUCH_MISPLACED 0.03
#define MUCH_UNEXPLAINED 0.25
#define MUCH_IN_KERNEL 0.25

enum {
	MIN_PERIODS = 200,
	MAX_ADVISED_FREQUENCY = 20000, /* in Hz; virtual machines miss samples beyond it */
	MANY_CHILDREN = 32,
	MAX_PARENTS = 16,
	MAX_EXITS_PER_CHECK = 64,
	CHECK_NANOSECONDS = 20000000,
	MIN_UNMONITORED_NANOSECONDS = 100000000
};

struct thread_counts {
	uint64_t periods, children;
};

/* A thread's counts at one moment. */
struct snapshot {
	struct thread_counts seen;
	struct proc_times times;
};

/* A thread that starts many others. */
struct parent {
	uint32_t tid;
	struct thread_counts now; /* kept here, since the process model forgets a thread that has ended */
	struct snapshot first, last;
};

struct audited_thread {
	struct thread_counts counts;
	struct parent *parent; /* which has the counts instead; or NULL */
};

static const struct task_data_type thread_type = { sizeof(struct audited_thread) };

struct cpu_audit {
	struct stage base;
	const struct counters *counters;
	const struct target *target;
	const struct counter *timer; /* the first event that measures CPU time */
	bool sees_all; /* of the command's life, and its children's */
	VECTOR(struct parent) parents; /* they never move */
	u32_vector exited; /* processes, since the last check */
	uint64_t periods, exits, next_check;
	struct proc_times privileged; /* of a process that lived on without its events; unnamed if none did */
};

/* The times are in nanoseconds. */
struct account {
	double enabled, counted, sampled;
	double scale; /* for a sum of periods */
};

static bool measures_time(const struct counter *counter)
{
	const struct perf_event_attr *attr = &counter->attr;

	return attr->inherit && attr->sample_period && !attr->exclude_user && !counter->event.cgroup &&
	       attr_measures_cpu_time(attr);
}

/* On a hybrid CPU each kind of core has its own. */
static bool is_timer(const struct cpu_audit *audit, const struct counter *counter)
{
	return counter == audit->timer ||
	       (audit->timer->event.is_hybrid && counter->event.is_hybrid && measures_time(counter));
}

static struct error *open_stage(void *state)
{
	struct cpu_audit *audit = state;
	const struct stage_context *context = audit->base.context;
	const struct scope *scope = &context->plan->scope;

	audit->counters = &context->counters;
	audit->target = &context->target;
	audit->sees_all =
		scope->kind == SCOPE_COMMAND && !context->sampling.delay && !context->sampling.can_pause;
	vector_for_each(counter, &audit->counters->events)
		if (!audit->timer && measures_time(counter))
			audit->timer = counter;
	audit->base.is_unneeded =
		!audit->timer || context->plan->live || scope->kind == SCOPE_CPUS || scope->cpus.count;
	TRY_ALLOC(vector_reserve(&audit->parents, MAX_PARENTS));
	return NULL;
}

static struct error *observe_sample(void *state, const struct sample_head *head)
{
	struct cpu_audit *audit = state;
	struct sample sample;

	if (!stage_decode_sample(&audit->base, head->record, &sample) ||
	    !is_timer(audit, &audit->counters->events.items[sample.event->index]))
		return NULL;

	struct audited_thread *thread =
		task_data_put(&audit->base.context->processes, sample.tid, &thread_type);

	TRY_ALLOC(thread);
	(thread->parent ? &thread->parent->now : &thread->counts)->periods += sample.period;
	audit->periods += sample.period;
	return NULL;
}

static struct error *count_child(struct cpu_audit *audit, int32_t parent_tid)
{
	struct audited_thread *thread =
		task_data_put(&audit->base.context->processes, parent_tid, &thread_type);

	TRY_ALLOC(thread);
	if (thread->parent) {
		thread->parent->now.children++;
	} else if (++thread->counts.children == MANY_CHILDREN && audit->parents.count < MAX_PARENTS) {
		thread->parent = &audit->parents.items[audit->parents.count++];
		*thread->parent = (struct parent){ parent_tid, thread->counts };
	}
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct cpu_audit *audit = state;

	if (sideband->kind == SIDEBAND_FORK || sideband->kind == SIDEBAND_NEW_THREAD)
		return count_child(audit, sideband->parent_tid);
	audit->exits += sideband->kind == SIDEBAND_EXIT || sideband->kind == SIDEBAND_THREAD_EXIT;
	if (sideband->kind == SIDEBAND_EXIT && audit->exited.count < MAX_EXITS_PER_CHECK)
		TRY_ALLOC(vector_push(&audit->exited, sideband->pid));
	return NULL;
}

static struct error *end_pass(void *state)
{
	struct cpu_audit *audit = state;
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	struct proc_times times;

	if (now < audit->next_check)
		return NULL;
	audit->next_check = now + CHECK_NANOSECONDS;
	vector_for_each(parent, &audit->parents) {
		if (!proc_read_times(parent->tid, &times))
			continue;
		parent->last = (struct snapshot){ parent->now, times };
		/* A command's threads were all born under its events. */
		if (!audit->sees_all && !parent->first.seen.children)
			parent->first = parent->last;
	}
	/* To the events of a process, an exec that gains privilege looks like an exit. */
	vector_for_each(pid, &audit->exited)
		if (proc_gained_privilege(*pid) && proc_read_times(*pid, &times) && !times.is_exiting)
			audit->privileged = times;
	audit->exited.count = 0;
	return NULL;
}

static struct account read_account(const struct cpu_audit *audit)
{
	double value = 0, running = 0, enabled = 0;

	vector_for_each(counter, &audit->counters->events)
		for (size_t i = 0; is_timer(audit, counter) && i < counter->descriptors.count; i++) {
			struct reading reading = counters_read(audit->counters, counter, i);

			value += (double)reading.value;
			running += (double)reading.running;
			enabled = fmax(enabled, (double)reading.enabled);
		}

	running = attr_is_clock(&audit->timer->attr) ? value : running;

	double scale = running / fmax(value, 1);

	return (struct account){ fmax(enabled, running), running, scale * (double)audit->periods, scale };
}

/* Returns whether the command's own account covers just what was recorded. */
static bool has_whole_time(const struct cpu_audit *audit)
{
	return audit->sees_all && audit->target->ended;
}

/* Returns the CPU time in which the events take samples. */
static double time_sampled_in(const struct cpu_audit *audit, struct proc_times times)
{
	return (double)(times.user + (audit->timer->attr.exclude_kernel ? 0 : times.system));
}

/* Sets the parents' shares of the CPU time and of the samples. Returns the busiest parent, or NULL. */
static const struct parent *weigh_parents(const struct cpu_audit *audit, double total, double shares[2])
{
	const struct parent *busiest = NULL;
	double max = 0;

	vector_for_each(parent, &audit->parents) {
		const struct thread_counts *now = &parent->now;
		uint64_t children = parent->last.seen.children - parent->first.seen.children;

		if (2 * children < now->children)
			continue;

		/* Outside the checks, the thread is taken to have worked as much for each child. */
		double time = (time_sampled_in(audit, parent->last.times) -
			       time_sampled_in(audit, parent->first.times)) *
			      (double)now->children / (double)children;

		shares[0] += time / total;
		shares[1] += (double)now->periods / fmax((double)audit->periods, 1);
		busiest = time > max ? parent : busiest;
		max = fmax(max, time);
	}
	shares[0] = fmin(shares[0], 1);
	return busiest;
}

static void note_short_threads(struct cpu_audit *audit, struct account account, uint64_t lost)
{
	const struct perf_event_attr *attr = &audit->timer->attr;
	double period =
		attr->freq ? 1e9 / (double)attr->sample_freq : account.scale * (double)attr->sample_period;
	double kept = account.sampled + (double)lost * period, total = account.counted, shares[2] = { 0 };

	/* A clock counts on in the kernel, where it may not sample. */
	if (attr->exclude_kernel && attr_is_clock(attr))
		total = has_whole_time(audit) ? fmin(total, (double)audit->target->user_time)
					      : fmin(total, kept + (double)audit->exits * period / 2);

	double unsampled = fmin(total - kept, (double)audit->exits * period) / total;
	const struct parent *parent = weigh_parents(audit, total, shares);
	double misplaced = fabs(shares[0] - shares[1]);
	uint64_t faster = sampling_frequency_below(min_u64(
		MAX_ADVISED_FREQUENCY, machine_setting("perf_event_max_sample_rate", MAX_ADVISED_FREQUENCY)));
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (total < MIN_PERIODS * period || unsampled < MUCH_UNSAMPLED)
		return;
	buffer_printf(
		&text,
		"short-lived tasks distort the shares: %" PRIu64
		" threads or processes ended, each within a sampling period of %.0f us that then gave no "
		"sample. %.0f%% of the CPU time is unsampled",
		audit->exits, period / 1000, 100 * unsampled);
	if (parent && misplaced >= MUCH_MISPLACED)
		buffer_printf(
			&text,
			" and %.0f%% is misplaced: %s that start%s them (%s, %u) used %.0f%% of it, with "
			"%.0f%% of the samples",
			100 * misplaced, audit->parents.count > 1 ? "the threads" : "the thread",
			audit->parents.count > 1 ? "" : "s", parent->last.times.name, parent->tid,
			100 * shares[0], 100 * shares[1]);
	buffer_string(&text, ". ");
	if ((double)faster * period >= 2e9)
		buffer_printf(&text, "--freq %" PRIu64 " makes the error smaller. ", faster);
	buffer_string(&text, "`sonde record -a`, as root, does not have it");
	stage_warn(&audit->base, CHUNK_WARNING, "%s", buffer_text(&text));
	audit->base.out.failed |= text.failed;
}

static void note_unmonitored(struct cpu_audit *audit, struct account account)
{
	const struct target *target = audit->target;
	double total = has_whole_time(audit) ? (double)(target->user_time + target->system_time) : 0;
	double unmonitored = total - account.enabled;
	char amount[80] = "";

	if (unmonitored >= (audit->privileged.name[0] ? total / 100 : MIN_UNMONITORED_NANOSECONDS) &&
	    total > 0)
		snprintf(amount, sizeof(amount), "%.0f%% of the command's CPU time (%.2f s) is unsampled: ",
			 100 * unmonitored / total, unmonitored / 1e9);
	if (audit->privileged.name[0])
		stage_warn(
			&audit->base, CHUNK_WARNING,
			"%sthe kernel stopped sampling %s, and all that it started, since it is "
			"set-user-id, gains other privileges, or is a file that its user may not read; use "
			"`sonde record -a`, as root",
			amount, audit->privileged.name);
	else if (*amount && unmonitored >= MUCH_UNEXPLAINED * total)
		stage_warn(&audit->base, CHUNK_WARNING,
			   "%sthe kernel does not sample a set-user-id program, or a process that frees its "
			   "memory as it exits; use `sonde record -a`, as root",
			   amount);
}

static void note_kernel_time(struct cpu_audit *audit, struct account account)
{
	double total = account.counted,
	       kernel = attr_is_clock(&audit->timer->attr) && audit->exits < MANY_CHILDREN
				? total - account.sampled
				: 0;

	if (has_whole_time(audit)) {
		kernel = (double)audit->target->system_time;
		total = kernel + (double)audit->target->user_time;
	}
	if (kernel >= MIN_UNMONITORED_NANOSECONDS && kernel >= MUCH_IN_KERNEL * total)
		stage_warn(
			&audit->base, CHUNK_WARNING,
			"%.0f%% of the CPU time (%.2f s) is unsampled, since it was in the kernel; record as "
			"root, or after `sudo sysctl kernel.perf_event_paranoid=1`",
			100 * kernel / total, kernel / 1e9);
}

/* The CPU times are read before a command that still runs is ended. */
static struct error *stop(void *state)
{
	struct cpu_audit *audit = state;
	const struct drain_totals *totals = &audit->base.context->outcome->totals;

	if (audit->base.context->has_failed)
		return NULL;

	struct account account = read_account(audit);

	audit->base.context->counted_cpu_time = totals->throttles ? 0 : max_u64((uint64_t)account.enabled, 1);
	/* A clock does not count while it is throttled, which has a warning of its own. */
	if (totals->throttles)
		account = (struct account){ .enabled = INFINITY };

	/* --wall takes its times from the switches, so it also has those that no sample fell into. */
	bool keeps_all_time = audit->timer->event.is_wall;

	if (!keeps_all_time && audit->exits >= MANY_CHILDREN && account.counted > 0)
		note_short_threads(audit, account, totals->lost + totals->dropped);
	note_unmonitored(audit, account);
	if (!keeps_all_time && audit->counters->kernel_barred)
		note_kernel_time(audit, account);
	return NULL;
}

static void destroy(void *state)
{
	struct cpu_audit *audit = state;

	vector_free(&audit->parents);
	vector_free(&audit->exited);
}

const struct stage_ops cpu_audit_stage = {
	sizeof(struct cpu_audit), .open = open_stage,	.observe_sample = observe_sample,
	.observe = observe,	  .end_pass = end_pass, .stop = stop,
	.destroy = destroy,
};
