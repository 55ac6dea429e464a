/*
 * A file must grow at its end. A dump that is filled in place, through a mapping, is stored as it was when
 * first seen. Of what a map lists, only executable memory is copied, never bytecode or objects on a heap.
 */
#include "record/jit/file.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"

enum {
	/*
	 * Larger pieces pack better. These two limits bound what a kill loses, and how long other files wait.
	 */
	PIECE_SIZE = 512 << 10,
	PIECE_NANOSECONDS = 50000000,
	MAX_CODE_SIZE = 2 << 20,
	STDIO_BLOCK = 4096
};

/* A sparse file must not keep the recorder from ending. */
#define MAX_FILE_SIZE (4ULL << 30)

struct file_poll {
	struct jit_file *file;
	struct jit_process *writer;
	struct jit_queue *queue;
	uint64_t before, after; /* the file had `size` bytes at some time between these */
	uint64_t size;
	uint64_t ended;
};

static struct error *announce(struct jit_file *file, struct jit_queue *queue)
{
	if (!file->is_announced)
		TRY(jit_queue_add_source(queue, &file->source, file->path));
	file->is_announced = true;
	return NULL;
}

static struct error *flush(struct jit_file *file, struct jit_queue *queue)
{
	if (!file->pending.size)
		return NULL;
	TRY(announce(file, queue));
	if (file->source.kind == JIT_SOURCE_DUMP)
		TRY(jit_queue_add_clock_point(queue));
	file->piece.source = file->source.number;
	TRY(jit_queue_add_piece(queue, file->piece, &file->pending));
	file->piece.flags = 0;
	buffer_free(&file->pending);
	return NULL;
}

struct error *jit_file_skip_stale(struct jit_file *file, const struct stat *status)
{
	file->offset = file->map.offset = file->last_size = status->st_size;
	file->stale_modified = file_modified(status);
	return jit_tail_read(file->fd, file->path, file->offset, file->tail);
}

static struct error *restart_if_rewritten(const struct file_poll *pass, const struct stat *status)
{
	struct jit_file *file = pass->file;
	uint8_t tail[JIT_TAIL_SIZE];
	bool repeats_stale = file->stale_modified && pass->size == file->offset &&
			     file_modified(status) != file->stale_modified;

	TRY(jit_tail_read(file->fd, file->path, file->offset, tail));
	if (pass->size >= file->offset && !repeats_stale && !memcmp(tail, file->tail, sizeof(tail)))
		return NULL;
	TRY(flush(file, pass->queue));
	file->piece.flags = JIT_PIECE_RESTARTS;
	file->offset = file->stale_modified = file->last_size = 0;
	file->map = (struct perf_map_progress){ 0 };
	/*
	 * A map that is written anew is a snapshot, of code that was made at any time since the one before.
	 */
	if (file->last_growth)
		file->earliest = min_u64(file->earliest, file->last_growth);
	memset(file->tail, 0, sizeof(file->tail));
	return NULL;
}

static struct error *read_dump(const struct file_poll *pass)
{
	struct jit_file *file = pass->file;

	do {
		size_t size = min_u64(pass->size - file->offset, PIECE_SIZE), got;
		char *destination = buffer_reserve(&file->pending, size);

		TRY_ALLOC(destination);
		TRY(file_read_at(file->fd, file->path, destination, size, file->offset, &got));
		dump_backfill_fill(&file->backfill, file->fd, file->offset, destination, got);
		file->pending.size += got;
		file->offset += got;
		file->is_behind = got && file->offset < pass->size;
		if (file->pending.size >= PIECE_SIZE)
			TRY(flush(file, pass->queue));
	} while (file->is_behind && pass->ended);
	return NULL;
}

static struct error *take_line(void *context, const struct perf_map_entry *line)
{
	const struct file_poll *pass = context;
	struct jit_file *file = pass->file;
	struct buffer *out = &file->pending;
	/* Reading goes on to the end of the file, which may have moved. */
	uint64_t found = file->map.offset + line->name_length < pass->size ? pass->after
									   : clock_now(pass->queue->clock);
	uint64_t latest = pass->ended ? min_u64(found, pass->ended) : found;
	struct jit_map_entry entry = { min_u64(file->earliest, latest), latest, line->address, line->size,
				       line->name_length };
	size_t start = out->size;

	buffer_append(out, &entry, sizeof(entry));
	buffer_append(out, line->name, line->name_length);
	TRY_ALLOC(!out->failed);
	if (line->size <= MAX_CODE_SIZE &&
	    jit_process_read_code(pass->writer, line->address, line->size, pass->after, out)) {
		entry.code_size = line->size;
		memcpy(out->bytes + start, &entry, sizeof(entry));
	}
	return out->size >= PIECE_SIZE ? flush(file, pass->queue) : NULL;
}

static struct error *read_map(struct file_poll *pass)
{
	struct jit_file *file = pass->file;
	CLEANUP(notes_free) struct notes notes = { 0 };

	TRY(perf_map_read(file->fd, file->path, !pass->ended, &file->map, &notes, take_line, pass));
	if (notes_count(&notes))
		notes_add(
			&pass->queue->notes,
			"%s has lines that are not of the form \"START SIZE NAME\" with both numbers in hex; "
			"they were skipped",
			file->path);
	file->offset = file->map.offset;
	file->stale_modified = 0;
	return NULL;
}

static struct error *take_record(const struct file_poll *pass, uint64_t offset, size_t size)
{
	struct jit_file *file = pass->file;

	for (size_t done = 0, got; done < size; done += PIECE_SIZE) {
		size_t part = min_u64(size - done, PIECE_SIZE);
		char *destination = buffer_reserve(&file->pending, part);

		TRY_ALLOC(destination);
		TRY(file_read_at(file->fd, file->path, destination, part, offset + done, &got));
		if (offset && !done) {
			file->backfill.next_record = offset;
			dump_backfill_fill(&file->backfill, file->fd, offset, destination, got);
		}
		file->pending.size += got;
		TRY(file->pending.size >= PIECE_SIZE ? flush(file, pass->queue) : NULL);
	}
	return NULL;
}

/* Stores only what still counts of the file so far, and goes on from its end. */
static struct error *start_with_digest(struct file_poll *pass)
{
	struct jit_file *file = pass->file;
	const struct jit_digest *digest;
	uint64_t kept = JITDUMP_HEADER_SIZE;

	TRY(jit_digests_update(pass->queue->digests, &file->source, file->fd, file->path, pass->size,
			       &digest));
	if (!digest || digest->offset >= MAX_FILE_SIZE)
		return NULL;
	if (digest->is_cut)
		notes_add(
			&pass->queue->notes,
			"%s has more code than a window may hold, so that of middle age has no names; raise "
			"--window-memory",
			file->path);
	pass->size = max_u64(pass->size, digest->offset);
	file->piece.time = file->pending_since = pass->after = clock_now(pass->queue->clock);
	vector_for_each(entry, &digest->entries)
		kept += entry->record_size;
	file->source.left_out = pass->writer ? 0 : digest->offset - kept;
	TRY(pass->writer ? NULL : take_record(pass, 0, JITDUMP_HEADER_SIZE));
	vector_for_each(entry, &digest->entries)
		TRY(pass->writer
			    ? take_line(pass, &(struct perf_map_entry){ entry->address, entry->size,
									entry->name, strlen(entry->name) })
			    : take_record(pass, entry->offset, entry->record_size));
	file->map = digest->map;
	file->offset = file->backfill.next_record = digest->offset;
	return jit_tail_read(file->fd, file->path, file->offset, file->tail);
}

/* A writer that flushes only full blocks leaves part of a line, and has the next ones in its buffer. */
static void move_earliest(const struct file_poll *pass, bool grew)
{
	struct jit_file *file = pass->file;
	bool holds_back = file->stale_modified || pass->size > file->offset || pass->size % STDIO_BLOCK == 0;

	if (!holds_back)
		file->earliest = pass->before;
	else if (grew)
		file->earliest = max_u64(file->earliest, file->last_poll);
}

struct error *jit_file_poll(struct jit_file *file, struct jit_process *writer, uint64_t ended,
			    struct jit_queue *queue)
{
	struct file_poll pass = { file, writer, queue, .before = clock_now(queue->clock), .ended = ended };
	struct stat status;

	if (fstat(file->fd, &status))
		return error_system(errno, "cannot read %s", file->path);
	pass.after = clock_now(queue->clock);
	pass.size = min_u64(status.st_size, MAX_FILE_SIZE);
	if (pass.size == MAX_FILE_SIZE) {
		notes_add(&queue->notes, "%s is larger than 4 GiB, so the rest of it is not stored",
			  file->path);
		file->is_cut = true;
		file->is_behind = false;
		return flush(file, queue);
	}
	if (queue->digests && !file->last_poll && !file->offset && pass.size > DIGEST_RECENT_SIZE)
		TRY(start_with_digest(&pass));
	/* An empty dump is announced too: a reader must know that its contents are yet to come. */
	if (!writer)
		TRY(announce(file, queue));
	TRY(restart_if_rewritten(&pass, &status));

	bool grew = pass.size != file->last_size;

	if (pass.size > file->offset && (grew || ended || !writer)) {
		file->pending_since = file->pending.size ? file->pending_since : pass.after;
		file->piece.time = pass.after;
		TRY(writer ? read_map(&pass) : read_dump(&pass));
		TRY(jit_tail_read(file->fd, file->path, file->offset, file->tail));
		file->last_growth = pass.before;
	}
	move_earliest(&pass, grew);
	file->last_poll = pass.before;
	file->last_size = pass.size;
	return ended || queue->is_flushing || pass.after - file->pending_since >= PIECE_NANOSECONDS
		       ? flush(file, queue)
		       : NULL;
}

void jit_file_close(struct jit_file *file)
{
	file_close(&file->fd);
	free(file->path);
	buffer_free(&file->pending);
	*file = (struct jit_file){ .fd = -1 };
}
