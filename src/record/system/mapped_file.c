#include "record/system/mapped_file.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "image/elf_file.h"
#include "record/system/elf_id.h"

#define BCACHEFS_MAGIC 0xca451a4e

/* On these, stat() shows a layer's or a subvolume's device, and overlayfs may tag the inode's high bits. */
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

static int open_mapped(const struct file_mapping *mapping, bool *still_mapped)
{
	char range[96], program[32], rooted[PATH_MAX + 32];
	/* The first two work even for a deleted file. Following the first takes privilege; seeing it does
	 * not. */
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
	return -1;
}

int mapped_file_open(const struct file_mapping *mapping)
{
	bool still_mapped;

	return open_mapped(mapping, &still_mapped);
}

static uint64_t names_hash_of(int fd)
{
	struct elf_file *file;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	error_destroy(elf_file_open(path, &file));

	uint64_t hash = file ? elf_names_hash(file) : 0;

	elf_file_close(file);
	return hash;
}

bool mapped_file_read(const struct file_mapping *mapping, struct mapped_file *file)
{
	CLEANUP(file_close) int fd = open_mapped(mapping, &file->still_mapped);
	struct stat status;

	if (fd < 0)
		return false;
	file->is_elf = elf_id_read(fd, &file->id);
	file->names_hash = file->id.size ? names_hash_of(fd) : 0;
	/* Taken after the read, so that a write in between shows. */
	if (fstat(fd, &status))
		return false;
	file->version = version_of(&status);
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
