#include "record/stat/counts.h"

#include <math.h>

void count_add(struct count *count, uint64_t value, uint64_t enabled, uint64_t running)
{
	count->raw += value;
	count->enabled += enabled;
	count->running += running;
	if (!running)
		return;
	count->estimate += (double)value * ((double)enabled / (double)running);
	count->covered += enabled;
}

static const char *name_without_pmu(const struct count *count)
{
	const char *slash = strchr(count->name, '/');

	return slash ? slash : count->name;
}

/*
 * While a task runs on one kind of core, its events for the other kinds are enabled and idle, which looks
 * like multiplexing. Only the time in which none of the kinds ran was really missed. Without the other kinds
 * that time is unknown, and the value stays as counted.
 */
static double hybrid_estimate(const struct counts *counts, const struct count *count)
{
	uint64_t running = count->running;
	const char *last_cores = NULL;

	vector_for_each(other, &counts->rows) {
		if (!other->cores || other->tid != count->tid || !strcmp(other->cores, count->cores) ||
		    (last_cores && !strcmp(other->cores, last_cores)) ||
		    strcmp(name_without_pmu(other), name_without_pmu(count)) != 0)
			continue;
		running += other->running;
		last_cores = other->cores;
	}
	if (!last_cores || running >= count->enabled)
		return (double)count->raw;
	return (double)count->raw * (double)count->enabled / (double)running;
}

void counts_settle(struct counts *counts, bool scales)
{
	vector_for_each(count, &counts->rows) {
		double value = (double)count->raw;

		if (!count->running)
			continue;
		if (scales && count->cores)
			value = hybrid_estimate(counts, count);
		else if (scales && count->running < count->enabled)
			value = count->estimate * (double)count->enabled / (double)count->covered;
		count->value.mean = value * count->scale;
		count->runs = 1;
	}
}

/* `runs` includes this one. */
static void spread_add(struct spread *spread, double value, uint64_t runs)
{
	double step = value - spread->mean;

	spread->mean += step / (double)runs;
	spread->squares += step * (value - spread->mean);
}

double spread_error(struct spread spread, uint64_t runs)
{
	return runs > 1 ? sqrt(spread.squares / (double)(runs - 1) / (double)runs) : 0;
}

struct error *counts_add_run(struct counts *all, const struct counts *run)
{
	if (!all->runs++) {
		vector_for_each(count, &run->rows)
			TRY_ALLOC(vector_push(&all->rows, *count));
		all->has_usage = true;
	} else if (all->rows.count != run->rows.count) {
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "the threads or CPUs changed between runs"),
			"leave out --per-thread and -A");
	}
	for (size_t i = 0; all->runs > 1 && i < run->rows.count; i++) {
		struct count *sum = &all->rows.items[i];
		const struct count *count = &run->rows.items[i];

		sum->raw += count->raw;
		sum->enabled += count->enabled;
		sum->running += count->running;
		if (count->runs)
			spread_add(&sum->value, count->value.mean, ++sum->runs);
	}
	spread_add(&all->elapsed, run->elapsed.mean, all->runs);
	spread_add(&all->user_time, run->user_time.mean, all->runs);
	spread_add(&all->system_time, run->system_time.mean, all->runs);
	all->has_usage &= run->has_usage;
	return NULL;
}

static bool share_a_place(const struct count *a, const struct count *b)
{
	size_t length = a->cgroup ? strcspn(a->cgroup, ",") : 0;

	if (a->place != b->place || a->tid != b->tid || !a->cgroup != !b->cgroup)
		return false;
	return !length || (strcspn(b->cgroup, ",") == length && !strncmp(a->cgroup, b->cgroup, length));
}

/* Returns the value of another event in the same place, on the same levels and kind of core; or 0. */
static double value_beside(const struct counts *counts, const struct count *count, uint32_t config)
{
	uint64_t wanted = (count->config & ~(uint64_t)UINT32_MAX) | config;

	vector_for_each(other, &counts->rows)
		if (other->type == count->type && other->config == wanted && other->levels == count->levels &&
		    share_a_place(count, other))
			return other->value.mean;
	return 0;
}

static double seconds_beside(const struct counts *counts, const struct count *count)
{
	vector_for_each(other, &counts->rows)
		if (count_is_clock(other) && share_a_place(count, other))
			return other->value.mean / 1e3;
	return 0;
}

static struct count_metric ratio(double above, double below, const char *unit)
{
	return below > 0 ? (struct count_metric){ above / below, unit } : (struct count_metric){ 0 };
}

static struct count_metric hardware_metric(const struct counts *counts, const struct count *count)
{
	static const struct {
		uint32_t config, base;
		double factor;
		const char *unit;
	} ratios[] = {
		{ PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "insn per cycle" },
		{ PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100, "% of all branches" },
		{ PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "% of all cache refs" },
		{ PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, 100,
		  "% frontend cycles idle" },
		{ PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, 100,
		  "% backend cycles idle" },
	};
	uint32_t config = count->config, miss = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
	double value = count->value.mean;

	if (count->type == PERF_TYPE_HW_CACHE && config & miss)
		return ratio(100 * value, value_beside(counts, count, config & ~miss), "% of all accesses");
	if (count->type != PERF_TYPE_HARDWARE)
		return (struct count_metric){ 0 };
	if (config == PERF_COUNT_HW_CPU_CYCLES)
		return ratio(value / 1e9, seconds_beside(counts, count), "GHz");
	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++)
		if (ratios[i].config == config)
			return ratio(value * ratios[i].factor, value_beside(counts, count, ratios[i].base),
				     ratios[i].unit);
	return (struct count_metric){ 0 };
}

struct count_metric count_metric(const struct counts *counts, const struct count *count)
{
	static const char *const rates[] = { "/sec", "K/sec", "M/sec", "G/sec" };

	if (count->runs && count_is_clock(count))
		return ratio(count->value.mean * 1e6, counts->elapsed.mean, "CPUs utilized");
	if (!count->runs || count->unit[0])
		return (struct count_metric){ 0 };

	struct count_metric metric = hardware_metric(counts, count);

	if (metric.unit)
		return metric;
	metric = ratio(count->value.mean, seconds_beside(counts, count), rates[0]);
	for (size_t i = 1; i < ARRAY_SIZE(rates) && metric.value >= 1000; i++)
		metric = (struct count_metric){ metric.value / 1000, rates[i] };
	return metric;
}

void counts_free(struct counts *counts)
{
	vector_free(&counts->rows);
}
