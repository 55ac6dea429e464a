#include "engine/wall_object.h"

#include <inttypes.h>

#include "image/code.h"
#include "image/names.h"

/* A recording need not have the mappings of data, but a binary's variables lie above its code. */
static const struct mapping *find_code_below(const struct space *space, uint64_t address, uint64_t time)
{
	const struct mapping *nearest = NULL;

	for (const struct space *owner = space; owner; owner = owner->parent)
		vector_for_each(listed, &owner->listed) {
			const struct mapping *mapping = *listed;
			uint64_t start = mapping->range.start;

			if (start <= address && (!nearest || start > nearest->range.start) &&
			    mapping->record.executable && !mapping->may_hold_jit &&
			    space_place(space, RUNTIME_ADDRESS(start), time).mapping == mapping)
				nearest = mapping;
		}
	return nearest;
}

/* Without memory a lock stays an address. */
static bool append_variable(struct buffer *out, const struct engine *engine, const struct mapping *code,
			    uint64_t address)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	const struct image_symbol *symbol = NULL;
	uint64_t bias;

	error_destroy(binaries_acquire(engine_binaries(engine), code->object, &binary));
	if (!binary ||
	    !image_bias_of(binary->image, RUNTIME_ADDRESS(code->range.start),
			   code->range.end - code->range.start, FILE_OFFSET(code->record.offset), &bias))
		return false;
	error_destroy(image_find_variable(binary->image, ELF_ADDRESS(address - bias), &symbol));
	if (!symbol || symbol->unsized)
		return false;
	if (engine_naming(engine)->keep_mangled || !image_demangle(binary->image, symbol->name, out))
		buffer_string(out, symbol->name);
	if (address - bias != symbol->start)
		buffer_printf(out, "+0x%" PRIx64, address - bias - symbol->start);
	return true;
}

void wall_object_append(struct buffer *out, const struct engine *engine, const struct sample *sample,
			const struct wall_sample *wall)
{
	if (!wall->address) {
		buffer_string(out, wall->object);
		return;
	}

	const struct space *space =
		timeline_task(engine_timeline(engine), sample->pid, sample->tid, sample->time).space;
	const struct mapping *code = find_code_below(space, wall->address, sample->time);

	if (!code || !append_variable(out, engine, code, wall->address))
		buffer_printf(out, "0x%" PRIx64, wall->address);
}
