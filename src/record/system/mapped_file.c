#include "record/system/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "image/fingerprint.h"
#include "record/system/elf_id.h"

#define BCACHEFS_MAGIC 0xca451a4e

enum {
	MAX_BYTES_BEFORE_CODE = 256 << 20,
	MAX_LINKS = 2048
};

/* On these file systems stat() shows a layer's or subvolume's device, and overlayfs may tag the inode. */
static bool has_its_own_numbers(const char *path)
{
	struct statfs system;

	if (statfs(path, &system))
		return false;

	uint32_t type = system.f_type;

	return type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC || type == BCACHEFS_MAGIC;
}

bool mapped_file_is_inode(const struct inode_key *key, const char *path, const struct stat *status)
{
	if ((uint32_t)status->st_ino != (uint32_t)key->inode)
		return false;
	return (status->st_dev == makedev(key->major, key->minor) && status->st_ino == key->inode) ||
	       has_its_own_numbers(path);
}

static struct file_version version_of(const struct stat *status)
{
	return (struct file_version){ status->st_size, timespec_nanoseconds(status->st_mtim),
				      timespec_nanoseconds(status->st_ctim) };
}

static int open_through(const char *path, const struct inode_key *key)
{
	struct stat status;
	int fd;

	error_destroy(file_open_regular(path, &fd, &status));
	if (fd >= 0 && !mapped_file_is_inode(key, path, &status))
		file_close(&fd);
	return fd;
}

/* Searches a directory of the process in /proc. A memfd or a deleted library has no other name. */
static int open_held(const struct file_mapping *mapping, const char *links)
{
	char path[NAME_MAX + 32];
	struct stat status;
	int fd = -1;

	snprintf(path, sizeof(path), "/proc/%u/%s", mapping->pid, links);

	CLEANUP(file_close_directory) DIR *directory = file_list_directory(AT_FDCWD, path);
	const struct dirent *entry;

	for (unsigned i = 0; directory && fd < 0 && i < MAX_LINKS && (entry = readdir(directory)); i++) {
		snprintf(path, sizeof(path), "/proc/%u/%s/%s", mapping->pid, links, entry->d_name);
		if (!stat(path, &status) && mapped_file_is_inode(&mapping->key, path, &status))
			fd = open_through(path, &mapping->key);
	}
	return fd;
}

static int open_mapped(const struct file_mapping *mapping, bool *still_mapped)
{
	char range[96], program[32], rooted[PATH_MAX + 32];
	/*
	 * The first two ways work even for a deleted file. Opening the first takes privilege; lstat() does
	 * not.
	 */
	const char *const ways[] = { range, program, rooted, mapping->path };
	struct stat status;

	snprintf(range, sizeof(range), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
		 mapping->start, mapping->start + mapping->size);
	snprintf(program, sizeof(program), "/proc/%u/exe", mapping->pid);
	snprintf(rooted, sizeof(rooted), "/proc/%u/root%s", mapping->pid, mapping->path);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		int fd = open_through(ways[i], &mapping->key);

		if (fd >= 0) {
			*still_mapped = i < 2 || !lstat(range, &status);
			return fd;
		}
	}
	*still_mapped = !lstat(range, &status);
	if (!path_is_deleted(mapping->path))
		return -1;

	int fd = open_held(mapping, "fd");

	/* A loader cuts up its first mapping of a library, so the record's range may be there no more. */
	return fd >= 0 ? fd : open_held(mapping, "map_files");
}

int mapped_file_open(const struct file_mapping *mapping)
{
	bool still_mapped;

	return open_mapped(mapping, &still_mapped);
}

static void describe(struct elf_file *elf, struct mapped_file *file)
{
	file->is_elf = true;
	file->id = elf->build_id;
	file->fingerprint = file->id.size ? fingerprint_of(elf) : (struct fingerprint){ 0 };
	file->names_hash = file->id.size ? fingerprint_names_hash(elf) : 0;
	file->start = elf->contents.start;
	file->size = elf->contents.size;
	file->code_start = UINT64_MAX;
	vector_for_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;
		file->code_start = min_u64(file->code_start, file->start + segment->offset);
		file->code_end = max_u64(file->code_end, file->start + segment->offset + segment->file_size);
	}
}

static bool has_mapped_code(const struct elf_file *elf, const struct file_mapping *mapping)
{
	vector_for_each(segment, &elf->segments) {
		uint64_t start = elf->contents.start + segment->offset;

		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    start < mapping->offset + mapping->size && mapping->offset < start + segment->file_size)
			return true;
	}
	return false;
}

struct elf_file *mapped_file_open_elf(int fd, uint64_t start)
{
	struct elf_file *elf = NULL;
	char magic[SELFMAG];

	if (pread(fd, magic, SELFMAG, (off_t)start) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG))
		error_destroy(elf_file_borrow(fd, start, &elf));
	return elf;
}

/*
 * A loader can map an ELF file out of any archive that stores it uncompressed at the start of a page. Its
 * header is then the nearest one before the mapping that has code there.
 */
static struct elf_file *find_member(int fd, const struct file_mapping *mapping, uint64_t *searched)
{
	uint64_t page = sysconf(_SC_PAGESIZE), at = mapping->offset;
	bool has_members = false;

	for (; at > *searched && mapping->offset - at < MAX_BYTES_BEFORE_CODE; at -= min_u64(at, page)) {
		struct elf_file *elf = mapped_file_open_elf(fd, at);

		if (elf && has_mapped_code(elf, mapping))
			return elf;
		has_members |= elf != NULL;
		elf_file_close(elf);
	}
	if (!has_members && at <= *searched)
		*searched = max_u64(*searched, mapping->offset);
	return NULL;
}

static void read_elf(int fd, const struct file_mapping *mapping, struct mapped_file *file)
{
	struct elf_file *whole = mapped_file_open_elf(fd, 0);
	/* A loader's mappings are private, and those of a JIT's code cache are not. */
	struct elf_file *member = mapping->is_shared || (whole && has_mapped_code(whole, mapping))
					  ? NULL
					  : find_member(fd, mapping, &file->searched);

	if (member || whole)
		describe(member ? member : whole, file);
	else /* its sections may be damaged, or not yet written */
		file->is_elf = elf_id_read(fd, &file->id);
	elf_file_close(member);
	elf_file_close(whole);
}

bool mapped_file_read(const struct file_mapping *mapping, struct mapped_file *file)
{
	*file = (struct mapped_file){ .searched = mapping->searched };

	CLEANUP(file_close) int fd = open_mapped(mapping, &file->still_mapped);
	struct stat status;

	if (fd < 0)
		return false;
	read_elf(fd, mapping, file);
	/* The version is taken after the read, so that a write in between shows. */
	if (fstat(fd, &status))
		return false;
	file->version = version_of(&status);
	file->size = file->start ? file->size : file->version.size;
	return true;
}

bool mapped_file_is_at(const struct file_mapping *mapping, const struct file_version *version)
{
	struct stat status;

	if (stat(mapping->path, &status) || !mapped_file_is_inode(&mapping->key, mapping->path, &status))
		return false;

	struct file_version now = version_of(&status);

	return !memcmp(&now, version, sizeof(now));
}
