#include "image/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "image/cache_directory.h"
#include "image/fingerprint.h"

struct cache_key cache_key_of(const struct image_identity *identity)
{
	if (identity->build_id.size)
		return (struct cache_key){ identity->build_id };

	struct cache_key key = { { .size = BUILD_ID_MAX }, true };
	const uint64_t fields[] = { hash_stable(identity->path, path_length_undeleted(identity->path)) ^
					    identity->start,
				    identity->modified ^ identity->generation,
				    identity->inode ^ identity->size };

	for (size_t i = 0; i < BUILD_ID_MAX; i++)
		key.id.bytes[i] = fields[i / 8] >> 8 * (i % 8);
	return key;
}

static void add_variant(struct cache_keys *keys, uint64_t difference)
{
	struct cache_key *key = &keys->items[keys->count++];

	*key = (struct cache_key){ keys->items[0].id, true };
	for (size_t i = 0; i < sizeof(difference); i++)
		key->id.bytes[i] ^= difference >> 8 * i;
	key->id.size = BUILD_ID_MAX;
}

struct cache_keys cache_keys_of(const struct image_identity *identity)
{
	const uint32_t *parts = identity->fingerprint.parts;
	struct cache_keys keys = { { cache_key_of(identity) }, 1 };
	uint8_t bytes[sizeof(identity->fingerprint.parts)];

	if (!identity->build_id.size || identity->kind != IMAGE_FILE)
		return keys;
	if (!fingerprint_is_known(&identity->fingerprint)) {
		add_variant(&keys,
			    identity->names_hash ?: hash_stable(identity->path, strlen(identity->path)));
		return keys;
	}
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = parts[i / 4] >> 8 * (i % 4);
	add_variant(&keys, parts[FINGERPRINT_LAYOUT]);
	add_variant(&keys, hash_stable(bytes, sizeof(bytes)) ^ identity->names_hash);
	return keys;
}

char *cache_name(const struct cache_key *key, const char *file, char name[CACHE_NAME_SIZE])
{
	char id[BUILD_ID_TEXT_SIZE] = "";

	build_id_format(&key->id, id);
	snprintf(name, CACHE_NAME_SIZE, "%s/%.2s/%s%s%s", cache_links(key->is_stand_in), id, id + 2,
		 file[0] ? "/" : "", file);
	return name;
}

int cache_enter(int top, const char *path, bool creates)
{
	int directory = top < 0 ? -1 : fcntl(top, F_DUPFD_CLOEXEC, 0);

	for (path += strspn(path, "/"); directory >= 0 && *path; path += strspn(path, "/")) {
		char name[NAME_MAX + 1];
		size_t length = strcspn(path, "/");
		int next = -1;

		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		path += length;
		errno = EINVAL;
		if (length <= NAME_MAX && strcmp(name, "..") != 0 &&
		    (!creates || !mkdirat(directory, name, 0700) || errno == EEXIST))
			next = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		int errnum = errno;

		close(directory);
		directory = next;
		errno = errnum;
	}
	return directory;
}

/*
 * The usual case, which needs no reading: the copy was made from this path, and the file is untouched since.
 */
static bool has_fresh_copy(const char *cache, const char *linked, const struct cache_key *key,
			   const struct cache_item *item)
{
	char path[PATH_MAX], id[BUILD_ID_TEXT_SIZE];
	struct stat copy, found;

	snprintf(path, sizeof(path), "%s/%s/%s/%s", cache, item->identity.path, build_id_format(&key->id, id),
		 item->file);
	return item->changed && !stat(path, &copy) && copy.st_nlink == 1 &&
	       (uint64_t)copy.st_size == item->identity.size &&
	       file_modified(&copy) == item->identity.modified &&
	       timespec_nanoseconds(copy.st_ctim) > item->changed && !stat(linked, &found) &&
	       file_is_same(&copy, &found);
}

enum cache_content cache_content_at(const char *cache, const struct cache_key *key,
				    const struct cache_item *item)
{
	const struct image_identity *identity = &item->identity;
	struct elf_file *file = NULL;
	char path[PATH_MAX], name[CACHE_NAME_SIZE];
	enum cache_content content = CACHE_HAS_COPY;

	if ((size_t)snprintf(path, sizeof(path), "%s/%s", cache, cache_name(key, item->file, name)) >=
	    sizeof(path))
		return CACHE_HAS_NOTHING;
	if (has_fresh_copy(cache, path, key, item))
		return CACHE_HAS_COPY;
	error_destroy(elf_file_open(path, &file));
	if (!file || (identity->build_id.size && !build_id_equal(&file->build_id, &identity->build_id)))
		content = CACHE_HAS_NOTHING;
	else if (fingerprint_rules_out_copy(&identity->fingerprint, file) ||
		 elf_is_renamed(file, identity->names_hash))
		content = CACHE_HAS_OTHER_BUILD;
	else if (file->contents.size < cache_item_size(item))
		content = CACHE_HAS_SMALLER_COPY;
	else if (file->contents.status.st_nlink > 1)
		content = CACHE_HAS_HARD_LINK;
	elf_file_close(file);
	return content;
}

bool cache_has(const char *cache, const struct cache_item *item)
{
	struct cache_keys keys = cache_keys_of(&item->identity);

	vector_for_each(key, &keys)
		if (cache_content_at(cache, key, item) >= CACHE_HAS_SMALLER_COPY)
			return true;
	return false;
}
