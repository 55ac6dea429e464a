#include "analysis/summary/summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/wall.h"
#include "profile/namesakes.h"
#include "query/columns/task.h"
#include "query/columns/wall.h"

enum {
	MIN_PATH_PERCENT = 2,
	/* Where one of a few command lines has more of the work, the others only start it. */
	MAX_COMMAND_PERCENT = 90,
	FEW_COMMANDS = 4
};

struct column_list summary_columns(const struct metadata *metadata)
{
	vector_for_each(event, &metadata->events)
		if (event_is_wall(*event))
			return (struct column_list){
				{ CMDLINE_COLUMN, STATE_COLUMN, WAIT_KIND_COLUMN, WAIT_OBJECT_COLUMN }, 4
			};
	return (struct column_list){ { CMDLINE_COLUMN }, 1 };
}

static const struct profile *profile_of(const struct summary *summary)
{
	return summary->admitted->grouping.profile;
}

static const char *label_text(const struct profile *profile, const struct profile_entry *entry,
			      const struct column *column)
{
	uint32_t place = label_list_find(&profile->labels, &column->label);

	return place == NO_ID ? NULL : profile_labels(profile, entry->context)[place].text;
}

static enum topic_kind topic_of(const struct event *event)
{
	static const char *const events[TOPIC_COUNT] = { "",
							 OFF_CPU_EVENT,
							 HEAP_ALLOCATED_EVENT,
							 HEAP_PEAK_EVENT,
							 HEAP_LIVE_EVENT,
							 RESIDENT_GROWTH_EVENT,
							 RESIDENT_KEPT_EVENT };
	enum topic_kind kind = TOPIC_COUNT - 1;

	while (kind != TOPIC_WORK && !text_equal(event->name, events[kind]))
		kind--;
	return kind;
}

/* An event that measures time says more than one that counts something else. */
static unsigned worth_as_work(const struct summary *summary, const struct event *event)
{
	if (!event || !summary->admitted->totals.items[event->index].samples)
		return 0;
	return event_is_wall(event) ? 3 : event_counts_time(event) || event->counts_cycles ? 2 : 1;
}

static void choose_events(struct summary *summary)
{
	const struct profile *profile = profile_of(summary);

	for (uint32_t i = 0; i < profile_event_count(profile); i++) {
		const struct event *event = profile_event(profile, i);
		struct topic *topic = &summary->topics[topic_of(event)];

		if (profile_shows_event(profile, event) &&
		    (!topic->event || worth_as_work(summary, event) > worth_as_work(summary, topic->event)))
			topic->event = event;
	}

	const struct event *work = summary->topics[TOPIC_WORK].event;
	bool has_resident = profile_growth_leads(profile);

	for (enum topic_kind kind = TOPIC_ALLOCATED; kind < TOPIC_COUNT; kind++)
		if (has_resident != (kind >= TOPIC_GROWTH))
			summary->topics[kind].event = NULL;
	if (work && event_is_wall(work))
		summary->topics[TOPIC_WAITS].event = work;
}

static bool is_in_state(const struct profile *profile, const struct profile_entry *entry,
			enum thread_state state)
{
	return !text_compare(label_text(profile, entry, STATE_COLUMN), thread_state_name(state));
}

/* NULL if the entry is in none. */
static struct topic *topic_of_entry(struct summary *summary, const struct profile_entry *entry)
{
	const struct profile *profile = profile_of(summary);
	const struct event *event = profile_event(profile, entry->context->event);
	struct topic *topic = &summary->topics[topic_of(event)];

	if (topic->event != event)
		return NULL;
	if (!event_is_wall(event) || is_in_state(profile, entry, THREAD_RUNNING))
		return topic;
	return is_in_state(profile, entry, THREAD_BLOCKED) ? &summary->topics[TOPIC_WAITS] : NULL;
}

/* Where all periods are zero, as in some tools' recordings, the samples count. */
static uint64_t period_of(const struct summary *summary, const struct profile_entry *entry)
{
	return summary->admitted->totals.items[entry->context->event].period ? entry->weight.period
									     : entry->weight.samples;
}

struct builder {
	struct summary *summary;
	struct charger charger;
	u32_vector path;
	struct buffer text;
};

static void builder_free(struct builder *builder)
{
	charger_free(&builder->charger);
	vector_free(&builder->path);
	buffer_free(&builder->text);
}

/* A wait is spent in its kind, and anything else in a callee. */
static struct error *name_spending(struct builder *builder, const struct profile_entry *entry,
				   const struct charge *charge, uint32_t *name)
{
	struct name_table *names = &builder->summary->names;
	const char *kind = label_text(profile_of(builder->summary), entry, WAIT_KIND_COLUMN);
	const char *object = label_text(profile_of(builder->summary), entry, WAIT_OBJECT_COLUMN);

	*name = NO_ID;
	if (kind && !text_equal(kind, wait_kind_name(WAIT_UNKNOWN))) {
		builder->text.size = 0;
		buffer_printf(&builder->text, "[%s%s%s]",
			      object && text_starts_with(object, kind) ? "" : kind,
			      object && !text_starts_with(object, kind) ? ": " : "", object ?: "");
		TRY_ALLOC(!builder->text.failed);
		return name_table_add_text(names, buffer_text(&builder->text), name);
	}
	if (charge->activity && charge->charged)
		return name_table_add_text(names, charge->activity, name);
	return charge->callee ? name_table_add_frame(names, charge->callee, name) : NULL;
}

/* With a kept function, the path has only those. Otherwise it has what is named, short of inlined calls. */
static struct error *add_path(struct builder *builder, struct topic *topic, const struct charge *charge,
			      struct spending spending)
{
	const located_vector *functions = &builder->charger.functions;
	uint32_t name;

	builder->path.count = 0;
	for (size_t level = functions->count; charge->charged && level--;) {
		const struct frame *frame = functions->items[level].frame;
		bool is_shown = charge->is_kept		    ? charger_keeps(&builder->charger, frame)
				: charge->charged->language ? frame->language != NULL
							    : !frame->is_inlined;

		if (!is_shown)
			continue;
		TRY(name_table_add_frame(&builder->summary->names, frame, &name));
		TRY_ALLOC(vector_push(&builder->path, name));
	}
	if (spending.name != NO_ID && (charge->is_kept || (charge->charged && charge->charged->language)))
		TRY_ALLOC(vector_push(&builder->path, spending.name));
	return hot_path_add(&topic->path, &builder->path, spending.period);
}

static struct error *add_command(struct summary *summary, const struct profile_entry *entry)
{
	const char *line = label_text(profile_of(summary), entry, CMDLINE_COLUMN) ?: UNKNOWN_NAME;
	struct command_cost *command = map_put_bytes(&summary->commands, line, strlen(line));
	uint32_t known = interner_count(&summary->command_processes);

	TRY_ALLOC(command);

	const uint32_t process[] = { command - summary->commands.values.items, entry->context->pid };

	TRY_ALLOC(interner_add(&summary->command_processes, process, sizeof(process)) != NO_ID);
	command->line = line;
	command->period += period_of(summary, entry);
	summary->commands_period += period_of(summary, entry);
	command->processes += interner_count(&summary->command_processes) - known;
	return NULL;
}

static struct error *add_entry(struct builder *builder, struct topic *topic,
			       const struct profile_entry *entry)
{
	struct summary *summary = builder->summary;
	struct spending spending = { .period = period_of(summary, entry) };
	struct charge charge;
	uint32_t name;

	TRY(charger_charge(&builder->charger, entry, topic == &summary->topics[TOPIC_WAITS], &charge));
	TRY(charge.charged ? name_table_add_frame(&summary->names, charge.charged, &name)
			   : name_table_add_text(&summary->names, charge.activity, &name));
	TRY(name_spending(builder, entry, &charge, &spending.name));
	TRY(ranking_add(&topic->ranking, &charge, name, spending));
	topic->samples += entry->weight.samples;
	summary->owners[charge.owner] += topic == &summary->topics[TOPIC_WORK] ? spending.period : 0;
	return NULL;
}

static struct error *add_entries(struct builder *builder)
{
	struct summary *summary = builder->summary;
	const struct profile *profile = profile_of(summary);
	const struct topic *work = &summary->topics[TOPIC_WORK];

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];
		const struct profile_context *context = entry->context;
		struct topic *topic = topic_of_entry(summary, entry);

		if (!admitted_has(summary->admitted, i))
			continue;
		TRY_ALLOC(interner_add(&summary->threads, &context->tid, sizeof(context->tid)) != NO_ID &&
			  interner_add(&summary->processes, &context->pid, sizeof(context->pid)) != NO_ID);
		summary->runnable += is_in_state(profile, entry, THREAD_RUNNABLE) ? entry->weight.period : 0;
		TRY(topic ? add_entry(builder, topic, entry) : NULL);
		if (topic == work || (engine_critical_path(summary->engine) &&
				      profile_event(profile, context->event) == work->event))
			TRY(add_command(summary, entry));
	}
	return NULL;
}

/* Where the kept functions have a tenth of the topic, the path is among their stacks. */
static struct error *find_path(struct builder *builder, struct topic *topic)
{
	struct summary *summary = builder->summary;
	const struct profile *profile = profile_of(summary);
	bool only_kept = topic->ranking.kept_period >= topic->ranking.period / 10;

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];
		struct spending spending = { .period = period_of(summary, entry) };
		struct charge charge;

		if (!admitted_has(summary->admitted, i) || topic_of_entry(summary, entry) != topic)
			continue;
		TRY(charger_charge(&builder->charger, entry, topic == &summary->topics[TOPIC_WAITS],
				   &charge));
		TRY(name_spending(builder, entry, &charge, &spending.name));
		TRY(charge.is_kept || !only_kept ? add_path(builder, topic, &charge, spending) : NULL);
	}
	return hot_path_finish(&topic->path, &summary->names, topic->ranking.period / 100 * MIN_PATH_PERCENT);
}

/* Each inlined function needs its frame before any can be told from its namesakes. */
static struct error *split_frames(struct summary *summary)
{
	CLEANUP(vector_cleanup) located_vector functions = { 0 };
	const struct profile *profile = profile_of(summary);

	TRY(frame_views_prepare(summary->engine, profile));
	for (uint32_t id = 0; id < summary->admitted->has_frame.count; id++) {
		functions.count = 0;
		if (summary->admitted->has_frame.items[id])
			TRY(frame_filter_keep(summary->engine, FRAMES_ALL,
					      &(struct located){ .frame = profile_frame(profile, id) }, 1,
					      NULL, &functions));
	}
	return namesakes_join(profile->dictionary);
}

/* A recording of another tool's tells its CPU time only by the samples of a clock. */
static void find_times(struct summary *summary)
{
	const struct profile *profile = profile_of(summary);
	const struct filter *filter = engine_filter(summary->engine);
	const struct event *work = summary->topics[TOPIC_WORK].event;
	struct run_times_chunk times = engine_metadata(summary->engine)->run_times;
	struct span span = engine_sampled_span(summary->engine);

	summary->measured_elapsed = times.elapsed;
	summary->measured_cpu = times.cpu;
	summary->elapsed = times.elapsed ?: span.last - min_u64(span.first, span.last);
	summary->cpu = times.cpu;
	summary->unsampled_system =
		work && work->attr.exclude_kernel && !event_is_wall(work) ? times.system : 0;
	if (summary->measured_cpu || !work || filter->times.count || filter->numbers[FILTER_CPUS].count ||
	    engine_critical_path(summary->engine))
		return;
	vector_for_each(entry, &profile->entries)
		if (event_counts_time(work) && entry->context->pid &&
		    topic_of_entry(summary, entry) == &summary->topics[TOPIC_WORK])
			summary->cpu += entry->weight.period;
}

static struct topic *choose_leading(struct summary *summary)
{
	struct topic *topics = summary->topics, *waits = &topics[TOPIC_WAITS];

	if (topics[TOPIC_ALLOCATED].samples)
		return &topics[TOPIC_ALLOCATED];
	if (topics[TOPIC_GROWTH].samples)
		return &topics[TOPIC_GROWTH];
	if (waits->ranking.period > summary->runnable && summary_mostly_waits(summary))
		return waits;
	for (struct topic *topic = topics; topic < topics + TOPIC_COUNT; topic++)
		if (topic->samples)
			return topic;
	return NULL;
}

static int compare_commands(const void *left, const void *right)
{
	const struct command_cost *a = left, *b = right;

	return COMPARE(b->period, a->period) ?: strcmp(a->line, b->line);
}

struct error *summary_build(struct summary *summary)
{
	CLEANUP(builder_free)
	struct builder builder = { summary, { summary->engine, profile_of(summary), summary->frames } };

	choose_events(summary);
	find_times(summary);
	TRY(split_frames(summary));
	TRY(add_entries(&builder));
	vector_sort(&summary->commands.values, compare_commands);
	for (struct topic *topic = summary->topics; topic < summary->topics + TOPIC_COUNT; topic++)
		ranking_finish(&topic->ranking, &summary->names);

	struct topic *leading = choose_leading(summary);

	summary->leading = leading;
	return leading ? find_path(&builder, leading) : NULL;
}

static double heaviest_command_percent(const struct summary *summary)
{
	return percentage(summary->commands.values.items[0].period, summary->commands_period);
}

bool summary_has_many_commands(const struct summary *summary)
{
	size_t count = summary->commands.values.count;

	return count > FEW_COMMANDS || (count > 1 && heaviest_command_percent(summary) < MAX_COMMAND_PERCENT);
}

bool summary_commands_lead(const struct summary *summary)
{
	const struct ranked *first = ranking_first_kept(&summary->topics[TOPIC_WORK].ranking);

	if (engine_critical_path(summary->engine))
		return summary_has_many_commands(summary);
	if (summary->leading == &summary->topics[TOPIC_WAITS])
		return false;
	return summary_has_many_commands(summary) &&
	       (!first || !first->line.file || heaviest_command_percent(summary) < 50);
}

void summary_free(struct summary *summary)
{
	name_table_free(&summary->names);
	for (struct topic *topic = summary->topics; topic < summary->topics + TOPIC_COUNT; topic++) {
		ranking_free(&topic->ranking);
		hot_path_free(&topic->path);
	}
	map_free(&summary->commands);
	interner_free(&summary->threads);
	interner_free(&summary->processes);
	interner_free(&summary->command_processes);
}
