#include "format/kept_kernel.h"

static void read_text(struct cursor *payload, char *text, size_t available)
{
	const uint8_t *bytes = cursor_bytes(payload, available);

	if (bytes)
		memcpy(text, bytes, available - 1);
}

void kept_kernel_add_boot(struct kept_kernel *kernel, struct cursor payload)
{
	struct kernel_boot_chunk boot = { 0 };

	read_text(&payload, boot.boot_id, sizeof(boot.boot_id));
	boot.code_size = cursor_u64(&payload);
	boot.landmark_offset = cursor_u64(&payload);
	read_text(&payload, boot.landmark, sizeof(boot.landmark));
	if (!payload.overrun)
		kernel->boot = boot;
}

static struct kernel_symbols_chunk owner_key(uint64_t base, const uint8_t *id)
{
	struct kernel_symbols_chunk key = { base };

	memcpy(key.build_id, id, sizeof(key.build_id));
	return key;
}

struct error *kept_kernel_add_symbols(struct kept_kernel *kernel, struct cursor payload)
{
	uint64_t base = cursor_u64(&payload);
	const uint8_t *id = cursor_bytes(&payload, BUILD_ID_MAX);
	uint32_t count = cursor_u32(&payload);

	if (!id || payload.overrun)
		return NULL;

	struct kernel_symbols_chunk key = owner_key(base, id);
	kept_symbols *symbols = map_put(&kernel->by_owner, &key);

	TRY_ALLOC(symbols);
	for (; count; count--) {
		uint64_t start = cursor_u64(&payload), end = saturating_add(start, cursor_u32(&payload));
		const char *name = cursor_string(&payload);

		if (payload.overrun || !name[0])
			break;
		name = arena_string(&kernel->names, name);
		TRY_ALLOC(name && vector_push(symbols, (struct kept_symbol){ start, end, name }));
	}
	return NULL;
}

const kept_symbols *kept_kernel_symbols(const struct kept_kernel *kernel, uint64_t base,
					const struct build_id *id)
{
	struct kernel_symbols_chunk key = owner_key(base, id->bytes);

	return map_get(&kernel->by_owner, &key);
}

void kept_kernel_free(struct kept_kernel *kernel)
{
	vector_for_each(symbols, &kernel->by_owner.values)
		vector_free(symbols);
	map_free(&kernel->by_owner);
	arena_free(&kernel->names);
}
