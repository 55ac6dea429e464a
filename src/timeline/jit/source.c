#include "timeline/jit/source.h"

#include "timeline/fork_index.h"

struct error *jit_source_create(const struct jit_source *model, struct jit_source **source)
{
	struct jit_sources *sources = model->owner;

	*source = arena_copy(&sources->arena, model, sizeof(*model));
	TRY_ALLOC(*source && vector_push(&sources->sources, *source));
	(*source)->number = sources->sources.count - 1;
	return NULL;
}

struct error *jit_source_change(struct jit_source *source, struct jit_change change)
{
	struct jit_sources *sources = source->owner;

	change.source = source;
	change.order = sources->changes_made++;
	TRY_ALLOC(vector_push(&sources->changes, change));
	sources->first_due =
		sources->changes.count == 1 ? change.due : min_u64(sources->first_due, change.due);
	return NULL;
}

static const char *clock_name(enum dump_clock clock)
{
	return clock == DUMP_CLOCK_COUNTER ? "the CPU's counter" : "CLOCK_MONOTONIC";
}

static void note_clock(const struct jit_source *source, enum dump_clock claimed)
{
	struct notes *notes = source->owner->notes;
	const char *path = source->object->path;

	if (source->clock >= DUMP_CLOCK_MONOTONIC)
		notes_add(notes,
			  "%s says that it is stamped with %s, but its times are of %s and were read so",
			  path, clock_name(claimed), clock_name(source->clock));
	else if (jit_clocks_can_convert(&source->owner->clocks, claimed))
		notes_add(
			notes,
			"the times in %s lie outside the life of process %d, so its functions are matched by "
			"address alone; have the runtime use CLOCK_MONOTONIC, outside a time namespace",
			path, source->pid);
	else if (claimed == DUMP_CLOCK_COUNTER)
		notes_add(notes,
			  "%s is stamped with the CPU's counter, which the recording does not relate to "
			  "its clock, so its functions are matched by address alone; have the runtime use "
			  "CLOCK_MONOTONIC, and record with `-k mono`",
			  path);
	else
		notes_add(notes, "the recording is not on the clock of its jitdumps, so JIT functions are "
				 "matched by address, and at best by rough times; record with `-k mono`");
}

static void decide_clock(struct jit_source *source, uint64_t first_stamp)
{
	const struct jit_sources *sources = source->owner;
	const struct jitdump_header *header = &source->dump.header;
	struct dump_evidence evidence = {
		.claimed = header->flags & JITDUMP_FLAG_COUNTER ? DUMP_CLOCK_COUNTER : DUMP_CLOCK_MONOTONIC,
		.first_stamp = first_stamp,
		.header_stamp = header->time,
		.earliest = source->born,
		.latest = source->written_by
				  ? source->written_by
				  : max_u64(sources->latest_time, sources->metadata->last_sample_time),
		.latest_is_sure = source->written_by,
	};

	source->first_stamp = first_stamp;
	source->clock = jit_clocks_judge(&sources->clocks, &evidence);
	if (source->clock != evidence.claimed)
		note_clock(source, evidence.claimed);
}

static uint64_t time_of(struct jit_source *source, uint64_t stamp)
{
	if (source->is_observed)
		return stamp;
	if (source->clock == DUMP_CLOCK_UNDECIDED)
		decide_clock(source, stamp);
	return jit_clocks_convert(&source->owner->clocks, source->clock, stamp);
}

static struct error *take_code(struct jit_source *source, const struct jitdump_record *record)
{
	struct jit_sources *sources = source->owner;
	struct jit_function *function = arena_copy(&sources->arena, &source->announced, sizeof(*function));

	TRY_ALLOC(function);
	function->range = (struct range){ record->address, record->address + record->size,
					  time_of(source, record->time) };
	function->is_observed = function->has_walked_lines = source->is_observed;
	if (record->type == JITDUMP_LOAD) {
		function->name = arena_string(&sources->arena, record->name);
		function->object = source->object;
		function->code_index = record->code_index;
		function->store = jit_source_is_stored(source) ? &sources->store : NULL;
		function->swapped = source->dump.header.swapped;
		function->code = (struct dump_bytes){ record->payload_offset, record->payload.left };
		jit_line_tables_claim(&source->line_tables, &source->dump.header, function);
		source->announced = (struct jit_function){ 0 };
		TRY_ALLOC(function->name);
	}

	/* In a PID namespace the dump has the inner pid throughout. */
	bool is_own = record->pid == source->dump.header.pid || record->pid == source->pid;

	source->has_children |= record->pid && !is_own;
	return jit_source_change(
		source,
		(struct jit_change){ .function = function,
				     .due = jit_source_is_stored(source)
						    ? max_u64(function->range.born, source->since)
						    : function->range.born,
				     .stamp = record->time,
				     .code_index = record->code_index,
				     .old_address = record->old_address,
				     .pid = is_own ? 0 : record->pid,
				     .kind = record->type == JITDUMP_MOVE ? JIT_CHANGE_MOVE : JIT_CHANGE_LOAD,
				     .timed = source->is_observed || source->clock >= DUMP_CLOCK_MONOTONIC });
}

struct error *jit_source_take_record(void *context, const struct jitdump_record *original)
{
	struct jit_source *source = context;
	struct jitdump_record record = *original;

	source->last_stamp = max_u64(source->last_stamp, record.time);
	if (jit_source_is_stored(source) && record.payload.left)
		TRY(jit_store_add(&source->owner->store, record.payload.at, record.payload.left,
				  &record.payload_offset));
	if (record.type == JITDUMP_UNWIND_INFO) {
		source->announced.unwind_info =
			(struct dump_bytes){ record.payload_offset, record.payload.left };
		source->announced.eh_frame_header_size = min_u64(record.eh_frame_header_size, UINT32_MAX);
	}
	if (record.type == JITDUMP_DEBUG_INFO)
		return jit_line_tables_add(&source->line_tables, &record);
	return record.type == JITDUMP_LOAD || record.type == JITDUMP_MOVE ? take_code(source, &record) : NULL;
}

struct error *jit_source_take_line(struct jit_source *source, const struct jit_map_entry *entry,
				   const uint8_t *name, const uint8_t *code)
{
	struct jit_sources *sources = source->owner;
	struct jit_function *function = arena_zero(&sources->arena, 2, sizeof(*function));

	TRY_ALLOC(function);
	/* Of two lines the later one lies on top, whatever their stamps say. */
	source->last_due = max_u64(source->last_due, max_u64(entry->earliest, source->since));
	function->range = (struct range){ entry->address, saturating_add(entry->address, entry->size),
					  source->last_due };
	function->listed = max_u64(entry->latest, source->last_due);
	function->name = arena_copy(&sources->arena, name, entry->name_size);
	function->object = source->object;
	function->store = &sources->store;
	function->code.size = entry->code_size == entry->size ? entry->code_size : 0;
	TRY_ALLOC(function->name);
	TRY(jit_store_add(&sources->store, code, function->code.size, &function->code.offset));
	return jit_source_change(source, (struct jit_change){ .function = function,
							      .due = source->last_due,
							      .kind = JIT_CHANGE_LINE });
}

struct error *jit_source_take_untimed_line(void *context, const struct perf_map_entry *entry)
{
	struct jit_source *source = context;
	struct jit_function *function = arena_zero(&source->owner->arena, 1, sizeof(*function));

	TRY_ALLOC(function);
	function->range = (struct range){ entry->address, entry->address + entry->size };
	function->name = arena_copy(&source->owner->arena, entry->name, entry->name_length);
	function->object = source->object;
	TRY_ALLOC(function->name);
	source->owner->has_entered = true;
	TRY(jit_index_add(&source->space->jit, function, false));
	return fork_index_update(source->space);
}

void jit_source_free(struct jit_source *source)
{
	jit_line_tables_free(&source->line_tables);
	buffer_free(&source->unparsed);
}
