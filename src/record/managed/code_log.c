#include "record/managed/code_log.h"

#include "base/hash.h"
#include "base/search.h"
#include "jit/arguments.h"
#include "jit/records.h"

enum {
	MAX_DISPLACED = 512 /* for one process */
};

/* One load in the recording. */
struct logged_code {
	uint64_t start, end;
	uint64_t born, died; /* the second is UINT64_MAX while it stands */
	uint64_t last_seen;
	uint64_t number; /* of the runtime_code that it was last seen as */
	uint64_t checksum; /* of its records */
	uint64_t index;
	uint64_t at,
		size; /* of those, among all that its process has logged; `size` is 0 if it was revived */
};

typedef VECTOR(struct logged_code) code_list;

struct logged_process {
	int32_t pid;
	bool is_forgotten;
	code_list standing; /* by address; they do not overlap */
	code_list displaced; /* the latest is last */
	struct buffer records; /* not yet flushed */
	uint64_t flushed; /* how many bytes came before those */
};

static size_t place_of_process(const struct code_log *log, int32_t pid)
{
	return search_boundary(i, 0, log->processes.count, log->processes.items[i].pid < pid);
}

static struct logged_process *take_process(struct code_log *log, int32_t pid)
{
	size_t place = place_of_process(log, pid), count = log->processes.count;

	if (place < count && log->processes.items[place].pid == pid)
		return &log->processes.items[place];
	if (!vector_resize(&log->processes, count + 1))
		return NULL;

	struct logged_process *process = &log->processes.items[place];

	memmove(process + 1, process, (count - place) * sizeof(*process));
	*process = (struct logged_process){ .pid = pid };
	return process;
}

/* The first that ends after `address`. */
static size_t place_of_code(const code_list *standing, uint64_t address)
{
	return search_boundary(i, 0, standing->count, standing->items[i].end <= address);
}

static bool overlap(const struct logged_code *a, const struct logged_code *b)
{
	return a->start < b->end && b->start < a->end;
}

static bool is_same(const struct logged_code *a, const struct logged_code *b)
{
	return a->start == b->start && a->end == b->end && a->checksum == b->checksum;
}

static bool lives_at(const struct logged_code *code, uint64_t time)
{
	return code->born <= time && time < code->died;
}

/* Code whose lines or unwind tables make no sense still gets its name. Leaves `out` empty if it cannot. */
static struct error *encode(const struct sonde_jit_code *given, struct bytes *out)
{
	const struct sonde_jit_code bare = { sizeof(bare), given->name, given->address, given->bytes,
					     given->code_size };
	struct sonde_jit_code code;

	if (sonde_take_code(&code, given) || sonde_put_load(out, &code)) {
		out->size = 0;
		if (sonde_take_code(&code, &bare) || sonde_put_load(out, &code))
			out->size = 0;
	}
	if (out->size)
		put_bytes(out, code.bytes, code.code_size);
	TRY_ALLOC(!out->failed && out->start);
	return NULL;
}

static void stamp(const struct logged_process *process, const struct logged_code *code, struct bytes *records)
{
	sonde_stamp_records(records, &(struct stamp){ code->born, process->pid, process->pid, code->index });
}

static void append(struct logged_process *process, const struct logged_code *code, struct bytes *records)
{
	if (!process->flushed && !process->records.size) {
		uint8_t room[64];
		struct bytes header = BYTES_IN(room);

		sonde_put_dump_header(&header, 0, &(struct stamp){ code->born, process->pid });
		buffer_append(&process->records, header.start, header.size);
	}
	stamp(process, code, records);
	buffer_append(&process->records, records->start, records->size);
}

/*
 * Brings back code that a sample of `time` has displaced, since later samples have it. A move needs no bytes.
 * The list of the displaced has room for its life so far.
 */
static void revive(struct logged_process *process, struct logged_code *code, uint64_t time)
{
	struct logged_code *past = &process->displaced.items[process->displaced.count++];
	uint8_t room[128];
	struct bytes move = BYTES_IN(room);

	*past = *code;
	past->died = time;
	past->last_seen = time - 1;
	code->born = time + 1;
	code->size = 0;
	sonde_put_move(&move, code->index, code->start, code->start, code->end - code->start);
	append(process, code, &move);
}

/* Of the code that overlaps `made`, returns the one that comes next after it, or NULL. */
static struct logged_code *make_way(struct logged_process *process, const struct logged_code *made,
				    struct logged_code *from, size_t count, struct logged_code *next)
{
	for (size_t i = 0; i < count; i++) {
		struct logged_code *other = &from[i];

		if (!overlap(other, made))
			continue;
		if (lives_at(other, made->born) && other->last_seen > made->born)
			revive(process, other, made->born);
		else if (lives_at(other, made->born))
			other->died = made->born;
		if (other->born > made->born && (!next || other->born < next->born))
			next = other;
	}
	return next;
}

/* Moves what has died from `first` up to `end` among the displaced, and puts `made` where it belongs. */
static struct error *settle(struct logged_process *process, size_t first, size_t end,
			    const struct logged_code *made)
{
	code_list *standing = &process->standing, *displaced = &process->displaced;
	bool stands = made && made->died == UINT64_MAX;
	size_t kept = first, surplus = displaced->count - MAX_DISPLACED / 2;

	if (displaced->count > MAX_DISPLACED)
		vector_drop_first(displaced, surplus);
	TRY_ALLOC(vector_reserve(standing, standing->count + 1) &&
		  vector_reserve(displaced, displaced->count + end - first + 1));
	for (size_t i = first; i < end; i++)
		if (standing->items[i].died == UINT64_MAX)
			standing->items[kept++] = standing->items[i];
		else
			displaced->items[displaced->count++] = standing->items[i];
	memmove(&standing->items[kept + stands], &standing->items[end],
		(standing->count - end) * sizeof(*made));
	standing->count = standing->count + kept + stands - end;
	if (stands)
		standing->items[kept] = *made;
	else if (made)
		displaced->items[displaced->count++] = *made;
	return NULL;
}

static bool see_again(const struct logged_code *seen, struct logged_code *from, size_t count)
{
	for (size_t i = count; i--;)
		if (is_same(&from[i], seen) && lives_at(&from[i], seen->born)) {
			from[i].number = seen->number;
			from[i].last_seen = max_u64(from[i].last_seen, seen->born);
			return true;
		}
	return false;
}

static struct error *enter(struct code_log *log, struct logged_process *process, struct logged_code *made,
			   struct bytes *records)
{
	code_list *standing = &process->standing, *displaced = &process->displaced;
	size_t first = place_of_code(standing, made->start), end = first;

	while (end < standing->count && standing->items[end].start < made->end)
		end++;

	struct logged_code *covered = first < end ? &standing->items[first] : NULL;

	if (see_again(made, covered, end - first) || see_again(made, displaced->items, displaced->count))
		return NULL;
	TRY_ALLOC(vector_reserve(displaced, 2 * displaced->count + end - first));

	struct logged_code *next = make_way(process, made, covered, end - first, NULL);

	next = make_way(process, made, displaced->items, displaced->count, next);
	TRY_ALLOC(!process->records.failed);
	/* A load that has not been flushed can still be dated back. */
	if (next && is_same(next, made) && next->size && next->at >= process->flushed) {
		uint8_t *start = (uint8_t *)process->records.bytes + (next->at - process->flushed);

		next->born = made->born;
		stamp(process, next, &(struct bytes){ start, next->size, next->size });
		return settle(process, first, end, NULL);
	}
	made->died = next ? next->born : UINT64_MAX;
	made->index = ++log->load_count;
	append(process, made, records);
	TRY_ALLOC(!process->records.failed);
	made->size = records->size;
	made->at = process->flushed + process->records.size - made->size;
	return settle(process, first, end, made);
}

struct error *code_log_note(struct code_log *log, int32_t pid, uint64_t time, const struct runtime_code *code)
{
	struct logged_process *process = take_process(log, pid);

	TRY_ALLOC(process);
	process->is_forgotten = false;

	size_t place = place_of_code(&process->standing, code->code.address);
	struct logged_code *known = place < process->standing.count ? &process->standing.items[place] : NULL;

	if (LIKELY(known && known->number == code->number && known->born <= time)) {
		known->last_seen = max_u64(known->last_seen, time);
		return NULL;
	}

	uint8_t room[4096];
	CLEANUP(bytes_free) struct bytes records = BYTES_IN(room);

	TRY(encode(&code->code, &records));
	if (!records.size)
		return NULL;
	return enter(log, process,
		     &(struct logged_code){ .start = code->code.address,
					    .end = code->code.address + code->code.code_size,
					    .born = time,
					    .last_seen = time,
					    .number = code->number,
					    .checksum = hash_bytes(records.start, records.size) },
		     &records);
}

static struct error *flush_process(struct code_log *log, struct logged_process *process, struct buffer *out)
{
	const struct buffer *records = &process->records;

	TRY_ALLOC(!records->failed);
	for (size_t done = 0; done < records->size; done += JIT_MAX_PIECE_SIZE) {
		struct jit_piece_chunk piece = { .source = process->pid,
						 .flags = process->flushed || done ? 0 : JIT_PIECE_RESTARTS };
		struct buffer part = { records->bytes + done,
				       min_u64(records->size - done, JIT_MAX_PIECE_SIZE) };

		TRY(jit_codec_pack(&log->codec, CHUNK_OBSERVED_CODE, piece, &part, out));
	}
	process->flushed += records->size;
	buffer_free(&process->records);
	return NULL;
}

struct error *code_log_flush(struct code_log *log, struct buffer *out)
{
	size_t kept = 0;

	vector_for_each(process, &log->processes)
		TRY(flush_process(log, process, out));
	vector_for_each(process, &log->processes)
		if (!process->is_forgotten)
			log->processes.items[kept++] = *process;
	log->processes.count = kept;
	return NULL;
}

static void forget(struct logged_process *process)
{
	process->is_forgotten = true;
	vector_free(&process->standing);
	vector_free(&process->displaced);
}

void code_log_forget(struct code_log *log, int32_t pid)
{
	size_t place = place_of_process(log, pid);

	if (place < log->processes.count && log->processes.items[place].pid == pid)
		forget(&log->processes.items[place]);
}

void code_log_free(struct code_log *log)
{
	vector_for_each(process, &log->processes) {
		forget(process);
		buffer_free(&process->records);
	}
	vector_free(&log->processes);
	jit_codec_free(&log->codec);
	log->load_count = 0;
}
