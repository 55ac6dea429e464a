/* Generated code that is no method. It has the names that JVMTI gives it. */
#include "runtime/hotspot/code_blob.h"

enum {
	MAX_STUBS = 2048,
	MAX_NAME = 256,
	MAX_DISPATCH_STUB = 512,
	DISPATCH_HEADER = 16
};

struct stub {
	uint64_t start, end;
	uint64_t name; /* its address in the process */
};

struct stub_list {
	uint64_t count;
	struct stub stubs[];
};

/* A StubCodeDesc has the next one, a group, a name, in JDK 8 an index, and then its range. */
static const struct stub_list *read_stub_list(struct runtime_walk *walk)
{
	const struct hotspot_layout *layout = walk->layout;
	const uint64_t key[] = { FACT_STUB_LIST, memory_u64(&walk->memory, layout->stub_list) };
	const struct stub_list *known = walk_recall(walk, key, sizeof(key));
	struct buffer *out = &walk->scratch[1];
	uint64_t count = 0, words[6] = { key[1] };

	if (known)
		return known;
	out->size = 0;
	buffer_append(out, &count, sizeof(count));
	for (; words[0] && count < MAX_STUBS && memory_read(&walk->memory, words[0], words, sizeof(words));
	     count++) {
		const uint64_t *range = &words[hotspot_is_generated(layout, words[3]) ? 3 : 4];

		buffer_append(out, &(struct stub){ range[0], range[1], words[2] }, sizeof(struct stub));
	}
	if (out->failed || walk->memory.failed)
		return NULL;
	memcpy(out->bytes, &count, sizeof(count));
	return walk_remember(walk, key, sizeof(key), out->bytes, out->size);
}

/* One blob holds many of these routines. What lies between them gets the blob's name. */
static void narrow_to_routine(struct runtime_walk *walk, uint64_t address, struct stub *stub)
{
	const struct stub_list *list = read_stub_list(walk);

	for (uint64_t i = 0; list && i < list->count; i++) {
		const struct stub *routine = &list->stubs[i];

		if (address >= routine->start && address < routine->end) {
			*stub = *routine;
			return;
		}
		if (routine->end <= address)
			stub->start = max_u64(stub->start, routine->end);
		if (routine->start > address)
			stub->end = min_u64(stub->end, routine->start);
	}
}

/*
 * The stubs that dispatch virtual and interface calls lie in chunks, each after a header. That gives the
 * offset of the load of the method's address, after which come at most the jump there and one other.
 */
static const char *narrow_to_dispatch(struct runtime_walk *walk, uint64_t address, struct stub *stub)
{
	struct {
		uint64_t next;
		int16_t index, last_load, first_load;
		uint8_t is_virtual, padding;
	} header;
	uint64_t tail = walk->arch == ARCH_X86_64 ? 8 : 20;

	for (uint64_t start = address & -(uint64_t)WORD;
	     start >= stub->start + DISPATCH_HEADER && address - start < MAX_DISPATCH_STUB; start -= WORD) {
		memory_read(&walk->memory, start - DISPATCH_HEADER, &header, sizeof(header));
		if ((!header.next || hotspot_is_generated(walk->layout, header.next)) && header.index >= 0 &&
		    header.is_virtual <= 1 && header.first_load >= 0 &&
		    header.first_load < header.last_load && header.last_load < MAX_DISPATCH_STUB &&
		    address < start + header.last_load + tail) {
			*stub = (struct stub){ start, start + header.last_load + tail };
			return header.is_virtual ? "vtable stub" : "itable stub";
		}
	}
	return NULL;
}

static const struct runtime_code *keep_stub(struct runtime_walk *walk, struct stub stub, const char *name)
{
	struct buffer *text = &walk->scratch[1], *bytes = &walk->scratch[2];

	text->size = bytes->size = 0;
	if (stub.end - stub.start > WALK_MAX_CODE_SIZE ||
	    (!name && !memory_append_string(&walk->memory, stub.name, MAX_NAME, text)) ||
	    !memory_append(&walk->memory, stub.start, stub.end - stub.start, bytes))
		return NULL;
	return walk_keep_code(walk, &(struct sonde_jit_code){ .name = name ?: buffer_text(text),
							      .address = stub.start,
							      .bytes = bytes->bytes,
							      .code_size = bytes->size });
}

const struct runtime_code *stub_code(struct runtime_walk *walk, const struct code_blob *blob,
				     uint64_t address)
{
	const struct hotspot_layout *layout = walk->layout;
	struct stub stub = { blob->start, blob->end, blob->name };
	const char *name = NULL;

	if (code_blob_is_named(walk, blob, "vtable chunks")) {
		if (!(name = narrow_to_dispatch(walk, address, &stub)))
			return NULL;
	} else if (layout->stub_list && (code_blob_is_named(walk, blob, "StubRoutines") ||
					 code_blob_is_named(walk, blob, "MethodHandles"))) {
		narrow_to_routine(walk, address, &stub);
	}

	const uint64_t key[] = { FACT_STUB, stub.start, stub.end, stub.name };

	return walk_recall_pointer(walk, key, sizeof(key))
		       ?: walk_remember_pointer(walk, key, sizeof(key), keep_stub(walk, stub, name));
}
