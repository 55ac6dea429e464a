#include "view/stat.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/json.h"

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
	if (count->cpu >= 0)
		snprintf(cells.place, sizeof(cells.place), "CPU%d", count->cpu);
	else if (count->tid >= 0)
		snprintf(cells.place, sizeof(cells.place), "%s-%d", count->thread.text, count->tid);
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

static void print_time(struct buffer *out, uint64_t time, int width)
{
	buffer_printf(out, "%*" PRIu64 ".%09" PRIu64, width, time / SECOND, time % SECOND);
}

static void print_text_row(struct buffer *out, const struct stat_view *view, const struct counts *counts,
			   const struct count *count)
{
	struct cells cells = cells_of(counts, count, decimals_of(count));

	if (view->has_intervals) {
		print_time(out, counts->time, 6);
		buffer_char(out, ' ');
	}
	if (cells.place[0])
		text_append_padded(out, cells.place, count->cpu >= 0 ? -7 : 24);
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

static void print_text_times(struct buffer *out, const struct counts *counts)
{
	double seconds = counts->elapsed.mean / 1e9,
	       error = spread_error(counts->elapsed, counts->runs) / 1e9;

	if (counts->runs > 1)
		buffer_printf(out, "\n%18.6f +- %.6f seconds time elapsed  ( +-%6.2f%% )\n", seconds, error,
			      seconds > 0 ? 100 * error / seconds : 0);
	else
		buffer_printf(out, "\n%18.9f seconds time elapsed\n", seconds);
	if (counts->has_usage)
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
	} else if (is_first) {
		buffer_string(out, "#           time             counts unit events\n");
	}
	vector_for_each(count, &counts->rows)
		print_text_row(out, view, counts, count);
	if (!view->has_intervals)
		print_text_times(out, counts);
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

	if (view->has_intervals) {
		print_time(out, counts->time, 6);
		buffer_string(out, separator);
	}
	if (cells.place[0])
		print_field(out, view, cells.place);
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

/* `colon` is as perf or as sonde spaces it. */
static void print_member(struct buffer *out, const char *key, const char *colon, const char *text)
{
	buffer_printf(out, "\"%s\"%s", key, colon);
	json_string(out, text);
	buffer_string(out, ", ");
}

static void print_json_row(struct buffer *out, const struct stat_view *view, const struct counts *counts,
			   const struct count *count)
{
	struct cells cells = cells_of(counts, count, 6);

	buffer_char(out, '{');
	if (view->has_intervals) {
		buffer_string(out, "\"interval\" : ");
		print_time(out, counts->time, 0);
		buffer_string(out, ", ");
	}
	if (cells.place[0])
		print_member(out, count->cpu >= 0 ? "cpu" : "thread", " : ",
			     cells.place + (count->cpu >= 0 ? strlen("CPU") : 0));
	print_member(out, "counter-value", " : ", cells.value);
	print_member(out, "unit", " : ", count->unit);
	print_member(out, "event", " : ", count->name);
	if (count->cgroup)
		print_member(out, "cgroup", " : ", cells.cgroup);
	if (view->has_repeats)
		buffer_printf(out, "\"variance\" : %.2f, ", cells.error_percent);
	buffer_printf(out,
		      "\"event-runtime\" : %" PRIu64
		      ", \"pcnt-running\" : %.2f, \"metric-value\" : %f, \"metric-unit\" : \"%s\"}\n",
		      cells.running, cells.running_percent, cells.metric.value,
		      cells.metric.unit ? cells.metric.unit : "");
}

static void print_json_event(struct buffer *out, const struct counts *counts, const struct count *count)
{
	struct cells cells = cells_of(counts, count, decimals_of(count) || count->runs > 1 ? 6 : 0);

	buffer_char(out, '{');
	print_member(out, "name", ": ", count->name);
	if (count->cpu >= 0)
		buffer_printf(out, "\"cpu\": %d, ", count->cpu);
	if (count->tid >= 0) {
		buffer_printf(out, "\"tid\": %d, ", count->tid);
		print_member(out, "comm", ": ", count->thread.text);
	}
	if (count->cgroup)
		print_member(out, "cgroup", ": ", cells.cgroup);
	if (count->unit[0])
		print_member(out, "unit", ": ", count->unit);
	if (count->runs)
		buffer_printf(out, "\"value\": %s, \"raw\": %" PRIu64 ", ", cells.value,
			      count->raw / counts->runs);
	if (count->runs > 1)
		buffer_printf(out, "\"standard_error\": %f, ", spread_error(count->value, count->runs));
	if (cells.metric.unit)
		buffer_printf(out, "\"metric\": {\"value\": %f, \"unit\": \"%s\"}, ", cells.metric.value,
			      cells.metric.unit);
	if (count->is_supported)
		buffer_printf(out, "\"enabled\": %" PRIu64 ", \"running\": %" PRIu64 ", ",
			      count->enabled / counts->runs, cells.running);
	buffer_printf(out, "\"supported\": %s}", count->is_supported ? "true" : "false");
}

static void print_json(struct buffer *out, const struct stat_view *view, const struct counts *counts)
{
	buffer_string(out, JSON_DOCUMENT);
	if (view->has_intervals)
		buffer_printf(out, "\"time\": %" PRIu64 ", ", counts->time);
	buffer_printf(out, "\"runs\": %" PRIu64 ", \"elapsed\": %.0f, ", counts->runs, counts->elapsed.mean);
	if (counts->runs > 1)
		buffer_printf(out, "\"elapsed_standard_error\": %.0f, ",
			      spread_error(counts->elapsed, counts->runs));
	if (counts->has_usage && !view->has_intervals)
		buffer_printf(out, "\"user_time\": %.0f, \"system_time\": %.0f, ", counts->user_time.mean,
			      counts->system_time.mean);
	buffer_string(out, "\"events\": [");
	vector_for_each(count, &counts->rows) {
		buffer_string(out, count > counts->rows.items ? ", " : "");
		print_json_event(out, counts, count);
	}
	buffer_string(out, "]}\n");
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
