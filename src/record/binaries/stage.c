/*
 * Says which build each executable mapping held, while the recording runs.
 *
 * The recorder sees a mapping some milliseconds after it was made, so the file that it then reads counts
 * only if it cannot have been rewritten in between. Otherwise the mapping is marked as gone: no name is
 * better than the name from another build.
 */
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"
#include "record/binaries/copier.h"
#include "record/stages/stage.h"
#include "record/system/elf_id.h"

/* The latest that is known of one inode. Times are on the recording's clock. */
struct inode_history {
	bool announced; /* a chunk was written */
	bool gone;
	uint64_t since, checked; /* `file` was its content over this span */
	struct mapped_file file;
	struct file_mapping read_for; /* the mapping that `file` was read for */
};

/* How far a file was searched in vain for ELF files inside it. .NET maps a bundle in hundreds of places. */
struct member_search {
	struct file_version version;
	uint64_t searched;
};

struct binaries_stage {
	struct stage base;
	struct copier *copier; /* or NULL */
	int32_t last_sampled; /* the process that the copier was told of last in this pass, or 0 */
	MAP(struct inode_history) inodes;
	MAP(struct member_search) searches; /* by inode too */
	VECTOR(struct file_mapping) new_mappings;
};

static struct error *open_stage(void *state)
{
	struct stage *stage = state;
	struct stage_context *context = stage->context;

	stage->is_unneeded = context->plan->no_build_ids;
	if (!stage->is_unneeded)
		exec_notifier_open(&context->notifier, &context->plan->scope, context->target.pid,
				   &context->machine.online_cpus);
	return NULL;
}

static struct error *name_build(struct binaries_stage *stage, const char *path, struct build_id id)
{
	return build_ids_set(&stage->base.context->build_ids, path, (struct path_identity){ id },
			     &stage->base.out);
}

static struct error *start(void *state)
{
	struct binaries_stage *stage = state;
	struct stage_context *context = stage->base.context;

	if (context->plan->keeps_copies)
		TRY(copier_create(&context->processes, context->window, context->notes, &stage->copier));
	return name_build(stage, "[vdso]", elf_id_of_vdso().id);
}

/* Shared memory has inodes and path-like names too. A JIT shares its memfd, and a loader does not. */
static bool is_file(const char *path, bool is_shared)
{
	return path[0] == '/' && path[1] != '/' && !(is_shared && text_starts_with(path, "/memfd:")) &&
	       !text_starts_with_any(path, "/dev/zero", "/SYSV", "/anon_hugepage");
}

static struct error *observe_sample(void *state, const struct sample_head *sample)
{
	struct binaries_stage *stage = state;

	if (sample->pid == stage->last_sampled || !stage->copier)
		return NULL;
	stage->last_sampled = sample->pid;
	return copier_note_sample(stage->copier, sample->pid);
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct binaries_stage *stage = state;
	const struct mmap_record *mmap = &sideband->mmap;

	if (sideband->kind == SIDEBAND_FORK && !sideband->is_synthesized && stage->copier)
		return copier_note_fork(stage->copier, sideband);
	if (sideband->kind != SIDEBAND_MMAP || !(mmap->protection & PROT_EXEC) ||
	    !is_file(mmap->path, mmap->flags & MAP_SHARED))
		return NULL;

	struct file_mapping mapping = { .key = { mmap->major, mmap->minor, mmap->inode, mmap->generation },
					.pid = mmap->pid,
					.start = mmap->address,
					.size = mmap->length,
					.time = sideband->time,
					.path = build_ids_keep_path(&stage->base.context->build_ids,
								    mmap->path),
					.offset = mmap->offset,
					.is_shared = mmap->flags & MAP_SHARED };

	TRY_ALLOC(mapping.path && vector_push(&stage->new_mappings, mapping));
	stage->base.context->has_new_code = true;
	return NULL;
}

/* An instant on both clocks, to compare the stamps of records with those of files. */
struct instant {
	uint64_t time, wall_time;
};

/*
 * Whether a file's stamp may stand for something that happened after the mapping was made. Such stamps are
 * cut to the timer tick, which matters if the process was over, and its file free to be rewritten, within
 * that tick. A stamp from the future comes from another clock and says nothing.
 */
static bool may_follow(const struct binaries_stage *stage, const struct file_mapping *mapping, uint64_t stamp,
		       struct instant now)
{
	/* A mapping of time 0 was just found in /proc, and shows the file as it is now. */
	if (stamp > now.wall_time || !mapping->time)
		return false;

	uint64_t age = now.wall_time - stamp, tick = clock_resolution(CLOCK_REALTIME_COARSE);
	const struct tracked_task *task =
		processes_find(&stage->base.context->processes, (int32_t)mapping->pid);

	return mapping->time + age < now.time ||
	       (task && task->exited >= mapping->time && task->exited + age < now.time + tick);
}

static bool is_same_build(const struct mapped_file *a, const struct mapped_file *b)
{
	return !memcmp(&a->id, &b->id, sizeof(a->id)) &&
	       !memcmp(&a->fingerprint, &b->fingerprint, sizeof(a->fingerprint)) &&
	       a->names_hash == b->names_hash && a->start == b->start;
}

/* Returns whether `file`, as it is now, is what was mapped. */
static bool was_mapped(const struct binaries_stage *stage, const struct file_mapping *mapping,
		       const struct inode_history *history, const struct mapped_file *file)
{
	struct instant now = { clock_now(stage->base.context->sampling.clock), clock_now(CLOCK_REALTIME) };

	if (!may_follow(stage, mapping, file->version.changed, now))
		return true;

	/* Something happened to the inode. A chmod, rename or link leaves the mtime, but so does `cp -p`. */
	if (may_follow(stage, mapping, file->version.modified, now))
		return file->still_mapped && !history->gone && file->id.size &&
		       is_same_build(&history->file, file);
	if (file->still_mapped)
		return true;
	return history->announced && !history->gone && history->file.version.size == file->version.size &&
	       history->file.version.modified == file->version.modified &&
	       is_same_build(&history->file, file);
}

static bool says_the_same(const struct inode_history *a, const struct inode_history *b)
{
	return a->gone == b->gone && a->file.version.size == b->file.version.size &&
	       a->file.version.modified == b->file.version.modified && is_same_build(&a->file, &b->file);
}

static void announce(struct binaries_stage *stage, const struct inode_key *key,
		     const struct inode_history *finding)
{
	struct file_identity_chunk chunk = {
		.major = key->major,
		.minor = key->minor,
		.inode = key->inode,
		.generation = key->generation,
		.since = finding->since,
		.size = finding->file.size,
		.modified = finding->file.version.modified,
		.build_id_size = finding->file.id.size,
		.state = finding->gone ? FILE_IDENTITY_GONE : FILE_IDENTITY_READ,
		.names_hash = finding->file.names_hash,
		.fingerprint = finding->file.fingerprint,
		.start = finding->file.start,
	};

	memcpy(chunk.build_id, finding->file.id.bytes, sizeof(chunk.build_id));
	encode_chunk(&stage->base.out, chunk.start ? CHUNK_MEMBER_IDENTITY : CHUNK_FILE_IDENTITY,
		     FILE_IDENTITY_VERSION, &chunk, sizeof(chunk));
}

static bool still_holds(struct inode_history *history, const struct file_mapping *mapping, uint64_t now)
{
	/* Outside the code there may be another ELF file inside this one, unless that was looked into
	 * already. */
	bool is_known =
		(mapping->offset < history->file.code_end &&
		 mapping->offset + mapping->size > history->file.code_start) ||
		(mapping->offset == history->read_for.offset && mapping->size == history->read_for.size &&
		 mapping->is_shared == history->read_for.is_shared);

	if (!history->announced || history->gone || mapping->time < history->since || !is_known)
		return false;
	if (mapping->time > history->checked && mapped_file_is_at(mapping, &history->file.version))
		history->checked = now;
	return mapping->time <= history->checked;
}

static struct error *keep(struct binaries_stage *stage, const struct file_mapping *mapping,
			  const struct mapped_file *file)
{
	return stage->copier && file->is_elf ? copier_note_mapping(stage->copier, mapping, file) : NULL;
}

static struct error *read_file(struct binaries_stage *stage, struct file_mapping mapping,
			       struct mapped_file *file, bool *found)
{
	struct member_search *search = map_get(&stage->searches, &mapping.key);

	if (search && mapped_file_is_at(&mapping, &search->version))
		mapping.searched = search->searched;
	*found = mapped_file_read(&mapping, file);
	if (!*found || !file->searched)
		return NULL;
	search = map_put(&stage->searches, &mapping.key);
	TRY_ALLOC(search);
	*search = (struct member_search){ file->version, file->searched };
	return NULL;
}

static struct error *settle_mapping(struct binaries_stage *stage, const struct file_mapping *mapping)
{
	struct inode_history *history = map_put(&stage->inodes, &mapping->key);
	struct inode_history finding = { true, false, mapping->time,
					 clock_now(stage->base.context->sampling.clock),
					 .read_for = *mapping };

	TRY_ALLOC(history);
	if (still_holds(history, mapping, finding.checked))
		return keep(stage, mapping, &history->file);

	bool found;

	TRY(read_file(stage, *mapping, &finding.file, &found));

	/*
	 * The file is a jitdump or a code cache. An image that is being rewritten is not ELF either, but is
	 * empty.
	 */
	if (found && !finding.file.is_elf && finding.file.version.size &&
	    (!history->announced || mapped_file_is_at(mapping, &history->file.version)))
		return NULL;
	if (!found || !was_mapped(stage, mapping, history, &finding.file))
		finding = (struct inode_history){ .announced = true, .gone = true, .since = mapping->time };

	/* Another CPU's ring buffer can bring an earlier mapping in a later pass. */
	bool is_latest = mapping->time >= history->since;

	if (is_latest && history->announced && says_the_same(history, &finding))
		finding.since = history->since;
	else
		announce(stage, &mapping->key, &finding);
	if (is_latest)
		*history = finding;
	if (finding.gone)
		return NULL;
	TRY(keep(stage, mapping, &finding.file));
	/* perf would take a member's id for that of the whole file. */
	return finding.file.start ? NULL : name_build(stage, mapping->path, finding.file.id);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct file_mapping *)a)->time, ((const struct file_mapping *)b)->time);
}

static struct error *end_pass(void *state)
{
	struct binaries_stage *stage = state;

	vector_sort(&stage->new_mappings, compare_times);
	vector_for_each(mapping, &stage->new_mappings)
		TRY(settle_mapping(stage, mapping));
	stage->new_mappings.count = 0;
	stage->last_sampled = 0;
	return NULL;
}

static struct error *finish(void *state)
{
	struct binaries_stage *stage = state;
	struct window *window = stage->base.context->window;

	if (window && stage->copier) {
		copier_detach(stage->copier);
		window_keep_copier(window, stage->copier);
		stage->copier = NULL;
	}
	return NULL;
}

static struct error *conclude(void *state)
{
	struct binaries_stage *stage = state;

	copier_finish(stage->copier, stage->base.context->notes);
	stage->copier = NULL;
	return NULL;
}

static void destroy(void *state)
{
	struct binaries_stage *stage = state;

	if (stage->base.context->window)
		copier_discard(stage->copier);
	else
		copier_finish(stage->copier, NULL);
	map_free(&stage->inodes);
	map_free(&stage->searches);
	vector_free(&stage->new_mappings);
}

const struct stage_ops binaries_stage = {
	sizeof(struct binaries_stage),
	.open = open_stage,
	.start = start,
	.observe_sample = observe_sample,
	.observe = observe,
	.end_pass = end_pass,
	.finish = finish,
	.conclude = conclude,
	.restart = stage_reset,
	.destroy = destroy,
};
