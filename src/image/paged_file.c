#include "image/paged_file.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"

enum {
	PAGE = 4096,
	STRING_WINDOW = 32 * 1024 /* strings are wanted by the thousand, so their neighbours come along */
};

static size_t mapping_size(const struct paged_file *file)
{
	return file->status.st_size + file->status.st_size / PAGE + 1;
}

static struct error *reserve(struct paged_file *file, const char *path)
{
	file->size = file->status.st_size;

	uint8_t *bytes = mmap(NULL, mapping_size(file), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (bytes == MAP_FAILED)
		return error_new(ERROR_UNAVAILABLE, "%s does not fit the address space", path);
	madvise(bytes, mapping_size(file), MADV_NOHUGEPAGE);
	file->path = strdup(path);
	if (!file->path) {
		munmap(bytes, mapping_size(file));
		return error_no_memory();
	}
	file->bytes = bytes;
	file->present = bytes + file->size;
	return NULL;
}

struct error *paged_file_open(struct paged_file *file, const char *path)
{
	CLEANUP(file_close) int fd = -1;

	*file = (struct paged_file){ 0 };
	TRY(file_open_regular(path, &fd, &file->status));
	return reserve(file, path);
}

struct error *paged_file_borrow(struct paged_file *file, int fd)
{
	char path[FILE_DESCRIPTOR_PATH_SIZE];

	*file = (struct paged_file){ .is_borrowed = true, .fd = fd };
	file_descriptor_path(fd, path);
	return fstat(fd, &file->status) ? error_system(errno, "cannot read %s", path) : reserve(file, path);
}

void paged_file_adopt(struct paged_file *file, void *bytes, size_t size)
{
	*file = (struct paged_file){ .bytes = bytes, .size = size };
}

void paged_file_close(struct paged_file *file)
{
	if (file->path)
		munmap(file->bytes, mapping_size(file));
	else
		free(file->bytes);
	free(file->path);
	*file = (struct paged_file){ 0 };
}

void paged_file_hold(struct paged_file *file)
{
	if (!file->path || file->is_borrowed)
		return;
	error_destroy(file_open_regular(file->path, &file->fd, NULL));
	file->is_held = file->fd >= 0;
}

void paged_file_release(struct paged_file *file)
{
	if (file->is_held)
		file_close(&file->fd);
	file->is_held = false;
}

static bool holds(const struct paged_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

static bool copy_from(const struct paged_file *file, const char *path, uint64_t offset, void *bytes,
		      size_t size)
{
	CLEANUP(file_close) int own = -1;
	const struct stat *then = &file->status;
	struct stat now;
	size_t got = 0;
	bool is_spare = path != file->path;
	bool is_open = file->is_held && !is_spare;
	struct error *error = is_open ? NULL : file_open_regular(path, &own, NULL);
	int fd = is_open ? file->fd : own;

	if (!error)
		error = file_read_at(fd, path, bytes, size, is_spare ? offset : file->start + offset, &got);

	/* Looking after the read also catches a write that raced with it. */
	bool good = !error && got == size && !fstat(fd, &now) && file_modified(then) == file_modified(&now) &&
		    (is_spare ? (uint64_t)now.st_size == file->size
			      : then->st_size == now.st_size && file_is_same(then, &now));

	error_destroy(error);
	return good;
}

static bool copy_borrowed(const struct paged_file *file, uint64_t offset, void *bytes, size_t size)
{
	size_t got = 0;

	error_destroy(file_read_at(file->fd, file->path, bytes, size, file->start + offset, &got));
	return got == size;
}

bool paged_file_copy(struct paged_file *file, uint64_t offset, void *bytes, size_t size)
{
	if (!holds(file, offset, size))
		return false;
	if (!file->path) {
		memcpy(bytes, file->bytes + offset, size);
		return true;
	}
	if (file->is_borrowed)
		return copy_borrowed(file, offset, bytes, size);
	if (copy_from(file, file->path, offset, bytes, size))
		return true;
	for (const char *const *spare = file->spares; spare && *spare; spare++)
		if (copy_from(file, *spare, offset, bytes, size))
			return true;
	return false;
}

const uint8_t *paged_file_bytes(struct paged_file *file, uint64_t offset, uint64_t size)
{
	if (!holds(file, offset, size))
		return NULL;

	uint64_t end = file->path && size ? (offset + size - 1) / PAGE + 1 : 0;

	for (uint64_t page = offset / PAGE; page < end; page++) {
		if (LIKELY(file->present[page]))
			continue;

		const uint8_t *next = memchr(file->present + page, true, end - page);
		uint64_t count = next ? (uint64_t)(next - file->present) - page : end - page;
		uint64_t start = page * PAGE;

		if (!paged_file_copy(file, start, file->bytes + start,
				     min_u64(count * PAGE, file->size - start)))
			return NULL;
		memset(file->present + page, true, count);
	}
	return file->bytes + offset;
}

const char *paged_file_string(struct paged_file *file, uint64_t offset, uint64_t end)
{
	end = min_u64(end, file->size);
	for (uint64_t at = offset; at < end;) {
		uint64_t window = at - at % STRING_WINDOW;
		uint64_t stop = min_u64(window + STRING_WINDOW, end);

		if (!paged_file_bytes(file, window, stop - window))
			return NULL;
		if (memchr(file->bytes + at, 0, stop - at))
			return (const char *)file->bytes + offset;
		at = stop;
	}
	return NULL;
}
