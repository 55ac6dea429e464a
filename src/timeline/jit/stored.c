#include "timeline/jit/stored.h"

#include "timeline/jit/source.h"

enum {
	/* Real dumps pack 5 to 30 times. */
	MAX_PACKING = 1000,
	UNPACKED_FOR_FREE = 256 << 20
};

static struct error *damaged(struct jit_sources *sources)
{
	notes_add(sources->notes,
		  "%s: some of the JIT code that it stores is damaged, so names may be missing",
		  sources->metadata->path);
	return NULL;
}

static struct error *begin(struct jit_stored *stored, struct followed_process *process,
			   const struct jit_process_chunk *chunk)
{
	if (process->ended || !process->last_begun) {
		TRY_ALLOC(vector_push(&stored->running, chunk->pid));
		process->first_begun = chunk->time;
	}
	process->last_begun = max_u64(chunk->time, 1);
	process->ended = 0;
	return NULL;
}

static struct error *take_process(struct jit_sources *sources, struct cursor payload)
{
	struct jit_stored *stored = &sources->stored;
	struct jit_process_chunk chunk = jit_chunk_read_process(&payload);

	if (payload.overrun)
		return damaged(sources);

	struct followed_process *process = map_put(&stored->processes, &chunk.pid);

	TRY_ALLOC(process);
	if (chunk.state == JIT_PROCESS_BEGUN)
		return begin(stored, process, &chunk);
	process->has_user = true;
	process->user = chunk.user;
	/* The end of one program can come after the beginning of the next. */
	if (chunk.state == JIT_PROCESS_ENDED && chunk.time >= process->last_begun)
		process->ended = chunk.time;
	if (chunk.state != JIT_PROCESS_SEEN || chunk.inner_pid == chunk.pid)
		return NULL;

	pid_list *outer = map_put(&stored->outer_pids, &chunk.inner_pid);

	TRY_ALLOC(outer && vector_push(outer, chunk.pid));
	return NULL;
}

static struct error *take_source(struct jit_sources *sources, struct cursor payload)
{
	struct jit_stored *stored = &sources->stored;
	struct jit_source_chunk chunk = jit_chunk_read_source(&payload);
	const char *path = cursor_string(&payload);
	struct jit_source *source;

	if (payload.overrun || chunk.number != stored->by_number.count)
		return damaged(sources);
	if (chunk.kind > JIT_SOURCE_MAP) {
		notes_add(sources->notes,
			  "%s holds JIT code from a newer sonde, which this one skips; upgrade to use it",
			  sources->metadata->path);
		TRY_ALLOC(vector_push(&stored->by_number, NULL));
		return NULL;
	}
	TRY(jit_source_create(&(struct jit_source){ .owner = sources,
						    .is_dump = chunk.kind == JIT_SOURCE_DUMP,
						    .pid = chunk.pid,
						    .recorded_path = arena_string(&sources->arena, path),
						    .born = chunk.born,
						    .since = chunk.since,
						    .inode = chunk.inode,
						    .left_out = chunk.left_out },
			      &source));

	struct followed_process *process = map_put(&stored->processes, &chunk.pid);

	TRY_ALLOC(source->recorded_path && process && vector_push(&process->sources, source) &&
		  vector_push(&stored->by_number, source));
	TRY(objects_for_jit(sources->objects, path, chunk.pid, &source->object));
	return jit_source_change(source, (struct jit_change){ .due = chunk.since, .kind = JIT_CHANGE_FOUND });
}

static struct error *parse_dump(struct jit_source *source)
{
	struct buffer *bytes = &source->unparsed;
	uint64_t start = source->dump.offset;

	TRY(jitdump_parse(cursor_over(bytes->bytes, bytes->size, false), source->recorded_path, &source->dump,
			  source->owner->notes, jit_source_take_record, source));

	size_t used = source->dump.broken ? bytes->size : source->dump.offset - start;

	bytes->size -= used;
	if (bytes->size)
		memmove(bytes->bytes, bytes->bytes + used, bytes->size);
	else
		buffer_free(bytes);
	return NULL;
}

static struct error *parse_map(struct jit_source *source, struct cursor entries)
{
	while (entries.left) {
		struct jit_map_entry entry = jit_chunk_read_map_entry(&entries);
		const uint8_t *name = cursor_bytes(&entries, entry.name_size);
		const uint8_t *code = cursor_bytes(&entries, entry.code_size);

		if (entries.overrun)
			return damaged(source->owner);
		TRY(jit_source_take_line(source, &entry, name, code));
	}
	return NULL;
}

static void restart(struct jit_source *source)
{
	jit_source_free(source);
	source->line_tables = (struct jit_line_tables){ 0 };
	source->announced = (struct jit_function){ 0 };
	source->dump = (struct jitdump_progress){ 0 };
	source->left_out = 0;
	source->clock = DUMP_CLOCK_UNDECIDED;
}

static struct error *find_observed(struct jit_sources *sources, int32_t pid, struct jit_source **source)
{
	struct jit_source **known = map_put(&sources->stored.observed, &pid);
	const struct object *object;

	TRY_ALLOC(known);
	if (!*known) {
		TRY(objects_for_observed_code(sources->objects, pid, &object));
		TRY(jit_source_create(&(struct jit_source){ .owner = sources,
							    .is_dump = true,
							    .is_observed = true,
							    .pid = pid,
							    .recorded_path = object->path,
							    .object = object },
				      known));
	}
	*source = *known;
	return NULL;
}

static struct error *take_piece(struct jit_sources *sources, struct cursor payload, bool is_observed)
{
	struct jit_stored *stored = &sources->stored;
	struct jit_piece_chunk piece = jit_chunk_read_piece(&payload);
	struct jit_source *source = NULL;
	bool is_damaged;

	stored->packed += payload.left;
	if (payload.overrun || (!is_observed && piece.source >= stored->by_number.count) ||
	    stored->unpacked > UNPACKED_FOR_FREE + MAX_PACKING * stored->packed)
		return damaged(sources);
	if (is_observed)
		TRY(find_observed(sources, (int32_t)piece.source, &source));
	else
		source = stored->by_number.items[piece.source];
	if (!source)
		return NULL;
	if (piece.flags & JIT_PIECE_RESTARTS)
		restart(source);

	struct buffer *plain = source->is_dump ? &source->unparsed : &stored->lines;

	stored->lines.size = 0;

	size_t before = plain->size;

	TRY(jit_codec_unpack(&stored->codec, &piece, payload, plain, &is_damaged));
	stored->unpacked += plain->size - before;
	source->written_by = piece.time;
	if (is_damaged) {
		/*
		 * What follows the gap starts anywhere in a record, and its offsets are no longer the file's.
		 */
		plain->size = source->inode = 0;
		source->dump.in_junk = true;
		return damaged(sources);
	}
	if (plain->size == before)
		return NULL;
	return source->is_dump ? parse_dump(source)
			       : parse_map(source, cursor_over(plain->bytes, plain->size, payload.swapped));
}

struct error *jit_stored_take(struct jit_sources *sources, const struct chunk *chunk)
{
	struct cursor payload = chunk->payload;
	struct clock_point_chunk point;

	switch (chunk->kind) {
	case CHUNK_JIT_PROCESS:
		return take_process(sources, payload);
	case CHUNK_JIT_SOURCE:
		return take_source(sources, payload);
	case CHUNK_JIT_PIECE:
	case CHUNK_OBSERVED_CODE:
		return take_piece(sources, payload, chunk->kind == CHUNK_OBSERVED_CODE);
	case CHUNK_CLOCK_POINT:
		point = jit_chunk_read_clock_point(&payload);
		return payload.overrun ? damaged(sources) : jit_clocks_add_point(&sources->clocks, point);
	default:
		sources->stored.is_promised = true;
		return NULL;
	}
}

uint64_t jit_stored_first_unsettled(struct jit_stored *stored)
{
	uint64_t first = UINT64_MAX;
	size_t kept = 0;

	for (size_t i = 0; i < stored->running.count; i++) {
		const struct followed_process *process =
			map_get(&stored->processes, &stored->running.items[i]);

		if (!process || process->ended)
			continue;
		first = min_u64(first, process->first_begun);
		stored->running.items[kept++] = stored->running.items[i];
	}
	stored->running.count = kept;
	return first;
}

void jit_stored_free(struct jit_stored *stored)
{
	vector_for_each(process, &stored->processes.values)
		vector_free(&process->sources);
	vector_for_each(pids, &stored->outer_pids.values)
		vector_free(pids);
	map_free(&stored->processes);
	map_free(&stored->outer_pids);
	map_free(&stored->observed);
	vector_free(&stored->running);
	vector_free(&stored->by_number);
	jit_codec_free(&stored->codec);
	buffer_free(&stored->lines);
}
