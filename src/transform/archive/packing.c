#include "transform/archive/packing.h"

#include "format/parts.h"
#include "image/files.h"
#include "transform/archive/inventory.h"

static struct error *pack_recording(const struct reader *reader, struct archive_writer *writer)
{
	uint32_t count = reader_part_count(reader);
	char name[ARCHIVE_NAME_SIZE];

	for (uint32_t part = 0; part < count; part++)
		TRY(archive_writer_add_file(writer, parts_member_name(part, count, name),
					    reader_part_fd(reader, part), reader_part_name(reader, part)));
	return NULL;
}

static struct error *pack_object(struct engine *engine, const struct object *object, bool is_hit,
				 struct archive_writer *writer, packed_files *packed)
{
	CLEANUP(binary_release) struct binary *binary = NULL;
	bool full;

	/* Data may lie in a library whose code never ran. */
	if (object->kind != OBJECT_BINARY ||
	    !(is_hit || (object->identity.kind == IMAGE_FILE && object->identity.build_id.size &&
			 metadata_samples(engine_metadata(engine), PERF_SAMPLE_ADDR))))
		return NULL;
	TRY(binaries_acquire(engine_binaries(engine), object, &binary));
	/* The question makes the image look for its debug file, which is then packed too. */
	TRY(image_has_full_symbols(binary->image, &full));
	return image_pack(binary->image, writer, packed);
}

struct error *packing_write(struct engine *engine, struct archive_writer *writer)
{
	CLEANUP(vector_cleanup) inventory entries = { 0 };
	CLEANUP(vector_cleanup) VECTOR(bool) hits = { 0 };
	CLEANUP(map_cleanup) packed_files packed = { 0 };

	engine_set_detail(engine, DETAIL_LINES, true);
	TRY(inventory_take(engine, true, &entries));
	TRY_ALLOC(vector_resize(&hits, timeline_object_count(engine_timeline(engine))));
	vector_for_each(frame, &engine_dictionary(engine)->frames)
		if ((*frame)->key.object)
			hits.items[(*frame)->key.object->id] = true;
	TRY(archive_writer_start(writer));
	TRY(pack_recording(engine_reader(engine), writer));
	for (uint32_t id = 0; id < hits.count; id++)
		TRY(pack_object(engine, timeline_object(engine_timeline(engine), id), hits.items[id], writer,
				&packed));
	TRY(timeline_pack_jit(engine_timeline(engine), writer));
	return archive_writer_finish(writer);
}
