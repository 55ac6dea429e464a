#include "timeline/object.h"

#include <stdio.h>

#include "base/text.h"

static bool is_anonymous(const char *path)
{
	return text_starts_with_any(path, "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[heap]",
				    "[stack");
}

char *perf_map_path(int32_t pid, char path[PERF_MAP_PATH_SIZE])
{
	snprintf(path, PERF_MAP_PATH_SIZE, "/tmp/perf-%d.map", pid);
	return path;
}

/* What tells objects apart: their names and the strongest identity that the recording gives. */
static void append_key(struct buffer *key, const struct object *object)
{
	const struct image_identity *identity = &object->identity;
	const uint64_t always[] = { object->kind,	    identity->kind,	  identity->gone,
				    identity->base_address, identity->names_hash, identity->start };
	const uint64_t without_id[] = { identity->major, identity->minor, identity->inode,
					identity->generation, identity->modified };

	buffer_append(key, object->path, strlen(object->path) + 1);
	buffer_append(key, object->name, strlen(object->name) + 1);
	buffer_append(key, always, sizeof(always));
	buffer_append(key, &identity->fingerprint, sizeof(identity->fingerprint));
	if (identity->build_id.size)
		buffer_append(key, identity->build_id.bytes, BUILD_ID_MAX);
	else
		buffer_append(key, without_id, sizeof(without_id));
}

/* Gives the stored object that is like `wanted`, whose strings need not last. */
static struct error *intern(struct objects *objects, const struct object *wanted,
			    const struct object **object)
{
	CLEANUP(buffer_free) struct buffer key = { 0 };

	append_key(&key, wanted);
	TRY_ALLOC(!key.failed);

	struct object **slot = map_put_bytes(&objects->all, key.bytes, key.size);

	TRY_ALLOC(slot);
	if (!*slot) {
		struct object *made = arena_copy(&objects->arena, wanted, sizeof(*wanted));

		TRY_ALLOC(made);
		made->id = slot - objects->all.values.items;
		made->path = made->identity.path = interner_get(&objects->all.keys, made->id).bytes;
		made->name = made->path + strlen(made->path) + 1;
		if (wanted->path_is_hidden)
			made->path = made->name;
		if (made->identity.base_symbol) {
			made->identity.base_symbol =
				arena_string(&objects->arena, made->identity.base_symbol);
			TRY_ALLOC(made->identity.base_symbol);
		}
		*slot = made;
	}
	*object = *slot;
	return NULL;
}

struct error *objects_for_kernel_symbol(struct objects *objects, const char *name,
					const struct object **object)
{
	return intern(objects, &(struct object){ .kind = OBJECT_KERNEL_SYMBOL, .path = name, .name = name },
		      object);
}

#define JIT_NAME "[JIT] tid %d"

struct error *objects_for_managed(struct objects *objects, const char *language, int32_t pid,
				  const struct managed_functions *functions, const struct object **object)
{
	char path[32], name[32];

	snprintf(path, sizeof(path), "[%.24s]", language);
	snprintf(name, sizeof(name), JIT_NAME, pid);
	return intern(objects,
		      &(struct object){ .kind = OBJECT_MANAGED,
					.path = path,
					.name = pid ? name : path,
					.functions = functions },
		      object);
}

struct error *objects_for_jit(struct objects *objects, const char *path, int32_t pid,
			      const struct object **object)
{
	char name[32];

	snprintf(name, sizeof(name), JIT_NAME, pid);
	return intern(objects,
		      &(struct object){ .kind = OBJECT_JIT,
					.path = path,
					.name = name,
					.is_perf_map = text_ends_with(path, ".map") },
		      object);
}

struct error *objects_for_observed_code(struct objects *objects, int32_t pid, const struct object **object)
{
	char name[32];

	snprintf(name, sizeof(name), JIT_NAME, pid);
	return objects_for_jit(objects, name, pid, object);
}

static void identify(const struct metadata *metadata, const struct mmap_record *mmap, uint64_t time,
		     struct object *object)
{
	struct image_identity *identity = &object->identity;
	struct inode_key inode = { mmap->major, mmap->minor, mmap->inode, mmap->generation };
	const struct file_identity_chunk *seen = NULL;
	const struct path_build_id *by_path = metadata_build_id(metadata, object->path);

	identity->os_release = metadata->os_release;
	identity->arch = metadata->arch;
	if (identity->kind == IMAGE_FILE) {
		identity->major = inode.major;
		identity->minor = inode.minor;
		identity->inode = inode.inode;
		identity->generation = inode.generation;
		identity->recorded_until = time && metadata->reference_wall_time
						   ? metadata_wall_time(metadata, time)
						   : metadata->modified;
		seen = metadata_file_identity(metadata, inode, mmap->offset, time);
	}
	if (mmap->build_id.size) {
		identity->build_id = mmap->build_id;
	} else if (seen) {
		identity->build_id = build_id_from(seen->build_id, seen->build_id_size);
		identity->gone = seen->state == FILE_IDENTITY_GONE;
		identity->fingerprint = seen->fingerprint;
		identity->names_hash = seen->names_hash;
		identity->start = seen->start;
		identity->size = seen->size;
		identity->modified = seen->modified;
	} else if (by_path && by_path->conflicting) {
		identity->gone = true;
	} else if (by_path) {
		identity->build_id = by_path->id;
	}
}

/* "/lib/modules/…/snd-hda.ko.xz" is "[snd_hda]". */
static void append_module_name(struct buffer *name, const char *path)
{
	const char *file = path_last_part(path), *ending = strstr(file, ".ko");

	if (!ending) {
		buffer_string(name, file);
		return;
	}
	buffer_char(name, '[');
	for (; file < ending; file++)
		buffer_char(name, (char)(*file == '-' ? '_' : *file));
	buffer_char(name, ']');
}

static struct error *for_kernel_mmap(struct objects *objects, const struct metadata *metadata,
				     const struct mmap_record *mmap, const struct object **object)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct object wanted = { .kind = OBJECT_BINARY, .path = mmap->path };

	/* The oldest recordings have a dot where the bracket is. */
	if (!strncmp(mmap->path, KERNEL_PATH, strlen(KERNEL_PATH) - 1)) {
		wanted.path = wanted.name = KERNEL_PATH;
		wanted.identity.kind = IMAGE_KERNEL;
		if (text_starts_with(mmap->path, KERNEL_PATH "_") && mmap->offset) {
			wanted.identity.base_symbol = mmap->path + strlen(KERNEL_PATH);
			wanted.identity.base_address = mmap->offset;
		}
	} else if (mmap->path[0] == '/' || mmap->path[0] == '[') {
		append_module_name(&name, mmap->path);
		wanted.name = buffer_text(&name);
		wanted.identity.kind = IMAGE_MODULE;
		wanted.identity.base_address = mmap->address;
		/* perf shows a module's path only where the table of build-ids has it. */
		wanted.path_is_hidden = !metadata_build_id(metadata, mmap->path);
		TRY_ALLOC(!name.failed);
	} else {
		return objects_for_kernel_symbol(objects, mmap->path, object);
	}
	identify(metadata, mmap, 0, &wanted);
	return intern(objects, &wanted, object);
}

struct error *objects_for_mmap(struct objects *objects, const struct metadata *metadata,
			       const struct mmap_record *mmap, bool in_kernel, uint64_t time,
			       const struct object **object)
{
	struct object wanted = { .kind = OBJECT_BINARY,
				 .path = mmap->path,
				 .name = path_last_part(mmap->path),
				 .has_file_offsets = true };
	char map_path[PERF_MAP_PATH_SIZE];

	if (in_kernel)
		return for_kernel_mmap(objects, metadata, mmap, object);
	if (is_anonymous(mmap->path) && mmap->executable)
		return objects_for_jit(objects, perf_map_path(mmap->pid, map_path), mmap->pid, object);
	if (object_image_kind(mmap->path) == IMAGE_VDSO) {
		/*
		 * A 32-bit process on a 64-bit kernel has a vdso of its own, which the recorded id is not of.
		 */
		bool other = mmap->address <= UINT32_MAX &&
			     (metadata->arch == ARCH_X86_64 || metadata->arch == ARCH_AARCH64);

		wanted.identity.kind = IMAGE_VDSO;
		wanted.path = wanted.name = other ? "[vdso32]" : "[vdso]";
		identify(metadata, mmap, time, &wanted);
		wanted.identity.gone |= other && !wanted.identity.build_id.size;
	} else if (is_anonymous(mmap->path) || mmap->path[0] == '[' || !mmap->path[0]) {
		wanted.kind = OBJECT_MEMORY;
		wanted.has_file_offsets = !is_anonymous(mmap->path);
	} else {
		wanted.is_program = mmap->path[0] == '/' && !path_is_library(mmap->path);
		identify(metadata, mmap, time, &wanted);
	}
	return intern(objects, &wanted, object);
}

enum image_kind object_image_kind(const char *path)
{
	return !strcmp(path, KERNEL_PATH) ? IMAGE_KERNEL : !strcmp(path, "[vdso]") ? IMAGE_VDSO : IMAGE_FILE;
}

bool object_is_known_binary(const struct object *object)
{
	return object->identity.build_id.size || object->identity.size;
}

bool object_is_injected(const struct object *object)
{
	return object->kind == OBJECT_BINARY && text_starts_with(object->name, "jitted-");
}

bool object_is_jit_memfd(const struct object *object)
{
	return text_starts_with(object->path, "/memfd:") && !object_is_known_binary(object) &&
	       !object->identity.gone;
}

void objects_free(struct objects *objects)
{
	map_free(&objects->all);
	arena_free(&objects->arena);
}
