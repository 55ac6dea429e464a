#include "view/stat.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/json.h"

static const struct {
	const char *key; /* in JSON */
	int width;
} places[] = {
	[SPLIT_BY_THREAD] = { "thread", 24 }, [SPLIT_BY_CPU] = { "cpu", -7 },
	[SPLIT_BY_CORE] = { "core", -15 },    [SPLIT_BY_DIE] = { "die", -12 },
	[SPLIT_BY_SOCKET] = { "socket", -6 }, [SPLIT_BY_NODE] = { "node", -6 },
};

/* What all layouts show of a row. */
struct cells {
	char value[48], place[64], cgroup[EVENT_NAME_SIZE];
	double error_percent, running_percent;
	uint64_t running;
	struct count_metric metric;
};

static struct cells cells_of(const struct counts *counts, const struct count *count, int decimals)
{
	struct cells cells = {
		.error_percent = count->value.mean > 0
					 ? 100 * spread_error(count->value, count->runs) / count->value.mean
					 : 0,
		.running_percent =
			count->enabled ? 100 * (double)count->running / (double)count->enabled : 100,
		.running = count->running / counts->runs,
		.metric = count_metric(counts, count),
	};

	if (count->runs)
		snprintf(cells.value, sizeof(cells.value), "%.*f", decimals, count->value.mean);
	else
		snprintf(cells.value, sizeof(cells.value), "%s",
			 count->is_supported ? "<not counted>" : "<not supported>");
	if (count->place >= 0)
		snprintf(cells.place, sizeof(cells.place), "%s", count->label.text);
	else if (count->tid >= 0)
		snprintf(cells.place, sizeof(cells.place), "%s-%d", count->label.text, count->tid);
	if (count->cgroup)
		snprintf(cells.cgroup, sizeof(cells.cgroup), "%.*s", (int)strcspn(count->cgroup, ","),
			 count->cgroup);
	return cells;
}

static int decimals_of(const struct count *count)
{
	return floor(count->scale) < count->scale ? 2 : 0;
}

static bool has_cgroups(const struct counts *counts)
{
	vector_for_each(count, &counts->rows)
		if (count->cgroup)
			return true;
	return false;
}

static void print_text_row(struct buffer *out, const struct stat_view *view, const struct counts *counts,
			   const struct count *count)
{
	struct cells cells = cells_of(counts, count, decimals_of(count));

	if (view->has_intervals)
		buffer_printf(out, "%16s ", seconds_text(counts->time, true).text);
	if (cells.place[0])
		text_append_padded(out, cells.place, places[view->split].width);
	if (view->split > SPLIT_BY_CPU)
		buffer_printf(out, " %4u ", count->cpus);
	buffer_printf(out, "%18s ", cells.value);
	text_append_padded(out, count->unit, -4);
	buffer_char(out, ' ');
	text_append_padded(out, count->name, -32);
	buffer_string(out, cells.cgroup[0] ? " " : "");
	text_append(out, cells.cgroup);
	if (cells.metric.unit)
		buffer_printf(out, " # %8.3f %-23s", cells.metric.value, cells.metric.unit);
	else
		buffer_repeat(out, ' ', 35);
	if (count->runs > 1)
		buffer_printf(out, "  ( +-%6.2f%% )", cells.error_percent);
	if (count->running < count->enabled)
		buffer_printf(out, "  (%.2f%%)", cells.running_percent);
	while (!out->failed && out->bytes[out->size - 1] == ' ')
		out->size--;
	buffer_char(out, '\n');
}

/* As in perf, a bar has a mark for each 5% by which the run is off the mean. */
static void print_run_times(struct buffer *out, const u64_vector *times, double mean)
{
	buffer_printf(out, "%s%10s# Table of individual measurements:\n",
		      text_ends_with(buffer_text(out), "\n\n") ? "" : "\n", "");
	vector_for_each(time, times) {
		double seconds = (double)*time / 1e9;

		buffer_printf(out, "%18.6f (%+.6f) #", seconds, seconds - mean);
		buffer_repeat(out, '#', *time ? (ptrdiff_t)fmin(20 * fabs(seconds - mean) / seconds, 40) : 0);
		buffer_char(out, '\n');
	}
	buffer_printf(out, "\n%10s# Final result:", "");
}

static void print_text_times(struct buffer *out, const struct stat_view *view, const struct counts *counts)
{
	double seconds = counts->elapsed.mean / 1e9,
	       error = spread_error(counts->elapsed, counts->runs) / 1e9;

	if (view->run_times)
		print_run_times(out, view->run_times, seconds);
	if (counts->runs > 1)
		buffer_printf(out, "\n%18.6f +- %.6f seconds time elapsed  ( +-%6.2f%% )\n", seconds, error,
			      seconds > 0 ? 100 * error / seconds : 0);
	else
		buffer_printf(out, "\n%18.9f seconds time elapsed\n", seconds);
	if (counts->has_usage && !view->hides_usage)
		buffer_printf(out, "\n%18.9f seconds user\n%18.9f seconds sys\n",
			      counts->user_time.mean / 1e9, counts->system_time.mean / 1e9);
	buffer_char(out, '\n');
}

static void print_text(struct buffer *out, const struct stat_view *view, const struct counts *counts,
		       bool is_first)
{
	if (!view->has_intervals) {
		buffer_string(out, "\n Performance counter stats for ");
		text_append(out, view->subject);
		if (counts->runs > 1)
			buffer_printf(out, " (%" PRIu64 " runs)", counts->runs);
		buffer_string(out, ":\n\n");
	} else if (is_first || view->clears_screen) {
		buffer_string(out,
			      view->clears_screen ? "\033[H\033[2J#           time " : "#           time ");
		if (view->split)
			buffer_printf(out, "%*s", places[view->split].width,
				      view->split == SPLIT_BY_CPU      ? "CPU"
				      : view->split == SPLIT_BY_THREAD ? "comm-pid"
								       : places[view->split].key);
		buffer_printf(out, "%s            counts unit events\n",
			      view->split > SPLIT_BY_CPU ? " cpus " : "");
	}
	vector_for_each(count, &counts->rows)
		print_text_row(out, view, counts, count);
	if (!view->has_intervals)
		print_text_times(out, view, counts);
}

static void print_field(struct buffer *out, const struct stat_view *view, const char *text)
{
	text_append(out, text);
	buffer_string(out, view->separator);
}

static void print_separated_row(struct buffer *out, const struct stat_view *view, const struct counts *counts,
				const struct count *count)
{
	struct cells cells = cells_of(counts, count, decimals_of(count));
	const char *separator = view->separator;

	if (view->has_intervals || view->marks_summary)
		buffer_printf(out, "%16s%s",
			      view->has_intervals ? seconds_text(counts->time, true).text : "summary",
			      separator);
	if (cells.place[0])
		print_field(out, view, cells.place);
	if (view->split > SPLIT_BY_CPU)
		buffer_printf(out, "%u%s", count->cpus, separator);
	print_field(out, view, cells.value);
	print_field(out, view, count->unit);
	print_field(out, view, count->name);
	if (has_cgroups(counts))
		print_field(out, view, cells.cgroup);
	if (view->has_repeats)
		buffer_printf(out, "%.2f%%%s", cells.error_percent, separator);
	buffer_printf(out, "%" PRIu64 "%s%.2f%s", cells.running, separator, cells.running_percent, separator);
	if (cells.metric.unit)
		buffer_printf(out, "%.3f", cells.metric.value);
	buffer_printf(out, "%s%s\n", separator, cells.metric.unit ? cells.metric.unit : "");
}

static void print_json_row(struct buffer *out, const struct stat_view *view, const struct counts *counts,
			   const struct count *count)
{
	struct cells cells = cells_of(counts, count, 6);
	struct json json = { out, JSON_PERF };

	json_object(&json, NULL);
	if (view->has_intervals)
		buffer_string(json_value(&json, "interval"), seconds_text(counts->time, true).text);
	if (cells.place[0])
		json_text(&json, places[view->split].key,
			  cells.place + (view->split == SPLIT_BY_CPU ? strlen("CPU") : 0));
	if (view->split > SPLIT_BY_CPU)
		json_unsigned(&json, "aggregate-number", count->cpus);
	json_text(&json, "counter-value", cells.value);
	json_text(&json, "unit", count->unit);
	json_text(&json, "event", count->name);
	json_text(&json, "cgroup", count->cgroup ? cells.cgroup : NULL);
	if (view->has_repeats)
		json_real(&json, "variance", cells.error_percent, 2);
	json_unsigned(&json, "event-runtime", cells.running);
	json_real(&json, "pcnt-running", cells.running_percent, 2);
	json_real(&json, "metric-value", cells.metric.value, 6);
	json_text(&json, "metric-unit", cells.metric.unit ? cells.metric.unit : "");
	json_finish(&json);
}

static void print_json_event(struct json *json, enum count_split split, const struct counts *counts,
			     const struct count *count)
{
	struct cells cells = cells_of(counts, count, 0);

	json_object(json, NULL);
	json_text(json, "name", count->name);
	if (split == SPLIT_BY_CPU)
		buffer_string(json_value(json, "cpu"), cells.place + strlen("CPU"));
	if (split > SPLIT_BY_CPU) {
		json_text(json, places[split].key, cells.place);
		json_unsigned(json, "cpus", count->cpus);
	}
	if (count->tid >= 0) {
		json_signed(json, "tid", count->tid);
		json_text(json, "comm", count->label.text);
	}
	json_text(json, "cgroup", count->cgroup ? cells.cgroup : NULL);
	json_text(json, "unit", count->unit[0] ? count->unit : NULL);
	if (count->runs) {
		json_real(json, "value", count->value.mean, decimals_of(count) || count->runs > 1 ? 6 : 0);
		json_unsigned(json, "raw", count->raw / counts->runs);
	}
	if (count->runs > 1)
		json_real(json, "standard_error", spread_error(count->value, count->runs), 6);
	if (cells.metric.unit) {
		json_object(json, "metric");
		json_real(json, "value", cells.metric.value, 6);
		json_text(json, "unit", cells.metric.unit);
		json_end(json);
	}
	if (count->is_supported) {
		json_unsigned(json, "enabled", count->enabled / counts->runs);
		json_unsigned(json, "running", cells.running);
	}
	json_bool(json, "supported", count->is_supported);
	json_end(json);
}

static void print_json(struct buffer *out, const struct stat_view *view, const struct counts *counts)
{
	struct json json = json_document(out, NULL);

	if (view->has_intervals)
		json_unsigned(&json, "time", counts->time);
	json_unsigned(&json, "runs", counts->runs);
	json_real(&json, "elapsed", counts->elapsed.mean, 0);
	if (counts->runs > 1)
		json_real(&json, "elapsed_standard_error", spread_error(counts->elapsed, counts->runs), 0);
	if (counts->has_usage && !view->has_intervals) {
		json_real(&json, "user_time", counts->user_time.mean, 0);
		json_real(&json, "system_time", counts->system_time.mean, 0);
	}
	if (view->run_times) {
		json_array(&json, "run_times");
		vector_for_each(time, view->run_times)
			json_unsigned(&json, NULL, *time);
		json_end(&json);
	}
	json_array(&json, "events");
	vector_for_each(count, &counts->rows)
		print_json_event(&json, view->split, counts, count);
	json_finish(&json);
}

void stat_print_readings(struct buffer *out, const struct counts *counts)
{
	vector_for_each(count, &counts->rows) {
		struct cells cells = cells_of(counts, count, 0);

		text_append(out, count->name);
		buffer_string(out, cells.place[0] ? ": " : "");
		text_append(out, cells.place);
		if (count->is_supported)
			buffer_printf(out, ": %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", count->raw,
				      count->enabled, count->running);
		else
			buffer_string(out, " event is not supported by the kernel.\n");
	}
}

void stat_print(struct buffer *out, const struct stat_view *view, const struct counts *counts, bool is_first)
{
	if (view->layout == STAT_TEXT)
		print_text(out, view, counts, is_first);
	if (view->layout == STAT_JSON)
		print_json(out, view, counts);
	vector_for_each(count, &counts->rows) {
		if (view->layout == STAT_SEPARATED)
			print_separated_row(out, view, counts, count);
		if (view->layout == STAT_JSON_ROWS)
			print_json_row(out, view, counts, count);
	}
}
