/*
 * What a mapping shows: a binary, the kernel, a JIT's code, or plain memory. perf calls it a dso.
 * Two builds of one path are two objects.
 */
#pragma once

#include "format/metadata.h"
#include "image/image.h"

enum object_kind {
	OBJECT_BINARY, /* a file, the vdso, the kernel or a module: `identity` says which */
	/* one function that the kernel made, such as a BPF program; `path` is its name */
	OBJECT_KERNEL_SYMBOL,
	OBJECT_JIT, /* anonymous executable memory, or the functions from one jitdump or perf map */
	OBJECT_MEMORY, /* the heap, a stack and the like */
	OBJECT_MANAGED, /* the functions that a runtime interprets; see timeline/managed.h */
};

struct object {
	uint32_t id; /* dense */
	enum object_kind kind;
	const char *path; /* as `script` shows it */
	const char *name; /* as `report` shows it */
	const char *copy_path; /* of a jitdump that came in an archive: where its bytes are; else NULL */
	bool path_is_hidden; /* `path` is then `name`, and only `identity` has the file's */
	bool has_file_offsets; /* otherwise places in it are identified by their runtime address */
	bool is_program; /* a file of user code that is not named as a shared library is */
	bool is_perf_map; /* of OBJECT_JIT: the names are not from a jitdump, so they have no times */
	const struct managed_functions *functions; /* of OBJECT_MANAGED */
	struct image_identity identity;
};

/* Zeroed, it is empty and ready. Objects never move. */
struct objects {
	MAP(struct object *) all;
	struct arena arena;
};

/* `time` is the record's, or 0. */
MUST_USE struct error *objects_for_mmap(struct objects *objects, const struct metadata *metadata,
					const struct mmap_record *mmap, bool in_kernel, uint64_t time,
					const struct object **object);

MUST_USE struct error *objects_for_kernel_symbol(struct objects *objects, const char *name,
						 const struct object **object);

/* For the code that a process's jitdump or perf map at `path` names. */
MUST_USE struct error *objects_for_jit(struct objects *objects, const char *path, int32_t pid,
				       const struct object **object);

/* For the code that the recorder found in a process, which is in no file. */
MUST_USE struct error *objects_for_observed_code(struct objects *objects, int32_t pid,
						 const struct object **object);

/* For the interpreted functions of a language. With a `pid`, it has the name of that process's JIT code. */
MUST_USE struct error *objects_for_managed(struct objects *objects, const char *language, int32_t pid,
					   const struct managed_functions *functions,
					   const struct object **object);

/* What a path says by itself, as in the table of build-ids. A module counts as a file. */
enum image_kind object_image_kind(const char *path);

/* Whether the recorder found an ELF file there. */
bool object_is_known_binary(const struct object *object);

/* Whether it is a binary in which `inject --jit`, sonde's or perf's, has put one JIT function. */
bool object_is_injected(const struct object *object);

/* A runtime that maps its code twice does so through a memfd. But a memfd can also hold an ELF file. */
bool object_is_jit_memfd(const struct object *object);

static inline void objects_set_copy(struct objects *objects, const struct object *object, const char *path)
{
	objects->all.values.items[object->id]->copy_path = path;
}

void objects_free(struct objects *objects);

enum {
	PERF_MAP_PATH_SIZE = 32
};

/* Writes where a process keeps its perf map, and returns `path`. */
char *perf_map_path(int32_t pid, char path[PERF_MAP_PATH_SIZE]);
