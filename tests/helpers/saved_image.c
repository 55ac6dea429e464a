#include "saved_image.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

#define append_vector(out, vector) \
	buffer_append(out, (vector)->items, (vector)->count *vector_item_size(vector))

struct error *saved_image_write(struct saved_image *image, const char *path)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	CLEANUP(file_close) int fd = -1;

	image->head.symbol_count = image->symbols.count;
	image->head.read_count = image->reads.count;
	image->head.block_count = image->blocks.count;
	buffer_append(&out, &image->head, sizeof(image->head));
	append_vector(&out, &image->symbols);
	append_vector(&out, &image->reads);
	append_vector(&out, &image->blocks);
	TRY_ALLOC(!out.failed);
	TRY(file_open_output(path, O_WRONLY | O_CREAT | O_TRUNC, &fd));
	return file_write(fd, path, out.bytes, out.size);
}

static void take(struct cursor *in, void *items, size_t size)
{
	const uint8_t *bytes = cursor_bytes(in, size);

	if (!bytes)
		abort();
	if (size)
		memcpy(items, bytes, size);
}

struct error *saved_image_read(const char *path, struct saved_image *image)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };

	TRY(file_read_all(path, &file));

	struct cursor in = cursor_over(file.bytes, file.size, false);

	*image = (struct saved_image){ 0 };
	take(&in, &image->head, sizeof(image->head));
	TRY_ALLOC(vector_resize(&image->symbols, image->head.symbol_count) &&
		  vector_resize(&image->reads, image->head.read_count) &&
		  vector_resize(&image->blocks, image->head.block_count));
	take(&in, image->symbols.items, image->symbols.count * sizeof(struct saved_symbol));
	take(&in, image->reads.items, image->reads.count * sizeof(struct remote_range));
	take(&in, image->blocks.items, image->blocks.count * sizeof(struct saved_block));
	return NULL;
}

void saved_image_free(struct saved_image *image)
{
	vector_free(&image->symbols);
	vector_free(&image->reads);
	vector_free(&image->blocks);
}

struct saved_block *saved_image_block(struct saved_image *image, uint64_t address)
{
	struct saved_block block;
	size_t low = 0;

	address -= address % MEMORY_BLOCK_SIZE;
	for (size_t high = image->blocks.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (image->blocks.items[middle].address == address)
			return &image->blocks.items[middle];
		if (image->blocks.items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!image->process.read)
		return NULL;
	block = (struct saved_block){ address };
	if (remote_memory_read(image->process, address, block.bytes, MEMORY_BLOCK_SIZE) < MEMORY_BLOCK_SIZE ||
	    !vector_push(&image->blocks, block))
		return NULL;
	memmove(&image->blocks.items[low + 1], &image->blocks.items[low],
		(image->blocks.count - 1 - low) * sizeof(block));
	image->blocks.items[low] = block;
	return &image->blocks.items[low];
}

static ssize_t read_image(intptr_t source, uint64_t address, void *bytes, size_t size)
{
	size_t done = 0;

	while (done < size) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): this source is a pointer */
		const struct saved_block *block =
			saved_image_block((struct saved_image *)source, address + done);
		size_t offset = (address + done) % MEMORY_BLOCK_SIZE,
		       piece = min_u64(size - done, MEMORY_BLOCK_SIZE - offset);

		if (!block || block->is_missing)
			break;
		memcpy((uint8_t *)bytes + done, block->bytes + offset, piece);
		done += piece;
	}
	return done || !size ? (ssize_t)done : -1;
}

struct remote_memory saved_image_memory(struct saved_image *image)
{
	return (struct remote_memory){ read_image, (intptr_t)image };
}

static uint64_t find_symbol(void *context, const char *name, enum symbol_scope scope)
{
	struct saved_image *image = context;
	struct saved_symbol added = { .scope = scope };

	vector_for_each(symbol, &image->symbols)
		if (symbol->scope == scope && !strcmp(symbol->name, name))
			return symbol->address;
	if (!image->binary.find)
		return 0;
	snprintf(added.name, sizeof(added.name), "%s", name);
	added.address = image->binary.find(image->binary.context, name, scope);
	return vector_push(&image->symbols, added) ? added.address : 0;
}

struct runtime_instance *saved_image_attach(struct saved_image *image, struct runtime_attachment *attachment)
{
	static uint64_t instances;
	static struct runtime_memory memory;
	const struct runtime *const *runtime = runtime_table;

	while (*runtime && strcmp((*runtime)->name, image->head.runtime) != 0)
		runtime++;
	if (!*runtime || (!memory.cache && memory_create(&memory)))
		abort();

	CLEANUP(free_pointer) void *layout = calloc(1, (*runtime)->layout_size);

	*attachment = (struct runtime_attachment){ image->head.arch,
						   &memory,
						   { image->head.path, image->head.base, find_symbol, image },
						   .layout = layout };
	memory_begin(&memory, saved_image_memory(image), NULL);

	bool is_done = layout && (*runtime)->attach(attachment) == ATTACH_DONE;

	attachment->layout = NULL;
	return is_done ? instance_create(*runtime, layout, ++instances) : NULL;
}

bool saved_image_walk(const struct saved_image *image, struct runtime_walk *walk,
		      struct runtime_instance *instance, struct remote_memory memory)
{
	struct runtime_thread *thread = instance_take_thread(instance, image->head.tid);

	if (!thread)
		abort();
	thread->inner_tid = image->head.tid;
	thread->robust_list = image->head.robust_list;
	walk_begin(walk, &image->head.registers);

	bool is_whole = walk_run(walk, instance, thread, memory);

	instance_return_thread(thread);
	return is_whole;
}
