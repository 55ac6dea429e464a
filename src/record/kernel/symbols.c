#include "record/kernel/symbols.h"

#include "image/shared.h"

enum {
	FULL_CHUNK = 32 << 10, /* a name is shorter than 512 bytes */
};

/* Leaves the part without an image if kallsyms does not have this very build. */
static void open_image(struct image_shared *shared, struct kernel_part *part)
{
	struct image_identity identity = { .kind = part->base_symbol ? IMAGE_KERNEL : IMAGE_MODULE,
					   .path = part->name,
					   .base_symbol = part->base_symbol,
					   .base_address = part->start };
	struct image_search search = { .kallsyms = "/proc/kallsyms", .shared = shared };
	const struct image_symbol *symbol;
	struct error *error = image_open(&identity, &search, &part->image);

	if (!error)
		error = image_find_symbol(part->image, ELF_ADDRESS(part->start), &symbol);

	struct build_id id = kernel_part_running_id(part);

	if (error || (part->id.size && !build_id_equal(&id, &part->id))) {
		image_close(part->image);
		part->image = NULL;
	}
	error_destroy(error);
}

static void *open_batch(void *context)
{
	struct kernel_symbols *symbols = context;

	vector_for_each(part, &symbols->batch)
		open_image(symbols->shared, *part);
	symbols->is_done = true;
	return NULL;
}

static void take_batch(struct kernel_symbols *symbols)
{
	vector_for_each(part, &symbols->batch)
		(*part)->is_opened = true;
	symbols->batch.count = 0;
}

static void join(struct kernel_symbols *symbols, bool waits)
{
	if (symbols->batch.count && (waits || symbols->is_done)) {
		pthread_join(symbols->thread, NULL);
		take_batch(symbols);
	}
}

static struct error *start_batch(struct kernel_symbols *symbols, const kernel_parts *parts)
{
	bool has_reloads = false;

	TRY_ALLOC(vector_reserve(&symbols->batch, parts->count));
	vector_for_each(part, parts)
		has_reloads |= !(*part)->is_loaded;
	/* An earlier reading of the list may have another build of a module at the same address. */
	if (!symbols->shared)
		TRY(image_shared_create(false, NULL, &symbols->shared));
	else if (has_reloads)
		image_shared_forget_list(symbols->shared);
	vector_for_each(part, parts)
		if (!(*part)->is_opened && interner_count(&(*part)->addresses))
			symbols->batch.items[symbols->batch.count++] = *part;
	symbols->is_done = false;
	if (symbols->batch.count && pthread_create(&symbols->thread, NULL, open_batch, symbols)) {
		open_batch(symbols);
		take_batch(symbols);
	}
	return NULL;
}

/* `contents` starts with room for the chunk's fixed part. */
static void flush_chunk(struct buffer *contents, struct kernel_symbols_chunk *chunk, struct buffer *out)
{
	if (!chunk->count || contents->failed)
		return;
	memcpy(contents->bytes, chunk, sizeof(*chunk));
	encode_chunk(out, CHUNK_KERNEL_SYMBOLS, KERNEL_SYMBOLS_VERSION, contents->bytes, contents->size);
	contents->size = sizeof(*chunk);
	chunk->count = 0;
}

static struct error *keep_symbol_at(struct kernel_part *part, uint64_t address, struct buffer *contents,
				    struct kernel_symbols_chunk *chunk)
{
	uint32_t known = interner_count(&part->kept);
	const struct image_symbol *symbol;

	TRY(image_find_symbol(part->image, ELF_ADDRESS(address), &symbol));
	if (!symbol)
		return NULL;
	TRY_ALLOC(interner_add(&part->kept, &symbol->start, sizeof(symbol->start)) != NO_ID);
	if (interner_count(&part->kept) == known)
		return NULL;
	encode_u64(contents, symbol->start);
	encode_u32(contents, min_u64(symbol->end - symbol->start, UINT32_MAX));
	buffer_append(contents, symbol->name, strlen(symbol->name) + 1);
	chunk->count++;
	return NULL;
}

static struct error *keep_new(struct kernel_part *part, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	struct kernel_symbols_chunk chunk = { part->start };

	memcpy(chunk.build_id, part->id.bytes, sizeof(chunk.build_id));
	buffer_append(&contents, &chunk, sizeof(chunk));
	for (; part->named < interner_count(&part->addresses); part->named++) {
		uint64_t address = *(const uint64_t *)interner_get(&part->addresses, part->named).bytes;

		/* A return address is named by the byte before it. */
		TRY(keep_symbol_at(part, address, &contents, &chunk));
		TRY(keep_symbol_at(part, address - 1, &contents, &chunk));
		if (contents.size >= FULL_CHUNK)
			flush_chunk(&contents, &chunk, out);
	}
	flush_chunk(&contents, &chunk, out);
	TRY_ALLOC(!contents.failed && !out->failed);
	return NULL;
}

struct error *kernel_symbols_keep(struct kernel_symbols *symbols, const kernel_parts *parts, bool waits,
				  struct buffer *out)
{
	join(symbols, waits);
	if (!symbols->batch.count)
		TRY(start_batch(symbols, parts));
	join(symbols, waits);
	vector_for_each(part, parts)
		if ((*part)->is_opened && (*part)->image &&
		    (*part)->named < interner_count(&(*part)->addresses))
			TRY(keep_new(*part, out));
	return NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	join(symbols, true);
	vector_free(&symbols->batch);
	image_shared_destroy(symbols->shared);
}
