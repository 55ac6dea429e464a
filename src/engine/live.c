#include "engine/live.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/remote_memory.h"

enum {
	MAX_LINKS = 2048,
	REACH_BACK = 1024, /* enough for a prologue, or to find the way out of a loop */
	REACH_AHEAD = CODE_VIEW_REACH /* to the epilogue of a large function */
};

struct error *live_note_mapping(struct live *live, const struct mmap_record *mmap, uint64_t time)
{
	struct code_copy *copy = &live->copies[live->count % CODE_COPIES];

	if (!mmap->executable || (mmap->protection & PROT_WRITE) ||
	    mapping_kind_of(mmap->path) != MAPPING_ANONYMOUS)
		return NULL;

	uint8_t *bytes = copy->bytes ? copy->bytes : malloc(CODE_COPY_SIZE);

	TRY_ALLOC(bytes);

	size_t size = remote_memory_read(remote_memory_of_task(mmap->pid), mmap->address, bytes,
					 min_u64(mmap->length, CODE_COPY_SIZE));

	*copy = (struct code_copy){ mmap->pid, time, mmap->address, size, bytes };
	live->count++;
	return NULL;
}

/* The latest copy that holds the address. A forked process has its parent's code. */
static const struct code_copy *find_copy(const struct live *live, const struct space *space, uint64_t address,
					 uint64_t time)
{
	const struct code_copy *latest = NULL;

	for (; space && !latest; time = space->born, space = space->parent)
		for (const struct code_copy *copy = live->copies; copy < live->copies + CODE_COPIES; copy++)
			if (copy->pid == space->pid && address - copy->start < copy->size &&
			    copy->time >= space->born && copy->time <= time &&
			    (!latest || copy->time > latest->time))
				latest = copy;
	return latest;
}

/* Sets the view's bounds around `address`, within `start` and `end`, and returns its first address. */
static uint64_t frame_address(uint64_t address, uint64_t start, uint64_t end, struct code_view *view)
{
	/* Instructions of a fixed width stay aligned in the view. */
	view->at = min_u64(address - start, REACH_BACK + address % 4);
	view->size = view->at + min_u64(end - address, REACH_AHEAD);
	view->starts_function = view->ends_function = false;
	return address - view->at;
}

void live_view_code(const struct live *live, const struct space *space, struct runtime_address at,
		    uint64_t time, struct code_view *view)
{
	const struct mapping *mapping = space_place(space, at, time).mapping;

	if (!mapping)
		return;

	uint64_t first = frame_address(at.value, mapping->range.start, mapping->range.end, view);

	view->size = remote_memory_read(remote_memory_of_task(space->pid), first, view->bytes, view->size);
	if (view->size > view->at)
		return;

	const struct code_copy *copy = find_copy(live, space, at.value, time);

	view->size = 0;
	if (!copy)
		return;
	first = frame_address(at.value, copy->start, copy->start + copy->size, view);
	memcpy(view->bytes, copy->bytes + (first - copy->start), view->size);
}

static bool is_found(const struct binary *binary)
{
	return image_status(binary->image) <= IMAGE_UNVERIFIED;
}

static struct error *try_path(struct image_identity identity, const struct image_search *search,
			      const char *path, struct binary *binary)
{
	struct image *image;

	if (is_found(binary))
		return NULL;
	identity.path = path;
	TRY(image_open(&identity, search, &image));
	if (image_status(image) <= IMAGE_UNVERIFIED) {
		image_close(binary->image);
		binary->image = image;
	} else {
		image_close(image);
	}
	return NULL;
}

/* Looks through a directory of the process in /proc, as for a library in a memfd. */
static struct error *try_links(const struct image_identity *identity, const struct image_search *search,
			       int32_t pid, const char *links, struct binary *binary)
{
	char path[NAME_MAX + 32];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, links);

	CLEANUP(file_close_directory) DIR *directory = file_list_directory(AT_FDCWD, path);
	const struct dirent *entry;

	for (unsigned i = 0; directory && !is_found(binary) && i < MAX_LINKS && (entry = readdir(directory));
	     i++) {
		snprintf(path, sizeof(path), "/proc/%d/%s/%s", pid, links, entry->d_name);
		if (!stat(path, &status) && status.st_ino == identity->inode)
			TRY(try_path(*identity, search, path, binary));
	}
	return NULL;
}

struct error *live_find_binary(const struct image_search *search, const struct space *space,
			       struct runtime_address at, uint64_t time, struct binary *binary)
{
	if (is_found(binary))
		return NULL;

	const struct mapping *mapping = space_place(space, at, time).mapping;
	char path[PATH_MAX + 32];

	if (!mapping || mapping->object->identity.kind != IMAGE_FILE ||
	    !object_is_known_binary(mapping->object))
		return NULL;

	const struct image_identity *identity = &mapping->object->identity;

	/* The copy in the cache may have been finished since the last try. */
	TRY(try_path(*identity, search, identity->path, binary));
	snprintf(path, sizeof(path), "/proc/%d/root%s", space->pid, mapping->object->path);
	TRY(try_path(*identity, search, path, binary));
	snprintf(path, sizeof(path), "/proc/%d/exe", space->pid);
	TRY(try_path(*identity, search, path, binary));
	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, space->pid,
		 mapping->range.start, mapping->range.end);
	TRY(try_path(*identity, search, path, binary));
	if (is_found(binary) || !mapping->is_deleted)
		return NULL;
	TRY(try_links(identity, search, space->pid, "fd", binary));
	return try_links(identity, search, space->pid, "map_files", binary);
}

void live_free(struct live *live)
{
	for (size_t i = 0; i < CODE_COPIES; i++)
		free(live->copies[i].bytes);
}
