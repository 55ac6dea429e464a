/*
 * All that one attach() and the walks of one thread read from a process: symbols, registers and blocks of
 * memory. tests/tools/runtime_probe.c saves such images, and they stand in for the process there and in
 * fuzz/runtime.c. The files are for the build that wrote them, and are trusted.
 */
#pragma once

#include "runtime/attach.h"
#include "runtime/walk.h"

struct saved_symbol {
	char name[120];
	enum symbol_scope scope;
	uint64_t address;
};

struct saved_block {
	uint64_t address;
	bool is_missing; /* the fuzzer has taken it away */
	uint8_t bytes[MEMORY_BLOCK_SIZE];
};

struct saved_image {
	struct {
		char runtime[32], path[256];
		enum arch arch;
		uint64_t base, robust_list;
		int32_t tid;
		struct frame_state registers;
		size_t attach_reads; /* so many of `reads` come from attach(), and the rest from walks */
		size_t symbol_count, read_count, block_count; /* in a file */
	} head;
	VECTOR(struct saved_symbol) symbols;
	VECTOR(struct remote_range) reads; /* what the runtime asked for, which tells the bytes that matter */
	VECTOR(struct saved_block) blocks; /* by address */

	/* While an image is made, these supply what it lacks, and it keeps that. */
	struct remote_memory process;
	struct runtime_binary binary;
};

MUST_USE struct error *saved_image_write(struct saved_image *image, const char *path);
MUST_USE struct error *saved_image_read(const char *path, struct saved_image *image);
void saved_image_free(struct saved_image *image);

/* Returns the block that holds the address, or NULL. */
struct saved_block *saved_image_block(struct saved_image *image, uint64_t address);

struct remote_memory saved_image_memory(struct saved_image *image);

/* Returns NULL unless the runtime attaches. `attachment` gets what it said, without the layout. */
struct runtime_instance *saved_image_attach(struct saved_image *image, struct runtime_attachment *attachment);

/* Walks the image's thread in `memory`. */
bool saved_image_walk(const struct saved_image *image, struct runtime_walk *walk,
		      struct runtime_instance *instance, struct remote_memory memory);
