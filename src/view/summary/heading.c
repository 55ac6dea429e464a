#include "view/summary/heading.h"

#include "base/text.h"
#include "view/amount.h"
#include "view/short_name.h"

enum {
	MAX_EVENT_WIDTH = 32
};

static void append_time(struct buffer *out, uint64_t nanoseconds)
{
	amount_print(out, UNIT_NANOSECONDS, (double)nanoseconds);
}

static void append_count(struct buffer *out, uint64_t count, const char *noun)
{
	char scratch[GROUPED_SIZE];

	buffer_printf(out, "%s %s%s", number_grouped(count, scratch), noun, plural(count));
}

static const char *explain_waiting(const struct summary *summary)
{
	if (!summary_mostly_waits(summary))
		return "";
	return summary->runnable > (summary->elapsed - summary->cpu) / 2 ? ", so mostly waiting for a CPU"
									 : ", so mostly off the CPU";
}

static void write_times(struct summary_screen *screen, const struct summary *summary)
{
	struct buffer *out = &screen->text;
	double cpus = (double)summary->cpu / (double)max_u64(summary->elapsed, 1);

	if (!summary->elapsed) {
		buffer_string(out, "The recording does not tell the elapsed time or the CPU time.");
		return;
	}
	buffer_string(out, "Elapsed time ");
	append_time(out, summary->elapsed);
	buffer_string(out, summary->measured_elapsed ? "" : " (first to last sample)");
	if (!summary->cpu) {
		buffer_string(out, "; the samples do not tell the CPU time.");
		return;
	}
	buffer_string(out, summary->measured_cpu ? ", CPU time " : ", sampled CPU time ");
	append_time(out, summary->cpu);
	if (cpus >= 1.05)
		buffer_printf(out, ": %.1f CPUs were busy.", cpus);
	else
		buffer_printf(out, ": %.0f%% of one CPU%s.", 100 * cpus, explain_waiting(summary));
}

static void write_samples(struct summary_screen *screen, const struct summary *summary)
{
	const struct admitted *admitted = summary->admitted;
	const struct profile *profile = admitted->grouping.profile;
	const struct event *event = summary->leading->event;
	uint64_t samples = admitted->totals.items[event->index].samples;
	uint64_t all = profile->totals.items[event->index].samples;
	uint64_t lost = profile->dictionary->lost.items[event->index];
	struct buffer *out = &screen->text;
	uint32_t others = 0;
	char scratch[GROUPED_SIZE];

	if (samples < all)
		buffer_printf(out, "The filters keep %s of ", number_grouped(samples, scratch));
	append_count(out, all, "sample");
	buffer_string(out, " of ");
	short_text_append(out, event->name, MAX_EVENT_WIDTH);
	buffer_string(out, event_has_stacks(event) ? " in " : ", without stacks, in ");
	append_count(out, interner_count(&summary->threads), "thread");
	if (interner_count(&summary->processes) > 1)
		buffer_printf(out, " of %s processes",
			      number_grouped(interner_count(&summary->processes), scratch));
	if (lost)
		buffer_printf(out, "; %s were lost", number_grouped(lost, scratch));
	for (uint32_t i = 0; i < profile_event_count(profile); i++) {
		bool is_shown = !admitted->totals.items[i].samples;

		for (const struct topic *topic = summary->topics; topic < summary->topics + TOPIC_COUNT;
		     topic++)
			is_shown |= topic->event == profile_event(profile, i);
		others += !is_shown;
	}
	if (others) {
		buffer_string(out, "; `report` has ");
		append_count(out, others, "more event");
	}
	buffer_char(out, '.');
}

static void write_owners(struct summary_screen *screen, const struct summary *summary)
{
	static const char *const titles[OWNER_COUNT] = { "Own code", "libraries", "runtime", "collector",
							 "compiler", "kernel",	  "unknown" };
	const struct topic *work = &summary->topics[TOPIC_WORK];
	struct buffer *out = &screen->text;

	for (enum code_owner owner = 0; owner < OWNER_COUNT; owner++) {
		if (!summary->owners[owner] && (owner == OWNER_COMPILER || owner == OWNER_UNKNOWN))
			continue;
		buffer_printf(out, "%s%s ", owner ? ", " : "", titles[owner]);
		if (owner != OWNER_KERNEL || summary->owners[owner] || !work->event->attr.exclude_kernel) {
			buffer_printf(out, "%.*f%%", !!summary->owners[owner],
				      percentage(summary->owners[owner], work->ranking.period));
		} else if (summary->unsampled_system) {
			append_time(out, summary->unsampled_system);
			buffer_string(out, " not sampled");
		} else {
			buffer_string(out, "not sampled");
		}
	}
	buffer_char(out, '.');
}

static void write_states(struct summary_screen *screen, const struct summary *summary)
{
	struct buffer *out = &screen->text;

	buffer_string(out, engine_critical_path(summary->engine) ? "On the critical path, threads ran for "
								 : "In all, threads ran for ");
	append_time(out, summary->topics[TOPIC_WORK].ranking.period);
	buffer_string(out, ", waited for a CPU for ");
	append_time(out, summary->runnable);
	buffer_string(out, ", and were blocked for ");
	append_time(out, summary->topics[TOPIC_WAITS].ranking.period);
	buffer_char(out, '.');
}

void summary_heading_write(struct summary_screen *screen, const struct summary *summary, const char *title)
{
	const struct topic *work = &summary->topics[TOPIC_WORK];

	buffer_string(&screen->text, "Summary of ");
	screen_append_command(&screen->text, title, SCREEN_COLUMNS - screen_column(screen));
	screen_end_line(screen);
	write_times(screen, summary);
	screen_end_line(screen);
	if (summary_mostly_waits(summary) && !summary->topics[TOPIC_WAITS].event) {
		buffer_string(&screen->text, "It was blocked, or waited for a CPU on a busy machine; this "
					     "recording does not tell which.");
		screen_end_line(screen);
	}
	if (summary->leading)
		write_samples(screen, summary);
	else
		buffer_string(&screen->text, engine_dictionary(summary->engine)->info.samples
						     ? "No sample is left after the filters."
						     : "There are no samples.");
	screen_end_line(screen);
	if (summary->leading && work->event && event_is_wall(work->event)) {
		write_states(screen, summary);
		screen_end_line(screen);
	}
	if (work->ranking.period) {
		write_owners(screen, summary);
		screen_end_line(screen);
	}
}
