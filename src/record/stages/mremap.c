/*
 * The kernel reports no mremap(), which is how realloc() grows a large block and how shared anonymous memory
 * gets a second address. For recordings of data addresses, this stage adds an MMAP2 record for what /proc
 * shows of a sampled process and no record explains.
 *
 *	pass N: samples of the process | read its maps | pass N+1: late records | compare
 *
 * A mapping that was made just before the reading has its record in the next pass, so the comparison waits
 * for that. The new record is dated back to the first sample since the reading before.
 *
 * Nor does the kernel report munmap(), so memory that moves to where a file lay would go by that file's name
 * until it is seen. Where a file has gone, the stage therefore adds a record of memory without any access.
 */
#include <sys/mman.h>

#include "base/clock.h"
#include "base/search.h"
#include "record/stages/stage.h"
#include "record/system/maps.h"

enum {
	COST_FACTOR = 100, /* the readings take at most one part in this many of the time */
	MAX_CREDIT = 1000000000, /* in nanoseconds: how much idle time a burst of readings may draw on */
	SPANS_PER_READ = 4096, /* which drops those that have gone, also if no sample calls for it */
	MAX_ANCESTORS = 8,
	READ_INTERVAL = 10000000, /* in nanoseconds, while there is time to spare */
	NO_ORIGIN = 1 /* of a range where nothing is mapped */
};

/* Addresses that a record has explained. */
struct span {
	uint64_t start, end;
	uint64_t time;
	uint64_t origin; /* where the file's offset 0 would lie; 0 for anonymous memory */
	uint64_t inode, generation; /* or 0 */
	bool is_shared;
};

typedef VECTOR(struct span) spans;

struct process {
	int32_t pid, tid; /* a thread that was alive lately */
	spans known;
	spans gone; /* files that the last comparison missed, less what has been mapped there since */
	uint64_t first_sample; /* since the last reading, or 0 */
	struct buffer maps; /* a reading that awaits its comparison */
	uint64_t maps_since;
	size_t known_at_reading;
	bool is_active, has_ended;
	bool has_inherited; /* `known` holds what its ancestors had mapped, since the first comparison */
};

static void free_process(void *data)
{
	struct process *process = data;

	vector_free(&process->known);
	vector_free(&process->gone);
	buffer_free(&process->maps);
}

static const struct task_data_type process_type = { sizeof(struct process), free_process };

struct mremap_stage {
	struct stage base;
	u32_vector active; /* the pids of the processes that have work pending */
	uint64_t newest, newest_by_round[2]; /* the second is by the end of the round before last */
	uint64_t paid_until; /* on CLOCK_MONOTONIC */
};

/* A line of /proc/PID/maps. */
struct listed {
	struct user_mapping mapping;
	struct span span; /* its time is the earliest at which it can have come */
	bool is_unsure; /* something else was mapped there around the time of the reading */
	struct span gone; /* around the files that once lay between this line and the one before */
};

struct comparison {
	VECTOR(struct listed) lines;
	spans explained;
	bool has_holes; /* some lines were left out */
};

static struct error *open_stage(void *state)
{
	const uint64_t fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	struct stage *stage = state;
	bool has_addresses = false, has_mappings = false;

	vector_for_each(counter, &stage->context->counters.events) {
		has_addresses |= (counter->attr.sample_type & fields) == fields;
		has_mappings |= counter->attr.mmap_data && counter->attr.sample_type & PERF_SAMPLE_TIME;
	}
	stage->is_unneeded = !has_addresses || !has_mappings;
	return NULL;
}

static struct span span_of(const struct user_mapping *mapping, uint64_t time)
{
	bool is_anonymous = mapping->path[0] == '[' || mapping_kind_of(mapping->path) == MAPPING_ANONYMOUS;

	return (struct span){ mapping->start,
			      mapping->start + mapping->size,
			      time,
			      is_anonymous ? 0 : mapping->start - mapping->offset,
			      mapping->inode,
			      mapping->generation,
			      mapping->flags & MAP_SHARED };
}

/* Devices are left out: on overlayfs and btrfs, /proc and the records differ in them. */
static bool agree(const struct span *a, const struct span *b)
{
	return a->origin == b->origin && a->is_shared == b->is_shared &&
	       (!a->inode || !b->inode || a->inode == b->inode);
}

static struct error *find_process(struct mremap_stage *stage, int32_t pid, struct process **process)
{
	*process = task_data_put(&stage->base.context->processes, pid, &process_type);
	TRY_ALLOC(*process);
	(*process)->pid = pid;
	return NULL;
}

static struct error *activate(struct mremap_stage *stage, struct process *process)
{
	TRY_ALLOC(process->is_active || vector_push(&stage->active, process->pid));
	process->is_active = true;
	return NULL;
}

static struct error *want_read(struct mremap_stage *stage, struct process *process, int32_t tid,
			       uint64_t time)
{
	process->tid = tid;
	process->first_sample = process->first_sample ? min_u64(process->first_sample, time) : time;
	return activate(stage, process);
}

static struct error *cut_out(spans *gone, const struct span *span)
{
	for (size_t i = gone->count; i--;) {
		struct span above = gone->items[i];

		if (span->end <= above.start || above.end <= span->start)
			continue;
		gone->items[i].end = max_u64(above.start, span->start);
		above.start = span->end;
		if (gone->items[i].start == gone->items[i].end)
			gone->items[i] = gone->items[--gone->count];
		TRY_ALLOC(above.start >= above.end || vector_push(gone, above));
	}
	return NULL;
}

static struct error *note_mapping(struct mremap_stage *stage, const struct mmap_record *mmap, uint64_t time)
{
	struct user_mapping mapping = { mmap->address,
					mmap->length,
					mmap->offset,
					mmap->inode,
					.flags = mmap->flags,
					.path = mmap->path,
					.generation = mmap->generation };
	struct process *process;

	TRY(find_process(stage, mmap->pid, &process));
	TRY_ALLOC(vector_push(&process->known, span_of(&mapping, time)));
	TRY(cut_out(&process->gone, vector_last(&process->known)));
	return process->known.count % SPANS_PER_READ ? NULL : want_read(stage, process, mmap->tid, time);
}

/*
 * The known spans stay, since they may have come through another ring buffer and be newer than this record.
 */
static struct error *note_start(struct mremap_stage *stage, const struct sideband *sideband)
{
	struct process *process;

	TRY(find_process(stage, sideband->pid, &process));
	if (sideband->kind == SIDEBAND_FORK && !sideband->is_synthesized)
		process->has_inherited = false;
	buffer_free(&process->maps);
	process->gone.count = 0;
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct mremap_stage *stage = state;
	struct process *process;

	stage->newest = max_u64(stage->newest, sideband->time);
	if (sideband->kind == SIDEBAND_MMAP && sideband->pid > 0)
		return note_mapping(stage, &sideband->mmap, sideband->time);
	if (sideband->kind == SIDEBAND_FORK || sideband->kind == SIDEBAND_EXEC)
		return note_start(stage, sideband);
	if (sideband->kind != SIDEBAND_EXIT)
		return NULL;
	TRY(find_process(stage, sideband->pid, &process));
	process->has_ended = true;
	return activate(stage, process);
}

static struct error *observe_sample(void *state, const struct sample_head *sample)
{
	struct mremap_stage *stage = state;
	struct process *process;

	if (sample->pid <= 0)
		return NULL;
	stage->newest = max_u64(stage->newest, sample->time);
	TRY(find_process(stage, sample->pid, &process));
	return want_read(stage, process, sample->tid, sample->time);
}

static struct listed *first_line_after(const struct comparison *comparison, uint64_t address)
{
	size_t ended = search_boundary(i, 0, comparison->lines.count,
				       comparison->lines.items[i].span.end <= address);

	return comparison->lines.items + ended;
}

static struct error *lay_over(struct comparison *comparison, const struct span *span, bool is_late)
{
	for (struct listed *line = first_line_after(comparison, span->start);
	     line <= vector_last(&comparison->lines) && line->span.start < span->end; line++) {
		struct span piece = *span;

		piece.start = max_u64(span->start, line->span.start);
		piece.end = min_u64(span->end, line->span.end);
		if (agree(span, &line->span)) {
			TRY_ALLOC(vector_push(&comparison->explained, piece));
			continue;
		}
		line->span.time = max_u64(line->span.time, span->time + 1);
		line->is_unsure |= is_late;
	}
	return NULL;
}

/* Notes the parts of a file's span that lie between the lines. */
static void note_gone(struct comparison *comparison, const struct span *span)
{
	for (struct listed *line = first_line_after(comparison, span->start);
	     line <= vector_last(&comparison->lines); line++) {
		uint64_t start = max_u64(span->start,
					 line == comparison->lines.items ? 0 : line[-1].span.end),
			 end = min_u64(span->end, line->span.start);

		if (start < end) {
			line->gone.start = line->gone.end ? min_u64(line->gone.start, start) : start;
			line->gone.end = max_u64(line->gone.end, end);
		}
		if (span->end <= line->span.end)
			break;
	}
}

/* The samples that were taken before the reading have all come by now, so none of them loses its name. */
static struct error *list_gone(const struct mremap_stage *stage, struct process *process,
			       const struct comparison *comparison, spans *known)
{
	size_t late = known->count;

	vector_for_each(line, &comparison->lines)
		TRY_ALLOC(!line->gone.end ||
			  vector_push(&process->gone, (struct span){ line->gone.start, line->gone.end,
								     stage->newest + 1, NO_ORIGIN }));
	for (size_t i = 0; i < late; i++)
		TRY(cut_out(&process->gone, &known->items[i]));
	vector_for_each(span, &process->gone)
		TRY_ALLOC(vector_push(known, *span));
	return NULL;
}

/* This runs a pass after list_gone(), when the records of all earlier mappings there have come. */
static void announce_gone(struct mremap_stage *stage, struct process *process)
{
	struct record_stamp stamp = stage->base.context->stamp;

	stamp.pid = stamp.tid = process->pid;
	vector_for_each(span, &process->gone) {
		stamp.time = span->time;
		encode_user_mmap(&stage->base.out,
				 &(struct user_mapping){ span->start, span->end - span->start,
							 .flags = MAP_PRIVATE, .path = "//anon" },
				 &stamp);
	}
	vector_free(&process->gone);
}

/* A child has the spans that its parent had at the fork. It copies them at its first comparison. */
static struct error *inherit(const struct processes *processes, struct process *process)
{
	const struct tracked_task *task = processes_find(processes, process->pid);
	const struct process *child = process;

	for (unsigned i = 0; i < MAX_ANCESTORS && !child->has_inherited; i++) {
		const struct process *parent = task_data_get(processes, task->parent_pid, &process_type);

		if (!parent || parent == process)
			break;
		vector_for_each(span, &parent->known)
			TRY_ALLOC(span->time > task->forked || vector_push(&process->known, *span));
		child = parent;
		task = processes_parent(processes, task);
	}
	process->has_inherited = true;
	return NULL;
}

/* /proc gives no inode generation, but the mapping had one before it moved. */
static uint64_t generation_of(const spans *known, uint64_t inode)
{
	const struct span *newest = NULL;

	vector_for_each(span, known)
		if (span->inode == inode && span->generation && (!newest || span->time > newest->time))
			newest = span;
	return newest ? newest->generation : 0;
}

static struct error *announce(struct mremap_stage *stage, const struct process *process,
			      const struct listed *line, uint64_t start, uint64_t end, spans *known)
{
	struct user_mapping mapping = line->mapping;
	struct record_stamp stamp = stage->base.context->stamp;

	if (start >= end || line->is_unsure || mapping.path[0] == '[' || !mapping.protection ||
	    mapping.protection & PROT_EXEC)
		return NULL;
	mapping.offset += line->span.origin ? start - mapping.start : 0;
	mapping.start = start;
	mapping.size = end - start;
	mapping.generation = mapping.inode ? generation_of(&process->known, mapping.inode) : 0;
	stamp.pid = stamp.tid = process->pid;
	stamp.time = line->span.time;
	encode_user_mmap(&stage->base.out, &mapping, &stamp);
	TRY_ALLOC(vector_push(known, span_of(&mapping, stamp.time)));
	return NULL;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->time, a->time);
}

/* Fills `known` with what is still mapped. */
static struct error *announce_gaps(struct mremap_stage *stage, const struct process *process,
				   struct comparison *comparison, spans *known)
{
	size_t next = 0;

	vector_sort(&comparison->explained, compare_spans);
	vector_for_each(line, &comparison->lines) {
		uint64_t covered = line->span.start;

		for (; next < comparison->explained.count &&
		       comparison->explained.items[next].start < line->span.end;
		     next++) {
			const struct span *piece = &comparison->explained.items[next];

			TRY(announce(stage, process, line, covered, piece->start, known));
			TRY_ALLOC(piece->end <= covered || vector_push(known, *piece));
			covered = max_u64(covered, piece->end);
		}
		TRY(announce(stage, process, line, covered, line->span.end, known));
	}
	return NULL;
}

static void comparison_free(struct comparison *comparison)
{
	vector_free(&comparison->lines);
	vector_free(&comparison->explained);
}

static struct error *parse_maps(struct buffer *maps, uint64_t since, struct comparison *comparison)
{
	TRY_ALLOC(!maps->failed);
	for (char *rest = maps->bytes, *text; (text = strsep(&rest, "\n"));) {
		struct user_mapping mapping = { 0 };

		/* The file is read in pieces, between which the mappings can change. */
		if (maps_parse_line(text, &mapping) &&
		    (!comparison->lines.count || vector_last(&comparison->lines)->span.end <= mapping.start))
			TRY_ALLOC(vector_push(&comparison->lines,
					      (struct listed){ mapping, span_of(&mapping, since) }));
		else
			comparison->has_holes |= *text != '\0';
	}
	return NULL;
}

static struct error *compare(struct mremap_stage *stage, struct process *process)
{
	CLEANUP(comparison_free) struct comparison comparison = { 0 };
	CLEANUP(vector_cleanup) spans known = { 0 };
	const struct tracked_task *task = processes_find(&stage->base.context->processes, process->pid);
	uint64_t born = max_u64(task->forked, task->last_exec);
	/* No record may be older than one of the round before last. */
	uint64_t since = max_u64(max_u64(process->maps_since - 1, born + 1), stage->newest_by_round[1]);
	size_t own = process->known.count;

	TRY(parse_maps(&process->maps, since, &comparison));
	if (!comparison.lines.count)
		return NULL;
	TRY(inherit(&stage->base.context->processes, process));
	for (size_t i = 0; i < process->known.count; i++) {
		const struct span *span = &process->known.items[i];
		bool is_late = i >= process->known_at_reading && i < own;

		TRY(lay_over(&comparison, span, is_late));
		TRY_ALLOC(!is_late || vector_push(&known, *span));
		if (!is_late && span->origin > NO_ORIGIN && !comparison.has_holes)
			note_gone(&comparison, span);
	}
	TRY(list_gone(stage, process, &comparison, &known));
	TRY(announce_gaps(stage, process, &comparison, &known));
	vector_free(&process->known);
	process->known = known;
	known = (spans){ 0 };
	return NULL;
}

/* A process may be gone, or closed to this user. Then its moves stay unknown. */
static void read_maps(struct process *process)
{
	maps_read(process->pid, &(u32_vector){ &(uint32_t){ process->tid }, 1 }, &process->maps);
	if (process->maps.size <= 1) {
		buffer_free(&process->maps);
		if (process->known.count >= SPANS_PER_READ)
			vector_free(&process->known);
	}
	process->maps_since = process->first_sample;
	process->first_sample = 0;
	process->known_at_reading = process->known.count;
}

static struct error *serve(struct mremap_stage *stage, struct process *process, bool may_read)
{
	announce_gone(stage, process);
	if (process->maps.size)
		TRY(compare(stage, process));
	buffer_free(&process->maps);
	if (process->has_ended) {
		free_process(process);
		*process = (struct process){ process->pid, .has_inherited = true };
	}
	if (process->first_sample && may_read)
		read_maps(process);
	process->is_active = process->first_sample || process->maps.size || process->gone.count;
	return NULL;
}

/* The processes whose maps had to wait for a reading come first the next time. */
static struct error *end_pass(void *state)
{
	struct mremap_stage *stage = state;
	CLEANUP(vector_cleanup) u32_vector served = { 0 };
	uint64_t now = clock_now(CLOCK_MONOTONIC), used = clock_now(CLOCK_THREAD_CPUTIME_ID);
	size_t waiting = 0;

	stage->paid_until = max_u64(stage->paid_until, now - min_u64(now, MAX_CREDIT));
	vector_for_each(pid, &stage->active) {
		struct process *process =
			task_data_get(&stage->base.context->processes, (int32_t)*pid, &process_type);
		uint64_t before = used;

		if (!process)
			continue;
		TRY(serve(stage, process, stage->paid_until < now));
		used = clock_now(CLOCK_THREAD_CPUTIME_ID);
		stage->paid_until += (used - before) * COST_FACTOR;
		if (process->first_sample)
			stage->active.items[waiting++] = *pid;
		else
			TRY_ALLOC(!process->is_active || vector_push(&served, *pid));
	}
	stage->active.count = waiting;
	vector_for_each(pid, &served)
		TRY_ALLOC(vector_push(&stage->active, *pid));
	return NULL;
}

static struct error *end_round(void *state)
{
	struct mremap_stage *stage = state;

	TRY(end_pass(stage));
	stage->newest_by_round[1] = stage->newest_by_round[0];
	stage->newest_by_round[0] = stage->newest;
	return NULL;
}

static uint64_t timeout(void *state)
{
	const struct mremap_stage *stage = state;
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	return max_u64(READ_INTERVAL, stage->paid_until - min_u64(stage->paid_until, now));
}

static void destroy(void *state)
{
	vector_free(&((struct mremap_stage *)state)->active);
}

const struct stage_ops mremap_stage = {
	sizeof(struct mremap_stage), .open = open_stage,   .observe_sample = observe_sample,
	.observe = observe,	     .end_pass = end_pass, .end_round = end_round,
	.timeout = timeout,	     .destroy = destroy,
};
