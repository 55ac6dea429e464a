#include "jit/dump_file.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jit/arguments.h"

enum {
	MARKER_SIZE = 1, /* and so a page */
	MIN_SIGNATURE = 1 << 30
};

static int create_in(struct dump_file *file, const char *directory)
{
	if (snprintf(file->path, sizeof(file->path), "%s/jit-%d.dump", directory, getpid()) >= PATH_MAX)
		return ENAMETOOLONG;
	return sonde_create_file(file->path, 0600, &file->fd);
}

/*
 * perf insists on the file's name. A file that already has it may be planted, or may be needed: the dump of
 * another runtime in this process, of the program before an exec, or of a process with this pid in another
 * namespace.
 */
static int create_aside(struct dump_file *file, const char *directory)
{
	CLEANUP(free_pointer) char *aside = malloc(PATH_MAX);

	if (!aside)
		return ENOMEM;
	if (snprintf(aside, PATH_MAX, "%s/sonde-jit-XXXXXX", directory) >= PATH_MAX)
		return ENAMETOOLONG;
	if (!mkdtemp(aside))
		return errno;

	int result = create_in(file, aside);

	if (result)
		rmdir(aside);
	return result;
}

static int begin(struct dump_file *file, struct iovec header)
{
	struct stat status;

	if (fstat(file->fd, &status))
		return errno;
	file->signature = lseek(file->fd, (off_t)(MIN_SIGNATURE + status.st_ino % MIN_SIGNATURE), SEEK_SET);
	if (file->signature < 0)
		return errno;
	CHECK(sonde_dump_file_append(file, &header, 1));

	void *marker = mmap(NULL, MARKER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file->fd, 0);

	if (marker == MAP_FAILED)
		return errno;
	madvise(marker, MARKER_SIZE, MADV_DONTFORK);
	file->marker = marker;
	return 0;
}

int sonde_dump_file_open(struct dump_file *file, const char *directory, struct iovec header)
{
	int result = create_in(file, directory);

	if (result == EEXIST)
		result = create_aside(file, directory);
	if (!result && (result = begin(file, header))) {
		unlink(file->path);
		close(file->fd);
	}
	if (result)
		memset(file, 0, sizeof(*file));
	return result;
}

/* Daemons close descriptors that they do not know, and the number is then given to another file. */
static bool is_still_open(const struct dump_file *file)
{
	return lseek(file->fd, 0, SEEK_CUR) == file->signature;
}

int sonde_dump_file_append(struct dump_file *file, struct iovec *parts, int count)
{
	uint64_t end = file->size;

	if (file->broken || !is_still_open(file))
		return file->broken ? file->broken : EBADF;
	for (int i = 0; i < count; i++)
		end += parts[i].iov_len;

	int result = sonde_write_at(file->fd, parts, count, file->size);

	if (!result)
		file->size = end;
	else if (TEMP_FAILURE_RETRY(ftruncate(file->fd, (off_t)file->size)))
		file->broken = result;
	return result;
}

void sonde_dump_file_close(struct dump_file *file, bool inherited)
{
	if (file->marker && is_still_open(file))
		close(file->fd);
	if (file->marker && !inherited)
		munmap(file->marker, MARKER_SIZE);
	memset(file, 0, sizeof(*file));
}
