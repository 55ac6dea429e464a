#include "record/binaries/identity.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "format/encode.h"

struct error *identities_name(struct identities *identities, const char *path, const struct build_id *id,
			      bool is_kernel)
{
	struct path_identity *known = map_put_bytes(&identities->paths, path, strlen(path));

	TRY_ALLOC(known);
	if (id->size && !build_id_equal(&known->id, id))
		encode_build_id(&identities->records, path, id, is_kernel);
	*known = (struct path_identity){ *id, is_kernel };
	return NULL;
}

/* Shared memory has inodes and path-like names too. A JIT shares its memfd, and a loader does not. */
static bool is_file(const char *path, bool is_shared)
{
	return path[0] == '/' && path[1] != '/' && !(is_shared && text_starts_with(path, "/memfd:")) &&
	       !text_starts_with(path, "/dev/zero") && !text_starts_with(path, "/SYSV") &&
	       !text_starts_with(path, "/anon_hugepage");
}

static struct error *observe_mapping(struct identities *identities, struct cursor *body, uint64_t time)
{
	struct file_mapping mapping = { .pid = cursor_u32(body), .time = time };

	cursor_u32(body); /* tid */
	mapping.start = cursor_u64(body);
	mapping.size = cursor_u64(body);
	mapping.offset = cursor_u64(body);
	mapping.key.major = cursor_u32(body);
	mapping.key.minor = cursor_u32(body);
	mapping.key.inode = cursor_u64(body);
	mapping.key.generation = cursor_u64(body);

	uint32_t protection = cursor_u32(body);

	mapping.is_shared = cursor_u32(body) & MAP_SHARED;

	const char *path = cursor_string(body);

	if (!(protection & PROT_EXEC) || !is_file(path, mapping.is_shared))
		return NULL;

	/* The table's key serves as a copy that outlasts the ring buffer's bytes. */
	const struct path_identity *known = map_put_bytes(&identities->paths, path, strlen(path));

	TRY_ALLOC(known);
	mapping.path = interner_get(&identities->paths.keys, known - identities->paths.values.items).bytes;
	TRY_ALLOC(vector_push(&identities->new_mappings, mapping));
	return NULL;
}

struct error *identities_observe(struct identities *identities, const struct perf_event_header *record,
				 uint64_t time)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);

	if (record->type == PERF_RECORD_MMAP2)
		return observe_mapping(identities, &body, time);

	uint32_t pid = cursor_u32(&body), parent = cursor_u32(&body);

	if (cursor_u32(&body) != pid)
		return NULL;
	if (record->type == PERF_RECORD_EXIT)
		TRY_ALLOC(vector_push(&identities->new_exits, (struct process_exit){ pid, time }));
	else if (identities->copier && !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
		copier_note_fork(identities->copier, pid, parent);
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
static bool may_follow(const struct identities *identities, const struct file_mapping *mapping,
		       uint64_t stamp, struct instant now)
{
	/* A mapping of time 0 was just found in /proc, and shows the file as it is now. */
	if (stamp > now.wall_time || !mapping->time)
		return false;

	uint64_t age = now.wall_time - stamp, tick = clock_resolution(CLOCK_REALTIME_COARSE);

	if (mapping->time + age < now.time)
		return true;
	vector_for_each(exit, &identities->new_exits)
		if (exit->pid == mapping->pid && exit->time >= mapping->time &&
		    exit->time + age < now.time + tick)
			return true;
	return false;
}

static bool is_same_build(const struct mapped_file *a, const struct mapped_file *b)
{
	return !memcmp(&a->id, &b->id, sizeof(a->id)) &&
	       !memcmp(&a->fingerprint, &b->fingerprint, sizeof(a->fingerprint)) &&
	       a->names_hash == b->names_hash && a->start == b->start;
}

/* Whether `file`, as it is now, is what was mapped. */
static bool was_mapped(const struct identities *identities, const struct file_mapping *mapping,
		       const struct inode_history *history, const struct mapped_file *file)
{
	struct instant now = { clock_now(identities->clock), clock_now(CLOCK_REALTIME) };

	if (!may_follow(identities, mapping, file->version.changed, now))
		return true;

	/* Something happened to the inode. A chmod, rename or link leaves the mtime, but so does `cp -p`. */
	if (may_follow(identities, mapping, file->version.modified, now))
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

static void announce(struct identities *identities, const struct inode_key *key,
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
	encode_chunk(&identities->records, chunk.start ? CHUNK_MEMBER_IDENTITY : CHUNK_FILE_IDENTITY,
		     FILE_IDENTITY_VERSION, &chunk, sizeof(chunk));
}

static bool still_holds(struct inode_history *history, const struct file_mapping *mapping, uint64_t now)
{
	if (!history->announced || history->gone || mapping->time < history->since ||
	    mapping->offset >= history->file.code_end ||
	    mapping->offset + mapping->size <= history->file.code_start)
		return false;
	if (mapping->time > history->checked && mapped_file_is_at(mapping, &history->file.version))
		history->checked = now;
	return mapping->time <= history->checked;
}

static struct error *keep(struct identities *identities, const struct file_mapping *mapping,
			  const struct mapped_file *file)
{
	return identities->copier && file->is_elf ? copier_note_mapping(identities->copier, mapping, file)
						  : NULL;
}

static struct error *read_file(struct identities *identities, struct file_mapping mapping,
			       struct mapped_file *file, bool *found)
{
	struct member_search *search = map_get(&identities->searches, &mapping.key);

	if (search && mapped_file_is_at(&mapping, &search->version))
		mapping.searched = search->searched;
	*found = mapped_file_read(&mapping, file);
	if (!*found || !file->searched)
		return NULL;
	search = map_put(&identities->searches, &mapping.key);
	TRY_ALLOC(search);
	*search = (struct member_search){ file->version, file->searched };
	return NULL;
}

static struct error *settle_mapping(struct identities *identities, const struct file_mapping *mapping)
{
	struct inode_history *history = map_put(&identities->inodes, &mapping->key);
	struct inode_history finding = { true, false, mapping->time, clock_now(identities->clock) };

	TRY_ALLOC(history);
	if (still_holds(history, mapping, finding.checked))
		return keep(identities, mapping, &history->file);

	bool found;

	TRY(read_file(identities, *mapping, &finding.file, &found));

	/* A jitdump or a code cache. An image that is being rewritten is no ELF file either, but is empty. */
	if (found && !finding.file.is_elf && finding.file.version.size &&
	    (!history->announced || mapped_file_is_at(mapping, &history->file.version)))
		return NULL;
	if (!found || !was_mapped(identities, mapping, history, &finding.file))
		finding = (struct inode_history){ .announced = true, .gone = true, .since = mapping->time };

	/* Another CPU's ring buffer can bring an earlier mapping in a later pass. */
	bool is_latest = mapping->time >= history->since;

	if (is_latest && history->announced && says_the_same(history, &finding))
		finding.since = history->since;
	else
		announce(identities, &mapping->key, &finding);
	if (is_latest)
		*history = finding;
	if (finding.gone)
		return NULL;
	TRY(keep(identities, mapping, &finding.file));
	/* perf would take a member's id for that of the whole file. */
	return finding.file.start ? NULL
				  : identities_name(identities, mapping->path, &finding.file.id, false);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct file_mapping *)a)->time, ((const struct file_mapping *)b)->time);
}

struct error *identities_settle(struct identities *identities)
{
	vector_sort(&identities->new_mappings, compare_times);
	vector_for_each(mapping, &identities->new_mappings)
		TRY(settle_mapping(identities, mapping));
	identities->new_mappings.count = identities->new_exits.count = 0;
	TRY_ALLOC(!identities->records.failed);
	return NULL;
}

void identities_finish(struct identities *identities, struct notes *notes)
{
	copier_finish(identities->copier, notes);
	identities->copier = NULL;
}

void identities_encode_table(const struct identities *identities, struct buffer *table)
{
	for (size_t i = 0; i < identities->paths.values.count; i++) {
		const struct path_identity *known = &identities->paths.values.items[i];

		if (known->id.size)
			encode_build_id(table, interner_get(&identities->paths.keys, i).bytes, &known->id,
					known->is_kernel);
	}
}

void identities_free(struct identities *identities)
{
	copier_finish(identities->copier, NULL);
	exec_notifier_close(&identities->notifier);
	map_free(&identities->inodes);
	map_free(&identities->searches);
	map_free(&identities->paths);
	vector_free(&identities->new_mappings);
	vector_free(&identities->new_exits);
	buffer_free(&identities->records);
}
