/*
 * A file is looked for under --symfs, at its recorded path, and beside the recording. perf does not record
 * who a process belonged to, so for its recordings a file counts if it belongs to root, to the reader or to
 * the recording's owner, or is the inode that the process mapped.
 */
#include "timeline/jit/disk.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "timeline/fork_index.h"
#include "timeline/jit/archive.h"

/* File times are coarse, and the wall clock may be adjusted while recording. */
#define STALE_MAP_MARGIN 2000000000ULL
#define TIMER_TICKS 20000000ULL

enum place {
	UNDER_SYMFS,
	WHERE_IT_WAS,
	BESIDE_THE_RECORDING,
	PLACE_COUNT
};

static const struct followed_process *process_of(const struct jit_source *source)
{
	return map_get(&source->owner->stored.processes, &source->pid);
}

/* Only sonde records who a process belonged to. Whoever made or reads the recording may have made a copy. */
static bool is_trusted(const struct jit_source *source, uid_t user)
{
	const struct followed_process *process = process_of(source);
	struct stat recording;

	if (!user || user == geteuid() ||
	    (process && process->has_user ? user == process->user : source->owner->trusts_any_owner))
		return true;
	return !stat(source->owner->metadata->path, &recording) && user == recording.st_uid;
}

/* If the process's user is unknown, the exact file that it mapped is accepted. */
static bool is_its_own(const struct jit_source *source, const struct stat *status)
{
	const struct followed_process *process = process_of(source);

	return source->inode && source->inode == status->st_ino && !(process && process->has_user);
}

static bool has_good_owner(const struct jit_source *source, const char *path, const struct stat *status)
{
	const struct followed_process *process = process_of(source);
	struct stat link;

	/* A user's link must not lead root to a file that only root may read. */
	if (!lstat(path, &link) && link.st_uid && link.st_uid != geteuid() && link.st_uid != status->st_uid) {
		notes_add(
			source->owner->notes,
			"%s is a link of user %u to a file of user %u, so it was not used; if you trust it, "
			"copy it beside the recording",
			path, link.st_uid, status->st_uid);
		return false;
	}
	if (is_trusted(source, status->st_uid) || is_its_own(source, status))
		return true;
	notes_add(source->owner->notes,
		  "%s belongs to user %u, who is neither root nor known to be the user of process %d, so it "
		  "was not used; if you trust it, %scopy it beside the recording",
		  path, status->st_uid, source->pid, process && process->has_user ? "" : "pass -f or ");
	return false;
}

static bool is_current_map(const struct jit_source *source, const char *path, const struct stat *status)
{
	const struct jit_sources *sources = source->owner;
	const struct followed_process *process = process_of(source);
	uint64_t born = source->born ? metadata_wall_time(sources->metadata, source->born) : 0;
	uint64_t ended =
		process && process->ended ? metadata_wall_time(sources->metadata, process->ended) : 0;

	if (saturating_add(file_modified(status), process ? TIMER_TICKS : STALE_MAP_MARGIN) < born) {
		notes_add(sources->notes,
			  "%s was last written before process %d started, so it is from another process and "
			  "was not used",
			  path, source->pid);
		return false;
	}
	if (ended && file_modified(status) > ended)
		notes_add(
			sources->notes,
			"%s was written after process %d had ended; it was used, so remove it if it is from "
			"another process",
			path, source->pid);
	return true;
}

static void make_path(const struct jit_source *source, enum place place, struct buffer *path)
{
	const char *recording = source->owner->metadata->path;

	path->size = 0;
	if (place == BESIDE_THE_RECORDING)
		buffer_printf(path, "%.*s%s", (int)(path_last_part(recording) - recording), recording,
			      path_last_part(source->recorded_path));
	else
		buffer_printf(path, "%s%s", place == UNDER_SYMFS ? source->owner->symfs : "",
			      source->recorded_path);
}

/* `*fd` stays negative if it is nowhere. Sets `*refused` if there was a file that must not be used. */
static struct error *find_file(struct jit_source *source, int *fd, bool *refused)
{
	struct jit_sources *sources = source->owner;
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct stat status;

	TRY(jit_archive_open(source, fd));
	buffer_printf(&path, "%s", source->recorded_path);
	TRY_ALLOC(!path.failed);
	for (int place = sources->symfs ? UNDER_SYMFS : WHERE_IT_WAS; place < PLACE_COUNT && *fd < 0;
	     place++) {
		make_path(source, place, &path);
		TRY_ALLOC(!path.failed);

		struct error *error = file_open_regular(path.bytes, fd, &status);

		*refused |= !error || error->errnum != ENOENT;
		if (error && error->errnum != ENOENT)
			notes_add_error(sources->notes,
					error_with_cure(error, "the JIT code that it lists has no names"));
		else
			error_destroy(error);
		if (*fd >= 0 && !(has_good_owner(source, path.bytes, &status) &&
				  (source->is_dump || is_current_map(source, path.bytes, &status))))
			file_close(fd);
	}
	if (*fd < 0)
		return NULL;
	source->space->has_jit_names = true;
	TRY(fork_index_update(source->space));
	TRY(objects_for_jit(sources->objects, path.bytes, source->pid, &source->object));
	source->disk_path = source->object->path;
	return jit_archive_lend(source, *fd);
}

static void note_tear(const struct jit_source *source)
{
	if (source->dump.torn && source->dump.offset)
		notes_add(source->owner->notes,
			  "%s ends in the middle of a record at offset %#" PRIx64
			  ", as after a kill; everything before that was used",
			  source->object->path, source->dump.offset);
}

static bool has_same_header(int fd, const struct jit_source *source)
{
	const struct jitdump_header *stored = &source->dump.header;
	CLEANUP(notes_free) struct notes ignored = { 0 };
	struct jitdump_progress progress = { 0 };
	uint8_t bytes[JITDUMP_HEADER_SIZE];
	size_t got = 0;

	error_destroy(file_read_at(fd, source->recorded_path, bytes, sizeof(bytes), 0, &got));
	/* There is no room for a record to visit. */
	error_destroy(jitdump_parse(cursor_over(bytes, got, false), "", &progress, &ignored, NULL, NULL));
	return !source->dump.offset ||
	       (progress.header.pid == stored->pid && progress.header.time == stored->time);
}

/* A runtime that outlived the recorder has since written what it held back. */
static struct error *read_rest_of_stored(struct jit_source *source)
{
	const struct followed_process *process = process_of(source);
	CLEANUP(file_close) int fd = -1;
	struct stat status;

	if (!source->is_dump || source->is_observed || !process)
		return NULL;
	if (process->ended) {
		note_tear(source);
		return NULL;
	}
	TRY(jit_archive_open(source, &fd));
	if (fd < 0) {
		error_destroy(file_open_regular(source->recorded_path, &fd, &status));
		if (fd < 0 || status.st_ino != source->inode || !is_trusted(source, status.st_uid))
			return NULL;
	}
	if (!has_same_header(fd, source))
		return NULL;
	source->disk_path = source->recorded_path;
	TRY(jit_archive_lend(source, fd));
	source->written_by = 0;
	source->dump.offset += source->left_out;
	source->left_out = 0;
	return jitdump_read(fd, source->recorded_path, &source->dump, source->owner->notes,
			    jit_source_take_record, source);
}

static bool recording_has_it(const struct jit_source *source)
{
	const struct followed_process *process = process_of(source);

	if (!process)
		return false;
	if (!source->is_dump)
		return process->ended && process->sources.count;
	vector_for_each(stored, &process->sources)
		if (!strcmp((*stored)->recorded_path, source->recorded_path))
			return true;
	return false;
}

struct error *jit_disk_read(struct jit_source *source, bool growing)
{
	CLEANUP(file_close) int fd = -1;
	struct notes *notes = source->owner->notes;
	bool refused = false;

	source->finished = !growing;
	if (jit_source_is_stored(source))
		return read_rest_of_stored(source);
	if (recording_has_it(source))
		return NULL;
	TRY(find_file(source, &fd, &refused));
	if (fd >= 0 && source->is_dump)
		TRY(jitdump_read(fd, source->object->path, &source->dump, notes, jit_source_take_record,
				 source));
	else if (fd >= 0)
		TRY(perf_map_read(fd, source->object->path, growing, &source->map, notes,
				  jit_source_take_untimed_line, source));
	if (growing || !source->is_dump)
		return NULL;
	if (source->object)
		note_tear(source);
	else if (!refused)
		notes_add(notes,
			  "the jitdump %s is gone, so the code that it announced has no names; put it back "
			  "there, or beside the recording",
			  source->recorded_path);
	return NULL;
}

static bool recording_has_caught_up(const struct jit_source *source)
{
	const struct followed_process *process = process_of(source);

	if (process)
		vector_for_each(stored, &process->sources)
			if ((*stored)->inode == source->inode &&
			    (*stored)->dump.offset >= source->dump.offset)
				return true;
	return false;
}

struct error *jit_disk_read_ahead(struct jit_source *source)
{
	CLEANUP(file_close) int fd = -1;
	struct jit_sources *sources = source->owner;
	const char *path = source->recorded_path;
	struct stat status;

	if (!source->is_dump || jit_source_is_stored(source) || source->finished)
		return NULL;
	error_destroy(file_open_regular(path, &fd, &status));
	source->finished = fd < 0 || status.st_ino != source->inode;
	if (source->finished)
		return NULL;
	TRY(objects_for_jit(sources->objects, path, source->pid, &source->object));
	TRY(jitdump_read(fd, path, &source->dump, sources->notes, jit_source_take_record, source));
	source->finished = recording_has_caught_up(source);
	return NULL;
}
